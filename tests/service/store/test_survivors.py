"""One daemon with something of every kind in it. The same is asked of it after a crash, and after a stop and a start.

The first restores from the journal alone, and the second from checkpoints alone.
"""

import time
from types import SimpleNamespace

import numpy as np
import pytest

from tests.service.store.lives import PATIENCE, Lives
from tests.service.store.scripts import BOX, RESPONSE, ROOMS, Response, Scripted, crowd, upload_rooms
from tests.wire import FOR_EVER, Sim, assert_problem, ok, wait_for

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]
RUN = {"type": "run", "steps": 30}


def keyed(http, path, key, body, **params):
    return http.post(path, json=body, headers={"Idempotency-Key": key}, params=params)


def lasting(info):
    return {name: value for name, value in info.items() if name not in ("resident", "stats", "kernel")}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    with Lives(tmp_path_factory.mktemp("survivors"), "--max-replay-seconds", "86400") as lives:
        http, rng = lives.http, np.random.default_rng(1)
        it = SimpleNamespace(lives=lives, http=http, mesh=upload_rooms(http), deleted_mesh=upload_rooms(http)["id"])
        it.fresh, it.deleted = Sim(http, shape=[3, 4, 5]), Sim(http, **BOX)
        it.held, it.terminated = Scripted(http, **BOX | {"receivers": crowd(300)}), Scripted(http, **BOX)
        it.meshed = Scripted(http, **ROOMS, mesh=it.deleted_mesh)
        for sim in (it.held, it.terminated, it.meshed):
            sim.play_all(rng)
            sim.run(1000)
        it.meshed.do("set_wall", name="door", wall="transparent")
        it.meshed.run(100)
        it.terminated.do("run", steps=FOR_EVER, speed=0.01)
        it.farewell = ok(keyed(http, f"{it.terminated.path}/commands", "end", {"type": "terminate"}))
        it.held.do("pause")
        it.held.do("run", steps=7)
        it.held.do("cancel")
        it.queued = [it.held.do("run", steps=steps)["command_id"] for steps in (5, 6)]

        it.paced = Sim(http, **BOX)
        it.paced.do("run", steps=FOR_EVER, speed=0.01)
        it.measured, it.measuring = (Response(http, **RESPONSE, duration=0.3) for _ in range(2))
        it.measuring.post("pause")
        it.results = it.measured.results()

        it.created = keyed(http, "/v1/simulations", "create", BOX)
        it.commands = f"{it.created.headers['Location']}/commands"
        it.completed = ok(keyed(http, it.commands, "run", RUN, wait="true"))
        it.buffer = ok(keyed(http, "/v1/buffers", "buffer", {"shape": [4], "dtype": "uint8"}), 201)
        it.deleted.delete()
        http.delete(f"/v1/meshes/{it.deleted_mesh}").raise_for_status()
        it.still = [(sim, sim.info()) for sim in (it.fresh, it.held, it.terminated, it.meshed, it.measured)]
        it.order = [info["id"] for info in ok(http.get("/v1/simulations"))["items"]]
        yield it


@pytest.fixture(scope="module", params=["crash", "stop"])
def it(made, request):
    made.last_id = made.fresh.do("ping")["command_id"]
    made.paced_step = made.paced.info()["step"]
    if request.param == "crash":
        made.lives.crash()
        assert not any(made.lives.directory.glob("simulations/*/checkpoint.npz"))
    else:
        made.lives.stop()
        assert (made.lives.files(made.held) / "checkpoint.npz").exists()
        made.lives.start()
    return made


def test_they_read_as_they_did(it):
    assert [info["id"] for info in ok(it.http.get("/v1/simulations"))["items"]] == it.order
    assert [info["state"] for _, info in it.still] == ["idle", "paused", "terminated", "idle", "completed"]
    for sim, info in it.still:
        assert lasting(sim.info()) == lasting(info)


def test_their_fields_and_samples_are_those_of_an_undisturbed_run(it):
    it.held.assert_undisturbed(it.http)
    it.terminated.assert_undisturbed(it.http)
    it.meshed.assert_undisturbed(it.http, mesh=it.mesh["id"])


def test_what_was_deleted_stays_so(it):
    assert_problem(it.http.get(it.deleted.path), 404)
    assert not it.lives.files(it.deleted).exists()
    assert ok(it.http.get("/v1/meshes"))["items"] == [it.mesh]


def test_a_terminated_one_takes_no_commands(it):
    assert_problem(it.terminated.post("ping"), 409, "terminated")
    assert ok(keyed(it.http, f"{it.terminated.path}/commands", "end", {"type": "terminate"})) == it.farewell


def test_command_ids_go_on_rising(it):
    assert it.fresh.do("ping")["command_id"] == it.last_id + 1


def test_a_reader_that_comes_back_hears_of_the_runs_that_ended(it):
    with it.http.stream("GET", f"{it.terminated.path}/events", params={"after": 0}) as stream:
        assert [line.split('"')[3] for line in stream.iter_lines() if line] == ["state", "completed", "cancelled"]


def test_a_paced_run_goes_on_unasked_at_its_pace(it):
    began, first = time.monotonic(), it.paced.info()["step"]
    assert first >= it.paced_step
    wait_for(lambda: it.paced.info()["step"] > first + 10, PATIENCE)
    assert (it.paced.info()["step"] - first) * it.paced.dt < 0.01 * (time.monotonic() - began + 1)


def test_a_response_keeps_its_results(it):
    for now, before in zip(it.measured.results(), it.results, strict=True):
        assert now.tobytes() == before.tobytes()
    assert_problem(it.measured.post("inject", cell=[1, 1, 1], amplitude=1), 409, "spoil")


def test_repeats_get_their_first_answers(it):
    again = keyed(it.http, "/v1/simulations", "create", BOX)
    assert (ok(again, 201), again.headers["Location"]) == (it.created.json(), it.created.headers["Location"])
    assert ok(keyed(it.http, it.commands, "run", RUN, wait="true")) == it.completed
    assert ok(keyed(it.http, it.commands, "run", RUN))["command_id"] == it.completed["command_id"]
    assert_problem(keyed(it.http, it.commands, "run", RUN | {"steps": 31}), 422, "'run'")
    assert ok(it.http.get(again.headers["Location"]))["step"] == 30


def test_a_repeat_makes_a_lost_buffer_anew(it):
    again = ok(keyed(it.http, "/v1/buffers", "buffer", {"shape": [4], "dtype": "uint8"}), 201)
    assert again["id"] != it.buffer["id"] and ok(it.http.get(f"/v1/buffers/{again['id']}"))


def test_at_last_what_was_held_goes_on(made):
    """After both restarts."""
    with made.held.socket() as socket:
        socket.send("resume")
        assert [socket.until("completed")[-1]["command_id"] for _ in made.queued] == made.queued
    made.held.assert_undisturbed(made.http)
    made.measuring.post("resume")
    for ours, undisturbed in zip(made.measuring.results(), made.results, strict=True):
        assert ours.tobytes() == undisturbed.tobytes()
    made.meshed.delete()
    assert [path.stem for path in (made.lives.directory / "meshes").iterdir()] == [made.mesh["id"]]
