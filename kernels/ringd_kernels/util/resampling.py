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


def reach(ratio: float, lobes: int = LOBES) -> int:
    """Return how many input samples on each side an output sample depends on."""
    return 0 if ratio == 1 else math.ceil(lobes / min(ratio, 1)) + 1


def resample(values: Float32Array, first: int, ratio: float, start: int, stop: int, lobes: int = LOBES) -> Float32Array:
    """Return output samples `start` to `stop`, at `ratio` output samples for each input sample.

    `values` holds the input along its last axis, from index `first` on. Output sample n lies at input index n / ratio.
    Input samples outside `values` count as zero.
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
    """Return the right half of a Kaiser-windowed sinc, followed by a zero. Its gain at 0 Hz is 1."""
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
