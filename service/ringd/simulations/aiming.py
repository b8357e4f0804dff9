"""Puts directional sources and receivers on the grid, and moves and turns them. It is slow, so call it on a thread."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from ringd.acoustics.waves.ball_filters import PISTON_DISTANCE, design_filters, harmonics_of
from ringd.acoustics.waves.ball_weights import BallDesign
from ringd.acoustics.waves.channels import Channels
from ringd.direction.aimed import Sofas, aim_source
from ringd.direction.expansion import Harmonics
from ringd.direction.patterns import HEAD_RADIUS, Pattern, Piston
from ringd.errors import Invalid, TooLarge
from ringd.geometry.walls import quoted
from ringd.rooms.balls import Aim, fit_ball
from ringd.rooms.room import Room
from ringd_client.models import Receiver
from ringd_client.models import Source as ResponseSource
from ringd_client.models._base import Placed
from ringd_client.models.commands import Move
from ringd_client.models.direction import Emitter
from ringd_kernels.fdtd.io_tables import Source
from ringd_kernels.fdtd.points import GridPoint, Vector
from ringd_kernels.fdtd.trajectory import Trajectory

CROWDED = (
    "receivers: a source lies among the cells of a directional receiver, so the wave band's direction is wrong there "
    "and its higher orders are very loud; move them apart"
)
MAX_ROWS = 8192  # of all the receivers' samples
_MAX_MOVING_ORDER = 3  # of a simulation's measured source, so that the kernel's table has room for several

# A fit holds only where no source lies among the cells. So in an impulse response, a ball keeps within a share of the
# distance between the source and a receiver: the first share if the other one is `omni`, and else the second.
_ALONE, _FACING_A_BALL = 0.6, 0.45
_NEAREST = 1.5  # cell sizes between a response's source and a receiver, unless both are `omni`
_NEAR = 3  # cell sizes, within which even the smallest ball is too large


def place_receivers(
    room: Room, receivers: Sequence[Receiver], channels: Channels, source: ResponseSource | None, warnings: list[str]
) -> list[GridPoint]:
    """Return the receivers' points. `source` is that of an impulse response."""
    if channels.rows > MAX_ROWS:
        raise TooLarge(
            f"receivers: the wave solver would record {channels.rows} signals for them, and the limit is {MAX_ROWS}; "
            "use fewer, or lower orders"
        )
    points, near, limited = [], [], dict[int, list[str]]()
    for number, (receiver, harmonics) in enumerate(zip(receivers, channels.harmonics, strict=True)):
        field = f"receivers[{number}]."
        point, radius = room.locate(receiver, field), None
        if source and (harmonics or source.is_directional):
            distance = math.dist(source.position, position_of(room, receiver))
            _require_apart(room, distance, field)
            near += [receiver.name] * (distance < _NEAR * room.scene.cell_size)
            radius = distance * (_FACING_A_BALL if source.is_directional else _ALONE)
        if harmonics:
            aim = Aim(harmonics, position_of(room, receiver), receiver.facing, receiver.up, radius)
            point, order = fit_ball(room, point, aim, f"{field}position")
            if order < (harmonics.order if receiver.type == "ambisonic" else min(harmonics.order, 2)):
                limited.setdefault(max(order, 0), []).append(receiver.name)
        points.append(point)
    for pattern in {aim.pattern for aim in channels.aims}:
        _check_size(pattern, channels.design, "receivers", warnings)
    if near:
        reach = _NEAR * room.scene.cell_size
        warnings.append(
            f"receivers: the wave band gives only a rough direction at {quoted(near)}, within {reach:.3g} m of the "
            "source; raise max_frequency"
        )
    for order, names in sorted(limited.items()):
        warnings.append(
            f"receivers: the wave band holds only to order {order} at {quoted(names)}, since walls or the source are "
            "too near; move away from them, or raise max_frequency"
        )
    return points


