"""Random rooms, as an iterable and as `ringd dataset`."""

import io
import json
import math
import multiprocessing
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import soundfile
from scipy.signal import fftconvolve

from ringd.cli.dataset.cluster import on_cluster
from ringd.cli.dataset.contents import Recipe, shard_files
from ringd.cli.dataset.shards import Shards
from ringd.errors import StartupError
from ringd_client import InvalidRequest
from ringd_client.datasets import RoomDataset
from ringd_client.datasets._figures import direct_ratios, reverberation_times
from tests.paths import ROOT, importable

EXAMPLE = ROOT / "examples/rooms.toml"
SPEC = {"duration": 0.1, "size": [[4, 8], [3, 6], 3], "absorption": [0.2, 0.5], "response": {"rays": 3500}}
TOML = "duration = 0.1\nsize = [[4, 8], [3, 6], 3]\nabsorption = [0.2, 0.5]\n[response]\nrays = 3500\n"


def test_rooms_keep_to_their_ranges():
    dataset = RoomDataset(EXAMPLE, 300, seed=3)
    rooms = [dataset.room(index) for index in range(300)]
    for room in rooms:
        microphones = np.array([receiver["position"] for receiver in room["receivers"]])
        points, centre = np.vstack([microphones, room["source"]]), microphones.mean(axis=0)
        assert (np.clip(room["size"], [4, 3, 2.5], [8, 6, 3.5]) == room["size"]).all()
        assert min(points.min(), (room["size"] - points).min()) > 0.5 - 1e-6
        assert 1 <= math.dist(centre, room["source"]) <= 3 and 0.7 <= centre[2] <= 1.2
        assert 1.1 <= room["source"][2] <= 1.8 and 0.2 <= room["target_t30"] <= 0.6
        np.testing.assert_allclose(np.linalg.norm(microphones - centre, axis=1), 0.05)
    assert np.mean([room["size"][0] for room in rooms]) == pytest.approx(6, abs=0.25)
    assert rooms[7] == RoomDataset(EXAMPLE, 8, seed=3).room(-1) != RoomDataset(EXAMPLE, 8, seed=4).room(7)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"wall_distance": 1.6}, "cannot be met.*`wall_distance` leaves no space"),
        ({"source_distance": [12, 20]}, "cannot be met.*`source_distance`"),
        ({"array": {"shape": "linear", "count": 2, "spacing": 12}}, "cannot be met.*`array` does not fit"),
        ({"source_height": 4}, "cannot be met.*height of the source"),
        ({"array": {"shape": "linear", "count": 2}}, "takes count and spacing"),
        ({"array": {"count": 2, "spacing": 0.1}}, 'shape: give "linear"'),
        ({"size": [[8, 4], 3, 3]}, "size.*the least and then the most"),
        ({"t30": [0.3]}, "t30: should be a number, or the least and then the most"),
        ({"absorption": None}, "give t30, absorption or materials"),
        ({"response": {"seed": 1}}, "response.seed"),
        ({"t60": 1}, "t60"),
        ({"size": [[3, 3, 2], [8, 6, 4]]}, "size: .*each of x, y and z"),
        ({"response": {"ray": 5}}, "response: ray"),
        ({"response": {"sound_speed": "343"}}, "sound_speed"),
        ({"source_angle": 0}, "give a source_directivity"),
        ({"source_directivity": "trumpet"}, "source_directivity.*talker"),
        ({"array": {"facing": "source"}}, "give a `type`"),
        ({"array": {"type": "cardioid", "facing": "outward"}}, "at the centre"),
        ({"array": {"type": "cardioid", "facing": "north"}}, 'facing: should be "outward"'),
        ({"array": {"type": "cardioid", "order": 2}}, 'order: is for .*"ambisonic"'),
    ],
)
def test_a_spec_that_cannot_be_met_says_why(changes, reason):
    with pytest.raises(InvalidRequest, match=reason):
        RoomDataset(SPEC | changes, 10)


