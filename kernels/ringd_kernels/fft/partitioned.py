"""Convolves a signal with long filters as it arrives, on the host, by uniformly partitioned overlap-save.

The signal's spectra are kept apart from the filters. So one signal can feed many filters, and a new filter at once
gives what it would have given had it always been there.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from ringd_kernels.util.arrays import Float32Array
from ringd_kernels.util.intmath import ceil_div
from ringd_kernels.util.jit import compiled

Spectra = NDArray[np.complex64]


def partition(filters: Float32Array, block: int) -> Spectra:
    """Transform filters of shape (channels, samples) for `DelayLine.convolve`, as (channels, partitions, bins)."""
    padded = np.pad(filters, ((0, 0), (0, -filters.shape[1] % block)))
    return np.asarray(fft.rfft(padded.reshape(len(filters), -1, block), 2 * block), np.complex64)


class DelayLine:
    """The spectra of a signal's latest blocks. Block n has the samples from n × `block` on. Not thread-safe."""

    def __init__(self, block: int, samples: int) -> None:
        """Keep so many `samples`: the longest filter, and the longest stretch that is convolved at once."""
        self._block = block
        self._spectra = np.zeros((ceil_div(samples, block) + 1, block + 1), np.complex64)
        self._silent = np.ones(len(self._spectra), bool)

    @property
    def blocks(self) -> int:
        return len(self._spectra)

    def write(self, first: int, signal: Float32Array) -> None:
        """Set the blocks from `first` on. `signal` has whole blocks, and begins with the one before those."""
        pairs = np.lib.stride_tricks.sliding_window_view(signal, 2 * self._block)[:: self._block]
        slots = np.arange(first, first + len(pairs)) % self.blocks
        self._spectra[slots], self._silent[slots] = fft.rfft(pairs), ~pairs.any(axis=1)

    def convolve(self, filters: Spectra, first: int, stop: int) -> Float32Array:
        """Return the output's blocks from `first` to `stop`, as (channels, samples)."""
        sums = np.zeros((len(filters), stop - first, self._block + 1), np.complex64)
        _multiply_add(filters, self._spectra, self._silent, first, sums)
        return np.asarray(fft.irfft(sums)[..., self._block :].reshape(len(filters), -1), np.float32)


@compiled
def _multiply_add(filters: Spectra, spectra: Spectra, silent: NDArray[np.bool_], first: int, sums: Spectra) -> None:
    for channel in range(len(filters)):
        for delay in range(filters.shape[1]):
            for block in range(sums.shape[1]):
                slot = (first + block - delay) % len(spectra)
                if not silent[slot]:
                    total, gains, signal = sums[channel, block], filters[channel, delay], spectra[slot]
                    for bin in range(len(total)):
                        total[bin] += gains[bin] * signal[bin]
