"""Real spherical harmonics in AmbiX's conventions: ACN order, SN3D weights and no Condon-Shortley phase."""

import math

import numpy as np

from ringd_kernels.util.arrays import Float64Array


def spherical_harmonics(order: int, directions: Float64Array) -> Float64Array:
    """Return every harmonic up to `order` at unit vectors of shape (n, 3), with shape ((order + 1)², n).

    The harmonic of degree l and index m is row l² + l + m.
    """
    x, y, z = directions.T
    result = np.empty(((order + 1) ** 2, len(directions)))
    sectoral = np.ones(len(directions), complex)  # the harmonics of degree m: index m is its real part, and -m the rest
    for m in range(order + 1):
        if m:
            sectoral = sectoral * (x + 1j * y) * (1 if m == 1 else math.sqrt(1 - 1 / (2 * m)))
        previous, current = np.zeros_like(z), np.ones_like(z)  # Legendre functions, divided by that of degree m
        for degree in range(m, order + 1):
            centre = degree * (degree + 1)
            result[centre - m] = current * sectoral.imag
            result[centre + m] = current * sectoral.real
            following = (2 * degree + 1) * z * current - math.sqrt(degree**2 - m**2) * previous
            previous, current = current, following / math.sqrt((degree + 1) ** 2 - m**2)
    return result
