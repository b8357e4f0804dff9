"""Judges the results against the required T30 and STI. A figure that could not be computed never passes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .results import Results, Run, complete_mean

_NAMED = 3  # failures in one verdict


class Figure(NamedTuple):
    where: str  # a band or a receiver
    value: float | None


@dataclass(frozen=True)
class ReverberationTime:
    """The mean T30 of all receivers must lie within a range in each of some bands."""

    low: float
    high: float
    bands: Sequence[int]
    unit = " s"

    def __str__(self) -> str:
        first, last = self.bands[0], self.bands[-1]
        where = f"at {first} Hz" if first == last else f"in each band from {first} to {last} Hz"
        limits = f"from {self.low:g} to {self.high:g} s" if self.low else f"at most {self.high:g} s"
        return f"T30 {limits} {where}, as the mean of all receivers"

    def figures(self, run: Run) -> list[Figure]:
        by_receiver = [dict(zip(run.acoustics.bands, item.t30, strict=True)) for item in run.acoustics.items]
        return [Figure(f"{band} Hz", complete_mean(each.get(band) for each in by_receiver)) for band in self.bands]


@dataclass(frozen=True)
class Intelligibility:
    """STI must reach a value at every receiver."""

    low: float
    high = float("inf")
    unit = ""

    def __str__(self) -> str:
        return f"STI at least {self.low:g} at every receiver"

    def figures(self, run: Run) -> list[Figure]:
        return [Figure(item.receiver, item.sti) for item in run.acoustics.items]


Requirement = ReverberationTime | Intelligibility


@dataclass(frozen=True)
class Verdict:
    requirement: Requirement
    run: Run

    @property
    def failures(self) -> list[Figure]:
        return [figure for figure in self.requirement.figures(self.run) if not self._allows(figure.value)]

    @property
    def passed(self) -> bool:
        return not self.failures

    @property
    def word(self) -> str:
        return "PASS" if self.passed else "FAIL"

    @property
    def evidence(self) -> str:
        """Name the figures that fail, or else give the range of them all."""
        if failures := self.failures:
            more = f", and {len(failures) - _NAMED} more" if len(failures) > _NAMED else ""
            return ", ".join(f"{self._show(value)} at {where}" for where, value in failures[:_NAMED]) + more
        values = sorted(value or 0 for _, value in self.requirement.figures(self.run))
        return " to ".join(dict.fromkeys(map(self._show, (values[0], values[-1]))))

    def _allows(self, value: float | None) -> bool:
        return value is not None and self.requirement.low <= value <= self.requirement.high

    def _show(self, value: float | None) -> str:
        """Round to two decimals, or to as many as it takes to stay on the same side of the limits."""
        if value is None:
            return "no value"
        decimals = next((count for count in range(2, 6) if self._allows(round(value, count)) == self._allows(value)), 6)
        return f"{value:.{decimals}f}{self.requirement.unit}"


def judge(requirements: Sequence[Requirement], results: Results) -> list[Verdict]:
    return [Verdict(requirement, run) for requirement in requirements for run in results.runs]
