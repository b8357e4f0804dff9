"""Finds the links of a grid that a mesh cuts, and the cells that a position can see.

Lengths here are in cells, from the centre of cell (0, 0, 0). Every centre is taken to lie `SHIFT` from its true place.
Planes, edges and corners in CAD files often pass through true centres but not through shifted ones, so each centre is
clearly on one side of each wall. That and the triangles' `SEAM` keep a closed mesh from leaking.

The work grows with the walls' area, not with the grid's volume.
"""

import itertools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ringd.errors import TooLarge
from ringd.geometry.boxes import bounds_of
from ringd.geometry.mesh import area_vectors
from ringd.geometry.model import Geometry
from ringd_kernels.fdtd.grid import Triple
from ringd_kernels.fdtd.scene import Cuts, Vector
from ringd_kernels.util.arrays import Float32Array, Float64Array, Int32Array, Int64Array
from ringd_kernels.util.cancellation import on_threads, raise_if_cancelled
from ringd_kernels.util.jit import loop

from .crossings import SEAM, Crossings, first_hits, link_crossings

Integers = NDArray[np.int64]

MAX_CROSSINGS = 1 << 26
_CROSSINGS_AT_ONCE = 1 << 17
SHIFT = -np.sqrt([17.0, 29.0, 47.0]) / 1000
ROUNDING = 0.001  # a position this near to a wall is on it
_NUDGES = (
    ROUNDING * SHIFT / SHIFT[0] * list(itertools.product((1, -1), repeat=3))
)  # small steps that move such a position off the wall
NARROWEST_ROOM = 1.0  # metres; narrower air is taken for the inside of a wall or of furniture
_LAST = np.iinfo(np.int64).max


class Voxels(NamedTuple):
    """A mesh on a grid."""

    cuts: Cuts
    crossed: Float64Array  # the area of each surface that links pass through, in m², even if others shield it


