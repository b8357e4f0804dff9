"""Makes the sound that the rays stand for: noise that is shaped to their energy at each frequency and time.

The spectrum is split into overlapping sub-bands whose squared windows sum to 1. Each is handled as a complex signal
at a rate of its own width. Shaped noise would fluctuate, and would interfere with the image sources, by more than a
listener can notice in T30 or C80. So a few rounds adjust the noise until its sum with the images has the traced energy.
The images are never changed, and no noise appears where the rays brought no energy.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from ringd_kernels.util.arrays import Float32Array, Float64Array

from .spectrogram import Spectrogram

Complex64Array = NDArray[np.complex64]

_THIRD = 0.26  # a sub-band's centre is this much above the last, within the limits below
_MIN_SPACING, _MAX_SPACING = 40.0, 1000.0  # hertz; narrower would smear time, and wider would blur the air's loss
_ROUNDS = 3
_SMOOTHING = np.hanning(11)[1:-1].astype(np.float32)  # the energy is matched over this many samples of a sub-band
_MAX_CREST = 3  # the noise stays within this many times the amplitude that the rays give
_TINY = np.float32(1e-30)


@dataclass(frozen=True, eq=False)
class _SubBand:
    centre: float
    bins: slice
    window: Float32Array
    size: int  # samples in a period

    def extract(self, spectrum: Complex64Array) -> Complex64Array:
        signal: Complex64Array = fft.ifft(spectrum[self.bins] * self.window, self.size, norm="ortho", overwrite_x=True)
        return signal

    def add(self, signal: Complex64Array, spectrum: Complex64Array) -> None:
        spectrum[self.bins] += fft.fft(signal, norm="ortho", overwrite_x=True)[: len(self.window)] * self.window


class LateSound:
    """Shapes spectra whose bins are 1/period apart. Up to `top` hertz, the result does not depend on `top`."""

    def __init__(self, period: float, top: float) -> None:
        self._period = period
        self._bands = list(_sub_bands(period, top))
        self.count = self._bands[-1].bins.stop  # of the bins in a spectrum

    def white_noise(self, seed: int, row: int) -> Complex64Array:
        """Draw the spectrum of a receiver's noise, with a mean power of 1."""
        generator = np.random.default_rng([seed % 2**64, row])
        return np.asarray(generator.standard_normal(2 * self.count, np.float32).view(np.complex64) * 0.5**0.5)

    def shape(self, noise: Complex64Array, sound: Spectrogram, images: Complex64Array) -> Complex64Array:
        """Turn white noise into the spectrum that adds the rays' energy to the spectrum of the `images`."""
        centres = np.array([band.centre for band in self._bands])
        late, targets = np.zeros_like(noise), []
        for band, by_bin in zip(self._bands, sound.rays(centres), strict=True):
            [amplitudes] = sound.amplitudes(np.array([band.centre]))
            step = self._period / band.size
            rays = _rebin(by_bin, step / sound.bin_seconds, band.size)
            band.add(band.extract(noise) * np.sqrt(rays * band.size), late)
            specular = _scatter(amplitudes**2, sound.image_times / step, band.size)
            power = band.window @ band.window
            targets.append(_Target(band.extract(images), power * rays, power * specular))
        for _ in range(_ROUNDS):
            last, late = late, np.zeros_like(late)
            for band, target in zip(self._bands, targets, strict=True):
                band.add(target.approach(band.extract(last)), late)
        return late


class _Target:
    """The energy that one sub-band should have at each of its samples."""

    def __init__(self, images: Complex64Array, rays: Float32Array, specular: Float32Array) -> None:
        self._images = images
        self._energy = _smooth(rays + specular)
        self._least = self._energy / 100 + _TINY
        self._limit = _MAX_CREST * np.sqrt(np.convolve(rays, np.array([0.25, 0.5, 0.25], np.float32), "same"))

    def approach(self, noise: Complex64Array) -> Complex64Array:
        total = self._images + noise
        total *= np.sqrt(self._energy / np.maximum(_smooth(np.abs(total) ** 2), self._least))
        total -= self._images
        total *= self._limit / (np.maximum(np.abs(total), self._limit) + _TINY)
        return total


def _sub_bands(period: float, top: float) -> Iterator[_SubBand]:
    centres = [0.0, 30.0]
    while len(centres) < 4 or centres[-4] < top:  # each round carries an influence on to the next sub-band
        centres.append(centres[-1] + min(max(_THIRD * centres[-1], _MIN_SPACING), _MAX_SPACING))
    edges = [round(centre * period) for centre in centres]
    for centre, start, middle, stop in zip(centres[1:], edges, edges[1:], edges[2:], strict=False):
        rising = np.interp(np.arange(start, stop), [start, middle, stop], [0, 1, 0])
        window = np.sin(np.pi / 2 * np.sin(np.pi / 2 * rising) ** 2).astype(np.float32)
        yield _SubBand(centre, slice(start, stop), window, fft.next_fast_len(max(stop - start, len(_SMOOTHING))))


def _rebin(energies: Float64Array, step: float, size: int) -> Float32Array:
    """Share a histogram's energy among samples that are `step` bins apart."""
    remaining = np.append(np.cumsum(energies[::-1])[::-1], 0)  # summed from the end, which keeps a weak tail exact
    edges = np.interp((np.arange(size + 1) - 0.5) * step, np.arange(len(remaining)), remaining)
    shares = edges[:-1] - edges[1:]
    return np.where(shares > _TINY, shares, 0).astype(np.float32)


def _scatter(energies: Float64Array, places: Float64Array, size: int) -> Float32Array:
    """Share each energy between the two samples on either side of its place."""
    before, beyond = places.astype(int), places % 1
    shares = np.bincount(before % size, energies * (1 - beyond), size)
    shares += np.bincount((before + 1) % size, energies * beyond, size)
    return shares.astype(np.float32)


def _smooth(energies: Float32Array) -> Float32Array:
    return np.asarray(np.convolve(energies, _SMOOTHING, "same"), np.float32)
