"""The geometry of the report's charts, which its template draws as SVG."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ringd.acoustics.bands import OCTAVES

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
        """Return each tick's place along the axis, from 0 to 1, and its label."""
        marks = self.marks or self._round_numbers()
        return [(float(self.share(mark)), self._label(mark)) for mark in marks]

    def _label(self, mark: float) -> str:
        return f"{mark / 1000:g}k" if self.unit == "Hz" and mark >= 1000 else f"{mark:zg}".replace("-", "−")

    def _round_numbers(self) -> list[float]:
        candidates: list[float] = [digit * 10.0**power for power in range(-6, 7) for digit in (1, 2, 5)]
        low, high = sorted((self.low, self.high))  # an axis may run backwards
        if not self.logarithmic:
            step = next((step for step in candidates if step >= (high - low) / 7), candidates[-1])
            candidates = [round(step * (math.floor(low / step) + count), 9) for count in range(10)]
        return [number for number in candidates if low - 1e-9 <= number <= high + 1e-9]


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


def band_chart(bands: Sequence[int], values: Iterable[float | None], unit: str) -> Chart | None:
    """Fit a chart to some values by band, if there are any. An axis of seconds starts at 0."""
    known = [value for value in values if value is not None]
    if not known or not bands:
        return None
    octaves = [band.nominal for band in OCTAVES if band.nominal in bands] or bands
    y = Axis(0, 1.1 * max(known), unit) if unit == "s" else Axis(min(known) - 2, max(known) + 2, unit)
    return Chart(Axis(bands[0] / 1.4, bands[-1] * 1.4, "Hz", True, octaves), y, 440, 220)
