"""The pressure that a plane wave makes on a rigid sphere, by Rayleigh's series."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.util.arrays import Float64Array

_SMALLEST_KA = 1e-12  # stands in for 0 Hz, where the Hankel functions are infinite
_FEW_FREQUENCIES = 1024  # whose terms are kept, since a live room asks for them at every turn


def surface_pressure(cosines: Float64Array, ka: Float64Array) -> NDArray[np.complex128]:
    """Return the pressure on the sphere over the free field at its centre, with shape (*cosines.shape, len(ka)).

    Each cosine is of the angle between a point on the sphere and the direction that the wave comes from. `ka` is the
    wavenumber times the radius. The series is summed by one real matrix product.
    """
    ka = np.maximum(ka, _SMALLEST_KA)
    terms = _kept_terms(ka.tobytes()) if len(ka) <= _FEW_FREQUENCIES else _terms(ka)
    angles = np.arccos(np.clip(cosines.ravel(), -1, 1))
    legendre = np.cos(np.outer(angles, np.arange(len(terms)))) @ _legendre_in_cosines(len(terms))
    pressure: NDArray[np.complex128] = (legendre @ terms.view(np.float64)).view(np.complex128)
    return pressure.reshape(*cosines.shape, len(ka))


@lru_cache(16)
def _legendre_in_cosines(count: int) -> Float64Array:
    """Return the factor of cos kθ in Pₙ(cos θ), by k and n. Unlike a recurrence, it needs no loop in Python."""
    central = np.cumprod([1, *(1 - 0.5 / np.arange(1, count))])  # C(2m, m) / 4ᵐ
    n, m = np.tril_indices(count)
    factors = np.zeros((count, count))
    np.add.at(factors, (abs(n - 2 * m), n), central[m] * central[n - m])
    return factors


@lru_cache(16)
def _kept_terms(ka: bytes) -> NDArray[np.complex128]:
    return _terms(np.frombuffer(ka))


def _terms(ka: Float64Array) -> NDArray[np.complex128]:
    """Return the factor of each Legendre polynomial: (2n + 1) jⁿ⁻¹ / ((ka)² hₙ′(ka)), with shape (n, len(ka)).

    hₙ is the spherical Hankel function of the second kind. It overflows at high n, so the recurrence runs on its
    reciprocal and on the ratio of one to the next.
    """
    largest = ka.max(initial=0)
    terms = np.empty((math.ceil(largest + 8 * largest ** (1 / 3)) + 6, len(ka)), complex)  # the rest is below 1e-8
    reciprocal = -1j * ka * np.exp(1j * ka)  # 1 / hₙ
    ratio = np.full(len(ka), -1j)  # hₙ₋₁ / hₙ
    for n in range(len(terms)):
        terms[n] = (2 * n + 1) * 1j ** (n - 1) * reciprocal / (ka * (ka * ratio - n - 1))
        ratio = ka / (2 * n + 1 - ka * ratio)
        reciprocal = reciprocal * ratio
    terms[abs(terms) < 1e-30] = 0  # since subnormal numbers would slow the product down
    return terms
