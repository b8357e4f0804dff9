"""What a daemon makes of a directory that is not as it left it."""

import os
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from ringd.errors import StartupError
from ringd.limits import Limits
from ringd.settings import Settings, with_directory
from ringd.store import Store
from ringd.store.progress_file import ProgressFile, Slot
from ringd.store.schema import FORMAT
from tests.service.daemon.faults import faulty_daemon
from tests.service.daemon.wire import connect
from tests.service.store.lives import Lives
from tests.service.store.scripts import BOX, ROOMS, Scripted, crowd, upload_rooms
from tests.wire import Sim, assert_problem, ok

pytestmark = pytest.mark.timeout(600)


def flip(path):
    data = bytearray(path.read_bytes())
    data[3 if path.name == "marks" else len(data) // 3] ^= 4
    path.write_bytes(data)


HARMS = {
    "flipped": flip,
    "cut short": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]),
    "missing": lambda path: path.unlink(),
}
FILES = "checkpoint.npz", "marks", "samples", "field", "mesh"
CASES = [(file, harm) for file in FILES for harm in HARMS]


@pytest.fixture(scope="module")
def damaged(tmp_path_factory):
    with Lives(tmp_path_factory.mktemp("damaged"), "--max-replay-seconds", "86400") as lives:
        sims = {}
        for case in [*CASES, ("none", "none")]:
            spec = ROOMS | {"mesh": upload_rooms(lives.http)["id"]} if case[0] == "mesh" else BOX
            sims[case] = sim = Scripted(lives.http, **spec | {"receivers": crowd(500 if case[0] == "samples" else 0)})
            sim.do("inject", cell=[1, 2, 3], amplitude=1)
            sim.run(600)
        lives.stop()
        lives.start()
        for harm in HARMS:
            sims["field", harm].set_field(np.ones(BOX["shape"]))
        lives.kill()
        for file, harm in CASES:
            sim = sims[file, harm]
            sim.harmed = lives.files(sim) / file
            if file == "field":
                (sim.harmed,) = lives.files(sim).glob(f"{'?' * 32}.npz")
            if file == "mesh":
                sim.harmed = lives.directory / "meshes" / f"{sim.spec['mesh']}.npz"
            HARMS[harm](sim.harmed)
        for litter in ("0123456789abcdef/marks", f"{sims['none', 'none'].created['id']}/checkpoint.draft"):
            (lives.directory / "simulations" / litter).parent.mkdir(exist_ok=True)
            (lives.directory / "simulations" / litter).write_text("half")
        lives.start()
        yield lives, sims


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES, ids=" ".join)
def test_a_damaged_file_fails_its_simulation(damaged, case):
    lives, sims = damaged
    sim = sims[case]
    info = ok(lives.http.get(sim.path))
    assert info["state"] == "failed" and str(sim.harmed) in info["error"] and info["shape"] == sim.created["shape"]
    assert assert_problem(sim.post("ping"), 409, "damaged")["code"] == "failed"
    assert_problem(lives.http.get(f"{sim.path}/field"), 409, "damaged")
    assert '"state":"failed"' in lives.http.get(f"{sim.path}/events").text
    with sim.socket() as socket:
        assert socket.first["state"] == "failed" and not socket.rest()
    sim.delete()
    assert not lives.files(sim).exists()
    if case[0] == "mesh":
        assert_problem(lives.http.get(f"/v1/meshes/{sim.spec['mesh']}"), 409, "upload it again")
        assert lives.http.delete(f"/v1/meshes/{sim.spec['mesh']}").status_code == 204


@pytest.mark.slow
def test_the_rest_goes_on_and_litter_is_swept(damaged):
    lives, sims = damaged
    sims["none", "none"].run(10)
    sims["none", "none"].assert_undisturbed(lives.http)
    assert not [path for path in lives.directory.glob("simulations/*/*") if path.read_bytes() == b"half"]


