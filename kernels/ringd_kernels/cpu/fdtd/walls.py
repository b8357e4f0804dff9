"""Steps the boundary cells in a range of cells. This is `cuda/fdtd/walls.cuh` for the CPU."""

from typing import Any

import numpy as np

from ringd_kernels.fdtd.structs import GROUP, SOURCE_TABLE, WALL_CELL, WALL_KIND
from ringd_kernels.util.jit import internal

from . import cubic, fcc
from .native import array_at, fma, pointer
from .sources_receivers import find_quad, level
from .stencil import ZERO, coefficients, next_pressure, strides

_WALL_CELL, _WALL_KIND, _SOURCE_TABLE = WALL_CELL.dtype, WALL_KIND.dtype, SOURCE_TABLE.dtype
_KIND_FLOATS, _WEIGHTS = WALL_KIND.size // 4, WALL_KIND.offset("weights") // 4
_NEGLIGIBLE = np.float32(2.0**-90)  # smaller states are flushed, so their products are never subnormal


@internal()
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
    chained, free = np.empty(GROUP, np.float32), np.empty(GROUP, np.float32)
    has_chains = setup.resonator_count > setup.branch_count
    for group in range(low // GROUP, (high - 1) // GROUP + 1):
        begin, end = max(low - group * GROUP, 0), min(high - group * GROUP, GROUP)
        states = _states(setup, group)
        for member in range(begin, end):
            weights[member] = np.int64(cells[group * GROUP + member].kind // 4) * _KIND_FLOATS + _WEIGHTS
        _sum_flows(setup, states, weights, work, begin, end)
        if has_chains:
            _step_chains(setup, states, weights, chained, free, begin, end, False)
        for member in range(begin, end):
            cell = cells[group * GROUP + member]
            kind, lane = kinds[cell.kind // 4], np.int64(cell.kind % 4)
            i = int(4 * np.int64(cell.quad) + lane)
            around = cubic.link_sum(u, i, row, plane, kind.cuts) if is_cubic else fcc.wall_sum(kind, u, i, row, plane)
            pressure = next_pressure(coefficients(kind.rule), u[i], around, other[i]) - work[member]
            if has_chains:
                pressure -= chained[member]
            while driven < len(injections) and injections[driven].quad < cell.quad:
                driven += 1
            for number in range(driven, len(injections)):
                if injections[number].quad != cell.quad:
                    break
                pressure = fma(injections[number].gains[lane], level(setup, injections[number].emitter, tick), pressure)
            other[i], work[member] = pressure, pressure - other[i]
        for m in range(setup.branch_count):
            _advance(setup.branches[m], states, m, work, begin, end)
        if has_chains:
            _step_chains(setup, states, weights, work, free, begin, end, True)


@internal()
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


@internal()
def stored_energy(setup: Any, first: int, last: int) -> float:
    cells = array_at(setup.wall_cells, setup.wall_count, _WALL_CELL)
    kinds = array_at(setup.wall_kinds, 1 << 30, _WALL_KIND)
    energy = 0.0
    for number in range(find_quad(cells, first // 4), find_quad(cells, last // 4)):
        kind, states = kinds[cells[number].kind // 4], _states(setup, number // GROUP)
        for m in range(setup.resonator_count):
            branch, at = setup.branches[m], 2 * GROUP * m + number % GROUP
            v, g = np.float64(states[at]), np.float64(states[at + GROUP])
            stored = (branch.flow * v * v + 2 * branch.displacement * g * g) / branch.pressure
            energy += stored * kind.weights[branch.weight] * kind.storage
    return energy


@internal()
def _states(setup: Any, group: int) -> Any:
    return pointer(np.int64(setup.wall_states) + group * np.int64(setup.resonator_count) * 2 * GROUP * 4, np.float32)


@internal()
def _sum_flows(setup: Any, states: Any, weights: Any, flows: Any, begin: int, end: int) -> None:
    table = pointer(setup.wall_kinds, np.float32)
    flows[:] = 0
    for m in range(setup.branch_count):
        flow, displacement, at = setup.branches[m].flow, setup.branches[m].displacement, 2 * GROUP * m
        for member in range(np.uint64(begin), np.uint64(end)):
            free = fma(flow, states[at + np.int64(member)], -displacement * states[at + GROUP + np.int64(member)])
            flows[member] = fma(table[weights[member] + m], free, flows[member])


@internal()
def _advance(branch: Any, states: Any, m: int, changes: Any, begin: int, end: int) -> None:
    flow, displacement, pressure = branch.flow, branch.displacement, branch.pressure
    for member in range(np.uint64(begin), np.uint64(end)):
        i = 2 * GROUP * np.int64(m) + np.int64(member)
        _settle(states, i, fma(pressure, changes[member], _free_flow(flow, displacement, states, i)))


@internal()
def _step_chains(
    setup: Any, states: Any, weights: Any, values: Any, free: Any, begin: int, end: int, advancing: bool
) -> None:
    """Sum the chains' flows into `values`, or if `advancing`, step their states by the changes in `values`."""
    table, m = pointer(setup.wall_kinds, np.float32), np.int64(setup.branch_count)
    if not advancing:
        values[:] = 0
    while m < setup.resonator_count:
        head, at = setup.branches[m], 2 * GROUP * m
        tanks = range(m + 1, m + 1 + np.int64(head.tanks))
        m += 1 + np.int64(head.tanks)
        touching = 0
        for member in range(begin, end):
            touching += table[weights[member] + head.weight] != 0
        if not touching:
            continue
        free[:] = 0
        for tank in tanks:
            flow, displacement = setup.branches[tank].flow, setup.branches[tank].displacement
            for member in range(np.uint64(begin), np.uint64(end)):
                free[member] += _free_flow(flow, displacement, states, 2 * GROUP * tank + np.int64(member))
        for member in range(begin, end):
            weight = table[weights[member] + head.weight]
            own = _free_flow(head.flow, head.displacement, states, at + member)
            flowing = fma(-(head.pressure + head.pressure), free[member], own)
            if advancing:
                mean = fma(head.pressure, values[member], flowing) if weight else ZERO
                _settle(states, at + member, mean)
                free[member] = mean + mean
            else:
                values[member] = fma(weight, flowing, values[member])
        if advancing:
            for tank in tanks:
                _advance(setup.branches[tank], states, tank, free, begin, end)


@internal()
def _free_flow(flow: float, displacement: float, states: Any, i: Any) -> Any:
    return fma(flow, states[i], -displacement * states[i + GROUP])


@internal()
def _settle(states: Any, i: Any, mean: Any) -> None:
    v, g = mean + mean - states[i], states[i + GROUP] + mean
    states[i], states[i + GROUP] = ZERO if abs(v) < _NEGLIGIBLE else v, ZERO if abs(g) < _NEGLIGIBLE else g
