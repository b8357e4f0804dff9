"""Splits spectra into sub-bands and joins them again, as `acoustics/rays/late_sound.py` does. A lane is a channel."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.util import jit
from ringd_kernels.util.arrays import Float32Array

from .functions import inlined, stage
from .lanes import Complex, Lanes, allocate, complexes, imag, real, rect

_COS_1, _COS_2, _SIN_1, _SIN_2 = (of(0.4 * math.pi * fifths) for of in (math.cos, math.sin) for fifths in (1, 2))
_SIN_THIRD = math.sqrt(0.75)


class SubBands:
    """Not thread-safe, since it has the transforms' scratch memory."""

    def __init__(self, bands: NDArray[np.void], windows: Float32Array) -> None:
        sizes, firsts = (bands[field].repeat(bands["size"]) for field in ("size", "first"))
        twiddles = np.exp(-2j * np.pi * (np.arange(len(sizes)) - firsts) / sizes).astype(np.complex64)
        self._tables = bands, (windows / np.sqrt(sizes)).astype(np.float32), twiddles, allocate(2, sizes.max(), 2)

    def split(self, spectrum: Float32Array, signals: Float32Array) -> None:
        _exchange(*self._tables, spectrum, signals, False)

    def join(self, signals: Float32Array, spectrum: Float32Array) -> None:
        spectrum[:] = 0
        _exchange(*self._tables, spectrum, signals, True)


@jit.loop
def _exchange(
    bands: Any,
    windows: Float32Array,
    twiddles: Any,
    scratch: Float32Array,
    spectrum: Float32Array,
    signals: Float32Array,
    joining: bool,
) -> None:
    """Turn a spectrum into the sub-bands' signals, or if `joining`, add the signals to the spectrum.

    The inverse transform is done as the forward transform of the bins in reverse order.
    """
    one, other = complexes(scratch[0]), complexes(scratch[1])
    for band in bands:
        size, first = np.int64(band.size), np.int64(band.first)
        bins, signal = complexes(spectrum[band.first_bin :]), complexes(signals[first:])
        if not joining:
            for i in range(size):
                one[size - i if i else 0] = bins[i] * windows[first + i] if i < band.width else rect(0, 0)
        source, left = signal if joining else one, size
        while left > 1:
            radix = _radix_of(left)
            left //= radix
            target = signal if left == 1 and not joining else other
            _pass(source, target, twiddles[first : first + size], radix, left)
            source, one, other = target, other, one
        for i in range(band.width if joining else 0):
            bins[i] += source[i] * windows[first + i]


@inlined
def _radix_of(size: Any) -> int:
    radix = 4 if size % 4 == 0 else 2
    while size % radix:
        radix += 1
    return radix


@inlined
def _turned(number: Complex) -> Complex:
    """Multiply by −j."""
    return rect(imag(number), -real(number))


@stage
def _pass(source: Lanes, target: Lanes, twiddles: Any, radix: int, left: Any) -> None:
    """Do one pass of Stockham's FFT, after which transforms of the size `left` remain."""
    apart = len(twiddles) // radix
    run = apart // left
    for group in range(left):
        x, y, turn = source[group * run :], target[group * run * radix :], group * run
        if radix == 4:
            w1, w2, w3 = twiddles[turn], twiddles[2 * turn], twiddles[3 * turn]
            for i in range(run):
                a, b, c, d = x[i], x[i + apart], x[i + 2 * apart], x[i + 3 * apart]
                a, b, c, d = a + c, b + d, a - c, _turned(b - d)
                y[i], y[i + run], y[i + 2 * run], y[i + 3 * run] = a + b, (c + d) * w1, (a - b) * w2, (c - d) * w3
        elif radix == 5:
            w1, w2, w3, w4 = twiddles[turn], twiddles[2 * turn], twiddles[3 * turn], twiddles[4 * turn]
            for i in range(run):
                a, b, c, d, e = x[i], x[i + apart], x[i + 2 * apart], x[i + 3 * apart], x[i + 4 * apart]
                b, c, d, e = b + e, c + d, _turned(c - d), _turned(b - e)
                even, odd = a + b * _COS_1 + c * _COS_2, e * _SIN_1 + d * _SIN_2
                y[i], y[i + run], y[i + 4 * run] = a + b + c, (even + odd) * w1, (even - odd) * w4
                even, odd = a + b * _COS_2 + c * _COS_1, e * _SIN_2 - d * _SIN_1
                y[i + 2 * run], y[i + 3 * run] = (even + odd) * w2, (even - odd) * w3
        elif radix == 3:
            w1, w2 = twiddles[turn], twiddles[2 * turn]
            for i in range(run):
                a, b, c = x[i], x[i + apart], x[i + 2 * apart]
                even, odd = a - (b + c) * 0.5, _turned(b - c) * _SIN_THIRD
                y[i], y[i + run], y[i + 2 * run] = a + b + c, (even + odd) * w1, (even - odd) * w2
        else:  # by Horner's rule
            for output in range(radix):
                root, twiddle = twiddles[output * apart], twiddles[output * turn]
                for i in range(run):
                    total = x[i + (radix - 1) * apart]
                    for term in range(radix - 2, -1, -1):
                        total = total * root + x[i + term * apart]
                    y[i + output * run] = total * twiddle
