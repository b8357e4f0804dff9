"""The image sources of some channels, and their spectra. A lane is a channel."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.boxes.rooms import Boxes
from ringd_kernels.boxes.synthesis import SynthesisPlan
from ringd_kernels.util import jit
from ringd_kernels.util.arrays import Float32Array, Float64Array

from .functions import TINY, blend, exp, inlined, phasor
from .lanes import LANES, Lanes, Real, allocate, complexes, reals, spread, where

_BLOCK_HERTZ, _MAX_BLOCK = 24, 32  # an image's gain is linear in frequency over a block of bins that is no wider
_FAINT = TINY**0.5  # as an amplitude

# The fields of an image. `TIME` is its arrival in seconds. Its phase changes by `DELAY` turns from bin to bin, and by
# `STRIDE` from block to block. `TURNS` and `GAIN` are its phase and amplitude at the frequency that is being worked on.
TIME, DELAY, STRIDE, TURNS, GAIN = range(5)


def image_places(cells: NDArray[np.integer], box: NDArray[np.void]) -> Float64Array:
    """Return where a box's source lies in each of some mirrored copies of the box."""
    return np.asarray(cells * box["size"] + np.where(cells % 2, box["size"] - box["source"], box["source"]))


def image_hits(cells: NDArray[np.integer]) -> NDArray[np.integer]:
    """Return how often each of the six faces has mirrored each image."""
    return np.asarray(abs(np.stack([cells, cells + 1], axis=2) // 2).reshape(-1, 6))


class Images:
    """Not thread-safe. `find` places the images of some channels, and the other methods then use them."""

    def __init__(self, plan: SynthesisPlan) -> None:
        count = len(plan.images)
        self._plan, self._block = plan, min(int(np.ceil(plan.period * _BLOCK_HERTZ)), _MAX_BLOCK)
        self._hits = image_hits(plan.images)
        self._fields, self._amplitudes = allocate(count, 5), allocate(count, len(plan.nearest))
        self._within = allocate(count, self._block, 2)

    def find(self, boxes: Boxes, rooms: NDArray[np.intp], microphones: NDArray[np.void]) -> None:
        plan, box = self._plan, boxes.rooms[rooms]
        distances = np.linalg.norm(image_places(plan.images[:, None], box) - microphones["position"], axis=2)
        times = np.minimum(distances / plan.sound_speed, plan.duration)
        self._fields[:, TIME], self._fields[:, DELAY] = times, -times / plan.period
        self._fields[:, STRIDE] = -times / plan.period * self._block % 1
        self._fields[:, GAIN] = (times < plan.duration) / distances
        mirrored = box["sign"][:, None] * np.sqrt(boxes.reflectance[rooms] * (1 - boxes.scattering[rooms]))
        by_face = np.ascontiguousarray(mirrored[:, plan.nearest].T, np.float32)
        _find_amplitudes(self._hits, by_face, self._fields, self._amplitudes)

    def spectrum(self, target: Float32Array) -> None:
        target[:] = 0
        _sum_spectra(self._plan.tones, self._fields, self._amplitudes, self._within, target)

    def add_energies(self, energies: Float32Array) -> None:
        """Add each image's energy to the two samples of each sub-band on either side of its time."""
        _add_energies(self._plan.sub_bands, self._plan.period, self._fields, self._amplitudes, energies)


@jit.loop
def _find_amplitudes(hits: Any, by_face: Float32Array, fields: Float32Array, amplitudes: Float32Array) -> None:
    """Find each image's amplitude in each band, from its distance and the faces that have mirrored it."""
    mirrored = reals(by_face)
    for image in range(len(hits)):
        for level in range(amplitudes.shape[1]):
            amplitude = reals(fields)[image, GAIN]
            for face in range(6):
                for _ in range(hits[image, face]):
                    amplitude *= mirrored[face, level]
            reals(amplitudes)[image, level] = amplitude


@inlined
def _amplitude(image: Lanes, by_level: Lanes, tone: Any) -> Real:
    amplitude = blend(by_level, tone) * exp(max(image[TIME] * -tone.air, -40))
    return where(abs(amplitude) > _FAINT, amplitude, 0)


@jit.loop
def _sum_spectra(
    tones: Any, fields: Float32Array, amplitudes: Float32Array, table: Float32Array, spectrum: Float32Array
) -> None:
    """Add every image to the spectrum, a block of bins at a time.

    A bin is a block's start plus an offset, so an image's phase there is the product of two phasors.
    """
    images, by_level, within, block = reals(fields), reals(amplitudes), complexes(table), table.shape[1]
    for number in range(len(images)):
        image = images[number]
        image[TURNS], image[GAIN] = spread(0), _amplitude(image, by_level[number], tones[0])
        for i in range(block):
            within[number, i] = phasor(image[DELAY] * i)
    for first in range(0, len(tones), block):
        bins, last = complexes(spectrum[first : first + block]), tones[min(first + block, len(tones) - 1)]
        for number in range(len(images)):
            image, offsets = images[number], within[number]
            start, turns = phasor(image[TURNS]), image[TURNS] + image[STRIDE]
            gain = _amplitude(image, by_level[number], last)
            value, slope = start * image[GAIN], start * ((gain - image[GAIN]) * (1 / block))
            image[TURNS], image[GAIN] = turns - np.floor(turns), gain
            for i in range(len(bins)):
                bins[i] += value * offsets[i]
                value += slope


@jit.loop
def _add_energies(
    bands: Any, period: float, fields: Float32Array, amplitudes: Float32Array, energies: Float32Array
) -> None:
    images, by_level = reals(fields), reals(amplitudes)
    for band in bands:
        samples, size = energies[band.first :], np.int64(band.size)
        for number in range(len(images)):
            images[number, GAIN] = _amplitude(images[number], by_level[number], band.tone)
        for image in fields:
            for lane in range(LANES):
                place, energy = image[TIME, lane] * (size / period), image[GAIN, lane] * image[GAIN, lane]
                before = int(place)
                samples[before, lane] += energy * (before + 1 - place)
                samples[before + 1 if before + 1 < size else 0, lane] += energy * (place - before)
