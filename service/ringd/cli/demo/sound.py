"""The microphones' samples as a WAV file that any player opens."""

import wave
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

SAMPLE_RATE = 48_000
_FADE_SECONDS = 0.05
_SILENCE_SECONDS = 0.2  # on either side, since players swallow the first moments of a sound
_PEAK = 0.9 * 32767


def write_wav(path: Path, samples: NDArray[np.float32], dt: float) -> None:
    """A channel for each row of `samples`, resampled, normalised and in 16 bits."""
    count = round(samples.shape[1] * dt * SAMPLE_RATE)
    fade = np.minimum(np.arange(samples.shape[1])[::-1] * dt / _FADE_SECONDS, 1)
    audio = np.fft.irfft(np.fft.rfft(samples * fade), count)
    audio = np.pad(audio * (_PEAK / np.abs(audio).max()), ((0, 0), (round(_SILENCE_SECONDS * SAMPLE_RATE),) * 2))
    with path.open("wb") as file, wave.open(file, "wb") as wav:
        wav.setnchannels(len(audio))
        wav.setsampwidth(2)
        wav.setframerate(SAMPLE_RATE)
        wav.writeframes(audio.T.round().astype(np.int16).tobytes())
