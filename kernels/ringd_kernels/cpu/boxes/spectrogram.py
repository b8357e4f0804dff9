"""Turns a room's few bands into energy at any frequency, as `acoustics/spectrogram.py` does for one receiver."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ringd_kernels.boxes.synthesis import FIT_ROUNDS, MAX_CORRECTION, STRIDE, TREND_BINS, SynthesisPlan
from ringd_kernels.raytracing.request import BIN_SECONDS
from ringd_kernels.util.arrays import Float32Array, Float64Array

_TINY = 1e-100
_WINDOW = np.hanning(TREND_BINS + 2)[1:-1] * 2 / (TREND_BINS + 1)


class Spectrograms:
    """Holds what all the rooms of a plan share."""

    def __init__(self, plan: SynthesisPlan) -> None:
        levels, tones, times = len(plan.nearest), plan.sub_bands["tone"], np.arange(plan.bins) * BIN_SECONDS
        self._plan, self._to_nodes, self._to_bands = plan, blend(plan.nodes, levels), blend(tones, levels)
        self._node_air = np.exp(-2 * np.outer(plan.nodes["air"], times[::STRIDE])) + _TINY
        self._heard_air = np.log(plan.filters @ self._node_air)
        self._band_air = 2 * np.outer(tones["air"], times + BIN_SECONDS / 2)

    def rays(self, traced: Float32Array) -> Float64Array:
        """Return the rays' energy by receiver, sub-band and bin, given that in each traced band."""
        energy = traced[:, self._plan.nearest].astype(np.float64)
        smooth = ndimage.convolve1d(traced, _WINDOW, output=np.float64, mode="nearest")[:, self._plan.nearest]
        smooth = np.maximum(smooth, 1e-8 * smooth.max(axis=1, keepdims=True) + _TINY)
        trend = np.log(smooth)
        coarse = trend[..., ::STRIDE]
        correction = np.zeros_like(coarse)
        for _ in range(FIT_ROUNDS):
            heard = np.log(self._plan.filters @ (np.exp(self._to_nodes @ (coarse + correction)) * self._node_air))
            correction = (correction + coarse + self._heard_air - heard).clip(-MAX_CORRECTION, MAX_CORRECTION)
        trend += correction.repeat(STRIDE, axis=2)[..., : trend.shape[2]]
        return np.asarray(self._to_bands @ (energy / smooth) * np.exp(self._to_bands @ trend - self._band_air))


def blend(tones: NDArray[np.void], levels: int) -> Float64Array:
    """Return the weight of each level in each of some tones."""
    return np.asarray(np.maximum(1 - abs((tones["level"] + tones["rise"].astype(float))[:, None] - range(levels)), 0))
