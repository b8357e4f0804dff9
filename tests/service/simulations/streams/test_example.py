import runpy
import sys
import wave

import numpy as np
import pytest
from scipy.io import wavfile

from tests.paths import ROOT

EXAMPLE = ROOT / "examples/walk.py"
TONE = 0.5 * np.sin(2 * np.pi * 90 * np.arange(8000) / 16_000) * np.hanning(8000)


def write_pcm(path, width, channels):
    levels = np.rint(TONE * 2 ** (8 * width - 1)).astype("<i8") + (128 if width == 1 else 0)
    with wave.open(str(path), "wb") as file:
        file.setparams((channels, width, 16_000, 0, "NONE", ""))
        file.writeframes(np.repeat(levels, channels).view(np.uint8).reshape(-1, 8)[:, :width].tobytes())


def test_the_walk_example_records_the_tone_that_it_played(daemon, monkeypatch, tmp_path):
    write_pcm(tmp_path / "in.wav", 2, 2)
    monkeypatch.setenv("RINGD_URL", daemon.url)
    files = [str(tmp_path / name) for name in ("in.wav", "out.wav")]
    monkeypatch.setattr(sys, "argv", ["walk.py", *files, "--max-frequency", "150"])
    runpy.run_path(EXAMPLE, run_name="__main__")
    rate, heard = wavfile.read(tmp_path / "out.wav")
    assert rate == 16_000 and len(heard) / rate == pytest.approx(0.8, abs=0.01)
    spectrum = abs(np.fft.rfft(heard * np.hanning(len(heard)), rate))
    assert spectrum.argmax() == pytest.approx(90, abs=10)
    assert spectrum[250:].max() < 1e-3 * spectrum.max()  # no click at a move, or between two pieces


@pytest.mark.parametrize(("width", "channels"), [(1, 1), (2, 2), (3, 1), (4, 6), (None, 1)])
def test_it_reads_ordinary_wav_files(tmp_path, width, channels):
    path = tmp_path / "in.wav"
    write_pcm(path, width, channels) if width else wavfile.write(path, 16_000, TONE.astype(np.float32))
    tags = b"id3 \4\0\0\0abcd"
    body = path.read_bytes()[8:] + tags
    path.write_bytes(b"RIFF" + len(body).to_bytes(4, "little") + body)
    rate, sound = runpy.run_path(EXAMPLE)["read"](path)
    assert rate == 16_000 and abs(sound).max() == pytest.approx(0.9)
    np.testing.assert_allclose(abs(np.fft.rfft(sound)), 1.8 * abs(np.fft.rfft(TONE)), atol=0.02 * 0.9 * 2000)


@pytest.mark.parametrize("content", [b"", b"RIFF\4\0\0\0WAVE", b"ID3 an mp3"])
def test_it_names_a_file_that_it_cannot_read(tmp_path, content):
    (tmp_path / "in.wav").write_bytes(content)
    with pytest.raises(SystemExit, match=r"in\.wav"):
        runpy.run_path(EXAMPLE)["read"](tmp_path / "in.wav")
