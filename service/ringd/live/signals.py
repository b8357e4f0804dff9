"""Splits a source's signal, and what is fed to it, between the kernel and the high band."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ringd.errors import Invalid, TooLarge
from ringd.simulations.signals import steps_per_value
from ringd_client.models import Gaussian, Ricker, Samples, Signal, Sine
from ringd_kernels.util.arrays import Float32Array

from .crossover import Crossover
from .playback import Clip, Tone

# A pulse has nothing above the kernel's band if its frequency, or 1 / its width, is under this many `max_frequency`.
_LOW_RICKER, _LOW_GAUSSIAN = 0.6, 3.0


class Split(NamedTuple):
    low: Signal  # for the kernel
    high: Tone | Clip  # for a source that starts at time 0


class Feeding(NamedTuple):
    """How much of a `samples` source has been given so far, and so where the next `feed` continues it."""

    step: int  # of its first value
    rate: float
    amplitude: float
    fed: int  # values since then

    def at(self, step: int, dt: float) -> "Feeding":
        """Return where values go that are fed at a step. A source that has run dry starts again."""
        return self._replace(step=step, fed=0) if step - self.step > math.ceil(self._steps(dt)) else self

    def low(self, values: Float32Array, step: int, crossover: Crossover) -> tuple[int, Float32Array]:
        """Return the kernel's part of values that are fed at a step, as an `Overlay` does."""
        own = self.at(step, crossover.dt)
        first, low = crossover.for_kernel(values, own.rate, own.step - step + own._steps(crossover.dt))
        return step + first, low

    def high(self, values: Float32Array, dt: float) -> Clip:
        return Clip(self.step * dt, self.rate, self.amplitude, values, self.fed)

    def _steps(self, dt: float) -> float:
        return self.fed / (self.rate * dt)


def split(signal: Signal, crossover: Crossover, most_steps: int) -> Split:
    """Check a signal and split it. This is slow for a long recording."""
    if isinstance(signal, Sine | Ricker) and signal.frequency > crossover.bandwidth:
        raise Invalid(f"signal.frequency: {signal.frequency:g} Hz is above `bandwidth`, {crossover.bandwidth:g} Hz")
    if isinstance(signal, Sine):
        low = signal if crossover.reaches_kernel(signal.frequency) else Sine(frequency=crossover.edge, amplitude=0)
        return Split(low, Tone(0, signal.frequency, signal.amplitude))
    if isinstance(signal, Samples):
        rate = 1 / (crossover.dt * steps_per_value(signal, crossover.dt, most_steps))
        clip = Clip(0, signal.sample_rate or rate, signal.amplitude, np.array(signal.values, np.float32))
    else:
        clip = _pulse(signal, crossover)
        if _is_low(signal, crossover):
            return Split(signal, clip)
        if (steps := clip.end / crossover.dt) > most_steps:
            raise TooLarge(f"signal.delay: the pulse would end after {steps:.0f} steps, and the limit is {most_steps}")
    first, values = crossover.for_kernel(clip.values, clip.rate, clip.start / crossover.dt)
    return Split(Samples.model_construct(values=np.pad(values, (first, 0)), amplitude=clip.amplitude), clip)  # type: ignore[arg-type]


def starting(part: Tone | Clip, time: float) -> Tone | Clip:
    return replace(part, start=part.start + time)


def _pulse(signal: Ricker | Gaussian, crossover: Crossover) -> Clip:
    if isinstance(signal, Gaussian) and signal.width * crossover.bandwidth < 1e-3:
        raise Invalid(f"signal.width: {signal.width:g} s is too short for a `bandwidth` of {crossover.bandwidth:g} Hz")
    return Clip.of_pulse(signal)


def _is_low(pulse: Ricker | Gaussian, crossover: Crossover) -> bool:
    if isinstance(pulse, Ricker):
        return pulse.frequency <= min(_LOW_RICKER * crossover.max_frequency, 0.5 / crossover.dt)
    return 1 / pulse.width <= _LOW_GAUSSIAN * crossover.max_frequency
