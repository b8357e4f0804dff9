"""A launch on the CPU: one thread that serves the rings, and helpers for a large grid."""

import contextlib
import math
import os
import threading
from functools import partial

import numba
import numpy as np
from numpy.typing import NDArray

from ringd_kernels.fdtd.boundaries import BoundaryTables
from ringd_kernels.fdtd.grid import Grid
from ringd_kernels.fdtd.structs import SETUP
from ringd_kernels.util.arrays import bytes_at
from ringd_kernels.util.jit import compile_now

from . import coordinator, threads, time_tiling

KERNEL = "cpu"
_CELLS_A_SECOND = 1.6e9  # on one core
_LISTED_COST = 30  # in cells of open air
_STEP_OVERHEAD = 1e-7
_BURST_SECONDS = 5e-4
_TRIP_SECONDS = 0.1  # at most, since a command waits for its end
_CACHED_CELLS = 1 << 20  # so few gain nothing by trips
_CHUNKS_A_THREAD = 4  # with fewer, handing them out costs more than another core gains


class CpuProgram:
    kernel = KERNEL
    fields = 2
    workspace_bytes = threads.CREW.size

    def __init__(self, grid: Grid, listed: int, cores: int) -> None:
        chunks, _ = threads.chunking(grid.cells)
        self._thread_count = max(min(cores, chunks // _CHUNKS_A_THREAD), 1)
        self.step_seconds = _STEP_OVERHEAD + (grid.cells + _LISTED_COST * listed) / (
            _CELLS_A_SECOND * self._thread_count**0.8
        )
        self._bands = time_tiling.band_count(grid, self._thread_count) if grid.cells > _CACHED_CELLS else 0
        self._depth = min(math.ceil(_TRIP_SECONDS / self.step_seconds), time_tiling.MAX_DEPTH) if self._bands else 1
        self.burst = math.ceil(_BURST_SECONDS / self.step_seconds / self._depth) * self._depth
        self.warnings: list[str] = []
        self._threads: list[threading.Thread] = []
        self._pipes: tuple[tuple[int, int], ...] = ()
        self._ringing = threading.Lock()  # so that no bell is rung as it closes

    def build(self) -> None:
        setups = numba.from_dtype(SETUP.dtype)[::1]
        compile_now(coordinator.serve, setups, numba.int64)
        compile_now(threads.assist, setups)

    def load(self, setup: NDArray[np.void], workspace: int, lining: BoundaryTables) -> None:
        self._setup = setup
        self._crew = bytes_at(workspace, threads.CREW.size).view(threads.CREW.dtype)[0]
        self._crew["max_depth"], self._crew["bands"] = self._depth, self._bands
        pipes = _bell(), _bell()
        (self._bell_out, self._bell_in), (self._crew["bell_out"], self._crew["bell_in"]) = self._pipes = pipes

    def launch(self) -> None:
        self._crew["dismissed"]["value"] = 0
        serve, assist = partial(coordinator.serve, self._setup, self._bell_out), partial(threads.assist, self._setup)
        self._threads = [
            threading.Thread(target=target, name="ringd-actor", daemon=True)
            for target in [serve, *[assist] * (self._thread_count - 1)]
        ]
        for thread in self._threads:
            thread.start()

    def running(self) -> bool:
        return any(thread.is_alive() for thread in self._threads)

    def wake(self) -> None:
        with self._ringing, contextlib.suppress(BlockingIOError):  # a full pipe wakes it just as well
            if self._pipes:
                os.write(self._bell_in, b"\0")

    def unload(self) -> None:
        with self._ringing:
            pipes, self._pipes = self._pipes, ()
        for pipe in pipes:
            for end in pipe:
                os.close(end)


def _bell() -> tuple[int, int]:
    ends = os.pipe()
    for end in ends:
        os.set_blocking(end, False)
    return ends
