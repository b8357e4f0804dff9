"""Sources, receivers and DFT monitors on the CPU. A `tick` counts the steps of the current burst."""

import math
from typing import Any

import numpy as np

from ringd_kernels.fdtd.limits import MAX_STEP
from ringd_kernels.fdtd.structs import DFT_BIN, MAX_WAYPOINTS, RECEIVER_TAP, SOURCE_TABLE, TERM, Cut, Wave
from ringd_kernels.util.jit import internal

from .native import array_at, fma, pointer

_RECEIVER_TAP, _TERM, _DFT_BIN, _SOURCE_TABLE = RECEIVER_TAP.dtype, TERM.dtype, DFT_BIN.dtype, SOURCE_TABLE.dtype
_RECORDED = np.dtype([("quad", np.uint32)])


@internal()
def _ease(x: float) -> float:
    x = min(max(x, 0.0), 1.0)
    return x * x * x * (10 + x * (6 * x - 15))


@internal()
def _fade_gain(fade: Any, step: int) -> float:
    return _ease((step - fade.risen) / fade.steps + 1) * _ease((fade.fallen - step) / fade.steps)


@internal()
def _signal(emitter: Any, step: int) -> float:
    n = step - np.int64(emitter.start)
    x = emitter.rate * (n - emitter.delay)
    if emitter.wave == Wave.TABLE:
        return float(pointer(emitter.table, np.float32)[n]) if n < np.int64(emitter.length) else 0.0
    if emitter.wave == Wave.SINE:
        return math.sin(2 * math.pi * (x % 1.0)) * min(x, 1.0)
    if abs(x) > 20:
        return 0.0
    return (1 - 2 * x * x) * math.exp(-x * x) if emitter.wave == Wave.RICKER else math.exp(-x * x / 2)


@internal()
def _played(emitter: Any, first_step: int, steps: int) -> Any:
    """Return an emitter's signal during a burst, after its filter if it has one."""
    played, taps = np.zeros(steps), int(emitter.fir_length)
    if first_step >= emitter.fade.fallen:
        return played
    oldest = max(first_step - max(taps - 1, 0), int(np.int64(emitter.start)))
    signal = np.empty(first_step + steps - oldest)
    for index in range(len(signal)):
        signal[index] = _signal(emitter, oldest + index)
    if not taps:
        return signal
    for age in range(min(taps, len(signal))):
        weight, shift = pointer(emitter.fir, np.float32)[age], first_step - oldest - age
        into, values = played[max(-shift, 0) :], signal[max(shift, 0) :]
        for index in range(len(into)):
            into[index] += weight * values[index]
    return played


@internal()
def find_quad(records: Any, quad: int) -> int:
    """Return the index of the first record whose `quad` is not below this one. The records are sorted by quad."""
    low, high = 0, len(records)
    while low < high:
        middle = (low + high) // 2
        if records[middle].quad < quad:
            low = middle + 1
        else:
            high = middle
    return low


@internal()
def compute_levels(setup: Any, first_step: int, steps: int) -> None:
    table, levels = array_at(setup.source_table, 1, _SOURCE_TABLE)[0], pointer(setup.levels, np.float32)
    for number in range(table.emitter_count):
        emitter = table.emitters[number]
        played = _played(emitter, first_step, steps)
        for tick in range(steps):
            levels[number * np.int64(setup.burst) + tick] = played[tick] * _fade_gain(emitter.fade, first_step + tick)


@internal()
def level(setup: Any, emitter: int, tick: int) -> Any:
    return pointer(setup.levels, np.float32)[np.int64(emitter) * np.int64(setup.burst) + tick]


