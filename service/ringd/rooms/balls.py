"""Gives a directional source or receiver its ball: the nearest cells that no wall hides, and weights on them."""

import itertools
import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.spatial.distance import cdist

from ringd.acoustics.ball_weights import BallDesign, Fit
from ringd.direction.expansion import Harmonics
from ringd.direction.frame import Frame
from ringd.errors import Invalid
from ringd_kernels.fdtd.points import Ball, GridPoint, Vector
from ringd_kernels.fdtd.scene import Scene
from ringd_kernels.util.arrays import Float64Array, Int64Array
from ringd_kernels.util.cancellation import raise_if_cancelled

from .room import Room

_GOOD, _POOR, _USELESS = 0.03, 0.2, 0.5  # errors of a degree's fit
_GROWTH = 2.5  # times as many cells are tried where the fit is not good, as beside a wall
_CANDIDATES = 12  # times the cells that are wanted, of which a corner leaves an eighth
_FEWEST_CELLS = 14  # which a ball of neighbouring cells keeps, whatever its `radius`
_SQUARE = 0.99  # the area of a cut link from which its wall counts as square to the grid
_MARGIN = 3  # cell sizes around a ball within which slanted walls count
_MAX_STEPS_PER_PERIOD = 128  # which bounds the filters' lengths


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
    around, harmonics = _Surroundings(room, point, aim), aim.harmonics

    def fit(degree: int, stride: int, count: float) -> tuple[Int64Array, Fit]:
        raise_if_cancelled()
        cells = around.nearest(stride, round(count))
        distances = np.linalg.norm(offsets := cells - around.centre, axis=1)
        values = harmonics.at(frame.to_local(offsets / np.maximum(distances, 1e-9)[:, None]))
        return cells, design.fit(
            degree, cells, distances, values[harmonics.degrees == degree], _clearances(room.scene, cells)
        )

    fits = []
    for degree in range(harmonics.order + 1):
        best = fit(degree, design.stride(degree), design.count(degree))
        for stride in dict.fromkeys([design.stride(degree), 1]):
            if best[1].error > _GOOD:
                best = min(best, fit(degree, stride, _GROWTH * design.count(degree)), key=lambda each: each[1].error)
        fits.append(best)
    errors = [fit.error for _, fit in fits]
    if max(errors[:2]) > _USELESS:
        raise Invalid(
            f"{field}: the air around {list(aim.position)} is too thin to tell directions apart on cells of "
            f"{room.scene.cell_size:.3g} m; move it into the open, use smaller cells, or make it `omni`",
            "walled_in",
        )
    order = next((degree - 1 for degree, error in enumerate(errors) if error > _POOR), harmonics.order)
    return Fitted(replace(point, ball=_joined(fits, aim)), order)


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


def _joined(fits: list[tuple[Int64Array, Fit]], aim: Aim) -> Ball:
    """Put the weights of all degrees on one list of cells."""
    cells, places = np.unique(np.concatenate([cells for cells, _ in fits]), axis=0, return_inverse=True)
    rows = []
    for own, (_, fit) in zip(np.split(places.ravel(), np.cumsum([len(it) for it, _ in fits])), fits, strict=False):
        rows.append(np.zeros((len(fit.weights), len(cells)), np.float32))
        rows[-1][:, own] = fit.weights
    weights = np.concatenate(rows)
    weights[~weights.any(axis=1), 0] = np.finfo(np.float32).tiny  # the kernels need a cell in every row
    return Ball(cells, weights, asdict(aim))


def _clearances(scene: Scene, cells: Int64Array) -> Float64Array:
    """Return each cell's distance from the nearest point that a slanted wall cuts, or ∞ if none is near."""
    if not scene.cuts:
        return np.full(len(cells), np.inf)
    shape = scene.grid.shape
    low, high = np.maximum(cells.min(axis=0) - _MARGIN, 0), np.minimum(cells.max(axis=0) + _MARGIN + 1, shape)
    points = np.ravel_multi_index(np.ix_(*map(np.arange, low, high)), shape).ravel()
    slanted, first = np.zeros(len(points), bool), 0
    for cut in filter(len, scene.cuts.by_link):
        places = cut.searchsorted(points).clip(max=len(cut) - 1)
        slanted |= (cut[places] == points) & (scene.cuts.areas[first + places] < _SQUARE)
        first += len(cut)
    steps = np.column_stack(np.unravel_index(points[slanted], shape))
    return np.asarray(cdist(cells, steps).min(axis=1, initial=np.inf))


class _Surroundings:
    """The cells that can be seen from a position. Coordinates are in cell sizes, from the point (0, 0, 0)."""

    def __init__(self, room: Room, point: GridPoint, aim: Aim) -> None:
        self._room, self._position, scene = room, aim.position, room.scene
        self._nearest = np.array(max(point.cells(), key=lambda each: each[1])[0])
        self._radius = aim.radius / scene.cell_size if aim.radius is not None else math.inf
        self._seen: dict[int, tuple[Int64Array, int]] = {}  # by stride, with the number of candidates tested
        self.centre: Float64Array = np.subtract(aim.position, scene.origin) / scene.cell_size - 0.5
        # As for an `omni` point, a position beyond the last cells before a wall is moved back to them.
        close = self.nearest(1, _FEWEST_CELLS)
        self.centre = self.centre.clip(close.min(axis=0), close.max(axis=0))

    def nearest(self, stride: int, count: int) -> Int64Array:
        """Return up to `count` cells that lie `stride` apart, nearest first."""
        grid = self._room.scene.grid
        offsets = _offsets(grid.is_cubic, 1 << (_CANDIDATES * count).bit_length())[: _CANDIDATES * count]
        seen, tested = self._seen.get(stride, (np.empty((0, 3), np.int64), 0))
        while len(seen) < 2 * count and tested < len(offsets):  # twice, since they are ordered from the nearest cell
            cells = self._nearest + stride * offsets[tested : (tested := min(2 * max(tested, count), len(offsets)))]
            cells = cells[((cells >= 0) & (cells < grid.shape)).all(axis=1)]
            seen = np.concatenate([seen, cells[self._room.sees(self._position, cells)]])
        self._seen[stride] = seen, tested
        if not len(seen):
            return self._nearest[None]
        distances = np.linalg.norm(seen - self.centre, axis=1)
        within = max(int(np.count_nonzero(distances <= self._radius)), _FEWEST_CELLS if stride == 1 else 1)
        return seen[np.argsort(distances, kind="stable")[: min(count, within)]]


@cache
def _offsets(is_cubic: bool, count: int) -> Int64Array:
    """Return the offsets from a cell to so many of its nearest, in order of distance."""
    reach = math.ceil((count / 2) ** (1 / 3)) + 1
    offsets = np.array(list(itertools.product(range(-reach, reach + 1), repeat=3)))
    offsets = offsets if is_cubic else offsets[offsets.sum(axis=1) % 2 == 0]
    return offsets[np.argsort(np.square(offsets).sum(axis=1), kind="stable")[:count]]
