"""The transfer function of image sources, with exact delays and with gains that add no delay."""

import math

import numpy as np
from numpy.typing import NDArray

from ringd.direction.aimed import Aimed
from ringd.direction.patterns import Gains
from ringd.direction.spectra import delay
from ringd_kernels.util.cancellation import raise_if_cancelled
from ringd_kernels.util.intmath import spans

from .image_gridding import gridded_spectrum
from .spectrogram import Spectrogram

_BLOCK_HERTZ = 24  # an image's gain is linear in frequency over a block of at most this width
_BLOCK_TURNS = 0.06  # the most that a pattern's phase may turn within a block, which leaves errors 35 dB down
_GAINS_AT_ONCE = 1 << 18
_MANY_IMAGES = 4096  # above which an FFT is quicker
_EARLIEST = 1024  # above `_MANY_IMAGES`, only so many of the earliest images get a pattern's whole phase


def image_spectrum(
    sound: Spectrogram, images: NDArray[np.intp], receiver: Aimed, period: float, count: int
) -> NDArray[np.complex64]:
    """Sum some of the image sources in each of a receiver's channels, at the first `count` multiples of 1/period.

    The latencies of the source and of the receiver are left out.
    """
    if len(images) <= _MANY_IMAGES:
        return _summed(sound, images, receiver, period, count)
    exact = 0 if sound.source.pattern.flat and receiver.pattern.flat else _EARLIEST
    earliest, rest = np.split(images[np.argsort(sound.image_times[images], kind="stable")], [exact])
    return _summed(sound, earliest, receiver, period, count) + gridded_spectrum(sound, rest, receiver, period, count)


def _summed(
    sound: Spectrogram, images: NDArray[np.intp], receiver: Aimed, period: float, count: int
) -> NDArray[np.complex64]:
    """Sum image sources one by one, with their exact delays.

    A frequency is a block's start plus an offset. A delay's phase is then the product of two small tables, and the
    sum over the images is a matrix product.
    """
    spread = sound.source.spread + receiver.spread
    size = math.ceil(period / max(1 / _BLOCK_HERTZ, spread / _BLOCK_TURNS))
    starts, offsets = np.arange(math.ceil(count / size) + 1) * size / period, np.arange(size) / period
    rise = np.arange(size, dtype=np.float32) / size
    spectrum = np.zeros((receiver.channels, len(starts) - 1, size), np.complex64)
    for span in spans(len(images), max(_GAINS_AT_ONCE // len(starts), 1)):
        raise_if_cancelled()
        some = images[span]
        gains: Gains = sound.amplitudes(starts, some).astype(np.float32)[None]
        to_start = delay(starts[:-1], sound.image_times[some])
        within: Gains = delay(sound.image_times[some], offsets)[None]
        for aimed, directions in sound.ends(receiver, some):
            pattern = aimed.aligned(directions, starts, sound.sound_speed)
            if aimed.pattern.flat:  # which can go into the smaller table
                within = within * pattern
            else:
                gains = gains * pattern.swapaxes(1, 2)
        at_edges = np.concatenate([gains[:, :-1] * to_start, gains[:, 1:] * to_start], axis=2)
        spectrum += at_edges @ np.concatenate([within * (1 - rise), within * rise], axis=1)
    return spectrum.reshape(receiver.channels, -1)[:, :count]
