"""The cut links of the cubic lattice that lies under either grid, for one block of its points at a time."""

import numpy as np

from ringd_kernels.util.arrays import Bytes, Int64Array
from ringd_kernels.util.jit import loop

from .grid import Triple
from .scene import LINKS, NO_CUTS, Scene

# A point's mask has bit 2·axis for its link down an axis, and the next bit for its link up, as `Cuts.links` counts.
STEPS = np.array([way * axis for axis in np.eye(3, dtype=int) for way in (-1, 1)])


class LatticeCuts:
    def __init__(self, scene: Scene) -> None:
        self.shape, self._by_link = scene.grid.shape, (scene.cuts or NO_CUTS).by_link

    def masks(self, low: Triple, high: Triple) -> Bytes:
        """Return the mask of cut links of each point from `low` up to `high`. The grid's faces cut links too."""
        masks, (_, rows, columns) = np.zeros(np.subtract(high, low), np.uint8), self.shape
        for link, points in enumerate(self._by_link):
            in_planes = slice(*points.searchsorted((low[0] * rows * columns, high[0] * rows * columns)))
            _mark(masks, low, self.shape, points[in_planes], link)
        for link in range(LINKS):
            axis, up = divmod(link, 2)
            if low[axis] <= (end := up * (self.shape[axis] - 1)) < high[axis]:
                np.moveaxis(masks, axis, 0)[end - low[axis]] |= 1 << link
        return masks


@loop
def _mark(masks: Bytes, low: Triple, shape: Triple, points: Int64Array, link: int) -> None:
    for point in points:
        row = point // shape[2]
        plane = row // shape[1]
        x, y, z = plane - low[0], row - plane * shape[1] - low[1], point - row * shape[2] - low[2]
        if 0 <= y < masks.shape[1] and 0 <= z < masks.shape[2]:
            masks[x, y, z] |= 1 << link
