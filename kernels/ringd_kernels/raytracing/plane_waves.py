"""Sums plane waves of noise at a receiver, as short-time spectra. They stand for the rays in a live room."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.util.arrays import Float32Array, Int64Array
from ringd_kernels.util.jit import compiled

Spectra = NDArray[np.complex64]

_POOL = 1 << 16  # random phases. Each spectrum is a stretch of them, so that the noise stays in the processor's cache.


def mix_plane_waves(gains: Spectra, weights: Float32Array, rows: Int64Array, seed: list[int]) -> Spectra:
    """Return (channels, frames, bins): over all waves, the sum of their noise × `gains` × `weights`.

    `gains` is (channels, waves, bins). `weights` is (rows, waves, bins), and each frame uses one of the `rows`. The
    noise has magnitude 1, and depends only on the seed, the frame, the wave and the bin.
    """
    channels, waves, bins = gains.shape
    starts = np.random.default_rng(seed).integers(_POOL - bins, size=(len(rows), waves))
    sums = np.zeros((channels, len(rows), bins), np.complex64)
    _mix(np.ascontiguousarray(gains, np.complex64), weights, rows, _phases(), starts, sums)
    return sums


@cache
def _phases() -> Spectra:
    return np.asarray(np.exp(2j * np.pi * np.random.default_rng(0).random(_POOL)), np.complex64)


@compiled
def _mix(
    gains: Spectra, weights: Float32Array, rows: Int64Array, phases: Spectra, starts: Int64Array, sums: Spectra
) -> None:
    noise = np.empty(gains.shape[2], np.complex64)
    for frame in range(len(rows)):
        for wave in range(gains.shape[1]):
            drawn, weight = phases[starts[frame, wave] :], weights[rows[frame], wave]
            for bin in range(len(noise)):
                noise[bin] = drawn[bin] * weight[bin]
            for channel in range(len(gains)):
                total, gain = sums[channel, frame], gains[channel, wave]
                for bin in range(len(noise)):
                    total[bin] += gain[bin] * noise[bin]