def test_a_spec_is_in_utf8(tmp_path):
    path, text = tmp_path / "spec.toml", f'# 12 to 48 m²\n{TOML}name = "Büro"'
    for encoding in "utf-8", "utf-8-sig":
        path.write_text(text, encoding, newline="\r\n")
        assert RoomDataset(path, 1).room(0) == RoomDataset(SPEC, 1).room(0) | {"name": "Büro"}
    for encoding in "utf-16", "cp1252":
        path.write_text(text, encoding)
        with pytest.raises(InvalidRequest, match="should be TOML in UTF-8"):
            RoomDataset(path, 1)


def test_a_large_room_is_not_asked_to_ring_too_briefly():
    dataset = RoomDataset(SPEC | {"size": [[3, 20], 4, 3], "t30": [0.1, 0.2]}, 100)
    rooms = [dataset.room(index) for index in range(100)]
    assert all(max(0.1, 8 * max(room["size"]) / 343) <= room["target_t30"] <= 0.2 for room in rooms)


def test_directions_leave_the_places_alone():
    ring = {"shape": "circular", "count": 3, "radius": 0.1}
    plain = SPEC | {"source_distance": [1, 2], "array": ring}
    aimed = plain | {"source_directivity": ["talker", {"piston": 0.1}], "source_angle": 90, "t30": 0.4}
    dataset = RoomDataset(aimed | {"array": ring | {"type": "cardioid", "facing": "outward"}}, 20)
    assert RoomDataset(dataset.spec, 20).room(3) == dataset.room(3)
    for index in range(20):
        room, expected = dataset.room(index), RoomDataset(plain, 20).room(index)
        places, facings = (np.array([each[field] for each in room["receivers"]]) for field in ("position", "facing"))
        assert room["source"]["position"] == expected["source"] and room["size"] == expected["size"]
        np.testing.assert_allclose(facings, places - places.mean(axis=0), atol=1e-9)
        x, y, _ = places.mean(axis=0) - expected["source"]
        np.testing.assert_allclose(room["source"]["facing"], np.array([-y, x, 0]) / math.hypot(x, y), atol=1e-9)
    assert {str(dataset.room(index)["source"]["directivity"]) for index in range(20)} == {"talker", "{'piston': 0.1}"}


def test_a_microphone_that_faces_the_source_hears_it_ahead(client):
    heights = {"source_height": 1.5, "array": {"type": "ambisonic", "facing": "source", "height": 1.5}}
    spec = SPEC | heights | {"absorption": 1, "source_directivity": "cardioid", "source_angle": 90, "response": {}}
    dataset = RoomDataset(spec, 1, client=client)
    room, example = dataset.room(0), dataset[0]
    distance = math.dist(room["source"]["position"], room["receivers"][0]["position"])
    gains = np.abs(np.fft.rfft(example["response"]))[:, 100] * distance
    np.testing.assert_allclose(gains, [0.5, 0, 0, 0.5], atol=0.03)
    assert example["drr"].shape == (4,) and example["drr"][0] > 15


def test_each_kind_of_warning_comes_once_and_names_the_datasets_rooms(client):
    dataset = RoomDataset(SPEC | {"duration": 0.05, "response": {"rays": 100}}, 50, client=client)
    with pytest.warns(UserWarning, match=r"^room 40: rays: 100 .*likewise room 7, room 9") as caught:
        dataset.__getitems__([40, 7, 9]), dataset[3]
    assert len(caught) == 1


def test_the_figures_of_a_known_decay():
    times = np.arange(8000) / 16_000
    noise = np.random.default_rng(0).standard_normal((2, 32, 8000))
    samples = (noise * 10 ** (-3 * times / [[[0.3]], [[2.0]]]) * (times > 0.02)).astype(np.float32)
    arrivals = np.full((2, 32), 0.01)
    t30, too_long = reverberation_times(samples, 16_000, arrivals)
    assert t30 == pytest.approx(0.3, rel=0.03) and np.isnan(too_long)
    assert np.isnan(reverberation_times(samples, 16_000, arrivals, top=500)).all()
    samples[..., 160] = 2 * np.linalg.norm(samples, axis=-1)
    np.testing.assert_allclose(direct_ratios(samples, 16_000, arrivals), 6.02, atol=0.01)


