"""Makes the late sound, as `acoustics/rays/late_sound.py` does for one receiver. A lane is a channel."""

from typing import Any

import numpy as np
from numpy.random.bit_generator import ISeedSequence
from numpy.typing import NDArray

from ringd_kernels.boxes.synthesis import MAX_CREST, ROUNDS, SMOOTHING, SynthesisPlan
from ringd_kernels.util import jit
from ringd_kernels.util.arrays import Float32Array

from .functions import TINY, inlined, phasor, power
from .images import Images
from .lanes import LANES, Lanes, Real, allocate, complexes, imag, real, reals, spread, where
from .spectrogram import Spectrogram
from .sub_bands import SubBands

_HANN = np.hanning(2 * SMOOTHING + 1)[1:-1].astype(np.float32)
_PAD = SMOOTHING - 1
_STEPS = np.array([0xC13FA9A9, 0x91E10DA5], np.uint32)  # of the directions' low-discrepancy sequence


class _Words(ISeedSequence):
    """Seeds a generator with what a `SeedSequence` has already made."""

    def __init__(self, words: NDArray[np.uint64]) -> None:
        self._words = words

    def generate_state(self, n_words: int, dtype: Any = None) -> NDArray[np.uint64]:
        return self._words.copy()


class LateSound:
    """Not thread-safe, since it has scratch memory."""

    def __init__(self, plan: SynthesisPlan) -> None:
        count = len(plan.windows)
        self._plan, self._spectrogram, self._sub_bands = plan, Spectrogram(plan), SubBands(plan.sub_bands, plan.windows)
        self._waves, self._signals, self._images = allocate(3, count, 2)
        self._rays, self._energies, self._turns = allocate(3, count)
        self._scratch = allocate(2, plan.sub_bands["size"].max() + 2 * _PAD)

    def spectrum(
        self,
        seeds: NDArray[np.uint64],
        offsets: Float32Array,
        traced: Float32Array,
        images: Images,
        early: Float32Array,
        late: Float32Array,
    ) -> None:
        """Fill `late` with the sound that adds the `traced` energy to the images, at offsets from the source."""
        plan, bands, waves, signals = self._plan, self._sub_bands, self._waves, self._signals
        self._spectrogram.rays(traced, self._rays)
        self._energies[:] = self._rays
        images.add_energies(self._energies)
        leads = np.ascontiguousarray(offsets.T / plan.sound_speed, np.float32)
        _draw_waves(plan.sub_bands, self._draw(seeds), leads, self._turns, self._rays, self._scratch, waves)
        _find_aims(plan.sub_bands, self._energies, self._rays, self._scratch)
        bands.split(early, self._images)
        for number in range(ROUNDS):
            bands.join(signals if number else waves, late)
            bands.split(late, signals)
            if not number:
                waves -= signals
            _approach(plan.sub_bands, self._images, self._energies, self._rays, signals, self._scratch[0])
        signals += waves
        bands.join(signals, late)

    def _draw(self, seeds: NDArray[np.uint64]) -> NDArray[np.uint32]:
        """Draw each wave's phase, and return each lane's shift of the sequence of directions."""
        shifts = np.empty((2, LANES), np.uint32)
        for lane, seed in enumerate(seeds):
            if not lane or (seed != seeds[lane - 1]).any():
                words = np.random.PCG64(_Words(seed)).random_raw(2 + len(self._turns)).view(np.uint32)  # type: ignore[arg-type]
                turns = words[5::2].astype(np.float32) * np.float32(2**-32)
            shifts[:, lane], self._turns[:, lane] = words[:2], turns
        return shifts


@jit.loop
def _draw_waves(
    bands: Any,
    shifts: NDArray[np.uint32],
    leads: Float32Array,
    turns: Float32Array,
    rays: Float32Array,
    points: Float32Array,
    waves: Float32Array,
) -> None:
    """Make the plane waves, with the rays' energy and the phase at each lane's place."""
    lead, square = reals(leads), reals(points)
    for band in bands:
        size, first = np.int64(band.size), np.int64(band.first)
        for axis in range(2):
            for i in range(size):
                for lane in range(LANES):
                    points[axis, i, lane] = np.uint32(shifts[axis, lane] + (first + i) * _STEPS[axis]) >> 16
        own, phases, energy = complexes(waves[first:]), reals(turns[first:]), reals(rays[first:])
        for i in range(size):
            phases[i] += (
                _along(lead, (square[0, i] + 0.5) * 2.0**-15 - 1, (square[1, i] + 0.5) * 2.0**-15 - 1) * band.centre
            )
        for i in range(size):
            own[i] = phasor(phases[i]) * np.sqrt(energy[i] * size)


@inlined
def _along(vector: Lanes, u: Real, v: Real) -> Real:
    """Return a vector's component along the direction that `directions.from_square` gives a point."""
    height = 1 - abs(u) - abs(v)
    radius = 1 - abs(height)
    around = phasor(((abs(v) - abs(u)) / radius + 1) * 0.125) * (radius * np.sqrt(2 - radius * radius))
    x, y, z = real(around) * vector[0], imag(around) * vector[1], (1 - radius * radius) * vector[2]
    return where(u < 0, -x, x) + where(v < 0, -y, y) + where(height < 0, -z, z)


@inlined
def _clear_ends(padded: Lanes, size: Any) -> None:
    for i in range(_PAD):
        padded[i] = padded[_PAD + size + i] = spread(0)


@inlined
def _smoothed(padded: Lanes, i: int) -> Real:
    total = padded[i + _PAD]
    for tap in range(_PAD):
        total += (padded[i + tap] + padded[i + 2 * _PAD - tap]) * _HANN[tap]
    return total


@jit.loop
def _find_aims(bands: Any, energies: Float32Array, rays: Float32Array, scratch: Float32Array) -> None:
    """Turn the whole energy into what equalising aims for, and the rays' into the limit of the noise's amplitude."""
    whole, late = reals(scratch[0]), reals(scratch[1])
    for band in bands:
        size, wanted, limit = np.int64(band.size), reals(energies[band.first :]), reals(rays[band.first :])
        _clear_ends(whole, size)
        _clear_ends(late, size)
        for i in range(size):
            whole[_PAD + i], late[_PAD + i] = wanted[i] * band.power, limit[i] * band.power
        for i in range(size):
            near = late[_PAD + i - 1] + 2 * late[_PAD + i] + late[_PAD + i + 1]
            wanted[i], limit[i] = _smoothed(whole, i), MAX_CREST / 2 * np.sqrt(near)


@jit.loop
def _approach(
    bands: Any,
    images: Float32Array,
    aims: Float32Array,
    limits: Float32Array,
    signals: Float32Array,
    scratch: Float32Array,
) -> None:
    """Adjust the noise, so that its sum with the images comes nearer to the traced energy."""
    powers = reals(scratch)
    for band in bands:
        size, first = np.int64(band.size), np.int64(band.first)
        early, noise = complexes(images[first:]), complexes(signals[first:])
        wanted, limit = reals(aims[first:]), reals(limits[first:])
        _clear_ends(powers, size)
        for i in range(size):
            powers[_PAD + i] = power(early[i] + noise[i])
        for i in range(size):
            gain = np.sqrt(wanted[i] / max(_smoothed(powers, i), wanted[i] * 0.01 + TINY))
            noise[i] = (early[i] + noise[i]) * gain - early[i]
        for i in range(size):
            noise[i] *= limit[i] / (max(np.sqrt(power(noise[i])), limit[i]) + TINY)
