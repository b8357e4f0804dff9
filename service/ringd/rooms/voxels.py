"""Which links of a grid a mesh cuts, and which cells a position can see.

Lengths here are in cells, from the centre of cell (0, 0, 0). Two measures keep a closed mesh tight:

- Every centre is taken to lie `_SHIFT` from its true place. Builders' planes, edges and corners pass through true
  centres all the time and through shifted ones never, so each centre is plainly on one side of each wall.
- Every triangle reaches `_SEAM` past its edges. So a link between two triangles is cut by both rather than by neither,
  even if rounding in the file has left a crack between them.

The work grows with the walls' area, not with the grid's volume. NumPy does it in about the time that compiled loops
would take, and the first room does not wait for a compiler.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.grid import Triple
from ringd_kernels.scene import Cuts, Vector

from ..errors import TooLarge
from .mesh import Floats, Mesh

Integers = NDArray[np.int64]

MAX_CROSSINGS = 1 << 26
_CROSSINGS_AT_ONCE = 1 << 17
_SHIFT = -np.sqrt([17.0, 29.0, 47.0]) / 1000
_SEAM = 0.002
_NUDGE = 1e-4  # by which a position on a wall is moved off it


@dataclass(frozen=True, eq=False)
class Solid:
    """The surfaces of a mesh that stop sound, on a grid."""

    mesh: Mesh
    opaque: NDArray[np.bool_]  # by surface
    shape: Triple
    origin: Vector
    cell_size: float

    def cuts(self) -> Cuts:
        """In the order of their links, and for each link in that of their cells."""
        mesh = self.mesh
        kept = np.flatnonzero(self.opaque[mesh.surfaces] & mesh.shadows.any(axis=1))
        # Of triangles in one plane the first shows. So the smallest surface does, like a rug on a floor.
        kept = kept[np.argsort(mesh.areas[mesh.surfaces[kept]], kind="stable")]
        triangles, shadows = self._in_cells(mesh.triangles[kept]), mesh.shadows[kept] / self.cell_size**2
        batches = self._batches(triangles, shadows)
        with ThreadPoolExecutor(3, "voxels") as pool:
            axes = pool.map(lambda axis: self._along(axis, triangles, batches), range(3))
            cells, owners = zip(*(side for sides in axes for side in sides), strict=True)
        slants = (shadows / np.linalg.norm(shadows, axis=1)[:, None]).astype(np.float32)
        return Cuts(
            np.concatenate(cells),
            np.repeat(np.arange(6, dtype=np.uint8), [len(side) for side in cells]),
            mesh.surfaces[kept][np.concatenate(owners)],
            np.concatenate([slants[side, link // 2] for link, side in enumerate(owners)]),
        )

    def sees(self, position: Vector, cells: list[Triple]) -> NDArray[np.bool_]:
        """Which of some cells around a position no triangle separates from it.

        A position on a wall belongs to the side that faces the middle of the mesh.
        """
        near = self.mesh.near(np.array(position), 2 * self.cell_size)
        triangles = self._in_cells(self.mesh.triangles[near[self.opaque[self.mesh.surfaces[near]]]])
        if not len(triangles):
            return np.ones(len(cells), bool)
        point = self._in_cells(np.array(position))
        inward = self._in_cells(self.mesh.bounds.mean(axis=0)) - point - _SHIFT
        point += _NUDGE * np.sign(inward) * _SHIFT / _SHIFT[0]
        ends = np.insert(np.vstack([point, cells]), 3, 1, axis=1).T
        with np.errstate(all="ignore"):
            plane, fences = _fenced(triangles)
            heights, margins = plane @ ends, fences @ ends
            shares = heights[:, :1] / (heights[:, :1] - heights[:, 1:])  # of the way to each cell
            inside = margins[..., :1] + (margins[..., 1:] - margins[..., :1]) * shares[:, None] >= 0
        return np.asarray(~((shares >= 0) & (shares <= 1) & inside.all(axis=1)).any(axis=0))

    def _in_cells(self, metres: Floats) -> Floats:
        return np.asarray((metres - self.origin) / self.cell_size - (0.5 + _SHIFT))

    def _batches(self, triangles: Floats, shadows: Floats) -> list[slice]:
        """Runs of triangles that take little memory each. Refuses what would take too much in all."""
        costs = shadows.sum(axis=1) + np.ptp(triangles, axis=1).sum(axis=1)  # a row costs even if it crosses nothing
        x, y, z = self.shape
        if (total := costs.sum() + x * y + y * z + z * x) > MAX_CROSSINGS:
            raise TooLarge(
                f"mesh: its walls and the grid's faces cross about {total:.3g} links, and the limit is "
                f"{MAX_CROSSINGS}; the grid has shape {list(self.shape)} around {self.mesh.in_metres}"
            )
        starts = [0, *np.flatnonzero(np.diff(np.cumsum(costs + 8) // _CROSSINGS_AT_ONCE)) + 1]
        return list(map(slice, starts, [*starts[1:], len(costs)]))

    def _along(self, axis: int, triangles: Floats, batches: list[slice]) -> list[tuple[Integers, NDArray[np.int32]]]:
        """The cells whose link down `axis` is cut, each with the triangle that it meets first; then those for up."""
        # A link is numbered like the cell above it, in a grid that has one more layer.
        lattice = np.add(self.shape, np.eye(3, dtype=np.int64)[axis])
        links, depths, owners = map(
            np.concatenate, zip(*(_crossings(triangles, batch, axis, lattice) for batch in batches), strict=True)
        )
        order = np.argsort(links)
        links, depths, owners = links[order], depths[order], owners[order]
        new = np.diff(links, prepend=-1) > 0
        starts, link_of = np.flatnonzero(new), np.cumsum(new) - 1
        stride, sides = math.prod(self.shape[axis + 1 :]), []
        rows, above = np.divmod(links[starts], stride * lattice[axis])
        for within, distances in (above, 1 - depths), (above - stride, depths):
            nearest = distances <= np.minimum.reduceat(distances, starts)[link_of] + _SEAM
            shown = np.minimum.reduceat(np.where(nearest, owners, len(triangles)), starts)
            inside = (within >= 0) & (within < stride * self.shape[axis])
            sides.append(((rows * (stride * self.shape[axis]) + within)[inside], shown[inside]))
        return sides


def _fenced(triangles: Floats) -> tuple[Floats, Floats]:
    """Each triangle's plane, and nine fences around it, as the (a, b, c, d) of distances a·x + b·y + c·z + d.

    Three follow its edges. Six bound it along the axes, since a sharp corner would reach far once it is widened.
    """
    edges = np.roll(triangles, -1, axis=1) - triangles
    normals = np.cross(edges[:, :1], edges[:, 1:2])
    directions = np.concatenate([normals, np.cross(normals, edges)], axis=1)
    directions /= np.linalg.norm(directions, axis=2, keepdims=True)
    planes = np.empty((len(triangles), 10, 4))
    planes[:, :4, :3], planes[:, :4, 3] = directions, -(directions * triangles[:, [0, 0, 1, 2]]).sum(axis=2)
    planes[:, 4:7, :3], planes[:, 4:7, 3] = np.eye(3), -triangles.min(axis=1)
    planes[:, 7:, :3], planes[:, 7:, 3] = -np.eye(3), triangles.max(axis=1)
    planes[:, 1:, 3] += _SEAM
    return planes[:, 0], planes[:, 1:]


@np.errstate(all="ignore")
def _crossings(
    triangles: Floats, batch: slice, axis: int, lattice: Integers
) -> tuple[Integers, NDArray[np.float32], NDArray[np.int32]]:
    """Each link along `axis` that a triangle of the batch crosses, how far up it does, and that triangle."""
    u, v = (other for other in range(3) if other != axis)
    corners = triangles[batch, :, u]
    plane, fences = _fenced(triangles[batch])
    # Seen along the axis, the plane's height and the distance from each fence are linear in (u, v, 1).
    height = -plane[:, [u, v, 3]] / plane[:, [axis]]
    fences = fences[..., [u, v, 3]] + fences[..., [axis]] * height[:, None]
    last_rows = np.where(np.abs(plane[:, axis]) > 1e-12, corners.max(axis=1) + _SEAM, -1)
    owners, i = _whole_numbers(corners.min(axis=1) - _SEAM, last_rows, lattice[u])

    per_u, per_v, base = fences[owners].T
    meets = -(per_u * i + base) / per_v  # infinite if the fence runs along the row, on the side that keeps all or none
    first = np.fmax.reduce(np.where(np.signbit(per_v), -np.inf, meets))
    last = np.fmin.reduce(np.where(np.signbit(per_v), meets, np.inf))
    rows, j = _whole_numbers(first, last, lattice[v])

    per_u, per_v, base = height[owners].T
    heights = (per_u * i + base)[rows] + per_v[rows] * j
    below = np.floor(heights).clip(-1, lattice[axis] - 2)
    strides = lattice[1] * lattice[2], lattice[2], 1
    links = (i * strides[u])[rows] + j * strides[v] + (below.astype(np.int64) + 1) * strides[axis]
    return links, (heights - below).astype(np.float32), (owners + batch.start).astype(np.int32)[rows]


def _whole_numbers(firsts: Floats, lasts: Floats, count: int) -> tuple[Integers, Integers]:
    """Those of `range(count)` in each interval, end to end: which interval each is in, and the numbers."""
    starts = np.ceil(firsts).clip(0, count).astype(np.int64)
    lengths = np.maximum((np.floor(lasts) + 1).clip(0, count).astype(np.int64) - starts, 0)
    intervals = np.repeat(np.arange(len(starts)), lengths)
    return intervals, np.arange(len(intervals)) + (starts + lengths - np.cumsum(lengths))[intervals]
