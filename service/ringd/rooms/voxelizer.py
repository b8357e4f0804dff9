"""Finds the links of a grid that a mesh cuts, and the cells that a position can see.

Lengths here are in cells, from the centre of cell (0, 0, 0). Two measures keep a closed mesh from leaking:

- Every centre is taken to lie `SHIFT` from its true place. Planes, edges and corners in CAD files often pass
  through true centres but not through shifted ones, so each centre is clearly on one side of each wall.
- Every triangle reaches `_SEAM` past its edges. So a link between two triangles is cut by both rather than by neither,
  even if rounding in the file has left a crack between them.

The work grows with the walls' area, not with the grid's volume. NumPy does it in about the time that compiled loops
would take, and the first room does not wait for a compiler.
"""

import itertools
import math
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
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
from ringd_kernels.util.arrays import Float64Array
from ringd_kernels.util.cancellation import raise_if_cancelled

Integers = NDArray[np.int64]

MAX_CROSSINGS = 1 << 26
_CROSSINGS_AT_ONCE = 1 << 17
SHIFT = -np.sqrt([17.0, 29.0, 47.0]) / 1000
_SEAM = 0.002
ROUNDING = 0.001  # a position this near to a wall is on it
_NUDGES = (
    ROUNDING * SHIFT / SHIFT[0] * list(itertools.product((1, -1), repeat=3))
)  # small steps that move such a position off the wall
_NARROWEST_ROOM = 1.0  # metres


