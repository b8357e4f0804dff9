import runpy
import sys
import wave

import numpy as np
import pytest
from scipy import signal
from scipy.io import wavfile

from tests.paths import ROOT

EXAMPLE = ROOT / "examples/walk.py"
TONE = 0.5 * np.sin(2 * np.pi * 90 * np.arange(8000) / 16_000) * np.hanning(8000)
NOISE = np.random.default_rng(0).standard_normal(41_600)


def write_pcm(path, width, channels):
    levels = np.rint(TONE * 2 ** (8 * width - 1)).astype("<i8") + (128 if width == 1 else 0)
    with wave.open(str(path), "wb") as file:
        file.setparams((channels, width, 16_000, 0, "NONE", ""))
        file.writeframes(np.repeat(levels, channels).view(np.uint8).reshape(-1, 8)[:, :width].tobytes())


@pytest.mark.slow
def test_the_walk_example_records_both_ears_of_a_head_that_turns(daemon, monkeypatch, tmp_path):
    hiss = signal.sosfilt(signal.butter(12, [1500, 4000], "bandpass", fs=16_000, output="sos"), NOISE)
    wavfile.write(tmp_path / "in.wav", 16_000, (hiss * signal.windows.tukey(len(hiss), 0.05)).astype(np.float32))
    monkeypatch.setenv("RINGD_URL", daemon.url)
    files = [str(tmp_path / name) for name in ("in.wav", "out.wav")]
    monkeypatch.setattr(sys, "argv", ["walk.py", *files, "--max-frequency", "150"])
    runpy.run_path(EXAMPLE, run_name="__main__")
    rate, heard = wavfile.read(tmp_path / "out.wav")
    assert rate == 16_000 and heard.shape[1] == 2 and 2.9 < len(heard) / rate <= 3
    left, right = (heard[round(time * rate) :][:1600].std(axis=0) for time in (0.65, 1.15))
    assert left[0] > 1.1 * left[1] and right[1] > 1.1 * right[0]  # which is where the talker then is
    frequencies, _, spectra = signal.stft(heard.T, rate, "blackmanharris", 512, boundary=None, padded=False)
    assert abs(spectra[:, (frequencies < 700) | (frequencies > 6000)]).max() < 1e-3 * abs(spectra).max()  # no click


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
