"""Paces a run to so many simulated seconds a second, by moving the kernel's step limit with the clock."""

import math
from time import monotonic
from typing import NamedTuple

from ringd_kernels.fdtd.limits import MAX_STEP

MAX_LAG = 0.25  # seconds of wall time that a run makes up for; past them it has lost its pace


class _Run(NamedTuple):
    start: int
    end: int
    rate: float  # steps a second


class Pacer:
    def __init__(self, dt: float) -> None:
        self.expected = 0  # paced runs that are posted, but whose place in the queue is not yet known
        self.behind = False  # as of the last `step_limit`
        self._dt = dt
        self._runs: dict[int, _Run] = {}  # by command id
        self._clock: tuple[float, float, float] | None = None  # a time, the step due then, and the rate

    def __bool__(self) -> bool:
        return bool(self._runs or self.expected)

    @property
    def running(self) -> bool:
        return bool(self._runs)

    def add(self, command_id: int, start: int, end: int, speed: float) -> None:
        self._runs[command_id] = _Run(start, end, speed / self._dt)

    def remove(self, command_id: int) -> None:
        self._runs.pop(command_id, None)
        if not self._runs:
            self._clock = None

    def step_limit(self, step: int, *, paused: bool) -> int:
        """Return how far a kernel that has reached `step` may go for now."""
        run, self.behind = next(iter(self._runs.values()), None), False
        if run is None or paused or step < run.start:
            self._clock = None
            return max(step, run.start) if run else step if self.expected else MAX_STEP
        now, due = monotonic(), float(step)
        if self._clock and self._clock[2] == run.rate:
            due = self._clock[1] + (now - self._clock[0]) * run.rate
        furthest = step + MAX_LAG * run.rate + 1
        self.behind, due = due > furthest, min(due, furthest)
        self._clock = now, due, run.rate
        return min(math.ceil(due), run.end)
