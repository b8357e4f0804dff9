"""Expands a pattern in spherical harmonics, which is the form in which the wave solver records and radiates it."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from numpy.polynomial.legendre import leggauss, legvander

from ringd_client.models.direction import MAX_ORDER
from ringd_kernels.util.arrays import Float64Array, Int64Array
from ringd_kernels.util.cancellation import raise_if_cancelled
from ringd_kernels.util.intmath import spans

from . import patterns
from .frame import Frame
from .harmonics import spherical_harmonics
from .patterns import HEAD_RADIUS, Gains, Pattern

FRONT, LEFT = 0, 1
_MEASURED_RADIUS = 0.1  # metres; what a SOFA file is taken to describe
_MAX_MEASURED_SOURCE_ORDER = 5  # a higher one would fill the kernel's table of sources
_LEAST_FITTED_ORDER = 3  # of a pattern that has detail at the lowest frequencies too
_LATITUDES, _LONGITUDES = 8, 32  # of the quadrature, in each hemisphere and on each circle
_ZONAL_LATITUDES = 48
_FREQUENCIES_AT_ONCE = 512


@dataclass(frozen=True)
class Harmonics:
    """The SN3D harmonics up to an order, in ACN order. With an `axis`, only the Legendre polynomials about it."""

    order: int
    axis: int | None = None

    @classmethod
    def of(cls, pattern: Pattern, wavenumber: float) -> Self:
        """Return the harmonics that a pattern needs up to a wavenumber, in radians per metre.

        Stored samples have a row for each, so this choice is part of the store's format.
        """

        def order_for(radius: float, least: int = 1, most: int = MAX_ORDER) -> int:
            return max(math.ceil(min(1.3 * wavenumber * radius + 1.3, most)), least)

        match pattern:
            case patterns.FirstOrder():
                return cls(1, FRONT)
            case patterns.Ambisonic():
                return cls(pattern.order)
            case patterns.SphericalHead():
                return cls(order_for(HEAD_RADIUS), LEFT)
            case patterns.Talker():
                return cls(order_for(HEAD_RADIUS), FRONT)
            case patterns.Piston():
                return cls(order_for(pattern.radius, _LEAST_FITTED_ORDER), FRONT)
        most = MAX_ORDER if pattern.channels == patterns.EARS else _MAX_MEASURED_SOURCE_ORDER
        return cls(order_for(_MEASURED_RADIUS, _LEAST_FITTED_ORDER, most))

    @property
    def degrees(self) -> Int64Array:
        """The degree of each row."""
        degrees = np.arange(self.order + 1)
        return np.repeat(degrees, 2 * degrees + 1) if self.axis is None else degrees

    def at(self, directions: Float64Array) -> Float64Array:
        """Return the `(rows, n)` values at n unit vectors."""
        if self.axis is None:
            return spherical_harmonics(self.order, directions)
        return np.asarray(legvander(directions[:, self.axis], self.order).T)

    def rotations(self, frame: Frame) -> list[Float64Array]:
        """Return a matrix for each degree that makes its rows, in a frame, from all its harmonics in the room's."""
        directions, projection = _projection(self.order)
        whole, degrees = self.at(frame.to_local(directions)) @ projection, self.degrees
        return [whole[degrees == n, n**2 : (n + 1) ** 2] for n in range(self.order + 1)]

    def expand(self, pattern: Pattern, frequencies: Float64Array, sound_speed: float) -> Gains:
        """Return the `(channels, rows, frequencies)` coefficients that fit a pattern best over the sphere.

        About the `FRONT` axis, the fit is exact straight ahead and straight behind.
        """
        directions, weights = _quadrature(self.axis)
        projection = (2 * self.degrees + 1)[:, None] * self.at(directions) * weights
        parts = []
        for some in spans(len(frequencies), _FREQUENCIES_AT_ONCE):
            raise_if_cancelled()
            parts.append(projection @ pattern.response(directions, frequencies[some], sound_speed))
        coefficients = np.concatenate(parts, axis=2)
        if self.axis == FRONT:
            ends = np.array([[1.0, 0, 0], [-1, 0, 0]])
            values = self.at(ends)
            spread = (2 * self.degrees + 1)[:, None] * values
            missing = pattern.response(ends, frequencies, sound_speed) - values.T @ coefficients
            coefficients += spread @ np.linalg.inv(values.T @ spread) @ missing
        return coefficients


def _quadrature(axis: int | None) -> tuple[Float64Array, Float64Array]:
    """Return directions and weights that sum to 1. Each hemisphere has its own, since a baffle lies between."""
    nodes, weights = leggauss(_LATITUDES if axis is None else _ZONAL_LATITUDES)
    longitudes = _LONGITUDES if axis is None else 1
    heights, angles = np.meshgrid(np.r_[nodes - 1, nodes + 1] / 2, np.arange(longitudes) * math.tau / longitudes)
    radii = np.sqrt(1 - heights**2)
    directions = np.stack([heights, radii * np.cos(angles), radii * np.sin(angles)], axis=2).reshape(-1, 3)
    return np.roll(directions, axis or 0, axis=1), np.tile(weights, 2 * longitudes) / (4 * longitudes)


@cache
def _projection(order: int) -> tuple[Float64Array, Float64Array]:
    """Return directions, and the matrix that takes values in them to the coefficients of all harmonics to an order."""
    harmonics = Harmonics(order)
    directions, weights = _quadrature(None)
    return directions, ((2 * harmonics.degrees + 1)[:, None] * harmonics.at(directions) * weights).T
