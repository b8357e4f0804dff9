"""A box's image sources and their spectra, for all its receivers at once."""

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.boxes.rooms import Boxes
from ringd_kernels.boxes.synthesis import SynthesisPlan
from ringd_kernels.util import jit
from ringd_kernels.util.arrays import Float32Array, Float64Array

from .rays import f32, phasor
from .spectrogram import blend

_BLOCK_HERTZ = 24  # an image's gain is linear in frequency over a block of about this width


class ImageSums:
    """Holds what all the rooms of a plan share."""

    def __init__(self, plan: SynthesisPlan) -> None:
        self._plan, self._block = plan, int(np.ceil(plan.period * _BLOCK_HERTZ))
        edges = plan.tones.take(np.arange(0, len(plan.tones) + self._block, self._block), mode="clip")
        self._at_edges, self._at_centres = (
            (blend(tones, len(plan.nearest)).T.astype(f32), np.array(tones["air"]))
            for tones in (edges, plan.sub_bands["tone"])
        )
        self._hits = abs(np.stack([plan.images, plan.images + 1], axis=2) // 2).reshape(-1, 1, 6)  # at each face

    def of(self, boxes: Boxes, number: int) -> tuple[Float64Array, Float32Array, NDArray[np.complex64]]:
        """Return, for each receiver, its images' times, their energy in each sub-band, and their spectrum."""
        plan, room, cells = self._plan, boxes.rooms[number], self._plan.images
        places = cells * room["size"] + np.where(cells % 2, room["size"] - room["source"], room["source"])
        distances = np.linalg.norm(places - boxes.microphones[number]["position"][:, None], axis=2)
        times = np.minimum(distances / plan.sound_speed, plan.duration)
        mirrored = room["sign"] * np.sqrt(boxes.reflectance[number] * (1 - boxes.scattering[number]))
        gains = (mirrored**self._hits).prod(axis=2)[:, plan.nearest]
        amplitudes = (gains * ((times < plan.duration) / distances)[..., None]).astype(f32)
        at_edges, at_centres = (
            amplitudes @ weights * np.exp(np.maximum(times.astype(f32)[..., None] * -air, -40))
            for weights, air in (self._at_edges, self._at_centres)
        )
        return times, np.square(at_centres), self._spectra(times / plan.period, at_edges)

    def _spectra(self, delays: Float64Array, gains: Float32Array) -> NDArray[np.complex64]:
        """A bin is a block's start plus an offset, so the sum over the images is a product of two small matrices."""
        (receivers, images, edges), block = gains.shape, self._block
        starts = np.empty((receivers, 2 * images, edges - 1), np.complex64)
        within = np.empty((receivers, 2 * images, block), np.complex64)
        _fill_factors(delays, gains, starts.view(f32), within.view(f32))
        return np.asarray(starts.swapaxes(1, 2) @ within).reshape(receivers, -1)[:, : len(self._plan.tones)]


@jit.loop
def _fill_factors(delays: Float64Array, gains: Float32Array, starts: Float32Array, within: Float32Array) -> None:
    """Each image has two rows: one for its gain at the start of each block, and one for that at the end."""
    block = within.shape[2] // 2
    for receiver in range(len(delays)):
        for image in range(delays.shape[1]):
            delay, gain = -delays[receiver, image], gains[receiver, image]
            for end in range(2):
                row = starts[receiver, 2 * image + end]
                for i in range(len(row) // 2):
                    turns = delay * block * i
                    cosine, sine = phasor(f32(turns - np.floor(turns)))
                    row[2 * i], row[2 * i + 1] = cosine * gain[i + end], sine * gain[i + end]
                row = within[receiver, 2 * image + end]
                for i in range(block):
                    (cosine, sine), share = phasor(f32(delay * i)), i / block if end else 1 - i / block
                    row[2 * i], row[2 * i + 1] = cosine * share, sine * share
