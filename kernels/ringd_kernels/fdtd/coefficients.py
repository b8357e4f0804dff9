"""The coefficients that a cell steps by, rounded so that float32 keeps the scheme stable."""

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.util.arrays import Float64Array

from .scene import ROUNDING, Scene
from .structs import BRANCH, RULE

_MAX_LOSS = 1e5  # past it a wall is as soft as any, and float32 could no longer keep its cells stable


def loss_of(scene: Scene, admittance: Float64Array) -> Float64Array:
    """The scheme's B, from the admittance that a cell meets within one step."""
    return np.minimum(scene.courant * admittance / 2, _MAX_LOSS)


def rules_of(scene: Scene, degree: NDArray[np.int64], loss: Float64Array) -> NDArray[np.void]:
    """A `protocol.RULE` for each cell with so many links that pull, and that loss."""
    rules = np.zeros(len(degree), RULE.dtype)
    rules["degree"] = degree
    rules["links"] = scene.damping * scene.courant_squared / (1 + loss)
    rules["older"] = scene.damping * (loss - 1) / (1 + loss)
    # Unrounded, the three sum to `damping`. Rounded to nearest they can sum to just over 1, and then a closed room's
    # mean pressure grows without bound. So the last is rounded down, from a little below.
    rest = min(scene.damping, 1 - ROUNDING) - degree * rules["links"].astype(np.float64) - rules["older"]
    centre = rest.astype(np.float32)
    rules["centre"] = np.where(centre > rest, np.nextafter(centre, np.float32(-np.inf)), centre)
    return rules


def branches_of(scene: Scene) -> NDArray[np.void]:
    """A `protocol.BRANCH` for each that is in use: its differential equation under the trapezoid rule."""
    mass, resistance, stiffness = np.reshape(scene.live_branches, (-1, 3)).T
    mass, stiffness = mass / scene.dt, stiffness * scene.dt
    admittance = 1 / (2 * mass + resistance + stiffness / 2)
    branches = np.zeros(len(mass), BRANCH.dtype)
    branches["flow"] = 2 * mass * admittance
    branches["displacement"] = stiffness * admittance
    branches["pressure"] = admittance / 2
    return branches
