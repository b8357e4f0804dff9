"""Band-limited resampling without delay, of any stretch of a signal.

Each new value depends only on its own number and on the old values near it. So a signal that arrives in pieces comes
out exactly as it would whole, at any ratio, and nothing but those old values has to be remembered.
"""

import math

import numpy as np
from numpy.typing import NDArray

from .jit import compiled

Floats = NDArray[np.float32]

_LOBES = 10  # of the sinc on either side, in periods of the slower rate
_POINTS = 1024  # to a lobe, between which the filter is interpolated
_KAISER = 8.6  # about 86 dB down in the stop band
_LARGEST = float(np.finfo(np.float32).max)
_TIMES = np.arange(_LOBES * _POINTS + 1) / _POINTS
_FILTER = np.append(np.sinc(_TIMES) * np.kaiser(2 * len(_TIMES) - 1, _KAISER)[len(_TIMES) - 1 :], 0)


def reach(ratio: float) -> int:
    """How many old values on either side a new one depends on."""
    return 0 if ratio == 1 else math.ceil(_LOBES / min(ratio, 1)) + 1


def resample(values: Floats, first: int, ratio: float, start: int, stop: int) -> Floats:
    """New values `start` to `stop`, at `ratio` to each old one, from the old ones that begin with number `first`.

    New value n lies at old value n / ratio. Old values that are not given count as zero.
    """
    result = np.zeros(max(stop - start, 0), np.float32)
    if ratio == 1:
        given = values[max(start - first, 0) : max(stop - first, 0)]
        result[max(first - start, 0) :][: len(given)] = given
    else:
        _convolve(np.array(values, np.float32), first, float(ratio), start, _FILTER, result)
    return result


@compiled
def _convolve(values: Floats, first: int, ratio: float, start: int, taps: NDArray[np.float64], result: Floats) -> None:
    scale = min(ratio, 1.0)
    for n in range(len(result)):
        centre, total = (start + n) / ratio, 0.0
        low, high = math.ceil(centre - _LOBES / scale), math.floor(centre + _LOBES / scale)
        for old in range(max(low, first), min(high + 1, first + len(values))):
            distance = min(abs(old - centre) * scale, _LOBES) * _POINTS
            point = int(distance)
            total += values[old - first] * (taps[point] + (distance - point) * (taps[point + 1] - taps[point]))
        result[n] = min(max(total * scale, -_LARGEST), _LARGEST)
