"""The update coefficients of a cell, rounded so that the scheme stays stable in float32."""

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.util.arrays import Float64Array

from .scene import Branch, Chain, Scene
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
    """Return a `structs.BRANCH` for each branch in use, and then for each part of the walls' networks."""
    networks = [*((Chain(branch),) for branch in scene.live_branches), *scene.networks]
    rows = []
    for weight, network in enumerate(networks):
        for chain in network:
            tanks = [_discretised(tank, scene.dt) for tank in chain.tanks]
            head = _discretised(chain.head, scene.dt, sum(2 * pressure for _, _, pressure in tanks))
            rows += [(*head, weight, len(tanks)), *((*tank, weight, 0) for tank in tanks)]
    return np.array(rows, BRANCH.dtype)


def heads_of(branches: NDArray[np.void]) -> NDArray[np.bool_]:
    """Return which rows of `branches_of` carry a flow out of the cell, as all but the tanks do."""
    heads = np.ones(len(branches), bool)
    for row in np.flatnonzero(branches["tanks"]):
        heads[row + 1 : row + 1 + branches["tanks"][row]] = False
    return heads


def _discretised(branch: Branch, dt: float, in_series: float = 0.0) -> tuple[float, float, float]:
    """Apply the trapezoid rule to a branch, given the impedance that is `in_series` with it within one step."""
    mass, stiffness = branch.mass / dt, branch.stiffness * dt
    admittance = 1 / (2 * mass + branch.resistance + stiffness / 2 + in_series)
    return 2 * mass * admittance, stiffness * admittance, admittance / 2