@dataclass(frozen=True, eq=False)
class Voxelizer:
    """Places the opaque surfaces of a geometry on a grid."""

    geometry: Geometry
    shape: Triple
    origin: Vector
    cell_size: float

    def cuts(self) -> Cuts:
        return self.voxels().cuts

    def voxels(self) -> Voxels:
        """Find the links that the geometry's visible faces cut."""
        mesh, faces = self.geometry.mesh, self.geometry.faces
        # Where a link passes through a seam, the first triangle wins. Small surfaces go first.
        kept = np.argsort(mesh.areas[faces.front], kind="stable")
        lows, highs = (self._in_cells(ends[kept]) for ends in bounds_of(faces.triangles))
        layers = np.floor(highs + SEAM) + 1 - np.ceil(lows - SEAM)  # planes of centres spanned, along each axis
        normals = area_vectors(faces.triangles)[kept]
        projected_areas = np.abs(normals) / self.cell_size**2
        costs = (projected_areas + layers).sum(axis=1)  # a row of links takes time even if none is cut
        self._check_crossings(costs.sum())

        slants = (projected_areas / np.linalg.norm(projected_areas, axis=1)[:, None]).astype(np.float32)
        hits = np.zeros((3, len(kept)))  # the links along each axis that pass through each triangle

        def along(axis: int) -> list[tuple[Integers, Int32Array, Float32Array]]:
            met = np.flatnonzero(
                (layers[:, axis - 1] > 0) & (layers[:, axis - 2] > 0)
            )  # most small triangles meet no link
            batches = np.split(met, np.flatnonzero(np.diff(np.cumsum(costs[met] + 8) // _CROSSINGS_AT_ONCE)) + 1)
            found = (
                link_crossings(self._in_cells(faces.triangles[kept[part]]), part, axis, self.shape) for part in batches
            )
            crossings = Crossings(*map(np.concatenate, zip(*found, strict=True)))
            hits[axis] = np.bincount(crossings.owners, minlength=len(kept))
            sides = []
            for up, (cells, owners) in enumerate(_nearest(axis, self.shape, crossings)):
                shown = np.where((normals[:, axis] > 0) == up, faces.back[kept], faces.front[kept])
                sides.append((cells, shown.take(owners), slants[:, axis].take(owners)))
            return sides

        cells, surfaces, areas = zip(*itertools.chain(*on_threads(along, range(3))), strict=True)
        links = np.repeat(np.arange(6, dtype=np.uint8), list(map(len, cells)))
        cuts = Cuts(np.concatenate(cells), links, np.concatenate(surfaces), np.concatenate(areas))
        crossed = np.empty(len(kept))
        crossed[kept] = np.einsum("an,na->n", hits, slants) * self.cell_size**2
        return Voxels(cuts, faces.by_surface(crossed, len(mesh.names)))

    def sees(self, position: Vector, cells: list[Triple] | Int64Array) -> NDArray[np.bool_]:
        """Return, for each of the cells around a position, whether no triangle lies between the two.

        A position on a wall belongs to the side that is indoors, or else to the one that faces the middle of the mesh.
        """
        point = self._in_cells(np.array(position))
        triangles = self._around(point, np.ceil(np.abs(cells - point).max(axis=0)).astype(int).clip(2))
        if not len(triangles):
            return np.ones(len(cells), bool)
        inward = np.copysign(1, self._in_cells(self.geometry.mesh.bounds.mean(axis=0)) - point - SHIFT)
        nudges = inward * _NUDGES
        views = first_hits(triangles, point + nudges, np.array(cells)) > 1
        if (views == views[0]).all():
            return np.asarray(views[0])
        sides = zip(point + 10 * nudges, views, strict=True)  # clear of the seams
        indoors = (view for side, view in sides if view.any() and self._is_indoors(side))
        return np.asarray(next(indoors, views[0]))

    def snap(self, position: Vector) -> Vector:
        """Move a position onto the mesh's bounds, if it lies outside them by no more than a file's rounding."""
        x, y, z = inside = np.clip(position, *self.geometry.mesh.bounds).tolist()
        return (x, y, z) if math.dist(inside, position) < ROUNDING * self.cell_size else position

    def _is_indoors(self, point: Float64Array) -> bool:
        """Whether there are walls in all six directions, and further apart than those of a slab or a desk."""
        for way in np.diag(np.add(self.shape, 1)):
            shares = first_hits(self._around(point, way), point[None], np.array([point - way, point + way]))
            if not NARROWEST_ROOM < shares.sum() * way.sum() * self.cell_size < math.inf:
                return False
        return True

    def _around(self, point: Float64Array, reach: Integers) -> Float64Array:
        """Return the opaque triangles that may lie within `reach` of a point along each axis."""
        mesh = self.geometry.mesh
        near = mesh.index.near((point + 0.5 + SHIFT) * self.cell_size + self.origin, (reach + SEAM) * self.cell_size)
        return self._in_cells(mesh.triangles[near[self.geometry.opaque[mesh.surfaces[near]]]])

    def _in_cells(self, metres: Float64Array) -> Float64Array:
        return np.asarray((metres - self.origin) / self.cell_size - (0.5 + SHIFT))

    def _check_crossings(self, crossings: float) -> None:
        x, y, z = self.shape
        if (total := crossings + x * y + y * z + z * x) > MAX_CROSSINGS:
            raise TooLarge(
                f"mesh: its walls and the grid's faces cross about {total:.3g} links, and the limit is "
                f"{MAX_CROSSINGS}; the grid has shape {list(self.shape)} around {self.geometry.mesh.in_metres}"
            )


def _nearest(axis: int, shape: Triple, crossings: Crossings) -> list[tuple[Integers, Integers]]:
    """Return the cells whose link along `axis` is cut, with the nearest triangle of each: first down, then up."""
    raise_if_cancelled()
    count = len(crossings.links)
    bits = count.bit_length()  # `MAX_CROSSINGS` leaves room for them, and sorting is far quicker than `argsort`
    keys = crossings.links << bits
    keys |= np.arange(count)
    keys.sort()
    sides = []
    for up in False, True:
        cells, owners = np.empty((2, count), np.int64)
        stride, period = math.prod(shape[axis + 1 :]), math.prod(shape[axis:])
        found = _nearest_on_side(crossings, keys, bits, stride, period, up, cells, owners)
        sides.append((cells[:found], owners[:found]))
    return sides


@loop
def _nearest_on_side(
    crossings: Crossings,
    keys: Integers,
    bits: int,
    stride: int,
    period: int,
    up: bool,
    cells: Integers,
    owners: Integers,
) -> int:
    """Write the cell below each cut link if `up`, or else the one above it, and its triangle. Return their number."""
    count = start = 0
    while start < len(keys):
        link, stop, least = keys[start] >> bits, start, math.inf
        while stop < len(keys) and keys[stop] >> bits == link:
            depth = crossings.depths[keys[stop] - (link << bits)]
            least = min(least, depth if up else 1 - depth)
            stop += 1
        row = link // (period + stride)
        within = link - row * (period + stride) - up * stride
        if 0 <= within < period:
            cells[count], owners[count] = row * period + within, _LAST
            for place in range(start, stop):
                crossing = keys[place] - (link << bits)
                depth = crossings.depths[crossing]
                if (depth if up else 1 - depth) <= least + SEAM:
                    owners[count] = min(owners[count], crossings.owners[crossing])
            count += 1
        start = stop
    return count
