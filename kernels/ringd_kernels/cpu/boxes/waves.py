"""The CPU backend's `BoxWaves`. A thread steps one room at a time, as `cuda/boxes/stepping.cuh` does."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.boxes.grids import AIR, Grids, kind_at
from ringd_kernels.boxes.waves import STEADY_SUM, Decoder
from ringd_kernels.util import jit
from ringd_kernels.util.arrays import Float32Array, Float64Array
from ringd_kernels.util.cancellation import on_threads, raise_if_cancelled
from ringd_kernels.util.intmath import spans

_UPDATES_AT_ONCE = 1 << 25  # between two checks for cancellation
_NEGLIGIBLE, _ZERO = np.float32(2.0**-80), np.float32(0)  # smaller values are flushed, since subnormals are slow


class CpuBoxWaves:
    most_updates = 1e9

    def transfer(self, grids: Grids, decoder: Decoder) -> NDArray[np.complex64]:
        def of_room(number: int) -> NDArray[np.complex128]:
            return _decode(_record(grids, number), decoder, number)

        return np.array(on_threads(of_room, range(len(grids.rooms))), np.complex64)


def _record(grids: Grids, number: int) -> Float64Array:
    """Step one room, and return a row of pressures for each receiver."""
    room, kinds, source = grids.rooms[number], grids.kinds[number], grids.sources[number]
    plane, row, cells, reach, steps = (int(room[field]) for field in ("plane", "row", "cells", "reach", "steps"))
    x, within = np.divmod(2 * np.arange(cells), plane)
    points, shape = np.column_stack([x, *np.divmod(within, row)]), room["shape"].astype(np.int64)
    gains = np.bincount(source["cell"], source["weight"], cells).astype(np.float32)
    is_air = ((points > 0) & (points < shape - 1)).all(axis=1) & (gains == 0)
    listed = np.flatnonzero((points < shape).all(axis=1) & ~is_air)  # the cells at walls, and those of the source
    own, count = kinds[kind_at(points[listed], shape)], int(room["branch_count"])

    def rule_of(kind: Any) -> list[Any]:
        return [kind["rule"][term] for term in ("centre", "links", "older")]

    rules = np.column_stack([*rule_of(own), own["planes"][:, :3], gains[listed]])
    branches = np.column_stack([room["branches"][term][:count] for term in ("flow", "displacement", "pressure")])
    air, weights = np.array(rule_of(kinds[AIR])), np.ascontiguousarray(own["weights"][:, :count].T)
    taps, shares = grids.receivers[number]["cell"].astype(np.int64), grids.receivers[number]["weight"].copy()
    fields, states = np.zeros((2, cells + 2 * reach), np.float32), np.zeros((count + 1, 2, len(listed)), np.float32)
    recording, walls = np.empty((len(taps), steps)), (listed, rules, branches, weights, states)
    for span in spans(steps, max(_UPDATES_AT_ONCE // cells, 1)):
        raise_if_cancelled()
        played = grids.signals[number], span.start, span.stop
        _step(fields, plane, row, (is_air, air), walls, played, (taps + reach, shares, recording))
    return recording


@jit.loop
def _step(fields: Float32Array, plane: int, row: int, air: Any, walls: Any, played: Any, heard: Any) -> None:
    (signal, first, last), (taps, shares, recording) = played, heard
    for step in range(first, last):
        now, other = fields[step & 1], fields[~step & 1]
        for receiver in range(len(taps)):
            recording[receiver, step] = 0
            for term in range(taps.shape[1]):
                recording[receiver, step] += shares[receiver, term] * now[taps[receiver, term]]
        _step_air(now, other, plane, row, air[0], air[1])
        _step_walls(now, other, plane, row, walls, signal[step])


@jit.internal(forceinline=True)
def _link_sums(u: Float32Array, i: np.uint64, plane: int, row: int) -> tuple[Any, Any, Any]:
    """Return the sums across the four links that are square to each axis. Unsigned indices need no check."""
    one, half_row, half_plane = np.uint64(1), np.uint64(row >> 1), np.uint64(plane >> 1)
    near, far = half_plane - half_row, half_plane + half_row + one
    return (
        (u[i - half_row - one] + u[i - half_row]) + (u[i + half_row] + u[i + half_row + one]),
        (u[i - half_plane - one] + u[i - half_plane]) + (u[i + half_plane] + u[i + half_plane + one]),
        (u[i - far] + u[i - near]) + (u[i + near] + u[i + far]),
    )


@jit.internal(forceinline=True)
def _flushed(value: Any) -> Any:
    return _ZERO if abs(value) < _NEGLIGIBLE else value


@jit.internal()
def _step_air(
    now: Float32Array, other: Float32Array, plane: int, row: int, is_air: NDArray[np.bool_], rule: Float32Array
) -> None:
    reach, centre, links, older = np.uint64(plane + row >> 1), rule[0], rule[1], rule[2]
    for cell in range(np.uint64(len(is_air))):
        i = cell + reach
        x, y, z = _link_sums(now, i, plane, row)
        pressure = _flushed(links * (x + y + z) + centre * now[i] + older * other[i])
        other[i] = pressure if is_air[cell] else other[i]


@jit.internal()
def _step_walls(now: Float32Array, other: Float32Array, plane: int, row: int, walls: Any, level: Any) -> None:
    """Step the cells at the walls, and those of the source, which plays `level`.

    The walls' branches are advanced first, by the last step's change in pressure. `states` has a pair of rows for each
    branch, and a last pair for that change and for the branches' summed flow.
    """
    cells, rules, branches, weights, states = walls
    changes, flows = states[-1, 0], states[-1, 1]
    for branch in range(len(branches)):
        flow, displacement, pressure = branches[branch, 0], branches[branch, 1], branches[branch, 2]
        v, g, weight = states[branch, 0], states[branch, 1], weights[branch]
        for n in range(len(cells)):
            mean = flow * v[n] - displacement * g[n] + pressure * changes[n]
            v[n], g[n] = _flushed(mean + mean - v[n]), _flushed(g[n] + mean)
            flows[n] += weight[n] * (flow * v[n] - displacement * g[n])
    for n in range(len(cells)):
        i, rule = np.uint64(cells[n] + (plane + row >> 1)), rules[n]
        x, y, z = _link_sums(now, i, plane, row)
        pressure = rule[1] * (rule[3] * x + rule[4] * y + rule[5] * z) + rule[0] * now[i] + rule[2] * other[i]
        pressure = _flushed(pressure - flows[n] + rule[6] * level)
        other[i], changes[n], flows[n] = pressure, pressure - other[i], 0


def _decode(recording: Float64Array, decoder: Decoder, number: int) -> NDArray[np.complex128]:
    """Turn what one room's receivers heard of the pulse into their transfer functions, with the air's loss."""
    from scipy.signal import lfilter  # imported late, because it takes a second

    (dt, pole, corner), crest = decoder.pulses[number].tolist(), decoder.crests[number]

    def filtered(k: float) -> Float64Array:
        """Undo the trough, and then take out the drift with a Butterworth filter, unless its corner `k` is zero."""
        undone = lfilter([1, -2 * pole, pole**2], [1 + k + k * k, 2 * (k * k - 1), 1 - k + k * k], recording)
        return np.asarray(lfilter([1, -1], [1 + k, k - 1], undone))

    bare = filtered(0)
    is_steady = abs(bare.sum(axis=1)) * np.linalg.norm(crest) <= STEADY_SUM * np.linalg.norm(bare, axis=1)
    heard = np.where((decoder.is_brief[number] & is_steady)[:, None], bare, filtered(corner))
    heard *= np.sin(np.pi / 2 * np.minimum(np.arange(heard.shape[1])[::-1] * dt * decoder.top, 1)) ** 2
    delays = np.exp(-1j * math.tau * dt / decoder.period * np.arange(len(decoder.decays)))
    turns, sums = delays * np.exp(-dt * decoder.decays), np.zeros((len(heard), 2, len(delays)))
    _sum_powers(heard, turns.real.copy(), turns.imag.copy(), sums)
    return np.asarray((sums[:, 0] + 1j * sums[:, 1]) / np.polyval(crest[::-1], delays))


@jit.loop
def _sum_powers(rows: Float64Array, real: Float64Array, imag: Float64Array, sums: Float64Array) -> None:
    """Evaluate each row as a polynomial at some complex numbers, by Horner's rule."""
    for row in range(len(rows)):
        x, y = sums[row, 0], sums[row, 1]
        for step in range(rows.shape[1] - 1, -1, -1):
            value = rows[row, step]
            for i in range(len(real)):
                x[i], y[i] = x[i] * real[i] - y[i] * imag[i] + value, x[i] * imag[i] + y[i] * real[i]
