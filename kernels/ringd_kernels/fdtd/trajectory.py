"""The path of a source or a receiver that moves.

A move is a crossfade from one point to the next, so it makes no click and passes through no wall. A move that arrives
during a fade waits for it to end, and replaces any other move that is waiting. A trajectory therefore has at most
`structs.MAX_WAYPOINTS` waypoints, however fast a user drags.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from .points import Ball, GridPoint, Vector

FADE_SECONDS = 0.06

Fade = tuple[float, float, float]  # a `structs.FADE`
NewPoints = Mapping[Vector | Ball, GridPoint]  # in place of those with these balls, or else these positions


class Waypoint(NamedTuple):
    point: GridPoint
    left: int  # the step at which the fade to it begins
    reached: int


@dataclass(frozen=True)
class Trajectory:
    waypoints: tuple[Waypoint, ...]

    @classmethod
    def at(cls, point: GridPoint) -> "Trajectory":
        return cls((Waypoint(point, -1, 0),))

    @property
    def point(self) -> GridPoint:
        """Where it is, or is going."""
        return self.waypoints[-1].point

    def moved(self, point: GridPoint, step: int, dt: float) -> "Trajectory":
        begun = [waypoint for waypoint in self.waypoints if waypoint.left < step]
        waypoints = begun[-1:] if begun[-1].reached <= step else begun[-2:]
        left = max(step, waypoints[-1].reached)
        return Trajectory((*waypoints, Waypoint(point, left, left + math.ceil(FADE_SECONDS / dt))))

    def with_points(self, points: NewPoints) -> "Trajectory":
        def replaced(point: GridPoint) -> GridPoint:
            key = point.ball or point.position
            return points.get(key, point) if key else point

        return Trajectory(tuple(Waypoint(replaced(point), left, reached) for point, left, reached in self.waypoints))

    def fades(self) -> Iterator[tuple[GridPoint, Fade]]:
        """Yield each point and its gain over time. The gains sum to 1."""
        ends = [-math.inf, *(waypoint.reached for waypoint in self.waypoints[1:]), math.inf]
        steps = self.waypoints[-1].reached - self.waypoints[-1].left
        for number, waypoint in enumerate(self.waypoints):
            yield waypoint.point, (ends[number], ends[number + 1], steps)
