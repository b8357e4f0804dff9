"""What the walls around boundary cells look like, whatever they are made of. Each grid has its own way to find that."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.util.arrays import Float64Array, Int32Array, Int64Array
from ringd_kernels.util.jit import internal

NO_WALL = -1
_AREA_STEPS = 1 << 12  # areas are rounded to this many steps of a cell's face, so that a flat wall's cells are alike


class WallShapes(NamedTuple):
    """The walls that some cells touch, with a row for each cell."""

    walls: Int64Array  # indices into `Scene.walls`, or `NO_WALL`
    areas: Float64Array  # of those walls, over the cell's volume, in units of the cell size
    degree: Float64Array  # the summed weights of the links that pull on the cell
    links: dict[str, NDArray[np.generic]]  # the fields of `structs.WALL_KIND` that describe its links


class BoundaryCells(NamedTuple):
    cells: Int64Array  # ascending, as `Grid.index` counts
    shape_of: Int32Array  # each cell's row of `shapes`
    shapes: WallShapes


@internal()
def encode(wall: int, area: float, most: int) -> int:
    """Return one integer, at least 0, for a wall and its area. An area counts up to `most` faces of a cell."""
    return wall * (most * _AREA_STEPS + 1) + round(min(area, most) * _AREA_STEPS)


def decode(numbers: Int64Array, most: int) -> tuple[Int64Array, Float64Array]:
    """Invert `encode`. The number `NO_WALL` gives that wall, with no area."""
    walls, steps = np.divmod(numbers, most * _AREA_STEPS + 1)
    return walls, np.where(walls == NO_WALL, 0, steps / _AREA_STEPS)


def distinct_rows(rows: Int64Array) -> tuple[Int64Array, Int64Array]:
    """Return one example of each distinct row, and which example each row equals. No value may be below −1.

    `np.unique` with an axis gives the same, but takes ten times as long.
    """
    keys = np.zeros(len(rows), np.int64)
    for column in rows.T:
        base = int(column.max(initial=0)) + 2
        if int(keys.max(initial=0)) >= 2**62 // base:
            keys = np.unique(keys, return_inverse=True)[1]
        keys = keys * base + column + 1
    _, examples, kinds = np.unique(keys, return_index=True, return_inverse=True)
    return examples, kinds
