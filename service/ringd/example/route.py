"""A walk through the studio: past the loudspeaker, a look around, and through the door into the booth."""

import math
from typing import NamedTuple

import numpy as np

# The share of the walk's time, x and y in metres, and the degrees from +x toward +y that the listener faces.
_WAYPOINTS = [
    (0.00, 3.2, 3.1, 180),
    (0.10, 3.2, 3.1, 180),
    (0.20, 3.2, 3.1, 90),
    (0.38, 3.2, 3.1, 270),
    (0.45, 3.2, 3.1, 320),
    (0.68, 5.3, 1.3, 360),
    (0.74, 5.3, 1.3, 360),
    (0.92, 7.3, 1.3, 360),
    (1.00, 7.6, 1.9, 450),
]
_EAR_HEIGHT = 1.6
_DOOR_OPENS = 0.7


class Moment(NamedTuple):
    position: tuple[float, float, float]
    facing: tuple[float, float, float]
    door_is_open: bool


def moment(share: float) -> Moment:
    """Return how things stand at a share of the walk's time, from 0 to 1."""
    shares, *columns = np.transpose(_WAYPOINTS)
    x, y, degrees = (float(np.interp(share, shares, column)) for column in columns)
    facing = math.cos(math.radians(degrees)), math.sin(math.radians(degrees)), 0.0
    return Moment((x, y, _EAR_HEIGHT), facing, share >= _DOOR_OPENS)
