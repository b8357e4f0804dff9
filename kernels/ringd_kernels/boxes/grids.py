"""Many empty boxes on the FCC grid, as arrays with a row for each. `docs/internals/kernels.md` has the layout.

A box needs no list of its walls' cells. What a cell's rule is follows from its *place* along each axis: at the lower
wall, beside it, inside, beside the upper wall, or at it. The three places give one of 125 kinds.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.fdtd.coefficients import branches_of, loss_of, rules_of
from ringd_kernels.fdtd.limits import MAX_BRANCHES
from ringd_kernels.fdtd.scene import Scene
from ringd_kernels.fdtd.spreading import SPREAD_CELLS, nearest_cells, weights_of
from ringd_kernels.fdtd.stencils import FCC
from ringd_kernels.fdtd.structs import TERM
from ringd_kernels.util.arrays import Float32Array, Float64Array, Int64Array
from ringd_kernels.util.structs import struct

MAX_CELLS, MAX_STEPS = 1 << 20, 1 << 16  # of one room
PLACES = 5
KINDS = PLACES**3
AIR = KINDS // 2  # the kind of open air

GRID = struct(
    "BoxGrid",
    branches=f"Branch[{MAX_BRANCHES}]",
    branch_count="u32",
    shape="u32[3]",  # points, with the longest side first
    plane="u32",  # the point (x, y, z) has the number x·plane + y·row + z, and a cell's index is half of its number
    row="u32",
    cells="u32",  # indices in all, with those of the zeros between the rows and the planes
    reach="u32",  # the most by which the indices of two linked cells differ
    steps="u32",
)
# `planes` has the weight of the four links that are square to each axis.
KIND = struct("BoxKind", rule="Rule", planes="float[4]", weights=f"float[{MAX_BRANCHES}]")


def _shapes_of_kinds() -> tuple[Float64Array, Float64Array, Float64Array]:
    """Return each kind's `planes`, its degree, and its area at each face, as `fdtd/fcc_walls.py` would find them."""
    places = np.array(list(itertools.product(range(PLACES), repeat=3)))
    ways = np.array([1, 2, 2, 2, 1])  # that lead from a place to another point
    planes, areas = np.where(ways[places] == 1, 1.5, 1.0), np.zeros((KINDS, 3, 2))
    degrees = (planes * ways[places].prod(axis=1, keepdims=True) / ways[places]).sum(axis=1)
    ways_beside = [2], [1, 2], [2, 2], [2, 1], [2]  # of the points next to each place
    for kind, axis, upper in itertools.product(range(KINDS), range(3), range(2)):
        if places[kind, axis] == upper * (PLACES - 1):
            along_wall = itertools.permutations(np.delete(places[kind], axis))
            shares = (1 / (each + ways[across]) for along, across in along_wall for each in ways_beside[along])
            areas[kind, axis, upper] = (1 + sum(shares)) / FCC.volume
    return planes, degrees, areas.reshape(KINDS, 6)


_PLANES, _DEGREES, _AREAS = _shapes_of_kinds()


class Grids(NamedTuple):
    """The boxes have as many receivers."""

    rooms: NDArray[np.void]  # (rooms,) of `GRID`
    kinds: NDArray[np.void]  # (rooms, KINDS) of `KIND`
    sources: NDArray[np.void]  # (rooms, SPREAD_CELLS) of `TERM`, with the gain that each cell's walls leave
    receivers: NDArray[np.void]  # (rooms, receivers, SPREAD_CELLS) of `TERM`
    signals: Float32Array  # (rooms, the most steps): what the source plays

    @classmethod
    def of(
        cls, scenes: Sequence[Scene], positions: Float64Array, signals: Sequence[Float32Array], steps: Sequence[int]
    ) -> "Grids":
        """Lay out some scenes, which have one Courant number and damping, and no wall but admittances and branches.

        `positions` has each room's source and then its receivers, in metres within its grid.
        """
        shapes, sizes = np.array([each.grid.shape for each in scenes]), np.array([each.cell_size for each in scenes])
        cells, weights = _spread((positions / sizes[:, None, None]).round(9) - 0.5, shapes)
        axes = np.argsort(-shapes, axis=1, kind="stable")
        shapes, cells = np.take_along_axis(shapes, axes, 1), np.take_along_axis(cells, axes[:, None, None], 3)
        rooms = _lay_out(scenes, shapes, steps)
        kinds, losses = _kinds_of(scenes, rooms, axes)

        terms = np.zeros(weights.shape, TERM.dtype)
        x, y, z = np.moveaxis(cells, 3, 0)
        terms["cell"] = (x * rooms["plane"][:, None, None] + y * rooms["row"][:, None, None] + z) // 2
        at_source = np.take_along_axis(losses, kind_at(cells[:, 0], shapes[:, None]), 1)
        weights[:, 0] *= np.array([each.source_gain for each in scenes])[:, None] / (1 + at_source)
        terms["weight"] = weights
        played = np.zeros((len(scenes), max(steps)), np.float32)
        for row, signal in zip(played, signals, strict=True):
            row[: len(signal)] = signal[: len(row)]
        return cls(rooms, kinds, terms[:, 0], terms[:, 1:], played)


