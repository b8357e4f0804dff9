"""Rejects requests that rays cannot answer: places outside the room, and results that would be too large."""

import math
from collections.abc import Sequence
from operator import sub

from ringd.acoustics.waves.lattice import Lattice
from ringd.errors import Invalid, TooLarge
from ringd.rooms.ray_scene import RayRoom
from ringd_client.models import EstimateSpec, Receiver, ResponseSpec
from ringd_kernels.raytracing.directions import ARRIVAL_SIDE, count_frames
from ringd_kernels.raytracing.request import BIN_SECONDS

Spec = ResponseSpec | EstimateSpec

_MAX_ENERGY_VALUES = 1 << 27  # receivers × bands × milliseconds
_MAX_DIRECTION_VALUES = 1 << 26  # directional receivers × bands × frames × cells
_SLACK = 1e-6  # metres by which a position on a wall may be rounded to its outside
MIN_DISTANCE = 1e-3  # metres from the source to a receiver


def check_box(spec: Spec, size: Sequence[float]) -> None:
    """Check the positions in a box, without building its geometry."""
    _check_within(spec, (0.0, 0.0, 0.0), size, "")


def check_positions(spec: Spec, room: RayRoom) -> None:
    mesh = room.geometry.mesh
    low, high = mesh.bounds.tolist()
    _check_within(spec, low, high, "" if room.geometry.in_box else f", {mesh.in_metres}")


def check_distances(spec: Spec, lattice: Lattice | None) -> None:
    for number, receiver in enumerate(spec.receivers):
        position = position_of(receiver, lattice)
        if position and spec.source_position and math.dist(position, spec.source_position) < MIN_DISTANCE:
            field, place = ("cell", receiver.cell) if receiver.cell else ("position", position)
            cause = "is at the source, where the pressure is infinite"
            raise Invalid(f"receivers[{number}].{field}: {list(place)} {cause}; move it away")


def check_length(spec: Spec, bands: int) -> None:
    if spec.history:
        raise Invalid("history: a response is computed from all its samples, so leave this out")
    directional = sum(receiver.is_directional for receiver in spec.receivers)
    frames = count_frames(math.ceil((spec.duration or 0) / BIN_SECONDS))
    if directional > (allowed := _MAX_DIRECTION_VALUES // (frames * bands * ARRIVAL_SIDE**2)):
        raise TooLarge(
            f"receivers: {directional} of them have a direction; with {bands} bands and this `duration`, rays are "
            f"traced for at most {allowed} of those"
        )
    most = _MAX_ENERGY_VALUES // (max(len(spec.receivers), 1) * bands) * BIN_SECONDS
    if spec.duration and spec.duration > most:
        raise TooLarge(
            f"duration: {spec.duration:g} s is too long; with {len(spec.receivers)} receivers and {bands} bands, rays "
            f"are traced for at most {most:.4g} s"
        )


def position_of(receiver: Receiver, lattice: Lattice | None) -> Sequence[float] | None:
    if receiver.cell and lattice:
        return [lattice.centre(axis, index) for axis, index in enumerate(receiver.cell)]
    return receiver.position


def _check_within(spec: Spec, low: Sequence[float], high: Sequence[float], hint: str) -> None:
    for number, position in enumerate([spec.source_position, *(each.position for each in spec.receivers)]):
        if position and max(*map(sub, low, position), *map(sub, position, high)) > _SLACK:
            field = f"receivers[{number - 1}].position" if number else "source"
            start, end = (", ".join(f"{side:.10g}" for side in corner) for corner in (low, high))
            detail = f"{field}: {list(position)} is outside the room, which spans [{start}] to [{end}] m{hint}"
            raise Invalid(detail, "outside_grid")
    check_distances(spec, None)
