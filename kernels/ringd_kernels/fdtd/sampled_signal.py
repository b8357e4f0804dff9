"""A recording that a source plays, and that may grow while it does."""

import math
from dataclasses import dataclass

import numpy as np

from ringd_kernels.util.arrays import Float32Array
from ringd_kernels.util.resampling import reach, resample


@dataclass(frozen=True, eq=False)
class SampledSignal:
    """Its steps count from the one at which it began to play."""

    ratio: float  # steps to a value
    count: int  # of all values so far
    tail: Float32Array  # the last of them, on which the table's end depends together with the next
    table: Float32Array  # one value a step
    played: int = 0  # steps before the table's first
    played_sum: float = 0.0  # of their values

    @classmethod
    def of(cls, values: Float32Array, ratio: float) -> "SampledSignal":
        nothing = np.empty(0, np.float32)
        return cls(ratio, 0, nothing, nothing).extended(values, 0)

    @property
    def steps(self) -> int:
        return self.played + len(self.table)

    def total(self, step: int) -> float:
        """The sum of its values before that step."""
        return self.played_sum + float(self.table[: step - self.played].sum(dtype=float))

    def extended(self, values: Float32Array, step: int) -> "SampledSignal":
        """The tape with more values, less what was played before `step`, which is at most `steps`."""
        near, count = reach(self.ratio), self.count + len(values)
        known = np.concatenate([self.tail, values])
        settled = max(math.floor((self.count - near) * self.ratio), step)  # no new value reaches back before it
        fresh = resample(known, count - len(known), self.ratio, settled, math.ceil(count * self.ratio))
        table = np.concatenate([self.table[step - self.played : settled - self.played], fresh])
        tail = known[max(len(known) - 3 * near, 0) :].copy()
        return SampledSignal(self.ratio, count, tail, table, step, self.total(step))
