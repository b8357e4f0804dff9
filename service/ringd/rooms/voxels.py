"""Which links of a grid a mesh cuts, and which cells a position can see.

Lengths here are in cells, from the centre of cell (0, 0, 0). Two measures keep a closed mesh tight:

- Every centre is taken to lie `_SHIFT` from its true place. Builders' planes, edges and corners pass through true
  centres all the time and through shifted ones never, so each centre is plainly on one side of each wall.
- Every triangle reaches `_SEAM` past its edges. So a link between two triangles is cut by both rather than by neither,
  even if rounding in the file has left a crack between them.

Compiled functions here call only each other, since Numba's cache watches only a function's own file.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.grid import Triple
from ringd_kernels.jit import compiled
from ringd_kernels.scene import Cuts, Vector

from ..errors import TooLarge
from .mesh import Floats, Mesh

Integers = NDArray[np.int64]

_SHIFT = -np.sqrt([17.0, 29.0, 47.0]) / 1000
_SEAM = 0.002
_NUDGE = 1e-4  # by which a position on a wall is moved off it
MAX_CROSSINGS = 1 << 27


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
        kept = np.flatnonzero(self.opaque[self.mesh.surfaces] & self.mesh.shadows.any(axis=1))
        triangles, surfaces = self._in_cells(self.mesh.triangles[kept]), self.mesh.surfaces[kept]
        shadows = self.mesh.shadows[kept]
        self._require_affordable(triangles, shadows)
        slants = (shadows / np.linalg.norm(shadows, axis=1)[:, None]).astype(np.float32)
        # Of surfaces in one plane the smallest shows, as a rug does on a floor.
        ranks = np.argsort(np.argsort(self.mesh.areas, kind="stable"))[surfaces]
        cells, walls, areas = [], [], []
        for axis in range(3):
            for side_cells, nearest in self._along(axis, triangles, ranks):
                cells.append(side_cells)
                walls.append(surfaces[nearest])
                areas.append(slants[nearest, axis])
        links = np.repeat(np.arange(6, dtype=np.uint8), [len(part) for part in cells])
        return Cuts(np.concatenate(cells), links, np.concatenate(walls), np.concatenate(areas))

    def sees(self, position: Vector, cells: list[Triple]) -> NDArray[np.bool_]:
        """Which of some cells around a position no triangle separates from it.

        A position on a wall belongs to the side that faces the middle of the mesh.
        """
        near = self.mesh.near(np.array(position), 2 * self.cell_size)
        triangles = self.mesh.triangles[near[self.opaque[self.mesh.surfaces[near]]]]
        point = self._in_cells(np.array(position))
        inward = self._in_cells(self.mesh.bounds.mean(axis=0)) - point - _SHIFT
        point += _NUDGE * np.sign(inward) * _SHIFT / _SHIFT[0]
        return _visible(self._in_cells(triangles), point, np.array(cells, float))

    def _in_cells(self, metres: Floats) -> Floats:
        return np.asarray((metres - self.origin) / self.cell_size - (0.5 + _SHIFT))

    def _along(self, axis: int, triangles: Floats, ranks: Integers) -> list[tuple[Integers, NDArray[np.int32]]]:
        """The cells whose link down `axis` is cut, each with the triangle that it meets; then those for up."""
        shape = np.array(self.shape)
        # A link is numbered like the cell above it, in a grid that has one more layer.
        lattice = shape + np.eye(3, dtype=np.int64)[axis]
        nothing = np.empty(0, np.int64), np.empty(0, np.float32), np.empty(0, np.int32)
        count = _cross(triangles, axis, lattice, *nothing)
        links, depths, owners = (np.empty(count, array.dtype) for array in nothing)
        _cross(triangles, axis, lattice, links, depths, owners)
        order = np.argsort(links)
        links, depths, owners = links[order], depths[order], owners[order]
        stride, sides = math.prod(self.shape[axis + 1 :]), []
        for up, distances in enumerate((1 - depths, depths)):
            nearest = _nearest(links, distances, owners, ranks)
            rows, within = np.divmod(links[nearest], stride * lattice[axis])
            within -= up * stride
            inside = (within >= 0) & (within < stride * shape[axis])
            sides.append(((rows * (stride * shape[axis]) + within)[inside], owners[nearest[inside]]))
        return sides

    def _require_affordable(self, triangles: Floats, shadows: Floats) -> None:
        rows = np.ptp(triangles, axis=1).sum()  # which are scanned even where they cross nothing
        crossings = shadows.sum() / self.cell_size**2 + rows / 8
        if crossings > MAX_CROSSINGS:
            raise TooLarge(
                f"mesh: its triangles cross about {crossings:.3g} links of this grid, and the limit is "
                f"{MAX_CROSSINGS}; lower max_frequency, or remove surfaces that lie hidden behind others"
            )


@compiled
def _frame(corners: Floats, frame: Floats) -> None:
    """Four functions a·x + b·y + c·z + d: the distances inside each widened edge, and that from the plane."""
    for axis in range(3):
        u, v = (axis + 1) % 3, (axis + 2) % 3
        frame[3, axis] = (corners[1, u] - corners[0, u]) * (corners[2, v] - corners[0, v])
        frame[3, axis] -= (corners[1, v] - corners[0, v]) * (corners[2, u] - corners[0, u])
    for row in range(3, -1, -1):
        start, end = row % 3, (row + 1) % 3
        for axis in range(3 if row < 3 else 0):
            u, v = (axis + 1) % 3, (axis + 2) % 3
            frame[row, axis] = frame[3, u] * (corners[end, v] - corners[start, v])
            frame[row, axis] -= frame[3, v] * (corners[end, u] - corners[start, u])
        length = math.sqrt(frame[row, 0] ** 2 + frame[row, 1] ** 2 + frame[row, 2] ** 2)
        frame[row, 3] = _SEAM if row < 3 else 0.0
        for axis in range(3):
            frame[row, axis] /= length
            frame[row, 3] -= frame[row, axis] * corners[start, axis]


@compiled
def _span(corners: Floats, axis: int) -> tuple[float, float]:
    """It bounds a widened triangle, whose sharp corners would otherwise reach far."""
    a, b, c = corners[0, axis], corners[1, axis], corners[2, axis]
    return min(a, b, c) - _SEAM, max(a, b, c) + _SEAM


@compiled
def _cross(
    triangles: Floats,
    axis: int,
    lattice: Integers,
    links: Integers,
    depths: NDArray[np.float32],
    owners: NDArray[np.int32],
) -> int:
    """Count where triangles cross links along `axis`. Given room, note each link, how far up it, and the triangle."""
    u, v = (1 if axis == 0 else 0), (1 if axis == 2 else 2)
    strides = lattice[1] * lattice[2], lattice[2], 1
    frame, count = np.empty((4, 4)), 0
    for triangle in range(len(triangles)):
        corners = triangles[triangle]
        _frame(corners, frame)
        if not abs(frame[3, axis]) > 1e-12:
            continue
        per_u, per_v, base = -frame[3, u] / frame[3, axis], -frame[3, v] / frame[3, axis], -frame[3, 3] / frame[3, axis]
        (u_low, u_high), (v_low, v_high), (low, high) = _span(corners, u), _span(corners, v), _span(corners, axis)
        for i in range(max(math.ceil(u_low), 0), min(math.floor(u_high) + 1, lattice[u])):
            start = base + per_u * i  # the plane's height over (i, 0)
            first, last = max(v_low, 0.0), min(v_high, lattice[v] - 1.0)
            for edge in range(3):
                inside = frame[edge, u] * i + frame[edge, axis] * start + frame[edge, 3]
                slope = frame[edge, v] + frame[edge, axis] * per_v
                if slope > 0:
                    first = max(first, -inside / slope)
                elif slope < 0:
                    last = min(last, -inside / slope)
                elif inside < 0:
                    last = -1.0
            if first > last:
                continue
            for j in range(math.ceil(first), math.floor(last) + 1):
                height = start + per_v * j
                if low <= height <= high:
                    if count < len(links):
                        below = math.floor(height)
                        links[count] = i * strides[u] + j * strides[v] + (below + 1) * strides[axis]
                        depths[count], owners[count] = height - below, triangle
                    count += 1
    return count


@compiled
def _nearest(links: Integers, distances: NDArray[np.float32], owners: NDArray[np.int32], ranks: Integers) -> Integers:
    """For each run of equal `links`, the crossing at the least distance; of several there, that of the lowest rank."""
    chosen, count, start = np.empty(len(links), np.int64), 0, 0
    while start < len(links):
        stop, least = start, distances[start]
        while stop < len(links) and links[stop] == links[start]:
            least = min(least, distances[stop])
            stop += 1
        best = len(ranks) * MAX_CROSSINGS
        for crossing in range(start, stop):
            place = len(ranks) * ranks[owners[crossing]] + owners[crossing]  # whatever order the sort left them in
            if distances[crossing] <= least + _SEAM and place < best:
                best, chosen[count] = place, crossing
        count, start = count + 1, stop
    return chosen[:count]


@compiled
def _visible(triangles: Floats, point: Floats, targets: Floats) -> NDArray[np.bool_]:
    visible, frame, hit = np.ones(len(targets), np.bool_), np.empty((4, 4)), np.empty(3)
    for triangle in range(len(triangles)):
        _frame(triangles[triangle], frame)
        for target in range(len(targets)):
            here, there = _distance(frame[3], point), _distance(frame[3], targets[target])
            blocked = (here > 0) != (there > 0)
            for axis in range(3):
                hit[axis] = point[axis] + (targets[target, axis] - point[axis]) * here / (here - there)
                low, high = _span(triangles[triangle], axis)
                blocked &= low <= hit[axis] <= high
            for edge in range(3):
                blocked &= _distance(frame[edge], hit) >= 0
            visible[target] &= not blocked
    return visible


@compiled
def _distance(plane: Floats, point: Floats) -> float:
    return float(plane[0] * point[0] + plane[1] * point[1] + plane[2] * point[2] + plane[3])
