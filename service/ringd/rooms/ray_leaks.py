"""Locates the leaks of a room that only rays are traced in, on a small grid that serves no other purpose."""

import itertools
import math

import numpy as np

from ringd.errors import TooLarge
from ringd.geometry.model import Geometry
from ringd_client.models import Leak
from ringd_kernels.fdtd.grid import Grid, Triple
from ringd_kernels.fdtd.scene import Boundary, Scene, Vector
from ringd_kernels.util.arrays import Float64Array

from .connectivity import AirRegions
from .grid import shape_covering
from .leaks import find_leaks, is_indoors
from .voxelizer import Voxelizer

_MAX_CELLS = 1 << 21
_FINEST = 0.025  # metres
_COARSER = 1.1  # the factor between the cell sizes that are tried
_RIGID = Boundary(), Boundary()


def ray_leaks(geometry: Geometry, source: Vector) -> list[Leak]:
    """Find the largest openings of the room around `source` in a mesh. There are none if it is outdoors."""
    low, high = geometry.mesh.bounds
    shape, cell_size = _small_grid(high - low)
    origin = tuple(low.tolist())
    voxelizer = Voxelizer(geometry, shape, origin, cell_size)
    try:
        air = AirRegions(shape, voxelizer.cuts())
    except TooLarge:  # it has too many layers of triangles for any grid, and rays do not mind those
        return []
    corners = np.floor((source - low) / cell_size - 0.5).astype(int) + list(itertools.product((0, 1), repeat=3))
    near = corners.clip(0, np.subtract(shape, 1))
    for x, y, z in near[voxelizer.sees(source, near)].tolist():
        if air.around([(x, y, z)]) & air.open and is_indoors(air, (x, y, z)):
            # Nothing is stepped, so only the scene's lengths count.
            scene = Scene(Grid(shape), cell_size, 1, 0.5, 1, (_RIGID, _RIGID, _RIGID), origin)
            return find_leaks(scene, air, (x, y, z))
    return []


def _small_grid(size: Float64Array) -> tuple[Triple, float]:
    """Return the shape and the cell size of a grid that covers a `size` with at most `_MAX_CELLS`."""
    cell_size = _FINEST
    while math.prod(shape := shape_covering(size, cell_size)) > _MAX_CELLS:
        cell_size *= _COARSER
    return shape, cell_size
