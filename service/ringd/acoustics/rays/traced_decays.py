"""Decays, LF and IACC from the energy of image sources and rays. They hold none of the noise of the samples."""

from collections.abc import Sequence

import numpy as np

from ringd.direction.aimed import OMNI, Aimed
from ringd.direction.patterns import Ambisonic
from ringd_kernels.util.arrays import Float64Array
from ringd_kernels.util.intmath import spans

from ..bands import FILTER_ORDER, Band
from ..measures.iso3382 import BandDecay
from ..measures.spaciousness import (
    EARLY_SECONDS,
    LATERAL_CHANNEL,
    LATERAL_FROM,
    interaural_correlation,
    lateral_fraction,
)
from .echogram import CELLS, QUARTERS, RAY_DIRECTIONS
from .spectrogram import Energy, Spectrogram

_ONSET_BAND = Band(1000)  # whose directivities decide which sound is the first to be heard
_SKIRTS, _CROSS_FREQUENCIES = 1.5, 64  # IACC is summed this far beyond a band's edges, at this many frequencies
_DIRECTIONS_AT_ONCE = 2048


def traced_decays(sound: Spectrogram, receiver: Aimed, bands: Sequence[Band], arrival: float) -> list[BandDecay]:
    """Return each band's decay. The image sources add in energy, and the bins are shifted to start at the onset."""
    is_ambisonic = isinstance(receiver.pattern, Ambisonic)
    microphone = OMNI if is_ambisonic else receiver
    onset = max(sound.onset(_heard(sound, sound.broadband(_ONSET_BAND), microphone, _ONSET_BAND)), arrival)
    decays, colour = [], sound.colour(microphone)
    for band in bands:
        energy = sound.in_band(band, colour)
        decay = _decay(sound, _heard(sound, energy, microphone, band), onset)
        early = _between(sound, energy, 0, onset + EARLY_SECONDS)
        if is_ambisonic:
            sideways = receiver.only(slice(LATERAL_CHANNEL, LATERAL_CHANNEL + 1))
            lateral = _heard(sound, _between(sound, early, onset + LATERAL_FROM, np.inf), sideways, band)
            decay.lf = lateral_fraction(*(part.rays.sum() + part.images.sum() for part in (lateral, early)))
        elif receiver.channels == 2:
            decay.iacc = _iacc(sound, early, receiver, band)
        decays.append(decay)
    return decays


def _heard(sound: Spectrogram, energy: Energy, receiver: Aimed, band: Band) -> Energy:
    """Weight a band's energy by a receiver's pattern, as a mean over its channels."""
    if receiver.is_omni:
        return energy
    rays, images = (
        receiver.power(directions, *band.nodes, sound.sound_speed)
        for directions in (RAY_DIRECTIONS, sound.image_directions)
    )
    [by_frame] = sound.shares(np.array([band.centre])) @ rays.reshape(CELLS, QUARTERS).mean(axis=1)
    return Energy(energy.rays * by_frame[sound.frames()], energy.images * images)


def _decay(sound: Spectrogram, energy: Energy, onset: float) -> BandDecay:
    (rays, images), step = energy, sound.bin_seconds
    first, shift = divmod(onset / step, 1)
    places = (first + np.floor((sound.image_times - onset) / step)).clip(0, len(rays) - 1).astype(int)
    shifted = (1 - shift) * rays + shift * np.r_[rays[1:], rays[-1]]
    shifted[0] += shift * rays[0]
    return BandDecay(shifted + np.bincount(places, images, len(rays)), 1 / step, min(int(first), len(rays) - 1))


def _between(sound: Spectrogram, energy: Energy, start: float, stop: float) -> Energy:
    """Keep the energy that arrives between two times."""
    edges = np.clip(np.arange(len(energy.rays) + 1), start / sound.bin_seconds, stop / sound.bin_seconds)
    return Energy(
        energy.rays * np.diff(edges), energy.images * (start <= sound.image_times) * (sound.image_times < stop)
    )


def _iacc(sound: Spectrogram, early: Energy, head: Aimed, band: Band) -> float | None:
    """Return the correlation of the ears, when the sound from each direction is unrelated to that from the others."""
    [shares], [images] = sound.shares(np.array([band.centre])), np.nonzero(early.images)
    by_cell = np.bincount(sound.frames(), early.rays, len(shares)) @ shares
    energies = np.r_[np.repeat(by_cell / QUARTERS, QUARTERS), early.images[images]]
    directions = np.concatenate([RAY_DIRECTIONS, sound.image_directions[images]])

    frequencies = np.linspace(band.lower / _SKIRTS, band.upper * _SKIRTS, _CROSS_FREQUENCIES)
    spectra = np.zeros((3, len(frequencies)), complex)
    for some in spans(len(directions), _DIRECTIONS_AT_ONCE):
        left, right = head.response(directions[some], frequencies, sound.sound_speed)
        spectra += energies[some] @ np.array([left.conj() * right, abs(left) ** 2, abs(right) ** 2])
    cross, *powers = spectra * band.power_gain(frequencies, FILTER_ORDER)
    totals: Float64Array = np.sum(powers, axis=1).real
    return interaural_correlation(frequencies, cross, totals)
