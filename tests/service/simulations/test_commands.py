"""Commands over REST: their replies, their order and the states that they lead to."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.reference import Room
from tests.wire import FOR_EVER, Sim, assert_problem, wait_for


def test_one_launch_serves_every_command(sim):
    replies = [
        sim.do("ping"),
        sim.do("inject", cell=[1, 1, 1], amplitude=1),
        sim.run(250),
        sim.do("get_progress"),
    ]
    sim.do("set_source", name="s", cell=[2, 2, 2], signal={"type": "samples", "values": [1]})
    assert [reply["type"] for reply in replies] == ["ack", "ack", "completed", "progress"]
    assert replies[0] == {"type": "ack", "command_id": 1, "step": 0, "steps_remaining": 0}
    assert sim.receivers().shape == (1, 250)
    info = sim.info()
    assert (info["state"], info["step"], info["resident"]) == ("idle", 250, True)
    assert info["stats"].items() >= {"launches": 1, "commands": 5, "events": 8}.items()


def test_pause_holds_the_queue_at_the_step_of_its_ack(sim):
    sim.do("run", steps=FOR_EVER)
    wait_for(lambda: sim.info()["step"])
    assert sim.info()["state"] == "running"
    held = sim.do("pause")
    assert held["step"] + held["steps_remaining"] == FOR_EVER
    assert sim.do("pause")["step"] == sim.info()["step"] == sim.receivers().shape[1] == held["step"]
    assert sim.info()["state"] == "paused"
    sim.do("resume")
    wait_for(lambda: sim.info()["step"] > held["step"])


def test_a_command_does_not_wait_for_queued_steps_and_acts_at_the_step_that_it_names(create):
    sim = create(shape=[20, 20, 20], receivers=[{"name": "a", "cell": [3, 3, 3]}])
    sim.do("run", steps=FOR_EVER)
    step = sim.do("inject", cell=[3, 3, 3], amplitude=2)["step"]
    wait_for(lambda: sim.info()["step"] > step)
    sim.do("cancel")
    heard = sim.receivers()[0]
    assert heard[step] == 2 and not heard[:step].any()


@pytest.mark.parametrize("ending", ["cancel", "terminate", "delete"])
def test_a_waiting_run_learns_that_it_was_cancelled(sim, ending):
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(sim.post, "run", steps=FOR_EVER, wait=True)
        wait_for(lambda: sim.info()["state"] == "running")
        sim.delete() if ending == "delete" else sim.do(ending)
        assert assert_problem(waiting.result(), 409)["code"] == "cancelled"


def test_a_client_that_leaves_cancels_nothing(sim):
    sim.do("pause")
    with sim.socket() as socket:
        socket.send("run", steps=5000)
        socket.send("resume")
    wait_for(lambda: sim.info()["step"] == 5000)


def test_the_129th_unfinished_run_is_refused(sim):
    sim.do("pause")
    for _ in range(128):
        sim.do("run", steps=2)
    refused = sim.post("run", steps=2)
    assert assert_problem(refused, 429)["code"] == "queue_full" and refused.headers["Retry-After"]
    sim.do("resume")
    wait_for(lambda: sim.info()["state"] == "idle")
    assert sim.run(1)["step"] == 257


def test_the_step_count_stays_below_2_to_the_53(sim):
    sim.do("pause")
    assert sim.do("run", steps=2**53 - 2)["steps_remaining"] == 2**53 - 2
    assert_problem(sim.post("run", steps=2), 422, "steps", "at most 1")


def test_results_outlive_the_kernel_but_commands_do_not(sim):
    sim.do("inject", cell=[1, 2, 3], amplitude=1)
    energy, field = sim.run(10)["energy"], sim.field()
    ended = sim.do("terminate")
    assert (ended["type"], ended["step"], ended["energy"]) == ("terminated", 10, energy)
    assert (sim.info()["state"], sim.info()["resident"]) == ("terminated", False)
    assert np.array_equal(sim.field(), field) and sim.receivers().shape == (1, 10)
    for refused in (sim.post("ping"), sim.post("terminate"), sim.put(field)):
        assert_problem(refused, 409, "terminated")


def test_untracked_energy_is_null(create):
    sim = create(shape=[4, 4, 4], options={"track_energy": False})
    sim.do("inject", cell=[1, 1, 1], amplitude=3)
    progress = sim.do("get_progress")
    assert (progress["energy"], progress["sum_squares"]) == (None, 9)
    assert sim.run(3)["energy"] is None and not sim.info()["warnings"]


@pytest.mark.slow
def test_commands_from_many_clients_each_take_effect_once(sim):
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda _: sim.do("inject", cell=[0, 0, 0], amplitude=1), range(600)))
    assert sorted(reply["command_id"] for reply in replies) == list(range(1, 601))
    assert sim.field()[0, 0, 0] == 600


COMMANDS = st.one_of(
    st.fixed_dictionaries({"type": st.sampled_from(["pause", "resume", "cancel", "ping", "get_progress"])}),
    st.fixed_dictionaries({"type": st.just("run"), "steps": st.integers(1, 30)}),
    st.fixed_dictionaries(
        {
            "type": st.just("inject"),
            "cell": st.tuples(*[st.integers(0, 3)] * 3),
            "amplitude": st.integers(1, 3),
            "mode": st.sampled_from(["rest", "kick"]),
        }
    ),
)


@pytest.mark.slow
@settings(max_examples=40)
@given(st.lists(COMMANDS, max_size=30))
def test_any_sequence_sent_without_waiting_matches_a_model(http, commands):
    """The kernel chooses the steps at which commands act; the model checks that each choice was allowed."""
    sim = Sim(http, shape=[3, 4, 5], walls="anechoic")
    commands = [*commands, {"type": "terminate"}]
    with sim.socket() as socket:
        for number, command in enumerate(commands):
            socket.send(**command, request_id=number)
        events = socket.rest()

    room, step, end, paused, runs, ends = Room([3, 4, 5], "anechoic"), 0, 0, False, {}, []
    replies = [event for event in events if "request_id" in event]
    assert [reply["request_id"] for reply in replies] == list(range(len(commands)))
    for command, reply in zip(commands, replies, strict=True):
        kind = command["type"]
        if kind == "inject" and command["cell"][0] == 3:
            assert reply["code"] == "outside_grid"
            continue
        assert step <= reply["step"] <= (step if paused else end)
        for _ in range(step, reply["step"]):
            room.step()
        step = reply["step"]
        ends += [("completed", run, runs.pop(run)) for run, last in list(runs.items()) if last <= step]
        if kind == "run":
            end = runs[reply["command_id"]] = end + command["steps"]
        elif kind in ("cancel", "terminate"):
            ends += [("cancelled", run, step) for run in runs]
            runs, end = {}, step
        elif kind == "inject":
            room.now[command["cell"]] += command["amplitude"]
            room.before[command["cell"]] += command["amplitude"] * (command["mode"] == "rest")
        paused = {"pause": True, "resume": False}.get(kind, paused)
        assert reply["steps_remaining"] == end - step

    ended = [event for event in events if event["type"] in ("completed", "cancelled")]
    assert [(event["type"], event["command_id"], event["step"]) for event in ended] == ends
    np.testing.assert_allclose(sim.field(), room.now, atol=1e-3)
    sim.delete()
