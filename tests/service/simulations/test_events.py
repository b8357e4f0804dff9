"""The WebSocket and the stream of server-sent events."""

import json
from unittest import mock

import pytest
from websockets.exceptions import InvalidStatus

from ringd.limits import Limits
from ringd.simulations.events import Broadcast
from ringd_client.models import Ack, Progress
from tests.wire import FOR_EVER, strict_json, wait_for


def outline(events):
    return [(event["type"], event.get("state", event.get("step"))) for event in events]


def test_a_run_is_told_in_order(sim):
    with sim.socket() as socket:
        assert socket.first | {"request": mock.ANY} == {"type": "state", **sim.info()}
        socket.send("run", steps=300, request_id="mine")
        events = [*socket.until("completed"), socket.receive()]
    assert outline(events) == [
        ("ack", 0),
        ("state", "running"),
        ("progress", 100),
        ("progress", 200),
        ("progress", 300),
        ("completed", 300),
        ("state", "idle"),
    ]
    assert events[0]["request_id"] == "mine" and events[5]["command_id"] == events[0]["command_id"]
    assert [event["steps_remaining"] for event in events[2:6]] == [200, 100, 0, 0]


def test_both_streams_carry_the_same_events_and_close_after_terminated(sim):
    with sim.socket() as socket, sim.http.stream("GET", f"{sim.path}/events") as stream:
        assert stream.headers["content-type"].startswith("text/event-stream")
        lines = (strict_json(line.removeprefix("data: ")) for line in stream.iter_lines() if line)
        assert next(lines) == socket.first
        sim.run(150)
        sim.do("pause")
        run = sim.do("run", steps=5)
        sim.do("terminate")
        events = socket.rest()
        assert list(lines) == events
    assert outline(events[-4:]) == [
        ("state", "paused"),
        ("cancelled", 150),
        ("state", "terminated"),
        ("terminated", 150),
    ]
    assert (events[-3]["command_id"], events[-3]["reason"]) == (run["command_id"], "terminated")


def test_the_socket_that_terminates_hears_it_once(sim):
    with sim.socket() as socket:
        socket.send("terminate", request_id=7)
        assert [(event["type"], event.get("request_id")) for event in socket.rest()] == [
            ("state", None),
            ("terminated", 7),
        ]
    with sim.socket() as late:
        assert late.first["state"] == "terminated" and late.rest() == []


def test_deleting_ends_the_runs_and_closes_the_stream(sim):
    sim.do("pause")
    run = sim.do("run", steps=5)
    with sim.socket() as socket:
        sim.delete()
        assert socket.rest() == [{"type": "cancelled", "command_id": run["command_id"], "step": 0, "reason": "deleted"}]
    with pytest.raises(InvalidStatus) as refused, sim.socket():
        pass
    assert refused.value.response.status_code == 404


@pytest.mark.parametrize(
    "frame",
    [
        "",
        "{",
        "[]",
        "null",
        b"\x00",
        "[" * 10_000,
        '{"type": "jump"}',
        '{"type": "ping", "request_id": [1]}',
        '{"type": "run", "steps": 0}',
        '{"type": "inject", "cell": [0, 0, 0], "amplitude": NaN}',
        '{"type": "inject", "cell": [99, 0, 0], "amplitude": 1}',
    ],
    ids=lambda frame: repr(frame[:30]),
)
def test_a_bad_command_gets_an_error_and_the_socket_stays_open(sim, frame):
    with sim.socket() as socket:
        socket.raw.send(frame)
        error = socket.receive()
        assert error["type"] == "error" and error["code"] and error["detail"]
        socket.send("ping")
        assert socket.receive() == {"type": "ack", "command_id": 1, "step": 0, "steps_remaining": 0}


@pytest.mark.slow
def test_thousands_of_commands_sent_ahead_are_all_answered_in_order(sim):
    sim.do("run", steps=FOR_EVER)
    with sim.socket(max_queue=None) as socket:
        for number in range(3000):
            socket.send("ping" if number % 100 else "nonsense", request_id=number)
        assert [socket.until("ack" if number % 100 else "error")[-1]["request_id"] for number in range(3000)] == list(
            range(3000)
        )


@pytest.mark.slow
def test_a_flood_of_commands_on_one_socket_cuts_off_no_other_reader(sim):
    with sim.socket(max_queue=None) as reader, sim.socket(max_queue=None) as flooder:
        for _ in range(1500):
            flooder.send("pause")
            flooder.send("resume")
        flooder.send("terminate")
        assert len(reader.rest()) == 3002


def test_a_reader_that_never_reads_slows_nobody(create):
    sim = create(shape=[4, 4, 4], progress_interval=1)
    with sim.socket(max_queue=1, close_timeout=0):
        assert sim.run(100_000)["step"] == 100_000


def test_an_overflow_is_reported_in_valid_json_and_a_new_field_mends_it(sim):
    with sim.socket() as socket:
        for _ in range(2):
            sim.do("inject", cell=[1, 1, 1], amplitude=3e38)
        done = sim.run(10)
        assert socket.until("error")[-1]["code"] == "overflow"
    assert (done["energy"], done["sum_squares"]) == (None, None)
    assert "overflow" in sim.info()["warnings"][0]
    sim.set_field([[[1.0] * 10] * 9] * 8)
    assert sim.run(1)["sum_squares"] == pytest.approx(720, rel=1e-5) and not sim.info()["warnings"]


def test_progress_of_a_long_run_rises_by_whole_intervals(create):
    sim = create(shape=[40, 40, 40], progress_interval=70)
    with sim.socket() as socket:
        socket.send("run", steps=1000)
        steps = [event["step"] for event in socket.until("completed") if event["type"] == "progress"]
    assert steps == list(range(70, 1000, 70))
    wait_for(lambda: sim.info()["state"] == "idle")


ACK = Ack(command_id=1, step=0, steps_remaining=0)
PROGRESS = Progress(step=0, steps_remaining=0, energy=0, sum_squares=0)


def test_a_lagging_reader_loses_only_periodic_events():
    events = Broadcast(Limits())
    with events.subscribe(ACK) as reader:
        for _ in range(5 * Limits.event_backlog):
            events.publish(PROGRESS, periodic=True)
        events.publish(ACK)
        events.close()
        types = [json.loads(text)["type"] for text in iter(reader.take, None)]
    assert types == ["ack", *["progress"] * Limits.event_backlog, "ack"]


async def test_a_reader_too_far_behind_is_cut_off_alone():
    events = Broadcast(Limits())
    with events.subscribe(ACK) as slow, events.subscribe(ACK) as quick:
        for _ in range(Limits.event_backlog):
            assert not slow.overrun and quick.take()
            events.publish(ACK)
        assert json.loads(slow.take())["code"] == "too_slow" and not await slow.wait()
        assert not quick.closed


def test_a_reader_that_comes_back_is_told_of_the_runs_that_ended_meanwhile(sim, http):
    assert sim.info()["last_run"] == 0
    seen, missed = sim.run(1), sim.run(2)
    cancelled = sim.do("run", steps=FOR_EVER)["command_id"]
    sim.do("terminate")
    lines = http.get(f"{sim.path}/events", params={"after": seen["command_id"]}).text.split("\n\n")[:-1]
    state, first, second = (strict_json(line.removeprefix("data: ")) for line in lines)
    assert (state["type"], state["last_run"], first) == ("state", cancelled, missed)
    assert (second["type"], second["command_id"]) == ("cancelled", cancelled)
