"""Steps the boundary cells in a range of cells. This is `cuda/fdtd/walls.cuh` for the CPU."""

from typing import Any

import numpy as np

from ringd_kernels.fdtd.structs import GROUP, SOURCE_TABLE, WALL_CELL, WALL_KIND
from ringd_kernels.util.jit import compiled

from . import cubic, fcc
from .native import array_at, fma, pointer
from .sources_receivers import find_quad, level
from .stencil import ZERO, coefficients, next_pressure, strides

_WALL_CELL, _WALL_KIND, _SOURCE_TABLE = WALL_CELL.dtype, WALL_KIND.dtype, SOURCE_TABLE.dtype
_KIND_FLOATS, _WEIGHTS = WALL_KIND.size // 4, WALL_KIND.offset("weights") // 4
_NEGLIGIBLE = np.float32(2.0**-90)  # smaller states are flushed, so their products are never subnormal


@compiled
def step(setup: Any, now: int, tick: int, first: int, last: int) -> None:
    """Step the boundary cells from cell `first` up to `last`, which must lie on the edges of quads.

    The cells are stepped in groups, so that the loops over their branches vectorise.
    """
    cells = array_at(setup.wall_cells, setup.wall_count, _WALL_CELL)
    low, high = find_quad(cells, first // 4), find_quad(cells, last // 4)
    if low == high:
        return
    kinds = array_at(setup.wall_kinds, 1 << 30, _WALL_KIND)
    (row, plane, _), is_cubic = strides(setup), setup.is_cubic
    u, other = pointer(setup.fields[now], np.float32), pointer(setup.fields[now ^ 1], np.float32)
    table = array_at(setup.source_table, 1, _SOURCE_TABLE)[0]
    injections = table.injections[: table.injection_count]
    driven = find_quad(injections, first // 4)
    weights, work = np.empty(GROUP, np.int64), np.empty(GROUP, np.float32)
    for group in range(low // GROUP, (high - 1) // GROUP + 1):
        begin, end = max(low - group * GROUP, 0), min(high - group * GROUP, GROUP)
        states = _states(setup, group)
        for member in range(begin, end):
            weights[member] = np.int64(cells[group * GROUP + member].kind // 4) * _KIND_FLOATS + _WEIGHTS
        _sum_flows(setup, states, weights, work, begin, end)
        for member in range(begin, end):
            cell = cells[group * GROUP + member]
            kind, lane = kinds[cell.kind // 4], np.int64(cell.kind % 4)
            i = int(4 * np.int64(cell.quad) + lane)
            around = cubic.link_sum(u, i, row, plane, kind.cuts) if is_cubic else fcc.wall_sum(kind, u, i, row, plane)
            pressure = next_pressure(coefficients(kind.rule), u[i], around, other[i]) - work[member]
            while driven < len(injections) and injections[driven].quad < cell.quad:
                driven += 1
            for number in range(driven, len(injections)):
                if injections[number].quad != cell.quad:
                    break
                pressure = fma(injections[number].gains[lane], level(setup, injections[number].emitter, tick), pressure)
            other[i], work[member] = pressure, pressure - other[i]
        _advance_branches(setup, states, work, begin, end)


@compiled
def fcc_potential(setup: Any, now: int, first: int, last: int) -> float:
    """Return Σ u⁻·(K·u − Σ) over the FCC grid's boundary cells from `first` up to `last`."""
    cells = array_at(setup.wall_cells, setup.wall_count, _WALL_CELL)
    kinds = array_at(setup.wall_kinds, 1 << 30, _WALL_KIND)
    u, before = pointer(setup.fields[now], np.float32), pointer(setup.fields[now ^ 1], np.float32)
    (row, plane, _), total = strides(setup), 0.0
    for cell in cells[find_quad(cells, first // 4) : find_quad(cells, last // 4)]:
        kind, i = kinds[cell.kind // 4], int(4 * np.int64(cell.quad) + cell.kind % 4)
        total += before[i] * (np.float64(kind.rule.degree) * u[i] - fcc.wall_sum(kind, u, i, row, plane))
    return total


@compiled
def stored_energy(setup: Any, first: int, last: int) -> float:
    cells = array_at(setup.wall_cells, setup.wall_count, _WALL_CELL)
    kinds = array_at(setup.wall_kinds, 1 << 30, _WALL_KIND)
    energy = 0.0
    for number in range(find_quad(cells, first // 4), find_quad(cells, last // 4)):
        kind, states = kinds[cells[number].kind // 4], _states(setup, number // GROUP)
        for m in range(setup.branch_count):
            branch, at = setup.branches[m], 2 * GROUP * m + number % GROUP
            v, g = np.float64(states[at]), np.float64(states[at + GROUP])
            stored = (branch.flow * v * v + 2 * branch.displacement * g * g) / branch.pressure
            energy += stored * kind.weights[m] * kind.storage
    return energy


@compiled
def _states(setup: Any, group: int) -> Any:
    return pointer(np.int64(setup.wall_states) + group * np.int64(setup.branch_count) * 2 * GROUP * 4, np.float32)


@compiled
def _sum_flows(setup: Any, states: Any, weights: Any, flows: Any, begin: int, end: int) -> None:
    table = pointer(setup.wall_kinds, np.float32)
    flows[:] = 0
    for m in range(setup.branch_count):
        flow, displacement, at = setup.branches[m].flow, setup.branches[m].displacement, 2 * GROUP * m
        for member in range(np.uint64(begin), np.uint64(end)):
            free = fma(flow, states[at + np.int64(member)], -displacement * states[at + GROUP + np.int64(member)])
            flows[member] = fma(table[weights[member] + m], free, flows[member])


@compiled
def _advance_branches(setup: Any, states: Any, changes: Any, begin: int, end: int) -> None:
    for m in range(setup.branch_count):
        branch, at = setup.branches[m], 2 * GROUP * m
        flow, displacement, pressure = branch.flow, branch.displacement, branch.pressure
        for member in range(np.uint64(begin), np.uint64(end)):
            i = at + np.int64(member)
            mean = fma(pressure, changes[member], fma(flow, states[i], -displacement * states[i + GROUP]))
            v, g = mean + mean - states[i], states[i + GROUP] + mean
            states[i], states[i + GROUP] = ZERO if abs(v) < _NEGLIGIBLE else v, ZERO if abs(g) < _NEGLIGIBLE else g
