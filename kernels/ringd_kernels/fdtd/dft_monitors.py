"""DFT monitors: maps of the field's spectrum over a plane, which the kernel accumulates as it steps."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from .grid import Grid, Triple
from .interpolation import layers_around
from .scene import Scene
from .structs import Cut

SUM_BYTES = 8


@dataclass(frozen=True)
class DftMonitor:
    """Sums p(t)·exp(−(2πi·frequency + decay)·t) from step 0, for each cell of a plane and each frequency."""

    axis: int
    position: float  # metres along that axis, within the grid; the two nearest planes of cells are interpolated
    frequencies: tuple[float, ...]
    decays: tuple[float, ...]  # nepers per second, one for each frequency
    every: int = 1  # only every n-th step is sampled, with a weight of n

    def shape(self, grid: Grid) -> Triple:
        """Return the shape of the complex64 sums: the bins, then the cells along the two other axes in order.

        The cubic grid has a bin for each frequency. The FCC grid has one for each frequency and each layer of cells
        around the plane, from which `readout` interpolates.
        """
        a, b = (count for axis, count in enumerate(grid.cell_shape) if axis != self.axis)
        return len(self.frequencies) * (1 if grid.is_cubic else len(layers_around(grid, self.axis, 0, 2))), a, b

    def place(self, scene: Scene) -> tuple[int, float]:
        """Return the plane of points at or below the monitor, and its share of the way to the next."""
        centres = round((self.position - scene.origin[self.axis]) / scene.cell_size - 0.5, 9)
        plane, share = divmod(min(max(centres, 0), scene.grid.shape[self.axis] - 1), 1)
        return int(plane), share

    def dft_bins(self, scene: Scene, sums: int) -> Iterator[tuple[Any, ...]]:
        """Yield each `structs.DFT_BIN`, given the address of the sums."""
        grid, (plane, share) = scene.grid, self.place(scene)
        strides = [grid.index((1, 0, 0)), grid.index((0, 1, 0)), grid.index((0, 0, grid.stencil.volume))]
        strides.append(strides.pop(self.axis))
        cut = (Cut.ABOVE, Cut.NORTH, Cut.EAST)[grid.axes.index(self.axis)]
        layers, share = ([plane], share) if grid.is_cubic else (list(layers_around(grid, self.axis, plane, 2)), 0)
        _, a, b = self.shape(grid)
        bins = itertools.product(zip(self.frequencies, self.decays, strict=True), layers)
        for number, ((frequency, decay), layer) in enumerate(bins):
            place = layer * strides[2], strides, (a, b), share, cut
            yield *place, self.every, frequency * scene.dt, decay * scene.dt, sums + number * a * b * SUM_BYTES
