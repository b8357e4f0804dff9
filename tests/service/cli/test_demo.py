import csv
import signal
import subprocess
import time
import wave

import numpy as np
import psutil
import pytest
from PIL import Image
from scipy.io import wavfile


@pytest.mark.slow
def test_the_demo_leaves_a_picture_and_a_sound(python, daemon, http, tmp_path):
    command, meshes = [python, "-m", "ringd", "demo", "--url", daemon.url], http.get("/v1/meshes").json()["items"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr

    device = http.get("/v1/devices").json()["items"][0]
    assert device["name"] in result.stdout
    assert any(f"kernel {kernel}" in result.stdout for kernel in device["kernels"])
    assert "100%" in result.stderr
    assert http.get("/v1/simulations").json()["items"] == []

    assert "studio.obj" in (tmp_path / "ringd-demo/report.html").read_text("utf-8")
    assert http.get("/v1/meshes").json()["items"] == meshes
    with Image.open(tmp_path / "ringd-demo/room.png") as picture:
        assert len(picture.getcolors(1 << 24)) > 1000
    with wave.open(str(tmp_path / "ringd-demo/room.wav")) as wav:
        assert (wav.getnchannels(), wav.getframerate()) == (2, 48_000)
        loudness = np.abs(np.frombuffer(wav.readframes(wav.getnframes()), np.int16))
    early, late = np.array_split(loudness, 2)
    assert early.max() > 20_000 > 5 * late.max() > 0

    rate, walk = wavfile.read(tmp_path / "ringd-demo/walk.wav")
    seconds = walk[: 8 * rate].reshape(8, rate, 2).std(axis=1)
    assert seconds.min() > 50 and seconds[-1].max() < seconds[0].min()  # it ends in the booth

    rows = list(csv.DictReader((tmp_path / "ringd-demo/acoustics.csv").read_text().splitlines()))
    assert [int(row["band"]) for row in rows] == [63, 125, 250, 500, 1000, 2000, 4000, 8000] * 4
    assert all(0.2 < float(row["t30"]) < 1.2 and 0.5 < float(row["sti"]) < 1 for row in rows)
    dry, heard = (wavfile.read(tmp_path / "ringd-demo" / name)[1] for name in ("music.wav", rows[0]["heard"]))
    assert len(heard) == len(dry) + round(0.8 * 48_000) - 1 and heard.max() > 10_000


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
def test_an_interrupted_demo_stops_its_daemon(python, tmp_path, number):
    command = [python, "-m", "ringd", "demo", "--backend", "cpu"]
    with psutil.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as demo:
        while not demo.net_connections():  # it has none until its daemon is ready
            assert demo.poll() is None, demo.stderr.read()
            time.sleep(0.02)
        children = demo.children(recursive=True)
        demo.send_signal(number)
        _, errors = demo.communicate()
    assert demo.returncode == 128 + number
    assert "Traceback" not in errors
    assert children
    assert not any(child.is_running() for child in children)


def test_a_directory_that_cannot_be_made_is_one_line(ringd, tmp_path):
    (tmp_path / "file").touch()
    result = ringd("demo", "--out", tmp_path / "file/below")
    [line] = result.err.splitlines()
    assert (result.status, "file/below" in line) == (1, True)
