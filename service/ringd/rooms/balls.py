"""Gives a directional source or receiver its ball: the nearest cells that no wall hides, and weights on them."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np

from ringd.acoustics.waves.ball_weights import BallDesign, Fit
from ringd.direction.expansion import Harmonics
from ringd.direction.frame import Frame
from ringd.errors import Invalid
from ringd_kernels.fdtd.points import Ball, GridPoint, Vector
from ringd_kernels.util.cancellation import raise_if_cancelled

from .room import Room
from .surroundings import Surroundings

_GOOD, _POOR, _USELESS = 0.03, 0.2, 0.5  # errors of a degree's fit
_GROWTH = 2.5  # times as many cells are tried where the fit is not good, as beside a wall
_MAX_STEPS_PER_PERIOD = 128  # which bounds the filters' lengths
_REMEMBERED = 8  # places in a room

# The fits at each room's latest places, so that a turn need only rotate one. Threads replace a room's dictionary whole.
_recent: WeakKeyDictionary[Room, dict[object, list[Fit]]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Aim:
    """All that a ball is made from, besides its room. Checkpoints store these fields by name."""

    harmonics: Harmonics
    position: Vector
    facing: Vector | None
    up: Vector | None
    radius: float | None = None  # metres that it should keep within

    @classmethod
    def of(cls, ball: Ball) -> Self:
        fields: dict[str, Any] = {key: tuple(it) if isinstance(it, list) else it for key, it in ball.aim.items()}
        return cls(Harmonics(**fields.pop("harmonics")), **fields)


class Fitted(NamedTuple):
    point: GridPoint
    order: int  # up to which the fit is accurate


def fit_ball(room: Room, point: GridPoint, aim: Aim, field: str) -> Fitted:
    """Add a ball to the point at an aim's position. `field` names that place in errors."""
    design, frame = BallDesign.of(room.lattice, room.max_frequency), Frame.of(aim.facing, aim.up)
    if design.period > _MAX_STEPS_PER_PERIOD:
        raise Invalid(
            f"points_per_wavelength / courant: a period of max_frequency has {design.period:.4g} steps, and with a "
            f"directional source or receiver it may have at most {_MAX_STEPS_PER_PERIOD}"
        )
    order, recent = aim.harmonics.order, _recent.get(room, {})
    place = aim.position, aim.radius, order, *point.cells()
    fits = recent.get(place) or _fit_degrees(design, Surroundings(room, point, aim.position, aim.radius), order)
    _recent[room] = dict([*(each for each in recent.items() if each[0] != place), (place, fits)][-_REMEMBERED:])
    fits = [fit.combined(rotation) for fit, rotation in zip(fits, aim.harmonics.rotations(frame), strict=True)]
    errors = [fit.error for fit in fits]
    if max(errors[:2]) > _USELESS:
        raise Invalid(
            f"{field}: the air around {list(aim.position)} is too thin to tell directions apart on cells of "
            f"{room.scene.cell_size:.3g} m; move it into the open, use smaller cells, or make it `omni`",
            "walled_in",
        )
    accurate = next((degree - 1 for degree, error in enumerate(errors) if error > _POOR), order)
    return Fitted(replace(point, ball=_joined(fits, aim)), accurate)


def refit_balls(room: Room, points: Iterable[GridPoint]) -> dict[Vector | Ball, GridPoint]:
    """Fit balls again after a wall has opened or closed. Leave out those that keep their cells, or are walled in."""
    changed: dict[Vector | Ball, GridPoint] = {}
    for ball in filter(None, (point.ball for point in points)):
        aim = Aim.of(ball)
        with suppress(Invalid):
            point = fit_ball(room, room.at(aim.position, "position"), aim, "position").point
            if point.ball and not np.array_equal(point.ball.cells, ball.cells):
                changed[ball] = point
    return changed


def _fit_degrees(design: BallDesign, around: Surroundings, order: int) -> list[Fit]:
    """Fit all the harmonics of each degree, in the room's axes."""

    def fit(degree: int, stride: int, count: float) -> Fit:
        raise_if_cancelled()
        cells = around.nearest(stride, round(count))
        return design.fit(degree, cells, around.centre, around.clearances(cells))

    def best(degree: int) -> Fit:
        found = fit(degree, design.stride(degree), design.count(degree))
        for stride in dict.fromkeys([design.stride(degree), 1]):
            if found.error > _GOOD:
                found = min(found, fit(degree, stride, _GROWTH * design.count(degree)), key=lambda each: each.error)
        return found

    return [best(degree) for degree in range(order, -1, -1)][::-1]


def _joined(fits: list[Fit], aim: Aim) -> Ball:
    """Put the weights of all degrees on one list of cells."""
    cells, places = np.unique(np.concatenate([fit.cells for fit in fits]), axis=0, return_inverse=True)
    rows = []
    for own, fit in zip(np.split(places.ravel(), np.cumsum([len(fit.cells) for fit in fits])), fits, strict=False):
        rows.append(np.zeros((len(fit.weights), len(cells)), np.float32))
        rows[-1][:, own] = fit.weights
    weights = np.concatenate(rows)
    weights[~weights.any(axis=1), 0] = np.finfo(np.float32).tiny  # the kernels need a cell in every row
    return Ball(cells, weights, asdict(aim))
