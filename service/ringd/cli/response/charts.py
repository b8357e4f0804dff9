"""The geometry of the report's charts, which its template draws as SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Values = ArrayLike | Sequence[float | None]


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    unit: str
    logarithmic: bool = False
    marks: Sequence[float] = ()  # where the ticks go; by default at round numbers

    def share(self, values: Values) -> NDArray[np.float64]:
        """Scale values to 0 at `low` and 1 at `high`. None becomes NaN."""
        scale = np.log if self.logarithmic else np.asarray
        low, high, scaled = (scale(np.array(each, float)) for each in (self.low, self.high, values))
        return np.asarray((scaled - low) / (high - low))

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """Each tick's share of the axis, and its label."""
        marks = self.marks or self._round_numbers()
        return [(float(self.share(mark)), f"{mark:zg}".replace("-", "−")) for mark in marks]

    def _round_numbers(self) -> list[float]:
        candidates: list[float] = [digit * 10.0**power for power in range(-6, 7) for digit in (1, 2, 5)]
        if not self.logarithmic:
            step = next((step for step in candidates if step >= (self.high - self.low) / 7), candidates[-1])
            candidates = [round(step * (math.floor(self.low / step) + count), 9) for count in range(10)]
        return [number for number in candidates if self.low - 1e-9 <= number <= self.high + 1e-9]


@dataclass(frozen=True)
class Chart:
    x: Axis
    y: Axis
    width: float  # of the area within the axes
    height: float

    def points(self, xs: Values, ys: Values) -> list[tuple[float, float]]:
        """Convert values to SVG coordinates, and leave out the points that are not finite."""
        across, down = self.x.share(xs) * self.width, (1 - self.y.share(ys)) * self.height
        return [(round(x, 1), round(y, 1)) for x, y in zip(across, down, strict=True) if math.isfinite(x + y)]

    def path(self, xs: Values, ys: Values) -> str:
        return "M" + " ".join(f"{x:g},{y:g}" for x, y in points) if (points := self.points(xs, ys)) else ""
