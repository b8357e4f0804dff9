"""Keeps a room's mean pressure from drifting once its walls have changed.

The scheme knows only pressures. In each body of air it conserves a *flow*: the sum of u − u⁻ over the cells, plus what
the walls take in. That equals what the sources give. Whatever was flowing through a door or into a wall as it shuts
would stay in the sum for ever, as if from a source, and pump a tight room up to thousands of times its sound. So that
surplus is taken out of the field of the step before, evenly. The present field stays as it is.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.util.arrays import Float32Array, Float64Array, Int64Array

from .boundaries import LINKS, BoundaryTables
from .grid import QUAD
from .io_tables import Source
from .memory import FdtdMemory
from .sampled_signal import SampledSignal
from .scene import ROUNDING
from .structs import Cut, Wave

MAX_CELLS = 1 << 27  # the host works on copies of the fields


class AirRegionLabels(NamedTuple):
    """The bodies of air, as runs of the user's cells in C order."""

    starts: Int64Array  # of each run, and last the number of cells
    numbers: NDArray[np.int32]  # of each run's body

    def of(self, cells: Int64Array | np.intp) -> NDArray[np.int32]:
        return np.asarray(self.numbers[np.searchsorted(self.starts, cells, side="right") - 1])

    def totals(self, field: Float32Array) -> Float64Array:
        return np.asarray(np.bincount(self.numbers, np.add.reduceat(field.ravel(), self.starts[:-1], dtype=float)))


def stop_drift(body: FdtdMemory, bodies: AirRegionLabels, sources: Iterable[Source]) -> None:
    """A body of air is left alone if its walls let the surplus out at less than the pressure that it has anyway."""
    scene, lining = body.plan.scene, body.plan.lining
    now, before, states = body.read_field(), body.read_field(1).copy(), body.read_walls()
    with np.errstate(all="ignore"):  # the field may have overflowed, and then nothing is done
        surplus, volume = bodies.totals(now - before), np.bincount(bodies.numbers, np.diff(bodies.starts))
        cells, *by_cell = _wall_flows(lining, now, before, states)
        walled = bodies.of(cells)
        taken, leaks, losses = (np.bincount(walled, values, len(volume)).astype(float) for values in by_cell)
        surplus += taken
        leaks += volume * math.sqrt(ROUNDING)  # the rules' rounding pulls the mean back too, like a weak spring
        for source in sources:
            cell, _ = next(source.track.stops[-1].point.cells())
            gain = scene.source_gain * source.amplitude
            surplus[bodies.of(np.ravel_multi_index(cell, scene.grid.shape))] -= gain * _played(source, body.step)
        drifts = (abs(surplus) > leaks * np.sqrt(bodies.totals(now * now) / volume)) & (losses < volume / 2)
        shifts = np.where(drifts & np.isfinite(surplus), surplus / (volume - losses), 0).astype(np.float32)
    if shifts.any():
        before += np.repeat(shifts[bodies.numbers], np.diff(bodies.starts)).reshape(before.shape)
        body.write_field(scene.grid.pad(now), scene.grid.pad(before))
        body.write_walls(lining.cells, states)


def _wall_flows(
    lining: BoundaryTables, now: Float32Array, before: Float32Array, states: Float32Array
) -> tuple[Int64Array, Float64Array, Float64Array, Float64Array]:
    """The cells at walls; and for each its flow, the flow at a steady unit pressure, and the constant part of B."""
    scene, grid = lining.scene, lining.scene.grid
    codes = grid.view(np.concatenate(list(lining.codes())).reshape(grid.padded)).ravel()
    unlisted = np.flatnonzero((codes > 0) & (codes < Cut.LISTED))
    kinds = lining.kinds[lining.wall_cells["kind"] // QUAD]
    cells = np.concatenate([np.ravel_multi_index(grid.coordinates(lining.cells), grid.shape), unlisted])
    rules = np.concatenate([kinds["rule"], lining.rules[codes[unlisted]]])

    older, listed = rules["older"].astype(float) / scene.damping, slice(len(kinds))
    losses = (1 + older) / (1 - older)
    weights = kinds["weights"][:, : len(lining.branches)] * (1 + losses[listed, None]) / scene.damping
    losses[listed] -= weights @ lining.branches["pressure"]
    at = np.unravel_index(cells, grid.shape)
    flows, leaks = losses * (now[at] + before[at]), 2 * losses.clip(0)
    flows[listed] += (weights * states[:, :, 1]).sum(axis=1)
    leaks[listed] += weights @ [0 if branch.stiffness else 1 / branch.resistance for branch in scene.live_branches]
    leaks[rules["degree"] + np.bitwise_count(codes[cells] & Cut.ALL.value) > LINKS] = np.inf  # pressure release
    return cells, flows, leaks, losses


def _played(source: Source, step: int) -> float:
    """The sum of its signal before that step; for a formula, the integral that stands for it."""
    signal, steps = source.signal, step - source.start
    if isinstance(signal, SampledSignal):
        return signal.total(steps)
    x, first = signal.rate * (steps - 0.5 - signal.delay), signal.rate * (-0.5 - signal.delay)
    if signal.wave == Wave.GAUSSIAN:
        return math.sqrt(math.pi / 2) * (math.erf(x / math.sqrt(2)) - math.erf(first / math.sqrt(2))) / signal.rate
    if signal.wave == Wave.RICKER:
        return (x * math.exp(-x * x) - first * math.exp(-first * first)) / (2 * math.sin(signal.rate / 2))
    turn = 2 * math.pi * (x % 1)
    fading_in = math.sin(turn) / (2 * math.pi) if x < 1 else 0
    return (fading_in - min(x, 1) * math.cos(turn)) / (2 * math.sin(math.pi * signal.rate))
