"""The part of a live response that the rays stand for: plane waves of noise, with the rays' energy and directions.

Every turn of a head needs it anew, so it is made as short-time spectra in a few milliseconds. A stored response's
(`acoustics/rays/late_sound.py`) starts from the same `Spectrogram`, but takes several rounds to even out its noise.

The waves are fixed in the room. So a receiver hears the same sound whenever it comes back to a place, and close
receivers are coherent.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import fft

from ringd.acoustics.rays.echogram import energy_to_come, rebin
from ringd.acoustics.rays.spectrogram import Spectrogram
from ringd.direction.aimed import Aimed
from ringd.direction.spectra import delay
from ringd_kernels.raytracing.directions import ARRIVAL_SIDE, RayDirections, cell_centres
from ringd_kernels.raytracing.plane_waves import mix_plane_waves
from ringd_kernels.util.arrays import Float32Array, Float64Array, Int64Array

from .acoustics import Acoustics

_SIDE = ARRIVAL_SIDE // 2  # so there are 36 waves
_INAUDIBLE = 1e-7  # of a frequency's energy. The sound ends when no frequency has more to come.
_SHARP_FRAMES = 4  # from the first sound on, which follow the rays' energy to the millisecond
_TINY = 1e-24


@dataclass(frozen=True, eq=False)
class LateWaves:
    """The rays' energy at one receiver as plane waves, which can be rendered for any pattern and direction."""

    levels: Float32Array  # (frames, bins): amplitudes. Frame n is centred n hops after the emission.
    weights: Float32Array  # (rows, waves, bins): the square root of each wave's share
    rows: Int64Array  # (frames,): each frame's row of the weights
    onset: Float32Array  # the gains of the first samples after the emission, which sharpen the frames
    is_cut_short: bool  # whether the tracing ended while the room still rang

    @classmethod
    def of(cls, acoustics: Acoustics, sound: Spectrogram, directions: RayDirections, bands: list[float]) -> Self | None:
        """Shape the waves to the rays, or return None if no ray arrived. `bands` are those of the `directions`."""
        if sound.first_ray == math.inf:
            return None
        hop, frequencies = acoustics.crossover.hop, acoustics.frequencies(acoustics.crossover.block)
        bin_samples = sound.bin_seconds * acoustics.crossover.rate
        heard = np.clip(frequencies, acoustics.crossover.max_frequency, acoustics.crossover.bandwidth)
        by_bin = sound.rays(heard)
        to_come = energy_to_come(by_bin)
        bins = max(int((to_come > _INAUDIBLE * to_come[:, :1]).any(axis=0).sum()), 1)

        frames = np.arange(math.ceil(bins * bin_samples / hop) + 1)
        energy = rebin(to_come, hop / bin_samples, len(frames)).T
        levels = np.sqrt(2 * np.where(energy > _TINY, energy, 0)) * acoustics.lowpass(frequencies)

        count = len(directions.shares)
        shares = directions.shares.reshape(count, -1, _SIDE, 2, _SIDE, 2).sum(axis=(3, 5)).reshape(count, -1, _SIDE**2)
        blend = np.array([np.interp(np.log(heard), np.log(bands), row) for row in np.eye(count)], np.float32)
        rows = directions.frames[np.minimum(frames * hop / bin_samples, len(directions.frames) - 1).astype(int)]

        first = int(sound.first_ray * acoustics.crossover.rate / hop)
        times = np.arange(min(first + _SHARP_FRAMES, len(frames)) * hop)
        sharp = np.interp(times / bin_samples - 0.5, np.arange(by_bin.shape[1]), by_bin.sum(axis=0)) / bin_samples
        sharp[times < sound.first_ray * acoustics.crossover.rate] = 0
        smooth = (
            np.interp(times // hop + np.sin(np.pi / 2 * (times % hop) / hop) ** 2, frames, energy.sum(axis=1)) / hop
        )
        return cls(
            levels.astype(np.float32),
            np.ascontiguousarray(np.sqrt(np.tensordot(shares, blend, (0, 0))), np.float32),
            rows.astype(np.int64),
            np.sqrt(sharp / np.maximum(smooth, _TINY)).astype(np.float32),
            bins > 0.98 * by_bin.shape[1],
        )

    def render(
        self, acoustics: Acoustics, receiver: Aimed, position: Float64Array, arrival: float, seed: list[int]
    ) -> Float32Array:
        """Return (channels, samples) from the emission on. It is silent before the direct sound's `arrival`."""
        hop, speed, waves = acoustics.crossover.hop, acoustics.spec.sound_speed, cell_centres(_SIDE)
        frequencies = acoustics.frequencies(2 * hop)
        gains = receiver.response(waves, frequencies, speed) * delay(waves @ -position / speed, frequencies)
        spectra = mix_plane_waves(gains, self.weights, self.rows, seed)
        spectra *= self.levels
        frames = fft.irfft(spectra, overwrite_x=True)
        frames *= np.sin(np.pi * np.arange(2 * hop) / (2 * hop), dtype=np.float32)
        frames[:, :-1, hop:] += frames[:, 1:, :hop]
        samples: Float32Array = frames[..., hop:].reshape(len(frames), -1)
        samples[:, : len(self.onset)] *= self.onset
        samples[:, : int(arrival * acoustics.crossover.rate)] = 0
        return samples
