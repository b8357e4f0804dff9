"""The FDTD program on the CPU: one thread that serves the rings, and worker threads for a large grid."""

import contextlib
import math
import os
import threading
from functools import partial

import numba
import numpy as np
from numpy.typing import NDArray

from ringd_kernels.errors import OutOfMemory
from ringd_kernels.fdtd.boundaries import BoundaryTables
from ringd_kernels.fdtd.grid import Grid
from ringd_kernels.fdtd.structs import SETUP
from ringd_kernels.util.arrays import bytes_at
from ringd_kernels.util.jit import compile_now

from . import coordinator, threads, time_tiling

KERNEL = "cpu"
_CELLS_PER_SECOND = 1.6e9  # on one core
_BOUNDARY_COST = 30  # of a boundary cell, in cells of open air
_STEP_OVERHEAD = 1e-7
_BURST_SECONDS = 5e-4
_TIME_TILE_SECONDS = 0.1  # at most, since a command must wait for the tile to end
_CACHED_CELLS = 1 << 20  # a grid this small gains nothing from time tiling
_CHUNKS_PER_THREAD = 4  # with fewer, handing them out costs more than another core gains


class CpuProgram:
    kernel = KERNEL
    fields = 2
    workspace_bytes = threads.POOL.size

    def __init__(self, grid: Grid, boundary_cells: int, cores: int) -> None:
        chunks, _ = threads.chunking(grid.cells)
        self._thread_count = max(min(cores, chunks // _CHUNKS_PER_THREAD), 1)
        self.step_seconds = _STEP_OVERHEAD + (grid.cells + _BOUNDARY_COST * boundary_cells) / (
            _CELLS_PER_SECOND * self._thread_count**0.8
        )
        self._bands = time_tiling.band_count(grid, self._thread_count) if grid.cells > _CACHED_CELLS else 0
        self._depth = (
            min(math.ceil(_TIME_TILE_SECONDS / self.step_seconds), time_tiling.MAX_DEPTH) if self._bands else 1
        )
        self.burst = math.ceil(_BURST_SECONDS / self.step_seconds / self._depth) * self._depth
        self.warnings: list[str] = []
        self._threads: list[threading.Thread] = []
        self._pipes: tuple[tuple[int, int], ...] = ()
        self._pipe_lock = threading.Lock()  # so that no pipe is written to while it is being closed

    def build(self) -> None:
        setups = numba.from_dtype(SETUP.dtype)[::1]
        compile_now(coordinator.serve, setups, numba.int64)
        compile_now(threads.run_worker, setups)
        threads.compiled_chunk()

    def lay_out(self, boundaries: BoundaryTables) -> None:
        """Do nothing, since the threads read the boundary tables as they are."""

    def load(self, setup: NDArray[np.void], workspace: int) -> None:
        self._setup = setup
        self._pool = bytes_at(workspace, threads.POOL.size).view(threads.POOL.dtype)[0]
        self._pool["max_depth"], self._pool["bands"] = self._depth, self._bands
        self._pool["do_chunk"] = threads.compiled_chunk().address
        pipes = _wake_pipe(), _wake_pipe()
        (self._pipe_read, self._pipe_write), (self._pool["pipe_read"], self._pool["pipe_write"]) = self._pipes = pipes

    def launch(self) -> None:
        self._pool["stopping"]["value"] = 0
        serve = partial(coordinator.serve, self._setup, self._pipe_read)
        run_worker = partial(threads.run_worker, self._setup)
        self._threads = [
            threading.Thread(target=target, name="ringd-actor", daemon=True)
            for target in [serve, *[run_worker] * (self._thread_count - 1)]
        ]
        with contextlib.suppress(RuntimeError):  # the host has no more threads, and the workers are optional
            for thread in self._threads:
                thread.start()
        if self._threads[0].ident is None:
            raise OutOfMemory("the host cannot start another thread now")

    def running(self) -> bool:
        return any(thread.is_alive() for thread in self._threads)

    def wake(self) -> None:
        with self._pipe_lock, contextlib.suppress(BlockingIOError):  # a full pipe wakes it just as well
            if self._pipes:
                os.write(self._pipe_write, b"\0")

    def unload(self) -> None:
        with self._pipe_lock:
            pipes, self._pipes = self._pipes, ()
        for pipe in pipes:
            for end in pipe:
                os.close(end)


def _wake_pipe() -> tuple[int, int]:
    ends = os.pipe()
    for end in ends:
        os.set_blocking(end, False)
    return ends
