"""A completed response is a stored result, which reads as it did while it had a kernel."""

import io
import json

import numpy as np
import psutil
import pytest

from ringd.responses import collection
from tests.daemons import own_daemon
from tests.service.daemon.wire import Scrape
from tests.service.store.lives import Lives
from tests.service.store.scripts import RESPONSE, Response, upload_rooms
from tests.wire import Sim, assert_problem, ok, wait_for

SHORT = RESPONSE | {"duration": 0.2}
RESULTS = "response", "acoustics", "decay", "spectrum", "modes", "maps/0"


def completed(http, **changes):
    response = Response(http, **SHORT | changes)
    wait_for(lambda: response.info()["state"] == "completed")
    return response


@pytest.fixture(scope="module")
def done(wire):
    response = completed(wire)
    yield response
    response.delete()


@pytest.mark.slow
def test_it_holds_no_memory_or_file_and_counts_only_as_a_response():
    def held():
        server = psutil.Process(daemon.server_pid)
        files = [file.path for file in server.open_files() if "/simulations/" in file.path or "/results/" in file.path]
        return Scrape(http)("ringd_device_memory_used_bytes"), files, server.num_fds()

    with own_daemon("--max-simulations", "1", "--max-responses", "12", "--devices", "0") as (daemon, http):
        first = completed(http)
        before = held()
        for _ in range(11):
            completed(http).results()
        assert held() == before and before[:2] == (0, [])
        assert assert_problem(http.post("/v1/responses", json=SHORT), 429, "12 responses")["code"] == "too_many"
        plain = Sim(http, shape=[3, 3, 3])
        first.delete()
        assert_problem(http.post("/v1/responses", json=SHORT), 429, "1 simulations")
        plain.delete()
        completed(http)


@pytest.mark.parametrize("name", RESULTS)
def test_its_results_are_the_same_under_both_paths(wire, done, name):
    theirs = wire.get(f"/v1/responses/{done.created['id']}/{name}").raise_for_status()
    assert theirs.content == wire.get(f"{done.path}/{name}").content
    plain = Sim(wire, shape=[3, 3, 3])
    assert_problem(wire.get(f"/v1/responses/{plain.created['id']}/{name}"), 404, "not an impulse response")
    plain.delete()


def test_its_field_slices_and_samples_agree_with_each_other(wire):
    cells = [[3, 2, 1], [0, 5, 4]]
    receivers = [{"name": str(cell), "cell": cell} for cell in cells]
    response, longer = (completed(wire, receivers=receivers, duration=duration) for duration in (1, 1.01))
    field, step = response.get("field")
    samples = response.receivers()
    assert (field.shape, samples.shape) == (tuple(response.created["shape"]), (2, step)) and field.any()
    assert longer.receivers()[:, step].tolist() == [field[*cell] for cell in cells]
    for number, axis in enumerate("xyz"):
        assert np.array_equal(response.get("slice", axis=axis, index=2)[0], field.take(2, number))
    part, first = response.get("receivers", start=7, stop=19)
    assert first == 7 and np.array_equal(part, samples[:, 7:19])
    assert response.get("receivers", start=step + 5)[0].shape == (2, 0)
    assert_problem(wire.get(f"{response.path}/slice?index=99"), 422, "index")
    assert_problem(response.put(field), 409, "spoil")
    places = ok(wire.get(f"{response.path}/places"))
    assert places["sources"] == [{"name": "source", "position": pytest.approx(SHORT["source"])}]
    response.delete()
    longer.delete()


def test_it_replies_to_the_commands_that_cannot_spoil_it(wire):
    response = completed(wire)
    field, step = response.get("field")
    first, progress, second = response.do("ping"), response.do("get_progress"), response.do("ping")
    assert (first["step"], second["command_id"]) == (step, first["command_id"] + 2)
    assert progress["sum_squares"] == pytest.approx(np.square(field, dtype=float).sum(), rel=1e-4)
    assert_problem(response.post("run", steps=1), 409, "spoil")
    with response.socket() as socket:
        farewell = response.do("terminate", idempotency_key="end")
        assert [event["type"] for event in socket.rest()] == ["state", "terminated"]
    assert response.info()["state"] == "terminated"
    assert response.do("terminate", idempotency_key="end") == farewell
    assert_problem(response.post("ping"), 409, "terminated")
    assert np.array_equal(response.field(), field) and response.results()[0].any()
    response.delete()


def test_a_socket_stays_open_from_its_run_until_it_is_deleted(wire):
    response = Response(wire, **SHORT | {"duration": 20, "progress_interval": 10**9})
    assert response.do("pause")["steps_remaining"]
    with response.socket() as socket:
        socket.send("subscribe", receivers={"start": 0})
        socket.send("resume")
        events = socket.until("completed")
        assert response.info()["state"] == "completed"
        assert [event["state"] for event in events if event["type"] == "state"] == ["running"]
        assert socket.receive()["state"] == "completed"
        streamed = np.concatenate([event["array"] for event in events if event["type"] == "samples"], axis=1)
        assert np.array_equal(streamed, response.receivers())
        socket.send("subscribe", slice={"axis": "x", "index": 1})
        assert np.array_equal(socket.until("slice")[-1]["array"], response.field()[1])
        response.delete()
        assert not socket.rest()


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["delete", "terminate"])
def test_a_stream_of_events_ends_with_it_however_many_others_were_read(wire, ending):
    response = Response(wire, **SHORT | {"duration": 20, "progress_interval": 10**9})
    with wire.stream("GET", f"{response.path}/events", timeout=20) as stream:
        response.results()
        for _ in range(collection._RECENT + 1):
            completed(wire, duration=0.01, maps=[])
        terminated = Scrape(wire)("ringd_simulations", state="terminated")
        response.delete() if ending == "delete" else response.do("terminate")
        last = [json.loads(line.removeprefix("data:")) for line in stream.iter_lines() if line][-1]
    assert last.get("state", last["type"]) == {"delete": "completed", "terminate": "terminated"}[ending]
    assert Scrape(wire)("ringd_simulations", state="terminated") == terminated + (ending == "terminate")


