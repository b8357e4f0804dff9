"""Sources, receivers and maps on the CPU. A `tick` counts the steps of the present burst."""

import math
from typing import Any

import numpy as np

from ringd_kernels.fdtd.limits import MAX_STEP
from ringd_kernels.fdtd.structs import MAX_STOPS, PICKUP, TONE, WIRING, Cut, Wave
from ringd_kernels.util.jit import compiled

from .native import array_at, fma, pointer

_PICKUP, _TONE, _WIRING = PICKUP.dtype, TONE.dtype, WIRING.dtype
_HEARD = np.dtype([("quad", np.uint32)])


@compiled
def _ease(x: float) -> float:
    x = min(max(x, 0.0), 1.0)
    return x * x * x * (10 + x * (6 * x - 15))


@compiled
def _share(fade: Any, step: int) -> float:
    return _ease((step - fade.risen) / fade.steps + 1) * _ease((fade.fallen - step) / fade.steps)


@compiled
def _signal(voice: Any, step: int) -> float:
    n = step - np.int64(voice.start)
    x = voice.rate * (n - voice.delay)
    if voice.wave == Wave.TABLE:
        return float(pointer(voice.table, np.float32)[n]) if n < np.int64(voice.length) else 0.0
    if voice.wave == Wave.SINE:
        return math.sin(2 * math.pi * (x % 1.0)) * min(x, 1.0)
    if abs(x) > 20:
        return 0.0
    return (1 - 2 * x * x) * math.exp(-x * x) if voice.wave == Wave.RICKER else math.exp(-x * x / 2)


@compiled
def find_quad(records: Any, quad: int) -> int:
    """The first of some records in order of `quad` that is not below this one."""
    low, high = 0, len(records)
    while low < high:
        middle = (low + high) // 2
        if records[middle].quad < quad:
            low = middle + 1
        else:
            high = middle
    return low


@compiled
def compute_levels(setup: Any, first_step: int, steps: int) -> None:
    wiring, levels = array_at(setup.wiring, 1, _WIRING)[0], pointer(setup.levels, np.float32)
    for number in range(wiring.voice_count):
        voice = wiring.voices[number]
        for tick in range(steps):
            step = first_step + tick
            levels[number * np.int64(setup.burst) + tick] = _signal(voice, step) * _share(voice.fade, step)


@compiled
def level(setup: Any, voice: int, tick: int) -> Any:
    return pointer(setup.levels, np.float32)[np.int64(voice) * np.int64(setup.burst) + tick]


@compiled
def drive(setup: Any, field: int, tick: int, first: int, last: int) -> None:
    """Add the levels to a range of cells that have just been computed, but for the listed ones."""
    wiring, u = array_at(setup.wiring, 1, _WIRING)[0], pointer(setup.fields[field], np.float32)
    drives = wiring.drives[: wiring.drive_count]
    for entry in drives[find_quad(drives, first // 4) : find_quad(drives, last // 4)]:
        for lane in range(4):
            i = 4 * np.int64(entry.quad) + lane
            if not pointer(setup.codes, np.uint8)[i] & Cut.LISTED:
                u[i] = fma(entry.gains[lane], level(setup, entry.voice, tick), u[i])


@compiled
def record(setup: Any, field: int, tick: int, first: int, last: int) -> None:
    """Note the pressures of the quads that are heard in a range of cells."""
    heard, u = array_at(setup.heard, setup.heard_count, _HEARD), pointer(setup.fields[field], np.float32)
    for slot in range(find_quad(heard, first // 4), find_quad(heard, last // 4)):
        for lane in range(4):
            _taps(setup, tick)[4 * slot + lane] = u[4 * np.int64(heard[slot].quad) + lane]


@compiled
def deliver_samples(setup: Any, first_step: int, steps: int) -> None:
    pickups = array_at(setup.pickups, setup.receivers * MAX_STOPS, _PICKUP)
    samples = pointer(setup.samples, np.float32)
    for step in range(first_step, first_step + steps):
        cells = _taps(setup, step - first_step)
        for receiver in range(setup.receivers):
            sample = np.float32(0)
            for stop in range(MAX_STOPS):
                pickup, there = pickups[receiver * MAX_STOPS + stop], np.float32(0)
                for corner in range(pickup.count):
                    there = fma(pickup.weights[corner], cells[pickup.cells[corner]], there)
                if pickup.count:
                    sample = fma(np.float32(_share(pickup.fade, step)), there, sample)
            samples[step % setup.sample_slots * setup.receivers + receiver] = sample


@compiled
def _taps(setup: Any, tick: int) -> Any:
    return pointer(np.int64(setup.taps) + tick * np.int64(setup.heard_count) * 16, np.float32)


@compiled
def until_survey(setup: Any, step: int) -> int:
    """The steps from this one to the next that a map takes."""
    steps = MAX_STEP
    for tone in array_at(setup.tones, setup.tone_count, _TONE):
        steps = min(steps, int(np.int64(tone.every) - step % np.int64(tone.every)))
    return steps


@compiled
def survey(setup: Any, field: int, step: int) -> None:
    """Add the field of `step` to the maps."""
    u, codes = pointer(setup.fields[field], np.float32), pointer(setup.codes, np.uint8)
    for tone in array_at(setup.tones, setup.tone_count, _TONE):
        if step % np.int64(tone.every):
            continue
        angle, size = -2 * math.pi * (tone.turns * step % 1.0), tone.every * math.exp(-tone.decay * step)
        real, imaginary = np.float32(size * math.cos(angle)), np.float32(size * math.sin(angle))
        sums, across = pointer(tone.sums, np.float32), np.int64(tone.strides[2])
        for a in range(tone.counts[0]):
            for b in range(tone.counts[1]):
                i = np.int64(tone.first) + a * np.int64(tone.strides[0]) + b * np.int64(tone.strides[1])
                share = np.rint(tone.share) if codes[i] & tone.cut else tone.share
                pressure = fma(share, u[i + across] - u[i], u[i]) if share else u[i]
                at = 2 * (a * np.int64(tone.counts[1]) + b)
                sums[at], sums[at + 1] = fma(real, pressure, sums[at]), fma(imaginary, pressure, sums[at + 1])
