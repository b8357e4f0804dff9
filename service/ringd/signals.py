"""A source's signal, from seconds and hertz to the steps that a kernel counts in."""

import math
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from ringd_client.models import Gaussian, Ricker, Samples, Sine
from ringd_kernels.protocol import Wave
from ringd_kernels.wiring import Waveform

from . import limits
from .errors import Invalid, TooLarge

# The larger term of a resampling ratio. It bounds the filter's length, and keeps the pitch within 8 in a million.
_MAX_TERM = 1 << 16
_WINDOW = "kaiser", 8.6  # about 86 dB down in the stop band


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


def table(signal: Samples, dt: float) -> NDArray[np.float32]:
    """One value a step: band-limited, so that a faster recording does not alias, and without delay."""
    values = np.array(signal.values)
    if signal.sample_rate and values.size:
        ratio = _steps_per_sample(signal.sample_rate, dt)
        if values.size * ratio > limits.SIGNAL_STEPS:
            raise TooLarge(
                f"signal.values: {values.size} values at {signal.sample_rate:g} Hz last "
                f"{math.ceil(values.size * ratio)} steps, and the limit is {limits.SIGNAL_STEPS}"
            )
        from scipy.signal import resample_poly  # which takes a second to import

        values = resample_poly(values, ratio.numerator, ratio.denominator, window=_WINDOW)
    largest = np.finfo(np.float32).max
    return values.clip(-largest, largest).astype(np.float32)


def _steps_per_sample(sample_rate: float, dt: float) -> Fraction:
    ratio = 1 / Fraction(sample_rate * dt)
    if not 1 / _MAX_TERM <= ratio <= _MAX_TERM:
        raise Invalid(
            f"signal.sample_rate: {sample_rate:g} Hz is too far from the step rate; "
            f"it should be from {1 / dt / _MAX_TERM:g} to {_MAX_TERM / dt:g} Hz"
        )
    return ratio.limit_denominator(_MAX_TERM) if ratio < 1 else 1 / (1 / ratio).limit_denominator(_MAX_TERM)
