"""Converts a source's signal from seconds and hertz to the steps that a kernel counts in."""

import math

import numpy as np

from ringd.errors import Invalid, TooLarge
from ringd_client.models import Gaussian, Ricker, Samples, Sine
from ringd_kernels.fdtd.io_tables import Waveform
from ringd_kernels.fdtd.sampled_signal import SampledSignal
from ringd_kernels.fdtd.structs import Wave

_MAX_RATIO = 1 << 16  # between two rates, which bounds the length of the filter


def waveform(signal: Sine | Ricker | Gaussian, dt: float) -> Waveform:
    if isinstance(signal, Gaussian):
        delay = 5 * signal.width if signal.delay is None else signal.delay
        return Waveform(Wave.GAUSSIAN, dt / signal.width, delay / dt)
    if signal.frequency * dt > 0.5:
        raise Invalid(
            f"signal.frequency: {signal.frequency:g} Hz is above half the step rate, {0.5 / dt:g} Hz; "
            "use a lower frequency or smaller cells"
        )
    if isinstance(signal, Sine):
        return Waveform(Wave.SINE, signal.frequency * dt)
    delay = 1.5 / signal.frequency if signal.delay is None else signal.delay
    return Waveform(Wave.RICKER, math.pi * signal.frequency * dt, delay / dt)


def sampled(signal: Samples, dt: float, most_steps: int) -> SampledSignal:
    """Resample a recording to one value a step. The filter prevents aliasing, and adds no delay."""
    return SampledSignal.of(np.array(signal.values, np.float32), steps_per_value(signal, dt, most_steps))


def steps_per_value(signal: Samples, dt: float, most_steps: int) -> float:
    """Check a recording's rate and length, and return the ratio of the step rate to its own."""
    ratio = 1 / (signal.sample_rate * dt) if signal.sample_rate else 1.0
    if not 1 / _MAX_RATIO <= ratio <= _MAX_RATIO:
        raise Invalid(
            f"signal.sample_rate: {signal.sample_rate:g} Hz is too far from the step rate; "
            f"it should be from {1 / dt / _MAX_RATIO:g} to {_MAX_RATIO / dt:g} Hz"
        )
    if len(signal.values) * ratio > most_steps:
        raise TooLarge(
            f"signal.values: {len(signal.values)} values last {math.ceil(len(signal.values) * ratio)} steps, "
            f"and the limit is {most_steps}"
        )
    return 1.0 if math.isclose(ratio, 1, rel_tol=1e-12) else ratio
