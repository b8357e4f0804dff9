"""Finds a room's modes in the free decay at its receivers.

Once the pulse is over, each recording is a sum of decaying sinusoids, the same ones at every receiver. A narrow slice
of the spectrum holds few enough of them for the ESPRIT method, which separates modes whose peaks have merged. The
slices overlap by half and start at different times. A mode counts only if both slices that hold it agree.
"""

import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import fft
from scipy.special import erfc

from ringd_client.models import Mode
from ringd_kernels.util.arrays import Float64Array

Poles = NDArray[np.complex128]  # −decay + 2πi·frequency, in radians per second

_LOWEST_HERTZ = 4.0  # below it lies the mean pressure
_NOISE = 1e-6  # the float32 solver's rounding noise, relative to the signal

# A slice's window, in bins of the recording's DFT. It is flat to _FLAT on either side, and zero at _HALF_WIDTH.
_FLAT, _EDGE, _HALF_WIDTH = 16, 8.0, 72
_SETTLING = 18  # samples at each end of a slice that are dropped, because its filter smears the recording's ends
_DELAY = 3  # samples by which every other slice starts later

_AGREEMENT = 0.03  # how far the two slices' poles may differ, as a share of the decay rate
_IMPERCEPTIBLE = 0.03  # a decay of fewer nepers over the whole recording counts as none
_MIN_Q = 3
_T60_NEPERS = math.log(1000)


def modes_of(
    recordings: Iterable[Float64Array], dt: float, top: float, air_decay: Callable[[float], Float64Array]
) -> list[Mode]:
    """Find the modes up to `top` hertz in recordings of a free decay.

    `air_decay` gives the air's loss at a frequency, in nepers per second. It is added to each mode's own decay.
    """
    signals = [recording / np.abs(recording).max() for recording in recordings if recording.any()]
    modes = []
    for pole in find_poles(np.array(signals), dt, top) if signals else ():
        frequency = pole.imag / (2 * math.pi)
        decay = float(air_decay(frequency)) - pole.real
        modes.append(Mode(frequency=frequency, t60=_T60_NEPERS / decay if decay else None))
    return modes


def find_poles(signals: Float64Array, dt: float, top: float) -> list[complex]:
    """Find the signals' common poles up to `top` hertz, by rising frequency. A decay too slow to measure is 0."""
    signals = signals[:, : _audible_length(signals)]
    seconds = signals.shape[1] * dt
    if signals.shape[1] < 2 * _HALF_WIDTH:
        return []
    spectra = fft.fft(signals)
    floor = _NOISE * np.linalg.norm(signals) / math.sqrt(len(signals))
    slices = [_poles_near(spectra, index, floor) / seconds for index in range(math.ceil(top * seconds / _FLAT) + 2)]
    found: list[complex] = []
    for index in range(len(slices) - 1):
        low, high = max(index * _FLAT / seconds, _LOWEST_HERTZ), min((index + 1) * _FLAT / seconds, top)
        shared = _shared(slices[index], slices[index + 1], seconds)
        found += (pole for pole in shared if low <= pole.imag / math.tau < high)
    return sorted(found, key=lambda pole: pole.imag)


def _audible_length(signals: Float64Array) -> int:
    """Count the samples until the sound has fallen by 80 dB.

    With a longer signal, the samples that a slice drops at its start would hold nearly all of the sound.
    """
    remaining = np.cumsum(np.square(np.diff(signals)).sum(0)[::-1])[::-1]  # differences ignore the mean pressure
    return int(np.count_nonzero(remaining >= 1e-8 * remaining[:1])) + 1


def _poles_near(spectra: NDArray[np.complex128], index: int, floor: float) -> Poles:
    """Find the poles of one slice by ESPRIT. Their unit of time is the length of the recording."""
    offsets = np.fft.ifftshift(np.arange(-_HALF_WIDTH, _HALF_WIDTH))
    window = erfc((np.abs(offsets) - (_FLAT + _HALF_WIDTH) / 2) / _EDGE) / 2
    narrow = fft.ifft(spectra.take(index * _FLAT + offsets, axis=1, mode="wrap") * window)
    narrow = narrow[:, _SETTLING + index % 2 * _DELAY : -_SETTLING]

    rows = narrow.shape[1] * min(len(narrow), 2) // (min(len(narrow), 2) + 1)
    hankel = np.lib.stride_tricks.sliding_window_view(narrow, rows, axis=1).reshape(-1, rows).T
    vectors, strengths, _ = np.linalg.svd(hankel, full_matrices=False)
    rank = min(int(np.count_nonzero(strengths > max(floor, _NOISE * strengths[0]))), rows - 4)
    if not rank:
        return np.empty(0, np.complex128)
    shift = np.linalg.lstsq(vectors[:-1, :rank], vectors[1:, :rank])[0]
    with np.errstate(divide="ignore", invalid="ignore"):
        poles: Poles = np.log(np.linalg.eigvals(shift)) * len(offsets) + 1j * math.tau * index * _FLAT
    return poles[np.isfinite(poles)]


def _shared(first: Poles, second: Poles, seconds: float) -> Iterator[complex]:
    """Yield the poles on which two overlapping slices agree."""
    for pole in first if len(second) else ():
        twin = second[np.abs(second - pole).argmin()]
        mean, error = complex(pole + twin) / 2, abs(pole - twin)
        decay = -mean.real
        if max(abs(decay), error) * seconds < _IMPERCEPTIBLE:
            yield 1j * mean.imag
        elif error < _AGREEMENT * decay and 2 * decay * _MIN_Q < mean.imag:
            yield mean
