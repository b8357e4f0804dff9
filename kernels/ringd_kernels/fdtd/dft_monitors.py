"""DFT monitors: maps of the field's spectrum over a plane, which the kernel accumulates as it steps."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from .grid import Grid, Triple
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
        """Return the shape of the complex64 sums: the frequencies, then the two other axes in order."""
        a, b = (count for axis, count in enumerate(grid.shape) if axis != self.axis)
        return len(self.frequencies), a, b

    def dft_bins(self, scene: Scene, sums: int) -> Iterator[tuple[Any, ...]]:
        """Yield a `structs.DFT_BIN` for each frequency, given the address of the sums."""
        grid = scene.grid
        strides = [grid.index((1, 0, 0)), grid.index((0, 1, 0)), grid.index((0, 0, 1))]
        strides.append(strides.pop(self.axis))
        centres = round((self.position - scene.origin[self.axis]) / scene.cell_size - 0.5, 9)
        plane, share = divmod(min(max(centres, 0), grid.shape[self.axis] - 1), 1)
        cut = (Cut.ABOVE, Cut.NORTH, Cut.EAST)[grid.axes.index(self.axis)]
        _, a, b = self.shape(grid)
        for number, (frequency, decay) in enumerate(zip(self.frequencies, self.decays, strict=True)):
            place = int(plane) * strides[2], strides, (a, b), share, cut
            yield *place, self.every, frequency * scene.dt, decay * scene.dt, sums + number * a * b * SUM_BYTES