@internal()
def add_sources(setup: Any, field: int, tick: int, first: int, last: int) -> None:
    """Add the sources to a range of cells that were just computed. `walls.step` does so for boundary cells."""
    table, u = array_at(setup.source_table, 1, _SOURCE_TABLE)[0], pointer(setup.fields[field], np.float32)
    injections = table.injections[: table.injection_count]
    for entry in injections[find_quad(injections, first // 4) : find_quad(injections, last // 4)]:
        for lane in range(4):
            i = 4 * np.int64(entry.quad) + lane
            if not pointer(setup.codes, np.uint8)[i] & Cut.BOUNDARY:
                u[i] = fma(entry.gains[lane], level(setup, entry.emitter, tick), u[i])


@internal()
def record(setup: Any, field: int, tick: int, first: int, last: int) -> None:
    """Save the pressures of the recorded quads in a range of cells."""
    recorded, u = array_at(setup.recorded, setup.recorded_count, _RECORDED), pointer(setup.fields[field], np.float32)
    for slot in range(find_quad(recorded, first // 4), find_quad(recorded, last // 4)):
        for lane in range(4):
            _recordings(setup, tick)[4 * slot + lane] = u[4 * np.int64(recorded[slot].quad) + lane]


@internal()
def deliver_samples(setup: Any, first_step: int, steps: int) -> None:
    taps = array_at(setup.taps, setup.receivers * MAX_WAYPOINTS, _RECEIVER_TAP)
    samples = pointer(setup.samples, np.float32)
    for step in range(first_step, first_step + steps):
        cells = _recordings(setup, step - first_step)
        for row in range(setup.receivers):
            sample = np.float32(0)
            for waypoint in range(MAX_WAYPOINTS):
                tap, there = taps[row * MAX_WAYPOINTS + waypoint], np.float32(0)
                if tap.count and step < tap.fade.fallen:
                    terms = array_at(setup.terms, tap.first + tap.count, _TERM)
                    for term in range(tap.first, tap.first + tap.count):
                        there = fma(terms[term].weight, cells[terms[term].cell], there)
                    sample = fma(np.float32(_fade_gain(tap.fade, step)), there, sample)
            samples[step % setup.sample_slots * setup.receivers + row] = sample


@internal()
def _recordings(setup: Any, tick: int) -> Any:
    return pointer(np.int64(setup.recordings) + tick * np.int64(setup.recorded_count) * 16, np.float32)


@internal()
def steps_until_dft(setup: Any, step: int) -> int:
    """Return the steps from this one to the next that a DFT monitor samples."""
    steps = MAX_STEP
    for dft_bin in array_at(setup.dft_bins, setup.dft_bin_count, _DFT_BIN):
        steps = min(steps, int(np.int64(dft_bin.every) - step % np.int64(dft_bin.every)))
    return steps


@internal()
def accumulate_dft(setup: Any, field: int, step: int) -> None:
    """Add the field of `step` to the DFT monitors' sums."""
    u, codes = pointer(setup.fields[field], np.float32), pointer(setup.codes, np.uint8)
    for dft_bin in array_at(setup.dft_bins, setup.dft_bin_count, _DFT_BIN):
        if step % np.int64(dft_bin.every):
            continue
        angle, size = -2 * math.pi * (dft_bin.cycles * step % 1.0), dft_bin.every * math.exp(-dft_bin.decay * step)
        real, imaginary = np.float32(size * math.cos(angle)), np.float32(size * math.sin(angle))
        sums, across = pointer(dft_bin.sums, np.float32), np.int64(dft_bin.strides[2])
        for a in range(dft_bin.counts[0]):
            for b in range(dft_bin.counts[1]):
                i = np.int64(dft_bin.first) + a * np.int64(dft_bin.strides[0]) + b * np.int64(dft_bin.strides[1])
                share = np.rint(dft_bin.share) if codes[i] & dft_bin.cut else dft_bin.share
                pressure = fma(share, u[i + across] - u[i], u[i]) if share else u[i]
                at = 2 * (a * np.int64(dft_bin.counts[1]) + b)
                sums[at], sums[at + 1] = fma(real, pressure, sums[at]), fma(imaginary, pressure, sums[at + 1])
