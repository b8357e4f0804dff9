import errno
import os
import resource
import shutil
import subprocess
from pathlib import Path

import numpy as np
import psutil
import pytest

from tests.paths import ROOT
from tests.service.geometry.shapes import obj, two_rooms
from tests.service.store import cramped
from tests.service.store.lives import Lives
from tests.service.store.scripts import BOX, Scripted, crowd
from tests.wire import FOR_EVER, Sim, assert_problem, ok, wait_for

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]
CROWDED = BOX | {"receivers": crowd(500)}  # a MiB in about 500 steps


def await_pause(socket):
    while socket.until("error")[-1]["code"] != "storage_full":  # a busy machine may fall behind the pace first
        pass
    assert socket.until("state")[-1]["state"] == "paused"


def run_out_of_room(sim):
    with sim.socket() as socket:
        socket.send("run", steps=FOR_EVER, speed=0.2)
        await_pause(socket)


def go_on(sim):
    assert sim.do("cancel")["steps_remaining"] == 0
    sim.do("resume")
    sim.run(600)


def fill(path):
    with path.open("wb", buffering=0) as file, pytest.raises(OSError) as failure:
        while True:
            file.write(bytes(1 << 16))
    assert failure.value.errno == errno.ENOSPC


def inject_until_refused(sim):
    fields = {"cell": [1, 2, 3], "amplitude": 1}
    while (answer := sim.post("inject", **fields)).status_code == 200:
        sim.script.append((answer.json()["step"], "inject", fields))
    assert_problem(answer, 507, "make room")


def test_a_disk_that_is_full_to_the_last_byte_loses_nothing(tmp_path, http, monkeypatch):
    probe = [*cramped.UNSHARE, "sh", "-c", cramped.MOUNT, str(tmp_path), "true"]
    if not shutil.which("unshare") or subprocess.run(probe, capture_output=True, check=False).returncode:
        pytest.skip("this system lets no user mount a file system")
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    with Lives(tmp_path, module=cramped.__name__) as lives:
        filler = Path(f"/proc/{lives.daemon.process.pid}/root{tmp_path}/filler")
        sim, spare = Scripted(lives.http, **CROWDED), Sim(lives.http, **BOX)
        sim.play_all(np.random.default_rng(0))
        spare.do("run", steps=FOR_EVER, speed=0.01)
        with sim.socket() as socket:
            sim.do("run", steps=FOR_EVER, speed=0.05)
            fill(filler)
            await_pause(socket)
        inject_until_refused(sim)
        assert_problem(sim.post("resume"), 507, "make room")
        assert_problem(sim.put(np.ones(BOX["shape"])), 507, "the field")
        assert_problem(lives.http.post("/v1/simulations", json=BOX), 507)
        assert_problem(lives.http.post("/v1/meshes?format=obj&unit=m", content=obj(two_rooms())), 507)
        spare.do("cancel")
        spare.delete()

        fill(filler.with_name("more"))
        lives.crash()
        assert [info["state"] for info in ok(lives.http.get("/v1/simulations"))["items"]] == ["paused"]
        sim.assert_undisturbed(http)
        filler.unlink()
        go_on(sim)
        sim.assert_undisturbed(http)


@pytest.fixture(scope="module")
def lives(tmp_path_factory):
    with Lives(tmp_path_factory.mktemp("limited"), "--max-disk-bytes", "12MiB", "--max-replay-seconds", "2") as lives:
        yield lives


def test_the_limit_pauses_a_run_until_another_simulation_is_deleted(lives, http):
    hog, sim = Sim(lives.http, **CROWDED), Scripted(lives.http, **CROWDED)
    hog.run(3000)
    sim.play_all(np.random.default_rng(0))
    run_out_of_room(sim)
    assert_problem(sim.post("resume"), 507, "--max-disk-bytes")
    assert sum(path.stat().st_size for path in lives.directory.rglob("*") if path.is_file()) <= 13 << 20
    hog.delete()
    go_on(sim)
    sim.assert_undisturbed(http)
    sim.delete()


def test_a_run_pauses_if_its_checkpoint_has_no_room(lives):
    sim = Sim(lives.http, shape=[120, 120, 120], progress_interval=FOR_EVER)
    with sim.socket() as socket:
        socket.send("run", steps=FOR_EVER)
        assert "checkpoint" in socket.until("error")[-1]["detail"]
    wait_for(lambda: sim.info()["state"] == "paused")
    assert_problem(sim.post("resume"), 507, "checkpoint")
    sim.delete()


def test_writes_that_fail_change_nothing(lives, http):
    """A limit on the size of files fails them where the disk itself shows room."""
    sim, server = Scripted(lives.http, **CROWDED), psutil.Process(lives.daemon.server_pid)
    sim.play_all(np.random.default_rng(0))
    _, most = server.rlimit(resource.RLIMIT_FSIZE)
    server.rlimit(resource.RLIMIT_FSIZE, (512 << 10, most))
    run_out_of_room(sim)
    server.rlimit(resource.RLIMIT_FSIZE, (4096, most))
    inject_until_refused(sim)
    assert_problem(sim.put(np.ones(BOX["shape"])), 507, "File too large")
    lives.crash()
    go_on(sim)
    sim.assert_undisturbed(http)
