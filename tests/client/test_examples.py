import re
import runpy

import pytest

from tests.paths import ROOT


@pytest.fixture(autouse=True)
def daemon_in_the_environment(daemon, monkeypatch):
    monkeypatch.setenv("RINGD_URL", daemon.url)


def test_the_resonances_example_finds_the_modes_of_theory(capsys):
    runpy.run_path(ROOT / "examples/resonances.py", run_name="__main__")
    rows = re.findall(r"([\d.]+) Hz +([\d.]+) Hz", capsys.readouterr().out)
    assert len(rows) == 5
    for simulated, exact in rows:
        assert float(simulated) == pytest.approx(float(exact), rel=0.01)


def test_the_reverberation_example_rings_shorter_with_softer_walls(capsys):
    runpy.run_path(ROOT / "examples/reverberation.py", run_name="__main__")
    times = [float(time) for time in re.findall(r"([\d.]+) s", capsys.readouterr().out)]
    assert len(times) == 3
    assert times[0] > times[1] > times[2] > 0


def test_the_audit_log_example_tells_an_entry_from_a_forgery(capsys):
    runpy.run_path(ROOT / "examples/audit_log.py", run_name="__main__")
    assert re.findall(r"(EUR|USD)' is (.*) the log", capsys.readouterr().out) == [("EUR", "in"), ("USD", "not in")]


def test_the_denoise_example_finds_its_tones_and_lifts_them_over_the_noise(capsys):
    runpy.run_path(ROOT / "examples/denoise.py", run_name="__main__")
    printed = capsys.readouterr().out
    assert re.findall(r"(\d+) Hz", printed) == ["440", "554", "659"]
    before, after = map(int, re.findall(r"(-?\d+) dB", printed))
    assert before < 0 < after


def test_the_pipeline_example_gets_the_root_that_hashlib_does(capsys):
    runpy.run_path(ROOT / "examples/pipeline.py", run_name="__main__")
    ours, theirs = re.findall(r"[0-9a-f]{64}", capsys.readouterr().out)
    assert ours == theirs