def kind_at(points: Int64Array, shape: Int64Array) -> Int64Array:
    """Return the kind at each point. The last axis has x, y and z."""
    places = np.where(points < shape - 2, np.minimum(points, 2), points - shape + PLACES)
    return np.asarray(places @ [PLACES**2, PLACES, 1])


def _lay_out(scenes: Sequence[Scene], shapes: Int64Array, steps: Sequence[int]) -> NDArray[np.void]:
    rooms = np.zeros(len(scenes), GRID.dtype)
    rooms["shape"], rooms["steps"] = shapes, steps
    rooms["row"] = shapes[:, 2] + 1 | 1
    rooms["plane"] = (shapes[:, 1] + 1) * rooms["row"] | 1
    rooms["cells"], rooms["reach"] = (shapes[:, 0] * rooms["plane"] + 1) // 2, (rooms["plane"] + rooms["row"]) // 2
    for number, branches in enumerate(map(branches_of, scenes)):
        rooms["branches"][number, : len(branches)], rooms["branch_count"][number] = branches, len(branches)
    return rooms


def _kinds_of(
    scenes: Sequence[Scene], rooms: NDArray[np.void], axes: Int64Array
) -> tuple[NDArray[np.void], Float64Array]:
    """Return each room's kinds, and their losses."""
    scene, count = scenes[0], int(rooms["branch_count"].max())
    faces = np.zeros((len(scenes), 6, 1 + count))  # the constant admittance, and then the weights
    for number, (each, order) in enumerate(zip(scenes, axes.tolist(), strict=True)):
        walls = (wall for axis in order for wall in each.faces[axis])
        faces[number] = [(wall.admittance, *(wall.weights or (0,) * count)) for wall in walls]
    summed = _AREAS @ faces
    within_a_step = (summed[..., 1:] * (2 * rooms["branches"]["pressure"][:, None, :count])).sum(axis=2)
    losses = loss_of(scene, summed[..., 0] + within_a_step)
    kinds = np.zeros(losses.shape, KIND.dtype)
    kinds["rule"] = rules_of(scene, np.tile(_DEGREES, len(scenes)), losses.ravel()).reshape(losses.shape)
    kinds["planes"][..., :3] = _PLANES
    kinds["weights"][..., :count] = summed[..., 1:] * (scene.damping * scene.courant / (1 + losses))[..., None]
    return kinds, losses


def _spread(positions: Float64Array, shapes: Int64Array) -> tuple[Int64Array, Float64Array]:
    """Return the cells and weights of each room's positions. In a corner, the last may be the first with no weight."""
    points = positions.reshape(-1, 3)
    cells, counts = nearest_cells(points, shapes.repeat(positions.shape[1], axis=0))
    cells, weights = cells[:, :SPREAD_CELLS], np.zeros((len(points), SPREAD_CELLS))
    counts = counts.clip(max=SPREAD_CELLS)
    for count in np.unique(counts).tolist():
        some = counts == count
        weights[some, :count], cells[some, count:] = weights_of(points[some], cells[some, :count]), cells[some, :1]
    return cells.reshape(*positions.shape[:2], -1, 3), weights.reshape(*positions.shape[:2], -1)
