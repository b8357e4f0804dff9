"""The wave solver's two grids, and the defaults and limits that differ between them."""

import math
from typing import Literal, NamedTuple

GridName = Literal["cubic", "fcc"]


class GridSettings(NamedTuple):
    points_per_wavelength: float  # the default, at which the worst phase error is 1%
    courant: float  # the default
    max_courant: float
    max_courant_text: str


GRIDS: dict[GridName, GridSettings] = {
    "cubic": GridSettings(10.5, 0.577, math.nextafter(1 / math.sqrt(3), 1), "1/sqrt(3) = 0.57735"),
    "fcc": GridSettings(7.7, 0.999, 1.0, "1"),
}
