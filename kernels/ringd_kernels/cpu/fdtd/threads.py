"""Spreads a pass over the grid across cores.

A pass is cut into chunks, and whoever is awake takes the next one. No thread waits for another to arrive, only for
chunks that are under way, so a crew on a crowded host degrades to one thread instead of stalling. The chunks of a
measurement depend on the grid alone, and so does the order in which their energies are summed.
"""

from typing import Any

import numpy as np

from ringd_kernels.util.atomics import acquire, add, exchange, release
from ringd_kernels.util.jit import compiled
from ringd_kernels.util.structs import struct

from . import stencil, time_tiling, walls
from .native import array_at, await_bell, nanoseconds, ring_bell, yield_core

MAX_CHUNKS = 512
_MIN_CHUNK = 1 << 14  # cells
_PATIENCE_NS = 200_000  # before a helper without work goes to sleep

CREW = struct(
    "Crew",
    issued="Counter",  # chunks, counted over all passes
    taken="Counter",
    done="Counter",
    sleepers="Counter",
    dismissed="Counter",
    first="u64",  # the present pass: the count at which it began, what it does, from which field and for which steps
    task="u32",
    now="u32",
    tick="u32",
    depth="u32",
    max_depth="u32",  # of `trips`
    bands="u32",
    bell_in="u32",  # the two ends of a pipe that wakes helpers
    bell_out="u32",
    energies=f"double[{MAX_CHUNKS}]",
    squares=f"double[{MAX_CHUNKS}]",
)
_CREW = CREW.dtype
_MEASURE, _STEP, _BANDS, _SEAMS = range(4)


def chunking(cells: int) -> tuple[int, int]:
    """How many chunks a grid has, and the cells in each."""
    size = -(-cells // (MAX_CHUNKS * _MIN_CHUNK)) * _MIN_CHUNK
    return -(-cells // size), size


_chunking = compiled(chunking)


@compiled
def advance(setup: Any, now: int, tick: int, most: int) -> int:
    """Take at least one step and at most so many, and say how many."""
    crew = _crew(setup)
    crew.now, crew.tick, crew.depth = now, tick, min(most, np.int64(crew.max_depth))
    if crew.depth == 1:
        _lead_pass(setup, _STEP, _chunking(stencil.strides(setup)[2])[0])
    else:
        _lead_pass(setup, _BANDS, np.int64(crew.bands))
        _lead_pass(setup, _SEAMS, np.int64(crew.bands) - 1)
    return int(crew.depth)


@compiled
def measure(setup: Any, now: int) -> tuple[float, float]:
    crew, (chunks, _) = _crew(setup), _chunking(stencil.strides(setup)[2])
    crew.now = now
    _lead_pass(setup, _MEASURE, chunks)
    return crew.energies[:chunks].sum() if setup.track_energy else np.nan, crew.squares[:chunks].sum()


@compiled
def assist(setups: Any) -> None:
    """A helper's whole life: work on passes until the crew is dismissed."""
    setup = setups[0]
    crew, busy_at = _crew(setup), nanoseconds()
    while not acquire(crew.dismissed):
        if _work(setup, crew):
            busy_at = nanoseconds()
        elif nanoseconds() - busy_at < _PATIENCE_NS:
            yield_core()
        else:
            add(crew.sleepers, 1)
            if not acquire(crew.dismissed):
                await_bell(crew.bell_out, 1000, 1)
            add(crew.sleepers, -1)


@compiled
def dismiss(setup: Any) -> None:
    crew = _crew(setup)
    add(crew.dismissed, 1)
    _rouse(crew)


@compiled
def _crew(setup: Any) -> Any:
    return array_at(setup.workspace, 1, _CREW)[0]


@compiled
def _rouse(crew: Any) -> None:
    sleepers = acquire(crew.sleepers)
    if sleepers > 0:
        ring_bell(crew.bell_in, sleepers)


@compiled
def _lead_pass(setup: Any, task: Any, chunks: Any) -> None:
    crew = _crew(setup)
    first = acquire(crew.issued)
    crew.first, crew.task = first, task
    release(crew.issued, first + chunks)
    _rouse(crew)
    _work(setup, crew)
    while acquire(crew.done) != first + chunks:
        yield_core()


@compiled
def _work(setup: Any, crew: Any) -> bool:
    """Do chunks until none is left to take, and say whether there were any."""
    worked = False
    while True:
        ticket = acquire(crew.taken)
        if ticket >= acquire(crew.issued):
            return worked
        if exchange(crew.taken, ticket, ticket + 1):
            _do_chunk(setup, crew, ticket - np.int64(crew.first))
            add(crew.done, 1)
            worked = True


@compiled
def _do_chunk(setup: Any, crew: Any, chunk: Any) -> None:
    now, tick, cells = int(np.int64(crew.now)), int(np.int64(crew.tick)), stencil.strides(setup)[2]
    _, size = _chunking(cells)
    first, last = chunk * size, min((chunk + 1) * size, cells)
    if crew.task == _MEASURE:
        energy, crew.squares[chunk] = stencil.measure(setup, now, first, last)
        crew.energies[chunk] = energy + walls.stored_energy(setup, first, last)
    elif crew.task == _STEP:
        time_tiling.step(setup, now, tick, first, last)
    else:
        depth, bands = int(np.int64(crew.depth)), int(np.int64(crew.bands))
        time_tiling.march(setup, now, tick, depth, chunk, bands, crew.task == _SEAMS)
