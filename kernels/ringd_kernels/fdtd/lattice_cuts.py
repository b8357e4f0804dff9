"""The cut links of the cubic lattice that lies under an FCC grid, for one block of its points at a time."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.util.arrays import Float32Array, Int64Array

from .grid import Triple
from .scene import Scene

LINKS = 6
# A point's mask has bit 2·axis for its link down an axis, and the next bit for its link up, as `Cuts.links` counts.
STEPS = np.array([way * axis for axis in np.eye(3, dtype=int) for way in (-1, 1)])


class MeshCuts(NamedTuple):
    """Some of a scene's `Cuts`, with the x, y and z of their points."""

    points: tuple[Int64Array, ...]
    links: NDArray[np.uint8]
    surfaces: NDArray[np.int32]
    areas: Float32Array


class LatticeCuts:
    def __init__(self, scene: Scene) -> None:
        self.shape, self._cuts = scene.grid.shape, scene.cuts
        points = scene.cuts.cells if scene.cuts else np.empty(0, np.int64)
        self._order = np.argsort(points, kind="stable")
        self._points = points[self._order]

    def of_mesh(self, low: Triple, high: Triple) -> MeshCuts:
        """Return the links that the mesh cuts at the points from `low` up to `high`."""
        _, rows, columns = self.shape
        span = slice(*np.searchsorted(self._points, (low[0] * rows * columns, high[0] * rows * columns)))
        x, y, z = np.unravel_index(self._points[span], self.shape)
        inside = (y >= low[1]) & (y < high[1]) & (z >= low[2]) & (z < high[2])
        points, chosen = (x[inside], y[inside], z[inside]), self._order[span][inside]
        if not self._cuts:
            return MeshCuts(points, np.empty(0, np.uint8), np.empty(0, np.int32), np.empty(0, np.float32))
        return MeshCuts(points, self._cuts.links[chosen], self._cuts.surfaces[chosen], self._cuts.areas[chosen])

    def masks(self, low: Triple, high: Triple) -> NDArray[np.uint8]:
        """Return the mask of cut links of each point from `low` up to `high`. The grid's faces cut links too."""
        masks, mesh = np.zeros(np.subtract(high, low), np.uint8), self.of_mesh(low, high)
        at = np.ravel_multi_index([along - first for along, first in zip(mesh.points, low, strict=True)], masks.shape)
        np.add.at(masks.ravel(), at, 1 << mesh.links)
        for axis, count in enumerate(self.shape):
            for up, end in enumerate((0, count - 1)):
                if low[axis] <= end < high[axis]:
                    np.moveaxis(masks, axis, 0)[end - low[axis]] |= 1 << 2 * axis + up
        return masks