def aim_played(
    room: Room,
    source: Source,
    emitter: Emitter,
    position: Vector,
    sofas: Sofas,
    warnings: list[str],
    receivers: Sequence[Receiver] | None = None,
) -> Source:
    """Give a source its directivity, as a ball of cells with filters. An impulse response also gives `receivers`."""
    pattern, design = aim_source(emitter, sofas).pattern, BallDesign.of(room.lattice, room.max_frequency)
    radii = [
        math.dist(position, position_of(room, each)) * (_FACING_A_BALL if each.is_directional else _ALONE)
        for each in receivers or ()
    ]
    harmonics = harmonics_of(pattern, design)
    if receivers is None and harmonics.axis is None:
        harmonics = Harmonics(min(harmonics.order, _MAX_MOVING_ORDER))
    aim = Aim(harmonics, position, emitter.facing, emitter.up, min(radii, default=None))
    point, order = fit_ball(room, source.trajectory.point, aim, "position" if receivers is None else "source")
    if order < min(harmonics.order, 2):
        warnings.append(
            f"directivity: the wave band radiates it only to order {max(order, 0)}, since walls or a receiver are too "
            "near the source; move away from them, or raise max_frequency"
        )
    _check_size(pattern, design, "directivity", warnings)
    near = [each.name for each in receivers or () if math.dist(position, position_of(room, each)) < PISTON_DISTANCE]
    if near and isinstance(pattern, Piston):
        warnings.append(
            f"directivity: at {quoted(near)}, within {PISTON_DISTANCE:g} m of the piston, the wave band's direct sound "
            f"may be over 6 dB wrong below {design.holds_from(3) * design.max_frequency:.0f} Hz; "
            '"cardioid" and "method": "geometric" have no such error'
        )
    paths = sorted(design_filters(pattern, design, harmonics=harmonics).paths, key=lambda path: path.input)
    return replace(source, trajectory=Trajectory.at(point), filters=tuple(path.taps for path in paths))


def moved(room: Room, before: GridPoint, move: Move) -> GridPoint | None:
    """Return a point after a move or a turn, or None if that changes nothing."""
    if not before.ball:
        return room.locate(move) if move.has_place else None
    aim = Aim.of(before.ball)
    point = room.locate(move) if move.has_place else room.at(aim.position, "position")
    position = position_of(room, move) if move.has_place else aim.position
    aim = replace(aim, position=position, facing=move.facing or aim.facing, up=move.up or aim.up)
    return fit_ball(room, point, aim, "position").point


def is_crowded(sources: Iterable[GridPoint], receivers: Iterable[GridPoint]) -> bool:
    """Return whether a source lies among the cells of a directional receiver."""
    cells = np.array([source.corner for source in sources]).reshape(-1, 1, 3)
    return any((receiver.ball.cells == cells).all(axis=2).any() for receiver in receivers if receiver.ball)


def position_of(room: Room, place: Placed) -> Vector:
    return place.position or room.scene.position_of(room.locate(place))


def _check_size(pattern: Pattern, design: BallDesign, field: str, warnings: list[str]) -> None:
    """Warn if a pattern has more detail than the highest order, as something over two wavelengths across has."""
    top = design.sound_speed / (pattern.radius if isinstance(pattern, Piston) else HEAD_RADIUS)
    warning = (
        f"{field}: above {top:.0f} Hz, the wave band blurs the directions of something so large; "
        'use "method": "hybrid" with a max_frequency below that'
    )
    if not pattern.flat and design.max_frequency > top and warning not in warnings:
        warnings.append(warning)


def _require_apart(room: Room, distance: float, field: str) -> None:
    if distance < (least := _NEAREST * room.scene.cell_size):
        raise Invalid(
            f"{field}position: it is {distance:.3g} m from the source, and the wave band needs {least:.3g} m to give "
            'either of them a direction; move it away, raise max_frequency, or use "method": "geometric"'
        )
