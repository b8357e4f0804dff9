"""The transfer function of image sources, with exact delays and with gains that add no delay."""

import math

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.util.arrays import Float64Array

from .image_gridding import gridded_spectrum
from .spectrogram import Spectrogram

_BLOCK_HERTZ = 24  # an image's gain is linear in frequency over a block of this width
_IMAGES_AT_ONCE = 256
_MANY_IMAGES = 4096  # above which an FFT is quicker


def image_spectrum(sound: Spectrogram, images: NDArray[np.intp], period: float, count: int) -> NDArray[np.complex64]:
    """Sum some of the image sources at the first `count` multiples of 1/period.

    A frequency is a block's start plus an offset. A delay's phase is then the product of two small tables, and the
    sum over the images is a matrix product.
    """
    if len(images) > _MANY_IMAGES:
        return gridded_spectrum(sound, images, period, count)
    size = math.ceil(_BLOCK_HERTZ * period)
    starts, offsets = np.arange(math.ceil(count / size) + 1) * size / period, np.arange(size) / period
    rise = np.arange(size, dtype=np.float32) / size
    spectrum = np.zeros((len(starts) - 1, size), np.complex64)
    for first in range(0, len(images), _IMAGES_AT_ONCE):
        some = images[first : first + _IMAGES_AT_ONCE]
        times, gains = sound.image_times[some], sound.amplitudes(starts, some).astype(np.float32)
        to_start, within = _delays(starts[:-1], times), _delays(offsets, times).T
        spectrum += (gains[:-1] * to_start) @ (within * (1 - rise)) + (gains[1:] * to_start) @ (within * rise)
    return spectrum.ravel()[:count]


def _delays(frequencies: Float64Array, times: Float64Array) -> NDArray[np.complex64]:
    turns = np.outer(frequencies, times)
    radians = (math.tau * (turns - turns.round())).astype(np.float32)
    return np.asarray(np.cos(radians) - 1j * np.sin(radians), np.complex64)
