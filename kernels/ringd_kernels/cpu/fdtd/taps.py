"""Sources and receivers, applied between the steps of a burst: `cuda/fdtd/taps.cuh` for the CPU."""

import math
from typing import Any

import numpy as np

from ...jit import compiled
from ...protocol import PICKUP, WIRING, Wave
from .native import array_at, fma, pointer

_PICKUP, _WIRING = PICKUP.dtype, WIRING.dtype


@compiled
def _level(source: Any, step: int) -> float:
    n = step - np.int64(source.start)
    x = source.rate * (n - source.delay)
    if source.wave == Wave.TABLE:
        return float(pointer(source.table, np.float32)[n]) if n < np.int64(source.length) else 0.0
    if source.wave == Wave.SINE:
        return math.sin(2 * math.pi * (x % 1.0)) * min(x, 1.0)
    if abs(x) > 20:
        return 0.0
    return (1 - 2 * x * x) * math.exp(-x * x) if source.wave == Wave.RICKER else math.exp(-x * x / 2)


@compiled
def drive(setup: Any, field: int, step: int) -> None:
    """Add the sources' signals of `step` to a field that has just been computed from that step's."""
    wiring = array_at(setup.wiring, 1, _WIRING)[0]
    levels, u = pointer(setup.levels, np.float32), pointer(setup.fields[field], np.float32)
    for number in range(wiring.source_count):
        levels[number] = _level(wiring.sources[number], step)
    for number in range(wiring.drive_count):
        entry = wiring.drives[number]
        for lane in range(4):
            i = 4 * np.int64(entry.quad) + lane
            u[i] = fma(entry.gains[lane], levels[entry.source], u[i])


@compiled
def listen(setup: Any, field: int, step: int) -> None:
    """Put each receiver's sample of `step` in the sample ring."""
    pickups = array_at(setup.pickups, setup.receivers, _PICKUP)
    heard, u = pointer(setup.heard, np.uint32), pointer(setup.fields[field], np.float32)
    samples = pointer(setup.samples, np.float32)
    for receiver in range(setup.receivers):
        pickup, sample = pickups[receiver], np.float32(0)
        for corner in range(pickup.count):
            slot, lane = divmod(np.int64(pickup.cells[corner]), 4)
            sample = fma(pickup.weights[corner], u[4 * np.int64(heard[slot]) + lane], sample)
        samples[step % setup.sample_slots * setup.receivers + receiver] = sample
