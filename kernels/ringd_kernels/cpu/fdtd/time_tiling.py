"""Time tiling: takes several steps in one pass through memory, on a grid that the caches cannot hold.

The rows are cut into bands. A band marches along the planes with each step a plane behind the one before, so a step
finds its input in the cache. At each step it also drops a row on either side, which would need its neighbours. So the
bands are independent and can work in place, and a second pass fills the seams between them.

    step 3       ▁▁▁▁▁▁░░░░▁▁▁▁░░░░▁▁▁▁▁▁
    step 2       ▁▁▁▁▁▁▁░░▁▁▁▁▁▁░░▁▁▁▁▁▁▁       ▁ bands   ░ seams
    step 1       ▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁       rows →
"""

from typing import Any

import numpy as np

from ringd_kernels.fdtd.grid import Grid
from ringd_kernels.util.intmath import ceil_div, round_up
from ringd_kernels.util.jit import compiled_with, internal

from . import cubic, fcc, sources_receivers, stencil, walls

MAX_DEPTH = 4
_BAND_CELLS = 1 << 15  # per plane, so that a band's active planes stay in the caches


def band_count(grid: Grid, threads: int) -> int:
    """Return a number of bands that keeps the threads evenly busy, or 0 if there are too few rows."""
    _, rows, width = grid.padded
    most = rows // (2 * MAX_DEPTH) // threads * threads
    return min(round_up(ceil_div(rows * width, _BAND_CELLS), threads), most)


@internal()
def step(setup: Any, now: int, tick: int, first: int, last: int) -> None:
    """Take one step of the cells from `first` up to `last`, which must lie on the edges of quads."""
    sources_receivers.record(setup, now, tick, first, last)
    if setup.is_cubic:
        cubic.step(setup, now, first, last)
    else:
        fcc.step(setup, now, first, last)
    walls.step(setup, now, tick, first, last)
    sources_receivers.add_sources(setup, now ^ 1, tick, first, last)


@compiled_with(inline="always")
def march(setup: Any, now: int, tick: int, depth: int, band: int, bands: int, seam: bool) -> None:
    """Take `depth` steps of a band, or of the seam that follows it."""
    row, plane, _ = stencil.strides(setup)
    planes, rows = int(np.int64(setup.planes)), int(np.int64(setup.rows))
    low, high = band * rows // bands, (band + 1) * rows // bands
    for front in range(planes + depth - 1):
        for t in range(max(front - planes + 1, 1 if seam else 0), min(front + 1, depth)):
            first, last = (high - t, high + t) if seam else (low + t * (low > 0), high - t * (high < rows))
            start = (front - t) * plane
            step(setup, now ^ (t & 1), tick + t, start + first * row, start + last * row)
