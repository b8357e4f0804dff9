"""Turns an echogram's few bands into energy at every frequency and time, with the absorption of the air."""

import math
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ringd.direction.aimed import OMNI, Aimed
from ringd_client.models import Air
from ringd_kernels.boxes.synthesis import FIT_ROUNDS, MAX_CORRECTION, STRIDE, TREND_BINS
from ringd_kernels.util.arrays import Float32Array, Float64Array

from ..air_absorption import attenuation
from ..bands import Band, bands_around
from ..measures.iso3382 import ONSET
from .echogram import QUARTERS, RAY_DIRECTIONS, Echogram

NODES = 1000 * 10 ** ((np.arange(-68, 60) + 0.5) / 40)  # twelfths of an octave, at which a band is integrated
_ORDER = 5  # of the filter that weights them, between the gentlest and the steepest that analysers use
_TINY = 1e-100


class Energy(NamedTuple):
    """The energy of one band."""

    rays: Float64Array  # in each bin
    images: Float64Array  # from each image source


class Spectrogram:
    """The sound at one receiver's place, in units of the free field at 1 m."""

    def __init__(
        self, echogram: Echogram, duration: float, sound_speed: float, air: Air | None, source: Aimed = OMNI
    ) -> None:
        self.sound_speed, self.source, self._weather, self._echogram = sound_speed, source, air, echogram
        self._bands = bands_around(echogram.frequencies)
        self._centres = np.array([band.centre for band in self._bands])
        nearest = self._nearest(self._centres)

        self.bin_seconds = echogram.bin_seconds
        bins = max(math.ceil(round(duration / self.bin_seconds, 6)), 1)
        energy = np.asarray(echogram.energy[nearest, :bins], np.float64)
        self._energy = np.pad(energy, ((0, 0), (0, bins - energy.shape[1])))
        self._bin_times = (np.arange(bins) + 0.5) * self.bin_seconds

        self._in_time = in_time = echogram.times < duration
        self.image_times = np.asarray(echogram.times[in_time], np.float64)
        self._amplitudes = np.asarray(echogram.amplitudes[in_time][:, nearest], np.float64)

        self._coarse_times = np.arange(math.ceil(bins / STRIDE) + 1) * STRIDE * self.bin_seconds
        self._air = np.exp(-2 * np.outer(self._air_decay(NODES), self._coarse_times))

    @property
    def first_ray(self) -> float:
        """The time at which the rays' energy begins, which is infinite if they bring none."""
        [heard] = np.nonzero(self._energy.any(axis=0))
        return float(heard[0] * self.bin_seconds) if len(heard) else math.inf

    @property
    def has_ray_directions(self) -> bool:
        return self._echogram.rays is not None

    @cached_property
    def image_directions(self) -> Float64Array:
        assert self._echogram.directions is not None
        return self._echogram.directions[self._in_time]

    @cached_property
    def image_departures(self) -> Float64Array:
        assert self._echogram.departures is not None
        return self._echogram.departures[self._in_time]

    def ends(self, receiver: Aimed, images: NDArray[np.intp]) -> list[tuple[Aimed, Float64Array]]:
        """Return the source and the receiver, if they are directional, each with its directions to some images."""
        ends = [] if self.source.is_omni else [(self.source, self.image_departures[images])]
        return ends if receiver.is_omni else [*ends, (receiver, self.image_directions[images])]

    def frames(self, times: NDArray[np.floating] | None = None) -> NDArray[np.uint8]:
        """Return the frame of `shares` that holds at each of some times, by default those of the bins."""
        assert self._echogram.rays
        bins = (self._bin_times if times is None else times) / self.bin_seconds
        return self._echogram.rays.frames.take(bins.astype(np.intp), mode="clip")

    def shares(self, frequencies: Float64Array) -> Float32Array:
        """Return the share of the rays' energy that comes from each cell, by frequency, frame and cell."""
        assert self._echogram.rays
        return self._echogram.rays.shares[self._nearest(frequencies)]

    def amplitudes(self, frequencies: Float64Array, images: NDArray[np.intp] | slice = slice(None)) -> Float64Array:
        """Return the amplitudes of some image sources, by frequency and image, as if the source had no direction."""
        air = np.exp(-np.outer(self._air_decay(frequencies), self.image_times[images]))
        return np.asarray(self._blend(frequencies) @ self._amplitudes[images].T * air)

    def emitted(self, frequencies: Float64Array, weights: Float64Array) -> Float64Array | float:
        """Return the power that the source sends toward each image, as a mean over some weighted frequencies."""
        if self.source.is_omni:
            return 1.0
        return self.source.power(self.image_departures, frequencies, weights, self.sound_speed)

    def rays(self, frequencies: Float64Array) -> Float64Array:
        """Return the rays' energy, by frequency and bin."""
        blend, (trend, detail) = self._blend(frequencies), self._trend_and_detail
        air = 2 * np.outer(self._air_decay(frequencies), self._bin_times)
        return np.asarray(blend @ detail * np.exp(blend @ trend - air))

    def broadband(self, band: Band) -> Energy:
        """Return the mean energy of all the bands, with the directivity that the source has in one of them."""
        return Energy(self._energy.mean(axis=0), np.square(self._amplitudes).mean(axis=1) * self.emitted(*band.nodes))

    def onset(self, energy: Energy) -> float:
        """Return the time of the first sound that is within 20 dB of the strongest."""
        times = np.r_[self.image_times, self._bin_times - self.bin_seconds / 2]
        energies = np.r_[energy.images, energy.rays]
        return float(times[energies >= ONSET**2 * energies.max()].min())

    def colour(self, receiver: Aimed) -> Float64Array | float:
        """Return how a receiver weights the frequencies of a diffuse field, for `in_band`."""
        if receiver.pattern.flat:
            return 1.0
        power = receiver.power(RAY_DIRECTIONS[::QUARTERS], NODES[:, None], np.ones((len(NODES), 1)), self.sound_speed)
        return np.asarray(power.mean(axis=1) + _TINY)

    def in_band(self, band: Band, colour: Float64Array | float = 1.0) -> Energy:
        """Return a band's energy. A receiver's `colour` only weights the air's loss within the band."""
        if band.fraction > self._bands[0].fraction:
            centre = np.array([band.centre])
            rays, images = self.rays(centre)[0], self.amplitudes(centre)[0] ** 2
            counted = self._air_decay(centre)[0]
        else:
            shares = np.where((band.lower < self._centres) & (self._centres < band.upper), self._centres, 0)
            shares /= shares.sum()
            rays, images, counted = shares @ self._energy, self._amplitudes**2 @ shares, 0
        # The air absorbs much more at the top of a high band than at its bottom, so its loss is a mean over the band.
        weights = filter_weights(band) * colour
        air = np.log(weights @ self._air / weights.sum() + _TINY) + 2 * counted * self._coarse_times
        air = np.minimum(air, -math.log(_TINY))
        return Energy(
            rays * np.exp(np.interp(self._bin_times, self._coarse_times, air)),
            images * np.exp(np.interp(self.image_times, self._coarse_times, air)) * self.emitted(*band.nodes),
        )

    def _air_decay(self, frequencies: Float64Array) -> Float64Array:
        """Return the loss of amplitude at some frequencies, in nepers per second."""
        air = self._weather
        return attenuation(air, frequencies) * self.sound_speed if air else np.zeros(len(frequencies))

    def _nearest(self, frequencies: Float64Array) -> NDArray[np.intp]:
        """Return the number of the traced band that is nearest to each frequency."""
        return np.asarray(np.abs(np.log(frequencies[:, None] / self._echogram.frequencies)).argmin(axis=1))

    def _blend(self, frequencies: Float64Array) -> Float64Array:
        """Return the weights, by frequency and band, that interpolate smoothly between the bands' centres."""
        numbers = np.arange(len(self._centres))
        places = np.interp(np.log(np.maximum(frequencies, 1)), np.log(self._centres), numbers)
        nearness = np.maximum(1 - np.abs(places[:, None] - numbers), 0)
        return np.asarray(nearness**2 * (3 - 2 * nearness))

    @cached_property
    def _trend_and_detail(self) -> tuple[Float64Array, Float64Array]:
        """Split each band's energy into the logarithm of a smooth trend, and the fine detail that multiplies it.

        Trends are interpolated as logarithms, so that the decay rate changes smoothly with frequency. A band's filter
        then also hears some of a slower neighbour. So the trends are corrected until it hears what was traced.
        """
        window = np.hanning(TREND_BINS + 2)[1:-1]
        smooth = ndimage.convolve1d(self._energy, window / window.sum(), mode="nearest")
        smooth = np.maximum(smooth, 1e-8 * smooth.max(axis=0) + _TINY)
        trend = np.log(smooth)

        filters, blend = np.array([filter_weights(band) for band in self._bands]), self._blend(NODES)
        coarse, air = trend[:, ::STRIDE], self._air[:, :-1] + _TINY
        traced = coarse + np.log(filters @ air)
        correction = np.zeros_like(coarse)
        for _ in range(FIT_ROUNDS):
            heard = np.log(filters @ (np.exp(blend @ (coarse + correction)) * air))
            correction = (correction + traced - heard).clip(-MAX_CORRECTION, MAX_CORRECTION)
        return trend + correction.repeat(STRIDE, axis=1)[:, : trend.shape[1]], self._energy / smooth


@cache
def filter_weights(band: Band) -> Float64Array:
    """Return the share that each of the nodes has in a band's energy, when the spectrum is flat."""
    weights = band.power_gain(NODES, _ORDER) * NODES
    return np.asarray(weights / weights.sum())
