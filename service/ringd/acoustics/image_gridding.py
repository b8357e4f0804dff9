"""The transfer function of very many image sources, by a non-uniform FFT.

Each image is spread over a few samples of a time grid, as a Gaussian. The grid's spectrum is then divided by the
Gaussian's. This is done with the images' gains at a series of frequencies, the nodes, and interpolated between those.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import fft, sparse

from ringd_kernels.util.arrays import Float64Array
from ringd_kernels.util.cancellation import raise_if_cancelled
from ringd_kernels.util.intmath import spans

from .spectrogram import Spectrogram

_TAPS, _OVERSAMPLING = 8, 2  # which leave errors about 70 dB down
_SHARPNESS = 3 * math.pi / (2 * _TAPS)  # the Gaussian is exp(−this × samples²)
_MIN_SPACING, _SPACING = 24.0, 0.06  # between nodes: in hertz, and as a share of their frequency
_NODES_AT_ONCE, _IMAGES_AT_ONCE = 8, 1 << 14


def gridded_spectrum(sound: Spectrogram, images: NDArray[np.intp], period: float, count: int) -> NDArray[np.complex64]:
    """Sum some of the image sources at the first `count` multiples of 1/period."""
    size, bins = fft.next_fast_len(2 * _OVERSAMPLING * count, real=True), np.arange(count)
    spreading, nodes = _spreading(sound.image_times[images] / period * size, size), _nodes(count / period)
    spectrum = np.zeros(count, np.complex64)
    for group in spans(len(nodes), _NODES_AT_ONCE):
        raise_if_cancelled()
        gains = np.empty((len(images), len(nodes[group])), np.float32)
        for some in spans(len(images), _IMAGES_AT_ONCE):
            gains[some] = sound.amplitudes(nodes[group], images[some]).T
        for node, at_node in zip(nodes[group], fft.rfft((spreading @ gains).T), strict=True):
            spectrum += np.interp(bins / period, nodes, nodes == node) * at_node[:count]
    spectrum /= math.sqrt(math.pi / _SHARPNESS) * np.exp(-((math.pi * bins / size) ** 2) / _SHARPNESS)
    return spectrum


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