def decaying_tones(t30_at_500, t30_at_1000):
    times = np.arange(8000) / 16_000
    return sum(
        np.sin(math.tau * tone * times) * 10 ** (-3 * times / t30)
        for tone, t30 in ((500, t30_at_500), (1000, t30_at_1000))
    )


def test_t30_is_never_that_of_just_one_octave_or_channel():
    brief, mixed, long = decaying_tones(0.3, 0.5), decaying_tones(0.9, 0.3), decaying_tones(0.9, 0.9)
    samples = np.array([[brief, brief], [mixed, mixed], [brief, long]], np.float32)
    np.testing.assert_allclose(reverberation_times(samples, 16_000, np.zeros((3, 2))), [0.4, np.nan, np.nan], rtol=0.02)


def test_t30_beside_the_source_is_the_rooms_and_not_the_filters():
    samples = np.tile(decaying_tones(0.15, 0.15), (2, 1, 1)).astype(np.float32)
    samples[:, 0, 3] += 280, 4000  # which is about 18 and 40 dB over the rest
    np.testing.assert_allclose(reverberation_times(samples, 16_000, np.full((2, 1), 2e-4)), [0.15, np.nan], rtol=0.03)


def test_the_pause_before_an_echo_is_no_decay():
    samples = np.zeros((1, 1, 8000), np.float32)
    samples[0, 0, [100, 2500]] = 1, 0.1
    assert np.isnan(reverberation_times(samples, 16_000, np.full((1, 1), 100 / 16_000)))


@pytest.mark.parametrize("name", ["shard-000000000.npy", "shard-000000000/room-000000007.wav", "manifest.jsonl"])
def test_the_files_of_two_runs_are_never_mixed(tmp_path, name):
    recipe = Recipe(RoomDataset(SPEC, 1).spec, 9, 0, "wav")
    Shards(tmp_path / "ours", recipe._replace(seed=1), 256).close()  # which holds no room, so it binds nothing
    with closing(Shards(tmp_path / "ours", recipe, 256)) as shards:
        shards.write([(name, [b"kept"])])
    shutil.copytree(tmp_path / "ours", tmp_path / "theirs", ignore=shutil.ignore_patterns("dataset.json"))
    with pytest.raises(StartupError, match="another seed;"):
        Shards(tmp_path / "ours", recipe._replace(seed=1), 256)
    with pytest.raises(StartupError, match=f"{name} exists, with no dataset.json"):
        Shards(tmp_path / "theirs", recipe, 256)


def test_a_shard_is_written_while_its_rooms_are_computed(client):
    recipe, done = Recipe(RoomDataset(SPEC | {"duration": 0.01}, 1).spec, 300, 0, "npy"), []
    rooms = range(300 if client.devices()[0].backend == "cuda" else 40)
    files = shard_files(recipe, rooms, client, done.append)
    _, pieces = next(files)
    assert sum(done) < len(rooms)
    samples = np.load(io.BytesIO(b"".join(pieces)))
    assert len(done) == 2 and sum(done) == len(samples) == len(rooms)
    last = RoomDataset(recipe.spec, 300).room(rooms[-1])
    np.testing.assert_array_equal(samples[-1], client.room_responses([last], 16_000, 0.01)[0])
    assert b"room 0: t30: it cannot be measured" in b"".join(dict(files)["shard-000000000.warnings.txt"])


@pytest.mark.slow
def test_a_scheduler_needs_an_address():
    pytest.importorskip("distributed")
    with pytest.raises(StartupError, match="should be an address"):
        next(on_cluster("http://127.0.0.1:1", None, [range(1)]))