@pytest.mark.slow
def test_commands_that_the_database_has_lost_are_reported(tmp_path):
    with Lives(tmp_path, "--max-replay-seconds", "86400") as lives:
        whole, cut = Scripted(lives.http, **BOX), Scripted(lives.http, **BOX)
        for sim in whole, cut:
            sim.do("inject", cell=[1, 2, 3], amplitude=1)
            last = sim.run(10)
        cut.do("resume")  # whose commit has the run's step
        log = tmp_path / "ringd.db-wal"
        synced = log.stat().st_size
        cut.post("inject", cell=[3, 2, 1], amplitude=1).raise_for_status()
        lives.kill()
        os.truncate(log, synced)
        lives.start()
        assert whole.info()["warnings"] == whole.created["warnings"]
        assert f"after command_id {last['command_id']} were lost" in cut.info()["warnings"][-1]
        cut.run(10)
        cut.assert_undisturbed(lives.http)


@pytest.mark.slow
def test_one_whose_restores_kept_ending_in_a_kill_is_tried_at_the_next_start(tmp_path):
    with Lives(tmp_path) as lives:
        sim = Scripted(lives.http, **BOX)
        sim.do("inject", cell=[1, 2, 3], amplitude=1)
        sim.run(10)
        lives.kill()
        with closing(ProgressFile(lives.files(sim) / "marks")) as marks:
            marks.write(Slot.RESTORES, 5, True)
        lives.start()
        assert sim.info()["state"] == "failed" and "died 5 times" in sim.info()["error"]
        lives.crash()
        sim.assert_undisturbed(lives.http)


@pytest.mark.slow
def test_a_second_daemon_is_rejected_the_directory(damaged):
    with pytest.raises(StartupError, match="another ringd is using it"):
        Store(damaged[0].directory, Limits())


def test_a_newer_format_is_rejected_and_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / "ringd.db")) as database:
        database.execute(f"PRAGMA user_version = {FORMAT + 1}")
    before = (tmp_path / "ringd.db").read_bytes()
    with pytest.raises(StartupError, match=f"format version {FORMAT + 1}, and ringd .* up to version {FORMAT}"):
        Store(tmp_path, Limits())
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_a_database_that_is_none_is_rejected_by_name(tmp_path):
    (tmp_path / "ringd.db").write_text("not a database\n" * 100)
    with pytest.raises(StartupError, match=r"ringd\.db: file is not a database"):
        Store(tmp_path, Limits())


@pytest.mark.parametrize("file", [f"simulations/{'a' * 16}/marks", f"results/{'a' * 16}.npz", f"meshes/{'a' * 16}.npz"])
def test_nothing_is_swept_away_when_the_database_is_lost(tmp_path, file):
    marks = tmp_path / file
    marks.parent.mkdir(parents=True)
    marks.touch()
    for _ in range(2):
        with pytest.raises(StartupError, match=r"ringd\.db is missing or empty"):
            Store(tmp_path, Limits())
    assert marks.exists()


def test_daemons_without_a_directory_do_not_meet(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    with with_directory(Settings(port=9)) as fixed, with_directory(Settings(port=0)) as picked:
        assert fixed.data_directory == tmp_path / "ringd" / "9" and picked.data_directory.is_dir()
    assert not picked.data_directory.exists()


@pytest.mark.slow
def test_a_simulation_that_keeps_crashing_the_server_fails(tmp_path):
    with faulty_daemon(tmp_path) as daemon, connect(daemon) as http:
        sim = Sim(http, shape=[8, 8, 8])
        sim.run(10)
        daemon.arm("illegal_address", always=True)
        daemon.kill_server()
        daemon.wait_until_ready()
        daemon.disarm()
        assert sim.info()["state"] == "failed" and "crashed the server 2 times" in sim.info()["error"]
        assert Sim(http, shape=[8, 8, 8]).run(10)["step"] == 10
