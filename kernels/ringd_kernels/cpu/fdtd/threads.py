"""Spreads a pass over the grid across CPU cores.

A pass is cut into chunks, and any thread that is awake takes the next one. A thread waits only for chunks that are
under way, and never for another thread to arrive. On a busy host the pool therefore slows to one thread's speed and
does not stall. The chunks of a measurement depend only on the grid, and so does the order in which their energies are
summed.

The threads call a chunk's work by its address. Numba optimises a callee again within each of its callers, so direct
calls would compile the whole stencil a dozen times.
"""

from functools import cache
from typing import Any

import numba
import numpy as np

from ringd_kernels.fdtd.structs import SETUP
from ringd_kernels.util.atomics import acquire, add, exchange, release
from ringd_kernels.util.jit import c_function, compiled, internal
from ringd_kernels.util.structs import struct

from . import energy, stencil, time_tiling
from .native import array_at, await_wakeup, call, nanoseconds, send_wakeups, yield_core

MAX_CHUNKS = 512
_MIN_CHUNK = 1 << 14  # cells
_SPIN_NS = 200_000  # how long an idle worker spins before it sleeps

POOL = struct(
    "ThreadPool",
    issued="Counter",  # chunks, counted over all passes
    taken="Counter",
    done="Counter",
    sleepers="Counter",
    stopping="Counter",
    do_chunk="u64",  # the address of `compiled_chunk()`
    first="u64",  # the current pass: its first chunk's count, its task, its input field and its steps
    task="u32",
    now="u32",
    tick="u32",
    depth="u32",
    max_depth="u32",  # steps in a time tile
    bands="u32",
    pipe_write="u32",  # the two ends of the pipe that wakes the workers
    pipe_read="u32",
    energies=f"double[{MAX_CHUNKS}]",
    squares=f"double[{MAX_CHUNKS}]",
)
_POOL = POOL.dtype
_MEASURE, _STEP, _BANDS, _SEAMS = range(4)


@internal()
def chunking(cells: int) -> tuple[int, int]:
    """Return the number of chunks in a grid, and the cells in each."""
    size = -(-cells // (MAX_CHUNKS * _MIN_CHUNK)) * _MIN_CHUNK
    return -(-cells // size), size


@internal()
def advance(setup: Any, now: int, tick: int, most: int) -> int:
    """Take between one and `most` steps, and return how many."""
    pool = _pool(setup)
    pool.now, pool.tick, pool.depth = now, tick, min(most, np.int64(pool.max_depth))
    if pool.depth == 1:
        _lead_pass(setup, _STEP, chunking(stencil.strides(setup)[2])[0])
    else:
        _lead_pass(setup, _BANDS, np.int64(pool.bands))
        _lead_pass(setup, _SEAMS, np.int64(pool.bands) - 1)
    return int(pool.depth)


@internal()
def measure(setup: Any, now: int) -> tuple[float, float]:
    pool, (chunks, _) = _pool(setup), chunking(stencil.strides(setup)[2])
    pool.now = now
    _lead_pass(setup, _MEASURE, chunks)
    return pool.energies[:chunks].sum() if setup.track_energy else np.nan, pool.squares[:chunks].sum()


@compiled
def run_worker(setups: Any) -> None:
    """Work on passes until `stop_workers` is called. This is a worker thread's main function."""
    setup = setups[0]
    pool, busy_at = _pool(setup), nanoseconds()
    while not acquire(pool.stopping):
        if _work(setup, pool):
            busy_at = nanoseconds()
        elif nanoseconds() - busy_at < _SPIN_NS:
            yield_core()
        else:
            add(pool.sleepers, 1)
            if not acquire(pool.stopping):
                await_wakeup(pool.pipe_read, 1000, 1)
            add(pool.sleepers, -1)


@internal()
def stop_workers(setup: Any) -> None:
    pool = _pool(setup)
    add(pool.stopping, 1)
    _wake_workers(pool)


@internal()
def _pool(setup: Any) -> Any:
    return array_at(setup.workspace, 1, _POOL)[0]


@internal()
def _wake_workers(pool: Any) -> None:
    sleepers = acquire(pool.sleepers)
    if sleepers > 0:
        send_wakeups(pool.pipe_write, sleepers)


@internal()
def _lead_pass(setup: Any, task: Any, chunks: Any) -> None:
    pool = _pool(setup)
    first = acquire(pool.issued)
    pool.first, pool.task = first, task
    release(pool.issued, first + chunks)
    _wake_workers(pool)
    _work(setup, pool)
    while acquire(pool.done) != first + chunks:
        yield_core()


@internal()
def _work(setup: Any, pool: Any) -> bool:
    """Process chunks until none is left, and return whether there were any."""
    worked = False
    while True:
        ticket = acquire(pool.taken)
        if ticket >= acquire(pool.issued):
            return worked
        if exchange(pool.taken, ticket, ticket + 1):
            if not call(pool.do_chunk, setup, pool, ticket - np.int64(pool.first)):
                raise MemoryError
            add(pool.done, 1)
            worked = True


@cache
def compiled_chunk() -> Any:
    """Compile `_do_chunk` as a C function, or load it from the cache."""
    return c_function(_do_chunk, numba.boolean(numba.from_dtype(SETUP.dtype), numba.from_dtype(_POOL), numba.int64))


def _do_chunk(setup: Any, pool: Any, chunk: Any) -> bool:
    """Do one chunk of the current pass. As a C function, it returns false in place of raising."""
    now, tick, cells = int(np.int64(pool.now)), int(np.int64(pool.tick)), stencil.strides(setup)[2]
    _, size = chunking(cells)
    first, last = chunk * size, min((chunk + 1) * size, cells)
    if pool.task == _MEASURE:
        pool.energies[chunk], pool.squares[chunk] = energy.measure(setup, now, first, last)
    elif pool.task == _STEP:
        time_tiling.step(setup, now, tick, first, last)
    else:
        depth, bands = int(np.int64(pool.depth)), int(np.int64(pool.bands))
        time_tiling.march(setup, now, tick, depth, chunk, bands, pool.task == _SEAMS)
    return True