@pytest.mark.slow
def test_a_worker_without_a_daemon_is_reported_at_once(monkeypatch, capsys):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr("ringd.cli.dataset.cluster._RESTART_SECONDS", 0)
    monkeypatch.setattr("ringd.cli.dataset.cluster._PATIENCE_SECONDS", 0)
    local = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with socket.socket() as deaf, distributed.LocalCluster(n_workers=1, processes=False, **local) as cluster:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("RINGD_URL", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        with pytest.raises(StartupError, match="no worker has had a daemon"):
            next(on_cluster(cluster.scheduler_address, None, [range(1)]))
    assert "will be tried again: a worker uses the daemon at its own RINGD_URL" in capsys.readouterr().err


def test_a_corridor_whose_t30_jumps_past_its_target_gets_a_longer_one(client):
    spec = {"duration": 1.5, "sample_rate": 4000, "size": [[10, 30], [2, 3], [2.4, 3]], "t30": [0.3, 1]}
    dataset = RoomDataset(spec, 450, client=client)
    with pytest.raises(InvalidRequest, match="jumps past"):
        client.room_responses([dataset.room(449)], 4000, 1.5)
    computed = dataset._compute([0, 449])
    (same, changed), [warning] = computed.requests, computed.warnings
    target, drawn = changed["target_t30"], dataset.room(449)
    assert same == dataset.room(0) and changed == drawn | {"target_t30": target} and target > drawn["target_t30"]
    assert warning.startswith("room 449: target_t30: ") and f"{target:.3g} s" in warning
    assert computed.examples[1]["t30"] == pytest.approx(target, rel=0.1)


def test_a_room_whose_samples_miss_its_target_is_named(client):
    spec = {"duration": 1.5, "sample_rate": 4000, "size": [[10, 30], [2, 3], [2.4, 3]], "t30": [0.3, 1]}
    dataset = RoomDataset(spec, 392, client=client)
    with pytest.warns(UserWarning, match="^room 391: t30: ") as caught:
        met, missed = dataset.__getitems__([0, 391])
    [message], target = [str(each.message) for each in caught], dataset.room(391)["target_t30"]
    assert met["t30"] == pytest.approx(dataset.room(0)["target_t30"], rel=0.1)
    assert missed["t30"] != pytest.approx(target, rel=0.1)
    assert f"{missed['t30']:.3g} s" in message and f"{target:.3g} s" in message


def test_an_error_names_the_room_of_the_dataset(client):
    with pytest.raises(InvalidRequest, match=r"room 7: walls\.x0\.material"):
        RoomDataset(SPEC | {"absorption": None, "materials": ["cheese"]}, 9, client=client)[7]


def load(dataset, worker):
    """Iterate as a worker of a `DataLoader` does."""
    sys.modules["torch.utils.data"] = SimpleNamespace(get_worker_info=lambda: SimpleNamespace(id=worker, num_workers=2))
    return list(dataset)


@pytest.mark.slow
def test_workers_share_the_rooms(client):
    dataset = RoomDataset(SPEC, 5, client=client)
    whole = list(dataset)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        even, odd = pool.starmap(load, [(dataset, 0), (dataset, 1)])
    assert [each["index"] for each in even + odd] == [0, 2, 4, 1, 3]
    for each in [*even, *odd, *dataset.__getitems__([3, 0]), dataset[-1]]:
        np.testing.assert_array_equal(each["response"], whole[each["index"]]["response"])


@pytest.mark.slow
def test_a_data_loader_takes_it_as_it_is(client):
    data = pytest.importorskip("torch.utils.data")
    dataset = RoomDataset(SPEC, 10, client=client)
    batches = list(data.DataLoader(dataset, batch_size=3, num_workers=2))
    found = np.concatenate([batch["response"].numpy() for batch in batches])
    np.testing.assert_array_equal(found, [each["response"] for each in dataset])


@pytest.fixture
def start(daemon, tmp_path, monkeypatch):
    """Starts a Python module in a directory that has `spec.toml`, and ends it after the test."""
    monkeypatch.setenv("PYTHONPATH", importable()["PYTHONPATH"])
    monkeypatch.setenv("RINGD_URL", daemon.url)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "spec.toml").write_text("\ufeff" + TOML, newline="\r\n")
    started = []

    def start(*arguments):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        started.append(subprocess.Popen([sys.executable, *map(str, arguments)], text=True, **pipes))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


COMMAND = "-m", "ringd", "dataset", "spec.toml", "--out", "out", "--shard-size", 2, "--count"


def output_of(process, status=0):
    output = process.communicate(timeout=120)[0]
    assert process.returncode == status, output
    return output


@contextmanager
def midway(directory, process):
    while not list(directory.glob("out/*.jsonl")):
        assert process.poll() is None, process.stdout.read()
        time.sleep(0.002)
    yield


