from pathlib import Path

import pytest
from scipy.io import wavfile

from ringd import example


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_it_writes_and_lists_both_rooms_and_a_sound(ringd):
    result = ringd("example")
    written = {str(path) for path in Path("ringd-example").rglob("*.*")}
    assert (result.status, result.err, set(result.out.split())) == (0, "", written)
    assert {Path(path).suffix for path in written} == {".obj", ".csv", ".wav"}
    assert Path("ringd-example/studio.obj").read_bytes() == example.MESH.read_bytes()
    assert Path("ringd-example/classroom/seats.csv").read_text().count("\n") == 7
    assert wavfile.read("ringd-example/music.wav")[1].any()


def test_a_file_that_was_edited_is_kept(ringd):
    ringd("example", "--out", "mine")
    Path("mine/materials.csv").write_text("*,brick\n")
    Path("mine/receivers.csv").unlink()
    result = ringd("example", "--out", "mine")
    assert (result.status, result.err) == (0, "warning: mine/materials.csv differs from the example, and was kept\n")
    assert Path("mine/materials.csv").read_text() == "*,brick\n" and Path("mine/receivers.csv").exists()
