"""The demo's dry sound: two bars of marimba, bass drum and hand claps, with gaps in which to hear the room."""

import numpy as np
from numpy.typing import NDArray

from ringd.export.wav import audible_wav

SECONDS = 4.0
RATE = 48_000
_EIGHTH = 0.25  # seconds
_MELODY = {0: 0, 1: 4, 3: 7, 4: 9, 5: 7, 8: 12, 9: 9, 11: 7, 12: 0}  # semitones above middle C, by eighth note
_DRUMS, _CLAPS = (0, 4, 8, 12), (2, 6, 10, 14)
_BAR_MODES = (1, 1.0, 0.06), (4, 0.4, 0.025), (10, 0.15, 0.01)  # frequency ratio, amplitude, seconds to fall to 1/e


def wav() -> bytes:
    return audible_wav(samples()[None], RATE)


def samples() -> NDArray[np.float32]:
    time = np.arange(round(2 * _EIGHTH * RATE)) / RATE
    drum = _damped(time, 65, 0.04)
    clap = 0.5 * np.random.default_rng(0).standard_normal(len(time)) * np.exp(-time / 0.008)
    notes = [(eighth, _marimba(time, 261.63 * 2 ** (semitones / 12))) for eighth, semitones in _MELODY.items()]
    sound = np.zeros(round(SECONDS * RATE), np.float32)
    for eighth, note in *notes, *((at, drum) for at in _DRUMS), *((at, clap) for at in _CLAPS):
        start = round(eighth * _EIGHTH * RATE)
        sound[start : start + len(note)] += note
    return sound


def _marimba(time: NDArray[np.float64], hertz: float) -> NDArray[np.float64]:
    modes = [amplitude * _damped(time, ratio * hertz, decay) for ratio, amplitude, decay in _BAR_MODES]
    return np.asarray(0.6 * np.sum(modes, axis=0))


def _damped(time: NDArray[np.float64], hertz: float, decay: float) -> NDArray[np.float64]:
    return np.asarray(np.sin(2 * np.pi * hertz * time) * np.exp(-time / decay))
