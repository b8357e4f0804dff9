"""Spreads a pass over the grid across cores.

A pass is cut into chunks, and whoever is awake takes the next one. No thread waits for another to arrive, only for
chunks that are under way, so a crew on a crowded host degrades to one thread instead of stalling. The chunks
depend on the grid alone, and so does the order in which their energies are summed.
"""

from typing import Any

import numpy as np

from ...atomics import acquire, add, exchange, release
from ...jit import compiled
from ...structs import struct
from . import stencil, walls
from .native import array_at, await_bell, nanoseconds, ring_bell, yield_core

MAX_CHUNKS = 512
_MIN_CHUNK = 8 * stencil.STRIP
_PATIENCE_NS = 200_000  # before a helper without work goes to sleep

CREW = struct(
    "Crew",
    issued="Counter",  # chunks, counted over all passes
    taken="Counter",
    done="Counter",
    sleepers="Counter",
    dismissed="Counter",
    first="u64",  # the present pass: the count at which it began, the field that it reads, and what it does
    now="u32",
    measuring="u32",
    bell_in="u32",  # the two ends of a pipe that wakes helpers
    bell_out="u32",
    energies=f"double[{MAX_CHUNKS}]",
    squares=f"double[{MAX_CHUNKS}]",
)
_CREW = CREW.dtype


def chunking(cells: int) -> tuple[int, int]:
    """How many chunks a grid has, and the cells in each."""
    size = max(-(-cells // (MAX_CHUNKS * stencil.STRIP)) * stencil.STRIP, _MIN_CHUNK)
    return -(-cells // size), size


_chunking = compiled(chunking)


@compiled
def step(setup: Any, now: int) -> None:
    _lead_pass(setup, now, False)


@compiled
def measure(setup: Any, now: int) -> tuple[float, float]:
    chunks = _lead_pass(setup, now, True)
    crew = _crew(setup)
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
def _lead_pass(setup: Any, now: int, measuring: bool) -> int:
    crew = _crew(setup)
    chunks, _ = _chunking(stencil.strides(setup)[2])
    first = acquire(crew.issued)
    crew.first, crew.now, crew.measuring = first, now, measuring
    release(crew.issued, first + chunks)
    _rouse(crew)
    _work(setup, crew)
    while acquire(crew.done) != first + chunks:
        yield_core()
    return chunks


@compiled
def _work(setup: Any, crew: Any) -> bool:
    """Do chunks until none is left to take, and say whether there were any."""
    cells = stencil.strides(setup)[2]
    _, size = _chunking(cells)
    worked = False
    while True:
        ticket = acquire(crew.taken)
        if ticket >= acquire(crew.issued):
            return worked
        if exchange(crew.taken, ticket, ticket + 1):
            chunk = ticket - np.int64(crew.first)
            first, last = chunk * size, min((chunk + 1) * size, cells)
            if crew.measuring:
                energy, crew.squares[chunk] = stencil.measure(setup, crew.now, first, last)
                crew.energies[chunk] = energy + walls.stored_energy(setup, first, last)
            else:
                stencil.step(setup, crew.now, first, last)
                walls.step(setup, crew.now, first, last)
            add(crew.done, 1)
            worked = True
