"""Joins a room's wave band to its geometric sound, as `cuda/boxes/crossover.cuh` does."""

import math

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.boxes.rooms import Boxes
from ringd_kernels.boxes.synthesis import COINCIDENT, SynthesisPlan

from .images import image_hits, image_places


def cross_over(box: Boxes, plan: SynthesisPlan, early: NDArray[np.complex64], late: NDArray[np.complex64]) -> None:
    """Put one room's wave band into the spectra of its early and late sound, which have a row for each receiver.

    The spectra have already passed the low-pass that ends the whole band. The direct sound is in phase with the waves,
    so it keeps the complement of their filter. The images keep that of its gain, and the late sound that of its power.
    """
    [microphones], [low_band], overlap = box.microphones, box.low_bands, slice(len(plan.lags))
    taken, lowpass = plan.crossovers[microphones["crossover"]], plan.lowpasses[microphones["lowpass"], overlap]
    gain, share = np.minimum(abs(taken), 1), taken * lowpass.conj() / np.maximum(abs(lowpass), 0.5) ** 2
    direct = lowpass * _direct_sound(box, plan)
    lag = np.exp(-1j * microphones["lag"][:, None] * plan.lags)
    early[:, overlap] = (early[:, overlap] - direct) * (1 - gain) + direct * (1 - share) * lag
    early[:, : low_band.shape[1]] += low_band * taken[:, : low_band.shape[1]]
    late[:, overlap] *= np.sqrt(1 - gain**2)


def _direct_sound(box: Boxes, plan: SynthesisPlan) -> NDArray[np.complex128]:
    """Return each receiver's direct sound within the overlap. At a wall, that includes the images that coincide."""
    [room], [microphones] = box.rooms, box.microphones
    places, hits = image_places(plan.images, room), image_hits(plan.images)[:, None]
    distances, tones = microphones["distance"][:, None], plan.tones[: len(plan.lags)]
    coincide = np.linalg.norm(places - microphones["position"][:, None], axis=2) <= COINCIDENT * distances
    mirrored = np.sqrt(box.reflectance[0] * (1 - box.scattering[0]))[plan.nearest]
    levels = coincide @ (mirrored**hits).prod(axis=2)
    gains = levels[:, tones["level"]] * (1 - tones["rise"]) + levels[:, tones["level"] + 1] * tones["rise"]
    times, rates = distances / plan.sound_speed, tones["air"] + 1j * math.tau / plan.period * np.arange(len(tones))
    return np.asarray(gains * np.exp(-times * rates) * (times < plan.duration) / distances)