def test_a_late_subscriber_gets_its_ending_and_its_samples(wire, done):
    with wire.stream("GET", f"{done.path}/events", params={"after": 0}) as stream:
        lines = (json.loads(line.removeprefix("data:")) for line in stream.iter_lines() if line)
        assert (next(lines)["last_run"], next(lines)["type"]) == (done.info()["last_run"], "completed")
    with done.socket() as socket:
        socket.send("subscribe", receivers={"start": 0})
        assert np.array_equal(socket.until("samples")[-1]["array"], done.receivers())


@pytest.mark.slow
def test_without_its_field_it_is_smaller_and_has_the_same_results(tmp_path):
    with Lives(tmp_path) as lives:
        kept, bare = completed(lives.http), completed(lives.http, keep_field=False)
        for name in ("field", "slice"):
            assert_problem(lives.http.get(f"{bare.path}/{name}"), 409, "keep_field")
        assert [array.tobytes() for array in bare.results()] == [array.tobytes() for array in kept.results()]
        kept_size, bare_size = ((tmp_path / f"results/{it.created['id']}.npz").stat().st_size for it in (kept, bare))
        assert kept_size - bare_size >= kept.field().nbytes


@pytest.mark.slow
def test_it_outlasts_a_kill_and_its_mesh_and_is_not_read_at_the_start(tmp_path):
    with Lives(tmp_path) as lives:
        http, mesh = lives.http, upload_rooms(lives.http)["id"]
        meshed = Response(
            http, mesh=mesh, max_frequency=250, source=[0.3, 0.3, 0.3], duration=0.1, materials={"*": "rigid"}
        )
        wait_for(lambda: meshed.info()["state"] == "completed")
        damaged, section = completed(http), ok(http.get(f"{meshed.path}/section"))
        before, ping, results = meshed.field(), meshed.do("ping"), damaged.results()
        http.delete(f"/v1/meshes/{mesh}").raise_for_status()
        lives.kill()
        file, litter = tmp_path / f"results/{damaged.created['id']}.npz", tmp_path / f"results/{'b' * 16}.draft"
        whole = file.read_bytes()
        file.write_bytes(whole[:1000] + bytes([whole[1000] ^ 1]) + whole[1001:])  # among the samples
        litter.touch()
        lives.start()

        assert "restoring" not in lives.log and not litter.exists()
        assert np.array_equal(meshed.field(), before) and ok(http.get(f"{meshed.path}/section")) == section
        assert meshed.do("ping")["command_id"] == ping["command_id"] + 1
        assert assert_problem(http.get(f"{damaged.path}/response"), 409, str(file), "damaged")["code"] == "failed"
        file.write_bytes(whole)
        assert damaged.results()[0].tobytes() == results[0].tobytes()

        damaged.delete()
        meshed.delete()
        assert Scrape(http)("ringd_disk_bytes") == sum(
            path.stat().st_size for path in tmp_path.glob("*") if path.is_file()
        )
        assert not [*tmp_path.glob("results/*"), *tmp_path.glob("meshes/*"), *tmp_path.glob("simulations/*")]
        assert_problem(http.get(meshed.path), 404)


@pytest.mark.slow
def test_one_that_the_disk_has_no_space_for_completes_and_is_stored_later():
    big = {"size": [9, 9, 9], "duration": 0.02, "maps": []}  # a field of 1.3 MB
    with own_daemon("--max-disk-bytes", str(5 << 19)) as (_, http):
        first, second = completed(http, **big), completed(http, **big)
        assert "--max-disk-bytes" in second.info()["warnings"][-1]
        assert second.field().tobytes() == first.field().tobytes()
        samples = np.load(io.BytesIO(http.get(f"{second.path}/response").content))
        assert_problem(second.post("resume"), 409, "spoil")
        first.delete()
        wait_for(lambda: second.info()["warnings"] == second.created["warnings"])
        assert np.array_equal(np.load(io.BytesIO(http.get(f"{second.path}/response").content)), samples)
        assert Scrape(http)("ringd_device_memory_used_bytes") == 0


@pytest.mark.slow
def test_deleting_one_at_any_moment_leaves_nothing(tmp_path):
    with Lives(tmp_path) as lives:
        for polls in range(12):
            response = Response(lives.http, **SHORT | {"duration": 0.02})
            for _ in range(polls):
                response.info()
            response.delete()
            assert_problem(lives.http.get(response.path), 404)
        assert not [*tmp_path.glob("results/*"), *tmp_path.glob("simulations/*")]
        assert Scrape(lives.http)("ringd_simulations") == 0
