"""Band-limited resampling without delay, of any stretch of a signal.

Each new value depends only on its own number and on the old values near it. So a signal that arrives in pieces comes
out exactly as it would whole, at any ratio, and nothing but those old values has to be remembered.
"""

import math
from functools import cache

import numpy as np
from numpy.typing import NDArray

from .arrays import Float32Array
from .jit import compiled

LOBES = 10  # of the sinc on either side, in periods of the slower rate
_POINTS = 1024  # to a lobe, between which the filter is interpolated
_KAISER = 8.6  # about 86 dB down in the stop band
_LARGEST = float(np.finfo(np.float32).max)


def reach(ratio: float, lobes: int = LOBES) -> int:
    """How many old values on either side a new one depends on."""
    return 0 if ratio == 1 else math.ceil(lobes / min(ratio, 1)) + 1


def resample(values: Float32Array, first: int, ratio: float, start: int, stop: int, lobes: int = LOBES) -> Float32Array:
    """New values `start` to `stop`, at `ratio` to each old one, from the old ones that begin with number `first`.

    New value n lies at old value n / ratio, along the last axis. Old values that are not given count as zero.
    """
    result = np.zeros((*values.shape[:-1], max(stop - start, 0)), np.float32)
    if ratio == 1:
        given = values[..., max(start - first, 0) : max(stop - first, 0)]
        result[..., max(first - start, 0) :][..., : given.shape[-1]] = given
    else:
        rows = np.array(values, np.float32, order="C", ndmin=2)
        _convolve(rows, first, float(ratio), start, _filter(lobes), np.atleast_2d(result))
    return result


@cache
def _filter(lobes: int) -> NDArray[np.float64]:
    """Its right half, and a zero. It passes a constant unchanged."""
    times = np.arange(-lobes * _POINTS, lobes * _POINTS + 1) / _POINTS
    taps = np.sinc(times) * np.kaiser(len(times), _KAISER)
    return np.append(taps[lobes * _POINTS :] * _POINTS / taps.sum(), 0)


@compiled
def _convolve(
    rows: Float32Array, first: int, ratio: float, start: int, taps: NDArray[np.float64], result: Float32Array
) -> None:
    scale, lobes = min(ratio, 1.0), len(taps) // _POINTS
    for row in range(len(rows)):
        for n in range(result.shape[1]):
            centre, total = (start + n) / ratio, 0.0
            low, high = math.ceil(centre - lobes / scale), math.floor(centre + lobes / scale)
            for old in range(max(low, first), min(high + 1, first + rows.shape[1])):
                distance = min(abs(old - centre) * scale, lobes) * _POINTS
                point = int(distance)
                total += rows[row, old - first] * (taps[point] + (distance - point) * (taps[point + 1] - taps[point]))
            result[row, n] = min(max(total * scale, -_LARGEST), _LARGEST)
