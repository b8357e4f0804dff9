"""Chooses where a hybrid response changes from waves to rays.

Below Schroeder's frequency a room's modes stand apart, and only waves can show them. Above it, rays come closer to
measured rooms than waves do. `docs/reference/validation.md` has the measurements.
"""

import math
from typing import Any, NamedTuple

from ringd.acoustics.measures.reverberation import Enclosure
from ringd.acoustics.waves.lattice import max_frequency
from ringd.errors import Invalid
from ringd_client.models.grids import GRIDS
from ringd_kernels.fdtd.stencils import STENCILS

from .checks import Spec

# The edges between octave bands, so that no band's figures need both solvers.
_EDGES = 44.7, 89.1, 178.0, 355.0, 708.0
_PREFERRED = _EDGES[1:-1]  # the others are for a room that is too large or too small for these
_CELLS_ACROSS = 8  # the fewest cells in the room's mean free path; fewer could not show its shape
_CELLS_TO_RECEIVER = 2.5  # the fewest cells from the source to a receiver; nearer, the direct sound is too loud
_PERIODS = 8  # the fewest periods of the crossover in the duration; fewer would cut off its filter's ringing
_CELL_UPDATES = {"cuda": 5e11, "cpu": 5e9}  # a few seconds of work on each backend


class Crossover(NamedTuple):
    frequency: float
    points_per_wavelength: float


def wave_band(spec: Spec, room: Enclosure | None, grid_volume: float, backend: str) -> dict[str, Any]:
    """Return the fields to add for a hybrid response's wave solver."""
    if (spec.max_frequency or spec.cell_size or spec.shape) and max_frequency(spec) >= spec.top_frequency:
        raise Invalid(
            f"max_frequency: the crossover, {max_frequency(spec):g} Hz, should lie below `bandwidth`, "
            f'{spec.top_frequency:g} Hz; for waves alone, use "method": "wave"'
        )
    if spec.cell_size or spec.shape:
        return {"fit_grid": bool(spec.fit_grid)}
    crossover, points = choose_crossover(spec, room, grid_volume, backend)
    return {"max_frequency": crossover, "points_per_wavelength": points, "fit_grid": spec.fit_grid is not False}


def choose_crossover(spec: Spec, room: Enclosure | None, grid_volume: float, backend: str) -> Crossover:
    """Return the spec's crossover or else the default, and its resolution. `room` is None for a source in the open.

    Where the FCC grid's cells would be too coarse for the room, it takes finer ones before it takes a higher crossover.
    """
    duration, speed = spec.duration or 1.0, spec.sound_speed
    free_path = 4 * room.volume / float(room.areas.sum()) if room else grid_volume ** (1 / 3) or math.inf  # if flat
    is_fixed = "points_per_wavelength" in spec.model_fields_set or spec.fit_grid is False
    most_points = spec.points_per_wavelength if is_fixed else GRIDS["cubic"].points_per_wavelength
    for_room, for_receivers = free_path / _CELLS_ACROSS, _nearest_distance(spec) / _CELLS_TO_RECEIVER  # cell sizes

    def resolved(frequency: float) -> Crossover:
        points = speed / (frequency * min(for_room, for_receivers))
        return Crossover(frequency, min(max(points, spec.points_per_wavelength), most_points))

    def is_affordable(crossover: Crossover) -> bool:
        cell_size = speed / (crossover.frequency * crossover.points_per_wavelength)
        cells = grid_volume / cell_size**3 / STENCILS[spec.grid].volume
        updates = cells * duration * speed / (spec.courant * cell_size)
        return updates <= _CELL_UPDATES[backend] and 2 * crossover.frequency <= spec.top_frequency

    if given := spec.max_frequency:
        return resolved(given) if is_affordable(resolved(given)) else Crossover(given, spec.points_per_wavelength)
    wanted = _EDGES[0]
    if room:
        schroeder = 2000 * math.sqrt((room.eyring(500) or duration) / room.volume)
        wanted = max((edge for edge in _PREFERRED if edge <= schroeder), default=_PREFERRED[0])
    resolving, near = (speed / (most_points * cell_size) for cell_size in (for_room, for_receivers))
    lowest = max(wanted, resolving, min(near, _PREFERRED[-1]), _PERIODS / duration)
    last_resort = Crossover(min(_EDGES[0], spec.top_frequency / 2), spec.points_per_wavelength)
    affordable = list(filter(is_affordable, map(resolved, _EDGES))) or [last_resort]
    return next((each for each in affordable if each.frequency >= lowest), affordable[-1])


def _nearest_distance(spec: Spec) -> float:
    source, positions = spec.source_position, (each.position for each in spec.receivers)
    return min((math.dist(position, source) for position in positions if position and source), default=math.inf)
