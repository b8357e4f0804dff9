"""Elementary functions of `lanes`, by series. Each is good to a few units in the last place of a float32."""

import math
from typing import Any

import numpy as np

from ringd_kernels.util import jit

from .lanes import Complex, Lanes, Real, imag, pattern_of, real, rect, where, with_pattern

inlined = jit.internal(_nrt=False, forceinline=True)
stage = jit.internal(_nrt=False)

TINY = 1e-30  # an energy that counts as none

_LN2 = math.log(2)
_BIAS, _UNIT = 127, 2**23  # of a float32's exponent, within its bit pattern
_LEAST_LOG = -69  # which leaves a margin above the subnormals, whose arithmetic is many times slower


@inlined
def exp(x: Real) -> Real:
    """Return e to the x, or 0 where that is under 10⁻³⁰."""
    doublings = np.floor(max(x, _LEAST_LOG) * (1 / _LN2) + 0.5)
    r = x - doublings * _LN2
    rest = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720))))))
    return where(x > _LEAST_LOG, rest * with_pattern((doublings + _BIAS) * _UNIT), 0)


@inlined
def log(x: Real) -> Real:
    """Return the natural logarithm of a positive number. A power of two first brings it to between 0.75 and 1.5."""
    doublings = np.floor(pattern_of(x) * (1 / _UNIT) - (_BIAS - 0.585))
    near_one = x * with_pattern((_BIAS - doublings) * _UNIT)
    z = (near_one - 1) / (near_one + 1)
    s = z * z
    return doublings * _LN2 + z * (2 + s * (2 / 3 + s * (2 / 5 + s * (2 / 7))))


@inlined
def phasor(turns: Real) -> Complex:
    """Return exp(2πj turns), by squaring that of the half angle."""
    a = math.pi * (turns - np.floor(turns + 0.5))
    s = a * a
    sine = a + a * s * (-1 / 6 + s * (1 / 120 + s * (-1 / 5040 + s * (1 / 362880 - s * 2.46e-8))))
    cosine = 1 + s * (-1 / 2 + s * (1 / 24 + s * (-1 / 720 + s * (1 / 40320 + s * (-1 / 3628800 + s * 2.06e-9)))))
    return rect(cosine * cosine - sine * sine, 2 * sine * cosine)


@inlined
def power(number: Complex) -> Real:
    return real(number) * real(number) + imag(number) * imag(number)


@inlined
def blend(table: Lanes, tone: Any) -> Real:
    """Return what an array with a value for each level holds at a `TONE`."""
    low = table[tone.level]
    return low + (table[tone.level + 1] - low) * tone.rise
