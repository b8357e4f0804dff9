"""Chooses where a hybrid response changes from waves to rays.

Below Schroeder's frequency a room's modes stand apart, and only waves can show them. Above it, rays come closer to
measured rooms than waves do. `docs/reference/validation.md` has the measurements.
"""

import math

from ringd.acoustics.reverberation import Enclosure
from ringd_client.models import EstimateSpec, ResponseSpec

# The edges between octave bands, so that no band's figures need both solvers.
_EDGES = 44.7, 89.1, 178.0, 355.0, 708.0
_PREFERRED = _EDGES[1:-1]  # the others are for a room that is too large or too small for these
_CELLS_ACROSS = 8  # the room's mean free path, at least, or the grid could not show its shape
_CELLS_TO_RECEIVER = 2.5  # from the source, at least, or the grid's direct sound is too loud
_PERIODS = 8  # of the crossover within the duration, at least, or the end cuts off its filter's ringing
_CELL_UPDATES = {"cuda": 5e11, "cpu": 5e9}  # a few seconds of work on each backend


def choose_crossover(
    spec: ResponseSpec | EstimateSpec, room: Enclosure | None, grid_volume: float, backend: str
) -> float:
    """Return the default crossover in hertz. `room` is None if the source is in the open."""
    duration, wavelength_cells = spec.duration or 1.0, spec.points_per_wavelength
    if room:
        schroeder = 2000 * math.sqrt((room.eyring(500) or duration) / room.volume)
        wanted = max((edge for edge in _PREFERRED if edge <= schroeder), default=_PREFERRED[0])
        free_path = 4 * room.volume / float(room.areas.sum())
    else:
        wanted, free_path = _EDGES[0], grid_volume ** (1 / 3)
    resolving = _CELLS_ACROSS * spec.sound_speed / (wavelength_cells * free_path)
    distances = [
        math.dist(each.position, spec.source_position)
        for each in spec.receivers
        if each.position and spec.source_position
    ]
    near = _CELLS_TO_RECEIVER * spec.sound_speed / (wavelength_cells * min(distances, default=math.inf))
    lowest = max(wanted, resolving, min(near, _PREFERRED[-1]), _PERIODS / duration)

    def is_affordable(crossover: float) -> bool:
        cell_size = spec.sound_speed / (crossover * wavelength_cells)
        updates = grid_volume / cell_size**3 * duration * spec.sound_speed / (spec.courant * cell_size)
        return updates <= _CELL_UPDATES[backend] and 2 * crossover <= spec.top_frequency

    affordable = [edge for edge in _EDGES if is_affordable(edge)] or [min(_EDGES[0], spec.top_frequency / 2)]
    return next((edge for edge in affordable if edge >= lowest), affordable[-1])
