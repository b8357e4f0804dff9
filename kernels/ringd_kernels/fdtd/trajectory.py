"""Where a source or a receiver is, as it moves.

A move is a fade from one spot to the next, so it makes no click and passes no wall. A move that comes during a fade
waits for it to end, and takes the place of any other that waits. So a track has at most `protocol.MAX_STOPS` stops,
however fast a user drags.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from .scene import GridPoint, Vector

FADE_SECONDS = 0.06

Fade = tuple[float, float, float]  # a `protocol.FADE`


class Waypoint(NamedTuple):
    point: GridPoint
    left: int  # the step at which the fade to it begins
    reached: int


@dataclass(frozen=True)
class Trajectory:
    stops: tuple[Waypoint, ...]

    @classmethod
    def at(cls, point: GridPoint) -> "Trajectory":
        return cls((Waypoint(point, -1, 0),))

    def moved(self, point: GridPoint, step: int, dt: float) -> "Trajectory":
        begun = [stop for stop in self.stops if stop.left < step]
        stops = begun[-1:] if begun[-1].reached <= step else begun[-2:]
        left = max(step, stops[-1].reached)
        return Trajectory((*stops, Waypoint(point, left, left + math.ceil(FADE_SECONDS / dt))))

    def respread(self, points: Mapping[Vector, GridPoint]) -> "Trajectory":
        """With the spots that these positions now have."""
        return Trajectory(
            tuple(
                Waypoint(points.get(point.position, point) if point.position else point, left, reached)
                for point, left, reached in self.stops
            )
        )

    def fades(self) -> Iterator[tuple[GridPoint, Fade]]:
        """Each spot and its share over time. The shares sum to 1."""
        ends = [-math.inf, *(stop.reached for stop in self.stops[1:]), math.inf]
        steps = self.stops[-1].reached - self.stops[-1].left
        for number, stop in enumerate(self.stops):
            yield stop.point, (ends[number], ends[number + 1], steps)
