"""The transfer function of very many image sources, by a non-uniform FFT.

Each image is spread over a few samples of a time grid, as a Gaussian. The grid's spectrum is then divided by the
Gaussian's. This is done with the images' gains at a series of frequencies, the nodes, and interpolated between those.
A pattern that has phase turns too fast for that, so it counts as its magnitude and one delay for each direction.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import fft, sparse

from ringd.direction.aimed import Aimed
from ringd_kernels.util.arrays import Float64Array
from ringd_kernels.util.cancellation import raise_if_cancelled
from ringd_kernels.util.intmath import spans

from .spectrogram import Spectrogram

_TAPS, _OVERSAMPLING = 8, 2  # which leave errors about 70 dB down
_SHARPNESS = 3 * math.pi / (2 * _TAPS)  # the Gaussian is exp(−this × samples²)
_MIN_SPACING, _SPACING = 24.0, 0.06  # between nodes: in hertz, and as a share of their frequency
_NODES_AT_ONCE, _IMAGES_AT_ONCE = 8, 1 << 14


def gridded_spectrum(
    sound: Spectrogram, images: NDArray[np.intp], receiver: Aimed, period: float, count: int
) -> NDArray[np.complex64]:
    """Sum some of the image sources in each of a receiver's channels, at the first `count` multiples of 1/period."""
    size, bins = fft.next_fast_len(2 * _OVERSAMPLING * count, real=True), np.arange(count)
    times, nodes = np.tile(sound.image_times[images], (receiver.channels, 1)), _nodes(count / period)
    for aimed, directions in sound.ends(receiver, images):
        times += aimed.delays(directions, sound.sound_speed)
    spreadings = [_spreading(row / period * size % size, size) for row in times]
    spectra = np.zeros((receiver.channels, count), np.complex64)
    for group in spans(len(nodes), _NODES_AT_ONCE):
        raise_if_cancelled()
        gains = np.empty((receiver.channels, len(images), len(nodes[group])), np.float32)
        for some in spans(len(images), _IMAGES_AT_ONCE):
            gains[:, some] = sound.amplitudes(nodes[group], images[some]).T
            for aimed, directions in sound.ends(receiver, images[some]):
                response = aimed.response(directions, nodes[group], sound.sound_speed)
                gains[:, some] *= np.abs(response) if np.iscomplexobj(response) else response.real
        at_nodes = fft.rfft([(spreading @ each).T for spreading, each in zip(spreadings, gains, strict=True)])
        for node, at_node in zip(nodes[group], at_nodes.swapaxes(0, 1), strict=True):
            spectra += np.interp(bins / period, nodes, nodes == node) * at_node[:, :count]
    spectra /= math.sqrt(math.pi / _SHARPNESS) * np.exp(-((math.pi * bins / size) ** 2) / _SHARPNESS)
    return spectra


def _spreading(places: Float64Array, size: int) -> sparse.csc_array:
    """Return the matrix that spreads impulses, at these fractional samples, over a periodic grid."""
    taps = np.arange(1 - _TAPS // 2, 1 + _TAPS // 2, dtype=np.int32)
    weights = np.exp(-_SHARPNESS * np.subtract((places % 1)[:, None], taps, dtype=np.float32) ** 2)
    rows = (places.astype(np.int32)[:, None] + taps) % size
    starts = np.arange(0, rows.size + 1, _TAPS, dtype=np.int32)
    return sparse.csc_array((weights.ravel(), rows.ravel(), starts), (size, len(places)))


def _nodes(top: float) -> Float64Array:
    nodes = [0.0]
    while nodes[-1] < top:
        nodes.append(nodes[-1] + max(_MIN_SPACING, _SPACING * nodes[-1]))
    return np.array(nodes)
