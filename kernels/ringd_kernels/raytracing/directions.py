"""Directions of departure and arrival, as cells of equal area on the sphere.

The sphere is unfolded like an octahedron onto a square, with +z in the middle and −z in the corners. Cell
`row × side + column` is one of that square's side × side parts. The cells of a side are also those of twice that side,
four at a time.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.util.arrays import Float32Array, Float64Array

from .vectors import Vector, inlined

ARRIVAL_SIDE, DEPARTURE_SIDE = 12, 128  # cells are about 17° and 1.6° wide

_FRAMES_PER_DOUBLING, _FIRST_DOUBLING = 4, 16  # the first frame has 3 bins, and the one after 80 bins has 17


class Directivity(NamedTuple):
    """How much energy a source sends in each direction, where an omnidirectional one sends 1."""

    axes: Float64Array  # (3, 3): the source's own x, y and z as rows
    power: Float32Array  # (bands, cells), at `cell_centres(DEPARTURE_SIDE)` in those axes


class RayDirections(NamedTuple):
    """Where the rays' energy at one receiver comes from. Time is in frames, which lengthen after the direct sound."""

    frames: NDArray[np.uint8]  # (bins,): the frame that each bin belongs to
    shares: Float32Array  # (bands, frames, cells), at `cell_centres(ARRIVAL_SIDE)`; those of a frame sum to 1


def frames_of(delays: NDArray[np.number]) -> NDArray[np.uint8]:
    """Return the frames of the bins that come so many after the direct sound."""
    return np.asarray(_FRAMES_PER_DOUBLING * np.log2(1 + np.maximum(delays, 0) / _FIRST_DOUBLING)).astype(np.uint8)


def count_frames(bins: int) -> int:
    return int(frames_of(np.array(bins))) + 1


@cache
def cell_centres(side: int) -> Float64Array:
    """Return a unit vector for each cell, as (side², 3)."""
    steps = (2 * np.arange(side) + 1) / side - 1
    return from_square(*(grid.ravel() for grid in np.meshgrid(steps, steps, indexing="ij")))


def from_square(u: NDArray[np.floating], v: NDArray[np.floating]) -> Float64Array:
    """Return the unit vectors of n points of the square from −1 to 1, as (n, 3). Neither coordinate may be 0 or ±1."""
    height = 1 - np.abs(u) - np.abs(v)
    radius = 1 - np.abs(height)
    angle, across = ((np.abs(v) - np.abs(u)) / radius + 1) * np.pi / 4, radius * np.sqrt(2 - radius**2)
    sizes = across * np.cos(angle), across * np.sin(angle), 1 - radius**2
    return np.asarray(np.copysign(sizes, (u, v, height)).T)


@inlined
def cell_of(direction: Vector, side: int) -> int:
    """Return the cell that a unit vector points into."""
    x, y, z = direction
    radius = math.sqrt(max(1 - abs(z), 0.0))
    v = radius * math.atan2(abs(y), abs(x)) * (2 / math.pi)
    u = radius - v
    if z < 0:
        u, v = 1 - v, 1 - u
    row, column = int((1 + math.copysign(u, x)) * side / 2), int((1 + math.copysign(v, y)) * side / 2)
    return min(row, side - 1) * side + min(column, side - 1)
