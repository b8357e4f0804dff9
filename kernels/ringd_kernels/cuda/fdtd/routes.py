"""An on-chip tile in shared memory, and the letters that carry its faces to its neighbours."""

import math

import numpy as np
from numpy.typing import NDArray

from ...counting import ceil_div
from ...grid import QUAD, Triple
from .layouts import CELLS_PER_LETTER, ROUTE


def pitch(tile: Triple) -> int:
    """Quads from row to row. The spare ones hold the ghosts, and an odd count spreads a column over the banks."""
    return (tile[2] + 1) | 1


def volume(tile: Triple) -> int:
    """Quads in one field of the tile, with its rim of ghosts."""
    return (tile[0] + 2) * (tile[1] + 2) * pitch(tile)


def letter_count(tile: Triple, tiles: Triple) -> int:
    cells = tile[0], tile[1], tile[2] * QUAD
    faces = (math.prod(cells) // side for side, count in zip(cells, tiles, strict=True) if count > 1)
    return sum(2 * ceil_div(face, CELLS_PER_LETTER) for face in faces)


def routes(tile: Triple, tiles: Triple) -> NDArray[np.void]:
    """A `layouts.ROUTE` for each letter, the same in every tile."""
    shape = tile[0], tile[1], tile[2] * QUAD
    strides = (tile[1] + 2) * pitch(tile) * QUAD, pitch(tile) * QUAD, 1
    offsets = np.tensordot(strides, np.indices(shape), 1) + strides[0] + strides[1]
    table = np.zeros(letter_count(tile, tiles), ROUTE.dtype)
    first = 0
    for axis in (axis for axis in range(3) if tiles[axis] > 1):
        for up in (0, 1):
            face = offsets.take(-up, axis).ravel()
            count = ceil_div(face.size, CELLS_PER_LETTER)
            # Neighbouring threads get neighbouring cells, and the last letters are filled up with a cell that
            # their own thread also carries.
            padded = np.append(face, np.full(count * CELLS_PER_LETTER - face.size, -1))
            cells = padded.reshape(CELLS_PER_LETTER, count).T
            cells = np.where(cells < 0, cells[:, :1], cells)
            letters = table[first : first + count]
            letters["cells"] = cells
            letters["ghosts"] = cells + (strides[axis] if up else -strides[axis])
            letters["box"] = np.arange(first, first + count) + (-count if up else count)
            letters["face"] = 2 * axis + up
            first += count
    return table
