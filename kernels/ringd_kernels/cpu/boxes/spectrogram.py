"""Turns a few bands into energy at any frequency, as `acoustics/rays/spectrogram.py` does. A lane is a channel."""

from typing import Any

import numpy as np

from ringd_kernels.boxes.synthesis import FIT_ROUNDS, MAX_CORRECTION, STRIDE, TREND_BINS, SynthesisPlan
from ringd_kernels.raytracing.request import BIN_SECONDS
from ringd_kernels.util import jit
from ringd_kernels.util.arrays import Float32Array, Float64Array

from .functions import TINY, blend, exp, log, stage
from .lanes import Lanes, allocate, reals, spread, where

_REACH = TREND_BINS // 2
_WINDOW = (np.hanning(TREND_BINS + 2)[1:-1] * 2 / (TREND_BINS + 1)).astype(np.float32)
_LEAST_AIR = 1e-100
_LEAST_WEIGHT = 1e-20  # which cannot matter, since fitted levels are within 10¹³ of each other


class Spectrogram:
    """Not thread-safe, since it has scratch memory."""

    def __init__(self, plan: SynthesisPlan) -> None:
        levels, nodes = plan.filters.shape
        self._plan, self._levels = plan, allocate(2, plan.bins, levels)
        self._fit = np.empty(nodes), np.empty((levels, nodes), np.float32), allocate(levels), allocate(nodes)
        self._by_bin = allocate(plan.bins)

    def rays(self, traced: Float32Array, energies: Float32Array) -> None:
        """Fill in the rays' energy at each sample of each sub-band, given that by traced band and bin."""
        plan, (trend, detail) = self._plan, self._levels
        _split(np.pad(traced[plan.nearest], ((0, 0), (_REACH, _REACH), (0, 0)), "edge"), trend, detail)
        _fit(plan.nodes, plan.filters, trend, *self._fit)
        _sample(plan.sub_bands, plan.period, trend, detail, self._by_bin, energies)


@jit.loop
def _split(padded: Float32Array, trends: Float32Array, details: Float32Array) -> None:
    """Split each level's energy into the logarithm of a smooth trend, and the fine detail that multiplies it."""
    energy = reals(padded)
    for time_bin in range(len(trends)):
        trend, detail, most = reals(trends[time_bin]), reals(details[time_bin]), spread(0)
        for level in range(len(trend)):
            near, total = energy[level, time_bin:], spread(0)
            for tap in range(TREND_BINS):
                total += near[tap] * _WINDOW[tap]
            trend[level], most = total, max(most, total)
        for level in range(len(trend)):
            smooth = max(trend[level], max(most, 1e8 * TINY) * 1e-8)
            trend[level], detail[level] = log(smooth), energy[level, time_bin + _REACH] / smooth


@jit.loop
def _fit(
    nodes: Any,
    filters: Float64Array,
    trends: Float32Array,
    air: Float64Array,
    weights: Float32Array,
    of_levels: Float32Array,
    of_nodes: Float32Array,
) -> None:
    """Correct the trends until each level's filter hears what was traced. The loudest level counts as 1 meanwhile."""
    trend, fitted, at_nodes = reals(trends), reals(of_levels), reals(of_nodes)
    for first in range(0, len(trend), STRIDE):
        _weigh_nodes(nodes, filters, first * BIN_SECONDS, air, weights)
        traced, loudest = trend[first], trend[first, 0]
        for level in range(len(fitted)):
            loudest = max(loudest, traced[level])
        for level in range(len(fitted)):
            fitted[level] = traced[level] - loudest
        for _ in range(FIT_ROUNDS):
            for node in range(len(nodes)):
                at_nodes[node] = exp(blend(fitted, nodes[node]))
            for level in range(len(fitted)):
                start = traced[level] - loudest
                correction = fitted[level] - log(_weighted(at_nodes, weights[level]))
                fitted[level] = start + min(max(correction, -MAX_CORRECTION), MAX_CORRECTION)
        for level in range(len(fitted)):
            correction = fitted[level] + loudest - traced[level]
            for time_bin in range(first, min(first + STRIDE, len(trend))):
                trend[time_bin, level] += correction


@stage
def _weigh_nodes(nodes: Any, filters: Float64Array, seconds: float, air: Float64Array, weights: Float32Array) -> None:
    """Find each node's share in what each filter hears of a flat spectrum, after so long in the air."""
    for node in range(len(nodes)):
        air[node] = np.exp(-2 * seconds * nodes[node].air) + _LEAST_AIR
    for level in range(len(filters)):
        total = 0.0
        for node in range(len(nodes)):
            total += filters[level, node] * air[node]
        for node in range(len(nodes)):
            weights[level, node] = max(filters[level, node] * air[node] * (1 / total), _LEAST_WEIGHT)


@stage
def _weighted(values: Lanes, weights: Float32Array) -> Any:
    """Return a dot product, whose length must be a multiple of four. Four partial sums let the additions overlap."""
    a = b = c = d = spread(0)
    for quarter in range(len(values) // 4):
        i = 4 * quarter
        a, b = a + values[i] * weights[i], b + values[i + 1] * weights[i + 1]
        c, d = c + values[i + 2] * weights[i + 2], d + values[i + 3] * weights[i + 3]
    return a + b + c + d


@jit.loop
def _sample(
    bands: Any,
    period: float,
    trends: Float32Array,
    details: Float32Array,
    scratch: Float32Array,
    energies: Float32Array,
) -> None:
    """Fill in each sub-band's energy, with the air's loss, by summing the bins that each of its samples covers."""
    trend, detail, by_bin = reals(trends), reals(details), reals(scratch)
    for band in bands:
        for time_bin in range(len(by_bin)):
            air = 2 * band.tone.air * (time_bin + 0.5) * BIN_SECONDS
            by_bin[time_bin] = blend(detail[time_bin], band.tone) * exp(blend(trend[time_bin], band.tone) - air)
        samples, step = reals(energies[band.first :]), period / band.size / BIN_SECONDS
        start = 0.0
        for i in range(band.size):
            time_bin, stop, total = int(start), min((i + 0.5) * step, len(by_bin)), spread(0)
            while start < stop:
                end = min(stop, time_bin + 1.0)
                total += by_bin[time_bin] * (end - start)
                start, time_bin = end, time_bin + 1
            samples[i] = where(total > TINY, total, 0)
