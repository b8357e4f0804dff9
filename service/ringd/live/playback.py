"""What a source plays, as the high band reads it. Times are seconds from step 0, and everything here is immutable."""

import math
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np

from ringd_client.models import Gaussian, Ricker
from ringd_kernels.util.arrays import Float32Array
from ringd_kernels.util.resampling import flat_lobes, reach, resample

_SHORT = 1 << 16  # values; a clip with fewer is lengthened, so that small feeds do not pile up
_PULSE_VALUES = 16  # for each unit of a pulse's own time
_PULSE_SPAN = 6  # such units on each side of its peak


@dataclass(frozen=True)
class Tone:
    """A sine that is faded in over its first period, as the kernel's is."""

    start: float
    frequency: float
    amplitude: float
    stop: float | None = None

    def read(self, first: int, stop: int, rate: float) -> Float32Array:
        times = np.arange(first, stop) / rate
        cycles = np.maximum(times - self.start, 0) * self.frequency
        values = self.amplitude * np.sin(2 * np.pi * (cycles % 1)) * np.minimum(cycles, 1)
        return np.asarray(values * (times < self.end), np.float32)

    def until(self, time: float) -> Self:
        return replace(self, stop=min(time, self.end))

    @property
    def end(self) -> float:
        return math.inf if self.stop is None else self.stop


@dataclass(frozen=True, eq=False)
class Clip:
    """A stretch of a recording. Its value n lies at `start` + (`first` + n) / `rate`."""

    start: float
    rate: float
    amplitude: float
    values: Float32Array
    first: int = 0

    @classmethod
    def of_pulse(cls, pulse: Ricker | Gaussian) -> Self:
        """Sample a pulse of a source that starts at time 0."""
        unit = pulse.width if isinstance(pulse, Gaussian) else 1 / (math.pi * pulse.frequency)
        usual = 5 * pulse.width if isinstance(pulse, Gaussian) else 1.5 / pulse.frequency
        delay = usual if pulse.delay is None else pulse.delay
        before = min(delay / unit, _PULSE_SPAN)
        x = np.arange(-before, _PULSE_SPAN, 1 / _PULSE_VALUES)
        values = np.exp(-(x**2) / 2) if isinstance(pulse, Gaussian) else (1 - 2 * x**2) * np.exp(-(x**2))
        return cls(max(delay - before * unit, 0), _PULSE_VALUES / unit, pulse.amplitude, values.astype(np.float32))

    @property
    def count(self) -> int:
        """The recording's values up to this clip's end."""
        return self.first + len(self.values)

    @property
    def end(self) -> float:
        return self.start + self.count / self.rate

    def read(self, first: int, stop: int, rate: float) -> Float32Array:
        ratio, lobes = rate / self.rate, flat_lobes(min(rate, self.rate))
        shift, margin = -self.start * self.rate, reach(ratio, lobes, shift=0.5)
        low = max(math.floor(first / ratio + shift) - margin - self.first, 0)
        high = max(math.ceil(stop / ratio + shift) + margin - self.first, 0)
        if not len(some := self.values[low:high]):
            return np.zeros(stop - first, np.float32)
        return np.float32(self.amplitude) * resample(some, self.first + low, ratio, first, stop, lobes, shift=shift)

    def until(self, time: float) -> Self:
        return replace(self, values=self.values[: max(math.ceil((time - self.start) * self.rate) - self.first, 0)])

    def since(self, time: float) -> Self:
        spent = min(max(math.floor((time - self.start) * self.rate) - self.first, 0), len(self.values))
        return replace(self, values=self.values[spent:], first=self.first + spent)


@dataclass(frozen=True)
class Playback:
    """The sum of some tones and clips."""

    parts: tuple[Tone | Clip, ...] = ()

    @property
    def end(self) -> float:
        return max((part.end for part in self.parts), default=0)

    def read(self, first: int, stop: int, rate: float) -> Float32Array:
        return sum((part.read(first, stop, rate) for part in self.parts), np.zeros(stop - first, np.float32))

    def adding(self, part: Tone | Clip) -> "Playback":
        if isinstance(part, Clip) and not len(part.values):
            return self
        last = self.parts[-1] if self.parts else None
        if isinstance(part, Clip) and isinstance(last, Clip) and len(last.values) < _SHORT and _follows(part, last):
            return Playback((*self.parts[:-1], replace(last, values=np.concatenate([last.values, part.values]))))
        return Playback((*self.parts, part))

    def until(self, time: float) -> "Playback":
        parts = (part.until(time) for part in self.parts)
        return Playback(tuple(part for part in parts if isinstance(part, Tone) or len(part.values)))

    def since(self, time: float) -> "Playback":
        """Forget what was played before a time."""
        kept = (part for part in self.parts if part.end > time)
        return Playback(tuple(part.since(time) if isinstance(part, Clip) else part for part in kept))

    def save(self) -> tuple[list[dict[str, Any]], Float32Array]:
        """Return the parts as JSON, and the values of all clips end to end."""
        clips = [part.values for part in self.parts if isinstance(part, Clip)]
        parts = [vars(it) | {"values": len(it.values)} if isinstance(it, Clip) else asdict(it) for it in self.parts]
        return parts, np.concatenate([np.empty(0, np.float32), *clips])

    @classmethod
    def restored(cls, parts: list[dict[str, Any]], values: Float32Array) -> Self:
        pieces = np.split(values, np.cumsum([part.get("values", 0) for part in parts], dtype=int))
        fields: list[Any] = [
            it | {"values": own} if "values" in it else it for it, own in zip(parts, pieces, strict=False)
        ]
        return cls(tuple((Clip if "values" in part else Tone)(**part) for part in fields))


def _follows(clip: Clip, last: Clip) -> bool:
    return (clip.start, clip.rate, clip.amplitude, clip.first) == (last.start, last.rate, last.amplitude, last.count)
