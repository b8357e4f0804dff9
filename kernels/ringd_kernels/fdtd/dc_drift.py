"""Keeps a room's mean pressure from drifting after its walls have changed.

The scheme stores only pressures. In each connected region of air it conserves a *flow*, which equals what the sources
have put in. The flow is the sum of u − u⁻ over the cells, plus what the walls take in. When a door shuts or a wall
changes, the flow through it stays in that sum for ever. It acts like a source, and can pump a sealed room up to
thousands of times its sound pressure. So the surplus is removed evenly from the previous step's field. The current
field is not changed.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.util.arrays import Float32Array, Float64Array, Int64Array

from .boundaries import BoundaryTables
from .coefficients import heads_of
from .grid import QUAD
from .io_tables import Source, Waveform
from .memory import FdtdMemory
from .sampled_signal import SampledSignal
from .stencils import ROUNDING
from .structs import Cut, Wave

MAX_CELLS = 1 << 27  # the host works on copies of the fields


class AirRegionLabels(NamedTuple):
    """The connected regions of air, as runs of the lattice's points in C order."""

    starts: Int64Array  # the first cell of each run, followed by the number of cells
    numbers: NDArray[np.int32]  # the region of each run

    def of(self, cells: Int64Array | np.intp) -> NDArray[np.int32]:
        return np.asarray(self.numbers[np.searchsorted(self.starts, cells, side="right") - 1])

    def totals(self, field: Float32Array | NDArray[np.bool_]) -> Float64Array:
        return np.asarray(np.bincount(self.numbers, np.add.reduceat(field.ravel(), self.starts[:-1], dtype=float)))


def stop_drift(memory: FdtdMemory, regions: AirRegionLabels, sources: Iterable[Source], tolerance: float) -> None:
    """Remove the surplus flow from each region of air.

    A region is skipped if its walls let the surplus out at a pressure below `tolerance` times that of its sound.
    """
    scene, boundaries = memory.plan.scene, memory.plan.boundaries
    grid, states = scene.grid, memory.read_walls()
    now, before = grid.points_of(memory.read_field()), grid.points_of(memory.read_field(1).copy())
    is_air = _linked_cells(boundaries)
    with np.errstate(all="ignore"):  # if the field has overflowed, nothing is changed
        surplus, volume = regions.totals(now - before), regions.totals(is_air)
        cells, *by_cell = _wall_flows(boundaries, now, before, states)
        walled = regions.of(cells)
        taken, leaks, losses = (np.bincount(walled, values, len(volume)).astype(float) for values in by_cell)
        surplus += taken
        leaks += volume * math.sqrt(ROUNDING)  # the rules' rounding pulls the mean back too, like a weak spring
        for source in sources:
            cell, _ = next(source.trajectory.point.cells())
            gain = scene.source_gain * source.amplitude
            surplus[regions.of(np.ravel_multi_index(cell, scene.grid.shape))] -= gain * _pumped(source, memory.step)
        allowed = tolerance * leaks * np.sqrt(regions.totals(now * now) / volume)
        drifts = (abs(surplus) > allowed) & (losses < volume / 2)
        shifts = np.where(drifts & np.isfinite(surplus), surplus / (volume - losses), 0).astype(np.float32)
    if shifts.any():
        before += np.repeat(shifts[regions.numbers], np.diff(regions.starts)).reshape(before.shape) * is_air
        memory.write_field(grid.pad(grid.cells_of(now)), grid.pad(grid.cells_of(before)))
        memory.write_walls(boundaries.cells, states)


def _linked_cells(boundaries: BoundaryTables) -> NDArray[np.bool_]:
    """Return which points are cells that move with their region. An FCC cell in a narrow gap may have no link."""
    grid = boundaries.scene.grid
    linked = np.ones(grid.padded, bool)
    if not grid.is_cubic:
        linked.flat[boundaries.cells] = boundaries.kinds["rule"]["degree"][boundaries.wall_cells["kind"] // QUAD] > 0
    return grid.points_of(grid.view(linked))


def _wall_flows(
    boundaries: BoundaryTables, now: Float32Array, before: Float32Array, states: Float32Array
) -> tuple[Int64Array, Float64Array, Float64Array, Float64Array]:
    """Return the cells at walls and three values for each.

    The values are its flow, its flow at a steady unit pressure, and the constant part of its loss B.
    """
    scene, grid = boundaries.scene, boundaries.scene.grid
    codes = grid.points_of(grid.view(np.concatenate(list(boundaries.codes())).reshape(grid.padded))).ravel()
    at_faces = np.flatnonzero((codes > 0) & (codes < Cut.BOUNDARY))
    kinds = boundaries.kinds[boundaries.wall_cells["kind"] // QUAD]
    cells = np.concatenate([np.ravel_multi_index(grid.coordinates(boundaries.cells), grid.shape), at_faces])
    rules = np.concatenate([kinds["rule"], boundaries.rules[codes[at_faces]]])

    older, boundary = rules["older"].astype(float) / scene.damping, slice(len(kinds))
    losses = (1 + older) / (1 - older)
    is_head = heads_of(boundaries.branches)
    heads = boundaries.branches[is_head]
    weights = kinds["weights"][:, heads["weight"]] * (1 + losses[boundary, None]) / scene.damping
    losses[boundary] -= weights @ heads["pressure"]
    at = np.unravel_index(cells, grid.shape)
    flows, leaks = losses * (now[at] + before[at]), 2 * losses.clip(0)
    flows[boundary] += (weights * states[:, is_head, 1]).sum(axis=1)
    branches = *scene.live_branches, *(chain.head for network in scene.networks for chain in network)
    leaks[boundary] += weights @ [0 if branch.stiffness else 1 / branch.resistance for branch in branches]
    if grid.is_cubic:
        linked = len(grid.stencil.links) - np.bitwise_count(codes[cells] & Cut.ALL.value)
    else:
        linked = kinds["couplings"].sum(axis=1)
    leaks[rules["degree"] > linked] = np.inf  # pressure release
    return cells, flows, leaks, losses


def _pumped(source: Source, step: int) -> float:
    """Return the sum of what a source has played before that step. Only a ball's first row moves any air."""
    signal, steps = source.signal, step - source.start
    fir = source.filters[0][:steps] if source.filters else np.ones(1)
    return float(fir @ totals_played(signal, steps, len(fir))) if len(fir) else 0.0


def totals_played(signal: Waveform | SampledSignal, steps: int, count: int) -> Float64Array:
    """Return the sum of a signal's first `steps`, and of one step fewer, and so on, `count` times."""
    if isinstance(signal, SampledSignal):
        return signal.totals(steps, count)
    return np.array([_integral(signal, steps - age) if steps > age else 0.0 for age in range(count)])


def _integral(signal: Waveform, steps: int) -> float:
    """Approximate the sum of a formula's first steps."""
    x, first = signal.rate * (steps - 0.5 - signal.delay), signal.rate * (-0.5 - signal.delay)
    if signal.wave == Wave.GAUSSIAN:
        return math.sqrt(math.pi / 2) * (math.erf(x / math.sqrt(2)) - math.erf(first / math.sqrt(2))) / signal.rate
    if signal.wave == Wave.RICKER:
        return (x * math.exp(-x * x) - first * math.exp(-first * first)) / (2 * math.sin(signal.rate / 2))
    turn = 2 * math.pi * (x % 1)
    fading_in = math.sin(turn) / (2 * math.pi) if x < 1 else 0
    return (fading_in - min(x, 1) * math.cos(turn)) / (2 * math.sin(math.pi * signal.rate))