def assert_complete(directory, client, count):
    records = [json.loads(line) for line in (directory / "out/manifest.jsonl").read_text().splitlines()]
    assert [record["index"] for record in records] == list(range(count))
    expected = client.room_responses([record["request"] for record in records], 16_000, 0.1)
    for record, samples in zip(records, expected, strict=True):
        path = directory / "out" / record["file"]
        found = np.load(path)[record["row"]] if "row" in record else soundfile.read(path, always_2d=True)[0].T
        np.testing.assert_array_equal(found, samples)
        assert record["request"] == RoomDataset(SPEC, count).room(record["index"]) and -30 < record["drr"][0] < 30


@pytest.mark.slow
def test_a_rerun_does_only_what_is_missing(start, tmp_path, client):
    with midway(tmp_path, first := start(*COMMAND, 41)):
        first.send_signal(signal.SIGKILL)
    first.wait()
    kept = {path: path.with_suffix(".npy").stat().st_mtime_ns for path in tmp_path.glob("out/shard-*.jsonl")}
    done = sum(len(path.read_bytes().splitlines()) for path in kept)
    assert f"{41 - done} rooms computed and {done} kept" in output_of(start(*COMMAND, 41))
    assert kept == {path: path.with_suffix(".npy").stat().st_mtime_ns for path in kept}
    os.truncate(tmp_path / "out/shard-000000002.npy", 1000)
    assert "5 rooms computed" in output_of(start(*COMMAND, 43))
    assert "another seed" in output_of(start(*COMMAND, 43, "--seed", 1), status=1)
    assert_complete(tmp_path, client, 43)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux signals a process whose parent has died")
def test_a_killed_command_leaves_no_daemon(start, tmp_path, monkeypatch):
    monkeypatch.delenv("RINGD_URL")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    command = psutil.Process(start(*COMMAND, 1000, "--backend", "cpu").pid)
    while len(daemon := command.children(recursive=True)) < 2:  # the supervisor and its server
        assert command.status() != psutil.STATUS_ZOMBIE
        time.sleep(0.02)
    command.kill()

    def survivors():
        alive = []
        for process in daemon:
            with suppress(psutil.NoSuchProcess):
                alive += [process] * (process.status() != psutil.STATUS_ZOMBIE)
        return alive

    deadline = time.monotonic() + 20
    while (left := survivors()) and time.monotonic() < deadline:
        time.sleep(0.05)
    for process in left:
        process.kill()
    assert not left


@pytest.mark.slow
def test_the_command_warns_once_and_spares_a_strangers_file(start, tmp_path):
    (tmp_path / "spec.toml").write_text(TOML.replace("3500", "100"))
    (tmp_path / "out").mkdir()
    (tmp_path / "out/dataset.json").write_text('{"mine": 1}')
    assert "did not write" in output_of(start(*COMMAND, 4), status=1)
    (tmp_path / "out/dataset.json").unlink()
    assert output_of(start(*COMMAND, 4)).count("too few for this room") == 1
    assert (tmp_path / "out/shard-000000002.warnings.txt").read_text().startswith("room 2: rays: 100")


@pytest.mark.slow
def test_a_cluster_outlives_a_worker(start, tmp_path, client):
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=2, **local) as cluster:
        command = start(*COMMAND, 40, "--format", "wav", "--scheduler", cluster.scheduler_address)
        with midway(tmp_path, command):
            os.kill(cluster.workers[0].pid, signal.SIGKILL)
        output_of(command)
    assert_complete(tmp_path, client, 40)


@pytest.mark.slow
def test_the_example_makes_reverberant_speech(start, client):
    speech = np.random.default_rng(0).uniform(-1, 1, 1000)
    soundfile.write("speech.wav", speech, 8000, "FLOAT")
    output_of(start(ROOT / "examples/reverberant_speech.py", "speech.wav"))
    [responses] = client.room_responses([RoomDataset(EXAMPLE, 8, seed=1).room(5)], 8000, 0.5)
    expected = fftconvolve(speech[None], responses, axes=-1)
    np.testing.assert_allclose(soundfile.read("reverberant-5.wav")[0].T, expected, atol=1e-4)
