"""Walls, as the admittance that stands behind a cut link."""

import math

from scipy.optimize import brentq

from ringd_client.models import Absorption, Admittance, Wall
from ringd_kernels.scene import Boundary

# A wall of real admittance absorbs most, 0.951, at this admittance. Below it each absorption has one root.
_BEST_ADMITTANCE = 0.638
MAX_ABSORPTION = 0.95

_NAMED = {"rigid": Boundary(), "pressure_release": Boundary(pressure_release=True), "anechoic": Boundary(1.0)}


def random_incidence_absorption(admittance: float) -> float:
    """Paris's formula."""
    y = admittance
    return 8 * y * (1 + y / (1 + y) - 2 * y * math.log1p(1 / y))


def admittance_for(absorption: float) -> float:
    if absorption < 1e-9:
        return absorption / 8
    target = min(absorption, MAX_ABSORPTION)
    return float(brentq(lambda y: random_incidence_absorption(y) - target, target / 9, _BEST_ADMITTANCE, xtol=1e-20))


def boundary(wall: Wall, field: str, warnings: list[str]) -> Boundary:
    match wall:
        case Admittance():
            return Boundary(wall.admittance)
        case Absorption():
            if wall.absorption >= MAX_ABSORPTION:
                warnings.append(
                    f"{field}: absorption {wall.absorption:g} is clamped to {MAX_ABSORPTION}, "
                    "the most that a locally reacting wall absorbs at random incidence"
                )
            return Boundary(admittance_for(wall.absorption))
    return _NAMED[wall]