class Voxels(NamedTuple):
    """A mesh on a grid."""

    cuts: Cuts  # sorted by link direction, and then by cell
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
        layers = np.floor(highs + _SEAM) + 1 - np.ceil(lows - _SEAM)  # planes of centres spanned, along each axis
        normals = area_vectors(faces.triangles)[kept]
        projected_areas = np.abs(normals) / self.cell_size**2
        costs = (projected_areas + layers).sum(axis=1)  # a row of links takes time even if none is cut
        self._check_crossings(costs.sum())

        hits = np.zeros((3, len(kept)))  # the links along each axis that pass through each triangle

        def along(axis: int) -> list[tuple[Integers, Integers]]:
            met = np.flatnonzero(
                (layers[:, axis - 1] > 0) & (layers[:, axis - 2] > 0)
            )  # most small triangles meet no link
            batches = np.split(met, np.flatnonzero(np.diff(np.cumsum(costs[met] + 8) // _CROSSINGS_AT_ONCE)) + 1)
            found = (
                link_crossings(self._in_cells(faces.triangles[kept[part]]), part, axis, self.shape) for part in batches
            )
            links, depths, owners = map(np.concatenate, zip(*found, strict=True))
            hits[axis] = np.bincount(owners, minlength=len(kept))
            return _nearest(axis, self.shape, links, depths, owners)

        def surfaces(link: int, owners: Integers) -> NDArray[np.int32]:
            axis, up = divmod(link, 2)
            from_behind = (normals[owners, axis] > 0) == up
            return np.where(from_behind, faces.back[kept[owners]], faces.front[kept[owners]])

        with ThreadPoolExecutor(3, "voxels") as pool:
            axes = [pool.submit(copy_context().run, along, axis) for axis in range(3)]  # the context can cancel them
        cells, owners = zip(*(side for axis in axes for side in axis.result()), strict=True)
        slants = (projected_areas / np.linalg.norm(projected_areas, axis=1)[:, None]).astype(np.float32)
        cuts = Cuts(
            np.concatenate(cells),
            np.repeat(np.arange(6, dtype=np.uint8), [len(side) for side in cells]),
            np.concatenate([surfaces(link, side) for link, side in enumerate(owners)]),
            np.concatenate([slants[side, link // 2] for link, side in enumerate(owners)]),
        )
        crossed = np.empty(len(kept))
        crossed[kept] = np.einsum("an,na->n", hits, slants) * self.cell_size**2
        return Voxels(cuts, faces.by_surface(crossed, len(mesh.names)))

    def sees(self, position: Vector, cells: list[Triple]) -> NDArray[np.bool_]:
        """Return, for each of the cells around a position, whether no triangle lies between the two.

        A position on a wall belongs to the side that is indoors, or else to the one that faces the middle of the mesh.
        """
        point = self._in_cells(np.array(position))
        triangles = self._around(point, np.ceil(np.abs(cells - point).max(axis=0)).astype(int).clip(2))
        if not len(triangles):
            return np.ones(len(cells), bool)
        inward = np.copysign(1, self._in_cells(self.geometry.mesh.bounds.mean(axis=0)) - point - SHIFT)
        nudges = inward * _NUDGES
        views = _first_hits(triangles, point + nudges, np.array(cells)) > 1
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
            shares = _first_hits(self._around(point, way), point[None], np.array([point - way, point + way]))
            if not _NARROWEST_ROOM < shares.sum() * way.sum() * self.cell_size < math.inf:
                return False
        return True

    def _around(self, point: Float64Array, reach: Integers) -> Float64Array:
        """Return the opaque triangles that may lie within `reach` of a point along each axis."""
        mesh = self.geometry.mesh
        near = mesh.index.near((point + 0.5 + SHIFT) * self.cell_size + self.origin, (reach + _SEAM) * self.cell_size)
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


def _planes(triangles: Float64Array) -> tuple[Float64Array, Float64Array]:
    """Return each triangle's plane and nine planes that bound it, as the (a, b, c, d) of a·x + b·y + c·z + d.

    Three of the bounds follow its edges. Six form its bounding box, since widening the triangle by `_SEAM` would
    otherwise push a sharp corner far out.
    """
    edges = np.roll(triangles, -1, axis=1) - triangles
    normals = np.cross(edges[:, :1], edges[:, 1:2])
    directions = np.concatenate([normals, np.cross(normals, edges)], axis=1)
    directions /= np.linalg.norm(directions, axis=2, keepdims=True)
    planes = np.empty((len(triangles), 10, 4))
    planes[:, :4, :3], planes[:, :4, 3] = directions, -(directions * triangles[:, [0, 0, 1, 2]]).sum(axis=2)
    lows, highs = bounds_of(triangles)
    planes[:, 4:7, :3], planes[:, 4:7, 3] = np.eye(3), -lows
    planes[:, 7:, :3], planes[:, 7:, 3] = -np.eye(3), highs
    planes[:, 1:, 3] += _SEAM
    return planes[:, 0], planes[:, 1:]


@np.errstate(all="ignore")
def _first_hits(triangles: Float64Array, starts: Float64Array, ends: Float64Array) -> Float64Array:
    """Return the share of the way from each start to each end at which a triangle is first hit, or ∞ for none."""
    plane, bounds = _planes(triangles)
    starts, ends = (np.insert(points, 3, 1, axis=1).T for points in (starts, ends))
    heights, margins = (plane @ starts)[..., None], (bounds @ starts)[..., None]
    shares = heights / (heights - (plane @ ends)[:, None])
    inside = margins + ((bounds @ ends)[:, :, None] - margins) * shares[:, None] >= 0
    return np.asarray(shares.min(axis=0, where=(shares >= 0) & (shares <= 1) & inside.all(axis=1), initial=np.inf))


@np.errstate(all="ignore")
def link_crossings(
    triangles: Float64Array, numbers: Integers, axis: int, shape: Triple
) -> tuple[Integers, Float64Array, Integers]:
    """Find where triangles cross links along `axis`. Return each link, the share of it below, and the triangle.

    A link has the index of the cell above it, in a grid that has one more layer.
    """
    raise_if_cancelled()
    extended = np.add(shape, np.eye(3, dtype=np.int64)[axis])
    u, v = (other for other in range(3) if other != axis)
    plane, bounds = _planes(triangles)
    # Seen along the axis, the plane's height and the distance from each bound are linear in (u, v, 1).
    height = -plane[:, [u, v, 3]] / plane[:, [axis]]
    bounds = bounds[..., [u, v, 3]] + bounds[..., [axis]] * height[:, None]
    low, high = bounds_of(triangles[..., u])
    owners, i = _whole_numbers(low - _SEAM, np.where(np.abs(plane[:, axis]) > 1e-12, high + _SEAM, -1), shape[u])

    per_u, per_v, base = bounds[owners].T
    meets = -(per_u * i + base) / per_v  # ±∞ for a bound parallel to the row, which keeps all of it or none
    first = np.fmax.reduce(np.where(np.signbit(per_v), -np.inf, meets))
    last = np.fmin.reduce(np.where(np.signbit(per_v), meets, np.inf))
    rows, j = _whole_numbers(first, last, shape[v])

    per_u, per_v, base = height[owners].T
    heights = (per_u * i + base)[rows] + per_v[rows] * j
    below = np.floor(heights).clip(-1, shape[axis] - 1)
    strides = extended[1] * extended[2], extended[2], 1
    links = (i * strides[u])[rows] + j * strides[v] + (below.astype(np.int64) + 1) * strides[axis]
    return links, heights - below, numbers[owners][rows]


def _nearest(
    axis: int, shape: Triple, links: Integers, depths: Float64Array, owners: Integers
) -> list[tuple[Integers, Integers]]:
    """Return the cells whose link along `axis` is cut, with the nearest triangle of each: first down, then up."""
    raise_if_cancelled()
    order = np.argsort(links)
    links, depths, owners = links[order], depths[order], owners[order]
    new = np.diff(links, prepend=-1) > 0
    starts, link_of = np.flatnonzero(new), np.cumsum(new) - 1
    stride, period, sides = math.prod(shape[axis + 1 :]), math.prod(shape[axis:]), []
    rows, above = np.divmod(links[starts], period + stride)
    for within, distances in (above, 1 - depths), (above - stride, depths):
        nearest = distances <= np.minimum.reduceat(distances, starts)[link_of] + _SEAM
        shown = np.minimum.reduceat(np.where(nearest, owners, np.iinfo(np.int64).max), starts)
        inside = (within >= 0) & (within < period)
        sides.append(((rows * period + within)[inside], shown[inside]))
    return sides


def _whole_numbers(firsts: Float64Array, lasts: Float64Array, count: int) -> tuple[Integers, Integers]:
    """List the integers of `range(count)` in each interval. Return the interval of each, and the integers."""
    starts = np.ceil(firsts).clip(0, count).astype(np.int64)
    lengths = np.maximum((np.floor(lasts) + 1).clip(0, count).astype(np.int64) - starts, 0)
    intervals = np.repeat(np.arange(len(starts)), lengths)
    return intervals, np.arange(len(intervals)) + (starts + lengths - np.cumsum(lengths))[intervals]
