"""The update coefficients of a cell, rounded so that the scheme stays stable in float32."""

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.util.arrays import Float64Array

from .scene import Scene
from .stencils import ROUNDING
from .structs import BRANCH, RULE

_MAX_LOSS = 1e5  # a wall is fully soft by here, and more would be unstable in float32


def loss_of(scene: Scene, admittance: Float64Array) -> Float64Array:
    """Return the scheme's loss B, given the admittance that a cell meets within one step."""
    return np.minimum(scene.courant * admittance / 2, _MAX_LOSS)


def rules_of(scene: Scene, degree: NDArray[np.number], loss: Float64Array) -> NDArray[np.void]:
    """Return a `structs.RULE` for each cell, given its loss and the summed weights of the links that pull on it."""
    rules = np.zeros(len(degree), RULE.dtype)
    rules["degree"] = degree
    rules["links"] = scene.damping * scene.courant_squared * scene.grid.stencil.link_weight / (1 + loss)
    rules["older"] = scene.damping * (loss - 1) / (1 + loss)
    # Before rounding, the three terms sum to `damping`. Rounded to nearest, they can sum to just over 1, and then a
    # closed room's mean pressure grows without bound. So `centre` is computed from a slightly smaller sum, and is
    # rounded down.
    rest = min(scene.damping, 1 - ROUNDING) - degree * rules["links"].astype(np.float64) - rules["older"]
    centre = rest.astype(np.float32)
    rules["centre"] = np.where(centre > rest, np.nextafter(centre, np.float32(-np.inf)), centre)
    return rules


def branches_of(scene: Scene) -> NDArray[np.void]:
    """Return a `structs.BRANCH` for each branch in use, discretised by the trapezoid rule."""
    mass, resistance, stiffness = np.reshape(scene.live_branches, (-1, 3)).T
    mass, stiffness = mass / scene.dt, stiffness * scene.dt
    admittance = 1 / (2 * mass + resistance + stiffness / 2)
    branches = np.zeros(len(mass), BRANCH.dtype)
    branches["flow"] = 2 * mass * admittance
    branches["displacement"] = stiffness * admittance
    branches["pressure"] = admittance / 2
    return branches
