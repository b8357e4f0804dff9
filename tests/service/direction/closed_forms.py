"""Textbook patterns from SciPy's special functions. They share no code with ringd's."""

import numpy as np
from scipy import special

SPEED, HEAD_RADIUS = 343.0, 0.0875


def unit(vectors):
    return np.divide(vectors, np.linalg.norm(vectors, axis=-1, keepdims=True))


def octave(centre):
    """Frequencies, and the shares of white noise that a fourth-order Butterworth octave filter passes at them."""
    frequencies = np.linspace(0.3, 3, 120) * centre
    gains = 1 / (1 + (np.sqrt(2) * (frequencies / centre - centre / frequencies)) ** 8)
    return frequencies, gains / gains.sum()


def harmonics(order, direction):
    """AmbiX's real spherical harmonics of one unit vector."""
    azimuth, values = np.arctan2(direction[1], direction[0]), []
    for n in range(order + 1):
        for m in range(-n, n + 1):
            weight = np.sqrt((2 - (m == 0)) * special.factorial(n - abs(m)) / special.factorial(n + abs(m)))
            around = np.cos(m * azimuth) if m >= 0 else np.sin(-m * azimuth)
            values.append(weight * (-1) ** m * special.lpmv(abs(m), n, direction[2]) * around)
    return np.array(values)


def _sphere_terms(frequencies):
    n, ka = np.arange(70)[:, None], 2 * np.pi * np.asarray(frequencies) * HEAD_RADIUS / SPEED
    slope = special.spherical_jn(n, ka, True) - 1j * special.spherical_yn(n, ka, True)
    return n, 1j ** (n - 1) / (ka**2 * slope)


def sphere(cosine, frequencies):
    """The pressure at a point of a rigid sphere, at that angle from where a plane wave comes."""
    n, terms = _sphere_terms(frequencies)
    return np.sum((2 * n + 1) * special.eval_legendre(n, cosine) * terms, axis=0)


def sphere_in_diffuse_field(frequencies):
    """The power at a point of the sphere, and the cross-spectrum of two opposite points."""
    n, terms = _sphere_terms(frequencies)
    powers = (2 * n + 1) * np.abs(terms) ** 2
    return powers.sum(axis=0), (powers * (-1) ** n).sum(axis=0)


def piston(radius, cosine, frequencies):
    argument = 2 * np.pi * np.asarray(frequencies) * radius / SPEED * np.sqrt(1 - cosine**2)
    return 2 * special.j1(argument) / argument


def near_field(degrees, distance, frequencies):
    """What a point source's nearness does to harmonics of these degrees: (degrees, frequencies)."""
    n, kr = np.asarray(degrees)[:, None], 2 * np.pi * np.asarray(frequencies) * distance / SPEED
    hankel = special.spherical_jn(n, kr) - 1j * special.spherical_yn(n, kr)
    return hankel * (-1j) ** (n + 1) * kr * np.exp(1j * kr)


def sphere_near(cosine, distance, frequencies):
    """As `sphere`, for a point source at a distance."""
    n, terms = (each[:12] for each in _sphere_terms(frequencies))
    near = near_field(n[:, 0], distance, frequencies)
    return np.sum((2 * n + 1) * special.eval_legendre(n, cosine) * terms * near, axis=0)


def harmonics_near(order, path, frequencies):
    """The (channels, frequencies) of Ambisonics over the pressure, for a point source at the end of a path."""
    degrees = np.repeat(np.arange(order + 1), 2 * np.arange(order + 1) + 1)
    return harmonics(order, unit(path))[:, None] * near_field(degrees, np.linalg.norm(path), frequencies)
