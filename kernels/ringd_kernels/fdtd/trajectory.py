"""Where a source or a receiver is, as it moves.

A move is a fade from one spot to the next, so it makes no click and passes no wall. A move that comes during a fade
waits for it to end, and takes the place of any other that waits. So a track has at most `protocol.MAX_STOPS` stops,
however fast a user drags.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from .scene import Spot, Vector

FADE_SECONDS = 0.06

Fade = tuple[float, float, float]  # a `protocol.FADE`


class Stop(NamedTuple):
    spot: Spot
    left: int  # the step at which the fade to it begins
    reached: int


@dataclass(frozen=True)
class Track:
    stops: tuple[Stop, ...]

    @classmethod
    def at(cls, spot: Spot) -> "Track":
        return cls((Stop(spot, -1, 0),))

    def moved(self, spot: Spot, step: int, dt: float) -> "Track":
        begun = [stop for stop in self.stops if stop.left < step]
        stops = begun[-1:] if begun[-1].reached <= step else begun[-2:]
        left = max(step, stops[-1].reached)
        return Track((*stops, Stop(spot, left, left + math.ceil(FADE_SECONDS / dt))))

    def respread(self, spots: Mapping[Vector, Spot]) -> "Track":
        """With the spots that these positions now have."""
        return Track(
            tuple(
                Stop(spots.get(spot.position, spot) if spot.position else spot, left, reached)
                for spot, left, reached in self.stops
            )
        )

    def fades(self) -> Iterator[tuple[Spot, Fade]]:
        """Each spot and its share over time. The shares sum to 1."""
        ends = [-math.inf, *(stop.reached for stop in self.stops[1:]), math.inf]
        steps = self.stops[-1].reached - self.stops[-1].left
        for number, stop in enumerate(self.stops):
            yield stop.spot, (ends[number], ends[number + 1], steps)
