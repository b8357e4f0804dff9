"""A recording that a source plays, and that can be extended while it plays."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ringd_kernels.util.arrays import Float32Array, Float64Array
from ringd_kernels.util.resampling import reach, resample

_SPARE_SHARE = 0.25  # of a new buffer's values, so that a step is copied only four times on average
_MIN_SPARE_STEPS = 1 << 12

# Given the present step, it returns a step that is no earlier, and values to add to a signal from that step on.
Overlay = Callable[[int], tuple[int, Float32Array]]


@dataclass(frozen=True, eq=False)
class SampledSignal:
    """A signal resampled to one value per step. Steps are counted from the one at which it began to play."""

    ratio: float  # steps per input value
    count: int  # input values so far
    tail: Float32Array  # the last input values, which are needed to resample the next ones
    buffer: Float32Array  # the values of the steps from `first` to `steps`, followed by spare capacity
    first: int
    steps: int
    played: int = 0  # steps that had been played when it was last extended
    played_sum: float = 0.0  # the sum of those steps' values

    @classmethod
    def of(cls, values: Float32Array, ratio: float) -> "SampledSignal":
        nothing = np.empty(0, np.float32)
        return cls(ratio, 0, nothing, nothing, 0, 0).extended(values, 0)

    @classmethod
    def restored(
        cls,
        ratio: float,
        count: int,
        tail: Float32Array,
        table: Float32Array,
        first: int,
        played: int,
        played_sum: float,
    ) -> "SampledSignal":
        """Rebuild a signal from copies of its arrays. `table` has its values from step `first` on."""
        buffer = _buffer(table, len(table))
        return cls(ratio, count, np.array(tail), buffer, first, first + len(table), played, played_sum)

    @property
    def table(self) -> Float32Array:
        """A view of the values from step `played` on."""
        return self.between(self.played, self.steps)

    def between(self, start: int, stop: int) -> Float32Array:
        return self.buffer[start - self.first : stop - self.first]

    def total(self, step: int) -> float:
        """Return the sum of the values before that step."""
        return self.played_sum + float(self.table[: step - self.played].sum(dtype=float))

    def totals(self, step: int, count: int) -> Float64Array:
        """Return the `total` at that step, and at the steps before it, latest first. Those must be in the buffer."""
        recent = np.zeros(count)
        values = self.between(min(max(step - count + 1, self.first), self.steps), min(step, self.steps))[::-1]
        recent[1 + max(step - self.steps, 0) :][: len(values)] = values
        return np.asarray(self.total(step) - recent.cumsum())

    def settled(self, step: int) -> int:
        """Return the first step that would change if values were appended at `step`."""
        return max(math.floor((self.count - reach(self.ratio)) * self.ratio), step)

    def extended(self, values: Float32Array, step: int, memory: int = 0) -> "SampledSignal":
        """Return the signal with these values appended at `step`, which is at most `steps`.

        If they fit, they are written into this signal's buffer, and this signal must not be used again. Otherwise the
        part from `memory` steps before `step` on is copied to a new buffer.
        """
        count, settled, total = self.count + len(values), self.settled(step), self.total(step)
        known = np.concatenate([self.tail, values])
        tail = known[max(len(known) - 3 * reach(self.ratio), 0) :].copy()
        fresh = resample(known, count - len(known), self.ratio, settled, math.ceil(count * self.ratio))
        buffer, first, steps = self.buffer, self.first, settled + len(fresh)
        if steps - first >= len(buffer):
            first = max(step - memory, first)
            buffer = _buffer(self.between(first, settled), steps - first)
        buffer[settled - first : steps - first] = fresh
        return SampledSignal(self.ratio, count, tail, buffer, first, steps, step, total)

    def mixed(self, start: int, values: Float32Array, step: int, memory: int) -> "SampledSignal":
        """Return the signal with one value a step added to it from `start` on, which is `step` or later.

        The signal's `ratio` must be 1. Its buffer is reused or copied as in `extended`.
        """
        buffer, first, total = self.buffer, self.first, self.total(step)
        steps = max(self.steps, start + len(values))
        if steps - first >= len(buffer):
            first = max(step - memory, first)
            buffer = _buffer(self.between(first, self.steps), steps - first)
        buffer[start - first : start - first + len(values)] += values
        return SampledSignal(self.ratio, steps, self.tail, buffer, first, steps, step, total)


def _buffer(values: Float32Array, steps: int) -> Float32Array:
    """Return a buffer that starts with these values, and has spare capacity beyond `steps`."""
    buffer = np.zeros(steps + max(int(steps * _SPARE_SHARE), _MIN_SPARE_STEPS), np.float32)
    buffer[: len(values)] = values
    return buffer
