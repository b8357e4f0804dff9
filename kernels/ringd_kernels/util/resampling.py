"""Band-limited, zero-delay resampling of any part of a signal.

Each output sample depends only on its index and on the input samples near it. So a signal that arrives in pieces gives
exactly the same output as the whole signal, at any ratio, and the only state to keep is those input samples.
"""

import math
from functools import cache

import numpy as np
from numpy.typing import NDArray

from .arrays import Float32Array
from .jit import compiled

LOBES = 10  # of the sinc on either side, in periods of the slower rate
_POINTS = 1024  # table entries for each lobe; the filter is interpolated between them
_KAISER = 8.6  # about 86 dB down in the stop band
_LARGEST = float(np.finfo(np.float32).max)


def flat_lobes(rate: float) -> int:
    """Return the lobes that keep audio at this rate flat to 0.45 of it, as far as 4 ms of look-ahead allow."""
    return min(max(int(0.004 * rate), LOBES), 32)


def reach(ratio: float, lobes: int = LOBES, *, shift: float = 0.0, cutoff: float = 1.0) -> int:
    """Return how many input samples on each side an output sample depends on."""
    return 0 if ratio == cutoff == 1 and not shift else math.ceil(lobes / min(ratio, cutoff)) + 1


def resample(
    values: Float32Array,
    first: int,
    ratio: float,
    start: int,
    stop: int,
    lobes: int = LOBES,
    *,
    shift: float = 0.0,
    cutoff: float = 1.0,
) -> Float32Array:
    """Return output samples `start` to `stop`, at `ratio` output samples for each input sample.

    `values` holds the input along its last axis, from index `first` on. Input samples outside it count as zero.
    Output sample n lies at input index n / ratio + `shift`. A `cutoff` ends the band at that share of the input's.
    """
    result = np.zeros((*values.shape[:-1], max(stop - start, 0)), np.float32)
    if not reach(ratio, lobes, shift=shift, cutoff=cutoff):
        given = values[..., max(start - first, 0) : max(stop - first, 0)]
        result[..., max(first - start, 0) :][..., : given.shape[-1]] = given
    else:
        rows = np.array(values, np.float32, order="C", ndmin=2)
        scale = float(min(ratio, cutoff))
        _convolve(rows, first, float(ratio), float(shift), scale, start, _filter(lobes), np.atleast_2d(result))
    return result


@cache
def _filter(lobes: int) -> NDArray[np.float64]:
    """Return the right half of a Kaiser-windowed sinc, followed by a zero. Its gain at 0 Hz is 1."""
    times = np.arange(-lobes * _POINTS, lobes * _POINTS + 1) / _POINTS
    taps = np.sinc(times) * np.kaiser(len(times), _KAISER)
    return np.append(taps[lobes * _POINTS :] * _POINTS / taps.sum(), 0)


@compiled
def _convolve(
    rows: Float32Array,
    first: int,
    ratio: float,
    shift: float,
    scale: float,
    start: int,
    taps: NDArray[np.float64],
    result: Float32Array,
) -> None:
    lobes = len(taps) // _POINTS
    weights = np.empty(int(min(2 * lobes / scale + 2, rows.shape[1])))
    for n in range(result.shape[1]):
        centre = (start + n) / ratio + shift
        low = math.ceil(max(centre - lobes / scale, first))
        count = math.floor(min(centre + lobes / scale, first + rows.shape[1] - 1)) + 1 - low
        for tap in range(count):
            distance = min(abs(low + tap - centre) * scale, lobes) * _POINTS
            point = int(distance)
            weights[tap] = taps[point] + (distance - point) * (taps[point + 1] - taps[point])
        for row in range(len(rows)):
            total = 0.0
            for tap in range(count):
                total += rows[row, low - first + tap] * weights[tap]
            result[row, n] = min(max(total * scale, -_LARGEST), _LARGEST)
