"""The frequencies at which a wall is fitted, and what the grid does to its impedance there."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ringd.geometry.impedance import Complexes, SurfaceImpedance
from ringd_kernels.fdtd.scene import Boundary, Branch
from ringd_kernels.util.arrays import Float64Array

from .admittance import admittance_of, basis_of

LOWEST = 63.0  # Hz, from which a fit is judged
_BOTTOM = 20.0  # Hz, from which it is fitted
_POINTS = 64  # frequencies in equal ratios, and as many again in equal steps


@dataclass(frozen=True)
class Sampling:
    """How the grid changes a wall.

    The scheme applies a wall to the pressure half a cell in front of it, and so leaves out the mass of that much air.
    At 10 points a wavelength that would move a reflection by 0.15, so the mass is fitted as a part of the wall.
    """

    max_frequency: float
    dt: float
    courant: float

    @property
    def top(self) -> float:
        """The highest frequency that is fitted, which stays clear of the highest that travels along an axis."""
        return min(self.max_frequency, math.asin(0.9 * self.courant) / (math.pi * self.dt))

    @property
    def frequencies(self) -> Float64Array:
        """The frequencies at which every wall is fitted."""
        return spread(min(_BOTTOM, self.top / 4), self.top, _POINTS)

    def importance(self, impedance: SurfaceImpedance, frequencies: Float64Array) -> Float64Array:
        """Return how much an error counts at each frequency. Beyond a table's ends, a fit need only be plausible."""
        known = np.minimum(np.clip(frequencies, *impedance.span), self.top)
        is_judged = frequencies >= min(LOWEST, self.top / 2)
        return np.asarray(np.where(is_judged, 1.0, 0.5) / (1 + 100 * np.abs(np.log(frequencies / known))))

    def warped(self, frequencies: ArrayLike) -> Float64Array:
        """Return the frequencies at which a branch has the admittance that the trapezoid rule gives it at these."""
        return np.asarray(np.tan(math.pi * self.dt * np.asarray(frequencies)) / (math.pi * self.dt))

    def line(self, frequencies: ArrayLike) -> tuple[Float64Array, Complexes]:
        """Return a and b, such that a boundary of impedance a·Z + b reflects as a wall of impedance Z does."""
        half_step = math.pi * self.dt * np.asarray(frequencies)
        sine = np.sin(half_step) / self.courant  # of the phase across half a cell
        return np.cos(half_step) * np.sqrt(1 - sine**2), np.cos(half_step) * 1j * sine

    def impedance_of(self, wall: Boundary, branches: tuple[Branch, ...], frequencies: ArrayLike) -> Complexes:
        """Return the impedance that a wave meets at a boundary, in the plane of the wall."""
        frequencies = np.minimum(frequencies, self.top)
        scale, mass = self.line(frequencies)
        warped = self.warped(frequencies)
        admittance = admittance_of(wall, branches, warped)
        for chain in wall.network:
            head, *tanks = basis_of((chain.head, *chain.tanks), warped).T[1:]
            admittance += 1 / (1 / head + sum(tanks))
        return np.asarray((1 / admittance - mass) / scale)


def spread(low: float, high: float, count: int) -> Float64Array:
    """Return frequencies in equal ratios and in equal steps, since the resonances of a gap are evenly spaced."""
    return np.sort(np.concatenate([np.geomspace(low, high, count), np.linspace(low, high, count)]))
