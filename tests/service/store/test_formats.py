"""A store that a release wrote opens whole in every later one."""

import json
import signal
import subprocess
import sys
import tarfile
from datetime import datetime

import numpy as np
import pytest

from ringd.daemon.server_process import environment
from ringd.store.schema import FORMAT
from tests.paths import ROOT
from tests.service.store import killed
from tests.service.store.formats import SAMPLES, SPILLED_SOUND, Found, describe, figures, finish, heard, observe
from tests.service.store.lives import Lives
from tests.wire import ok

PASSING = {"warnings", "device", "kernel", "resident", "stats"}  # the fields that a restart may change


def unpack(version, directory):
    with tarfile.open(SAMPLES / f"format_{version}.tar.xz") as sample:
        sample.extraction_filter = getattr(tarfile, "data_filter", None)  # Debian 12's Python has none
        sample.extractall(directory)


def assert_whole(directory, version):
    """The samples are of a CPU device 7, so here they move to another device, and on a GPU to another backend."""
    infos = json.loads((directory / "simulations.json").read_text())
    with Lives(directory / "data") as lives:
        [mesh] = ok(lives.http.get("/v1/meshes"))["items"]
        listed = ok(lives.http.get("/v1/simulations"))["items"]
        assert [info["id"] for info in listed] == [info["id"] for info in infos]
        times = [datetime.fromisoformat(each["created_at"]) for each in listed]
        assert times == sorted(times) and datetime.fromisoformat(mesh["created_at"]).tzinfo
        live = {info["id"] for info in infos if info["state"] != "completed"}
        assert {path.name for path in lives.directory.glob("simulations/*")} == live
        assert {path.stem for path in lives.directory.glob("results/*")} == {info["id"] for info in infos} - live
        for then in infos:
            sim = Found(lives.http, then["id"])
            now = sim.info()
            for name in then.keys() - PASSING:
                assert now[name] == then[name], name
            assert [receiver["name"] for receiver in now["request"]["receivers"]] == then["receivers"]
            assert not any("where faces overlap" in warning for warning in now["warnings"])
            if then["id"] in live or version == 1:
                assert now["warnings"][-1].startswith("device: ")
            with np.load(directory / f"{then['id']}.npz") as expected:
                arrays = finish(sim)
                assert arrays.keys() == set(expected)
                for name, array in arrays.items():
                    np.testing.assert_allclose(array, expected[name], rtol=0, atol=1e-3 * np.abs(expected[name]).max())
            if then["id"] not in live:
                assert ok(lives.http.get(f"/v1/responses/{then['id']}/acoustics"))["bands"] == [63, 125]
                assert lives.http.get(f"/v1/responses/{then['id']}/maps/0").status_code == 200


@pytest.mark.parametrize("version", [1, *(pytest.param(n, marks=pytest.mark.slow) for n in range(2, FORMAT + 1))])
def test_a_store_of_each_version_goes_on(tmp_path, version):
    unpack(version, tmp_path)
    assert_whole(tmp_path, version)


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.parametrize("version", range(2, FORMAT + 1))
def test_stored_and_paused_responses_with_rays_give_the_same_figures(tmp_path, version):
    unpack(f"{version}_rays", tmp_path)
    with Lives(tmp_path / "data") as lives:
        for id, then in json.loads((tmp_path / "figures.json").read_text()).items():
            for name, now in figures(lives.http, id).items():
                np.testing.assert_allclose(np.array(now, float), np.array(then[name], float), rtol=0.01)


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.parametrize("version", range(2, FORMAT + 1))
def test_directions_objects_uploads_and_live_hybrid_rooms_are_as_they_were(tmp_path, version):
    unpack(f"{version}_kinds", tmp_path)
    described = json.loads((tmp_path / "described.json").read_text())
    with Lives(tmp_path / "data") as lives:
        now = describe(lives.http)
        assert list(now) == list(described)
        for path, then in described.items():
            for name in then.keys() - PASSING:
                assert now[path][name] == then[name], (path, name)
        files = list(tmp_path.glob("*.npz"))
        assert len(files) == 5
        for file in files:
            with np.load(file) as expected:
                for name, array in observe(lives.http, file.stem).items():
                    scale = np.abs(expected[name][np.isfinite(expected[name])]).max()
                    within = {"levels": 0.5, "g": 0.1, "c80": 0.1, "lf": 0.01, "iacc": 0.01}.get(name, 1e-3 * scale)
                    np.testing.assert_allclose(array, expected[name], rtol=0, atol=within, err_msg=name)


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.parametrize("version", range(2, FORMAT + 1))
def test_files_of_samples_are_checked_read_and_added_to_across_a_crash(tmp_path, version):
    unpack(f"{version}_files", tmp_path)
    expected = dict(np.load(tmp_path / "expected.npz"))
    [samples], [high_band] = (tmp_path.glob(f"data/simulations/*/{name}") for name in ("samples", "high_band"))
    whole = high_band.read_bytes()
    high_band.write_bytes(whole[:-4])
    with Lives(tmp_path / "data") as lives:
        box, room = (Found(lives.http, file.parent.name) for file in (samples, high_band))
        np.testing.assert_array_equal(box.receivers(), expected["receivers"])
        assert room.info()["state"] == "failed" and str(high_band) in room.info()["error"]
        high_band.write_bytes(whole)
        ok(lives.http.post(f"{room.path}/retry"))
        room.run(round(5.5 / room.dt))
        later = heard(room, 10.8, 11.05)
        assert high_band.stat().st_size > len(whole)
        lives.crash()
        for span, sound in (SPILLED_SOUND, expected["sound"]), ((10.8, 11.05), later):
            assert sound.any()
            np.testing.assert_allclose(heard(room, *span), sound, rtol=0, atol=1e-3 * np.abs(sound).max())


@pytest.mark.slow
def test_a_checkpoint_of_format_1_with_overlapping_faces_goes_on_with_a_warning(tmp_path):
    """Its release let the ceiling hide a panel of 9.4 m². It took 300 steps, and was stopped by SIGTERM."""
    unpack("1_overlaps", tmp_path)
    before = np.load(tmp_path / "receivers.npy")
    with Lives(tmp_path / "data") as lives:
        [info] = ok(lives.http.get("/v1/simulations"))["items"]
        assert info["step"] == 300
        assert info["surfaces"]["Panels"]["area"] == pytest.approx(13.9, rel=0.15)
        sim = Found(lives.http, info["id"])
        sim.run(1500)
        after = sim.receivers()
        np.testing.assert_array_equal(after[:, :300], before)
        assert 0 < after[:, -300:].std() < before.std() / 3
        lives.stop()
        lives.start()
        for warnings in info["warnings"], sim.info()["warnings"]:
            assert sum("where faces overlap" in warning for warning in warnings) == 1


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_the_migration_from_format_1_survives_a_kill_at_each_of_its_steps(tmp_path):
    unpack(1, tmp_path)
    for point in killed.POINTS:
        command = [sys.executable, "-m", killed.__name__, point, str(tmp_path / "data")]
        variables = environment()
        variables["PYTHONPATH"] += f":{ROOT}"
        assert subprocess.run(command, env=variables, timeout=200, check=False).returncode == -signal.SIGKILL
    assert_whole(tmp_path, 1)
