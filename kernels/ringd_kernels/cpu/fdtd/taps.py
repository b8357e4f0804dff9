"""Sources, receivers and maps, applied between the steps of a burst: `cuda/fdtd/taps.cuh` for the CPU."""

import math
from typing import Any

import numpy as np

from ...jit import compiled
from ...protocol import MAX_STOPS, PICKUP, TONE, WIRING, Cut, Wave
from .native import array_at, fma, pointer

_PICKUP, _TONE, _WIRING = PICKUP.dtype, TONE.dtype, WIRING.dtype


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
def compute_levels(setup: Any, step: int) -> None:
    wiring, levels = array_at(setup.wiring, 1, _WIRING)[0], pointer(setup.levels, np.float32)
    for number in range(wiring.voice_count):
        voice = wiring.voices[number]
        levels[number] = _signal(voice, step) * _share(voice.fade, step)


@compiled
def drive(setup: Any, field: int) -> None:
    """Add the levels to a field that has just been computed, but for its listed cells."""
    wiring = array_at(setup.wiring, 1, _WIRING)[0]
    levels, u = pointer(setup.levels, np.float32), pointer(setup.fields[field], np.float32)
    for number in range(wiring.drive_count):
        entry = wiring.drives[number]
        for lane in range(4):
            i = 4 * np.int64(entry.quad) + lane
            if not pointer(setup.codes, np.uint8)[i] & Cut.LISTED:
                u[i] = fma(entry.gains[lane], levels[entry.voice], u[i])


@compiled
def listen(setup: Any, field: int, step: int) -> None:
    """Put each receiver's sample of `step` in the sample ring."""
    pickups = array_at(setup.pickups, setup.receivers * MAX_STOPS, _PICKUP)
    heard, u = pointer(setup.heard, np.uint32), pointer(setup.fields[field], np.float32)
    samples = pointer(setup.samples, np.float32)
    for receiver in range(setup.receivers):
        sample = np.float32(0)
        for stop in range(MAX_STOPS):
            pickup, there = pickups[receiver * MAX_STOPS + stop], np.float32(0)
            for corner in range(pickup.count):
                slot, lane = divmod(np.int64(pickup.cells[corner]), 4)
                there = fma(pickup.weights[corner], u[4 * np.int64(heard[slot]) + lane], there)
            if pickup.count:
                sample = fma(np.float32(_share(pickup.fade, step)), there, sample)
        samples[step % setup.sample_slots * setup.receivers + receiver] = sample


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
