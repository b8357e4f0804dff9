"""A recording that a source plays, and that can be extended while it plays."""

import math
from dataclasses import dataclass

import numpy as np

from ringd_kernels.util.arrays import Float32Array
from ringd_kernels.util.resampling import reach, resample


@dataclass(frozen=True, eq=False)
class SampledSignal:
    """A signal resampled to one value per step. Steps are counted from the one at which it began to play."""

    ratio: float  # steps per input value
    count: int  # input values so far
    tail: Float32Array  # the last input values, which are needed to resample the next ones
    table: Float32Array  # one value per step
    played: int = 0  # steps that were played before the table's first
    played_sum: float = 0.0  # the sum of those steps' values

    @classmethod
    def of(cls, values: Float32Array, ratio: float) -> "SampledSignal":
        nothing = np.empty(0, np.float32)
        return cls(ratio, 0, nothing, nothing).extended(values, 0)

    @property
    def steps(self) -> int:
        return self.played + len(self.table)

    def total(self, step: int) -> float:
        """Return the sum of the values before that step."""
        return self.played_sum + float(self.table[: step - self.played].sum(dtype=float))

    def extended(self, values: Float32Array, step: int) -> "SampledSignal":
        """Return the signal with these values appended, and without the part before `step`.

        `step` is at most `steps`.
        """
        near, count = reach(self.ratio), self.count + len(values)
        known = np.concatenate([self.tail, values])
        settled = max(math.floor((self.count - near) * self.ratio), step)  # the new values affect no earlier step
        fresh = resample(known, count - len(known), self.ratio, settled, math.ceil(count * self.ratio))
        table = np.concatenate([self.table[step - self.played : settled - self.played], fresh])
        tail = known[max(len(known) - 3 * near, 0) :].copy()
        return SampledSignal(self.ratio, count, tail, table, step, self.total(step))
