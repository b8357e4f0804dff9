"""Finds how much a room's walls must absorb for its `target_t30`.

A scale k turns each reflectance 1 − α into (1 − α)^k. For small α that multiplies α by k. For any α it divides Eyring's
time by k in every band, so the room keeps its colour.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ringd.acoustics.air_absorption import attenuation
from ringd.acoustics.measures.iso3382 import TIMES
from ringd.errors import Invalid
from ringd.geometry.walls import material_of
from ringd.rooms.admittance import random_incidence_absorption
from ringd_client.models import Absorption, Admittance, Air, Faces, Material, RoomSpec, Wall
from ringd_kernels.util.arrays import Float64Array

FREQUENCIES = 500.0, 1000.0
TRACED_TIMES = 1.25  # the search traces for this many times the target, beyond the direct sound
SCALABLE = Absorption, Admittance, Material

_PROMISED, _AIMED = 0.08, 0.02  # shares of the target; the first leaves a margin below the API's 10%
_MOST_ABSORPTION = 0.95  # which is about the most that a wall of the wave solver can absorb
_ROUNDS = 16
_MAX_STEP = math.log(20)


class Search:
    """Searches the scales of several rooms at once. Each room's trials depend on that room alone."""

    def __init__(self, targets: ArrayLike, first_scales: ArrayLike) -> None:
        self._targets = np.asarray(targets, float)
        self.scales, self._nearest = np.array(first_scales, float), np.full(len(self._targets), np.inf)
        self._is_straddled = np.zeros(len(self._targets), bool)  # whether the T30 was found on both sides of the target

    def run(self, measure: Callable[[NDArray[np.intp], Float64Array], Float64Array]) -> None:
        """`measure` takes the numbers of some rooms and a scale for each, and returns their T30.

        A step assumes Eyring's formula. Where the walls absorb unevenly, the T30 may hardly follow the scale, or jump.
        So after a step that does not halve the error, the search bisects, or strides further until it can.
        """
        trials, rooms = np.log(self.scales), np.arange(len(self.scales))
        low, high = np.full((2, len(rooms)), [[-np.inf], [np.inf]])  # scales that ring too long, and too briefly
        errors, strides = np.full(len(rooms), np.inf), np.ones(len(rooms))
        for _ in range(_ROUNDS):
            tried, targets = trials[rooms], self._targets[rooms]
            found = np.maximum(measure(rooms, np.exp(tried)), 1e-6)
            better = abs(found - targets) < abs(self._nearest[rooms] - targets)
            self.scales[rooms[better]], self._nearest[rooms[better]] = np.exp(tried[better]), found[better]
            excess = np.log(found / targets)
            low[rooms[excess > 0]], high[rooms[excess <= 0]] = tried[excess > 0], tried[excess <= 0]
            is_slow, errors[rooms] = abs(excess) > errors[rooms] / 2, abs(excess)
            strides[rooms[is_slow]] *= 2
            stepped = tried + (excess * strides[rooms]).clip(-_MAX_STEP, _MAX_STEP)
            middle, is_within = (low[rooms] + high[rooms]) / 2, (low[rooms] < stepped) & (stepped < high[rooms])
            trials[rooms] = np.where(np.isfinite(middle) & (is_slow | ~is_within), middle, stepped)
            self._is_straddled[rooms] = np.isfinite(middle)
            rooms = rooms[abs(excess) > _AIMED]
            if not len(rooms):
                return

    @property
    def missed(self) -> list[int]:
        return np.flatnonzero(abs(self._nearest - self._targets) > _PROMISED * self._targets).tolist()

    def require_reached(self, number: int) -> None:
        target, nearest = self._targets[number], self._nearest[number]
        if number not in self.missed:
            return
        if self._is_straddled[number]:
            cause = (
                "its T30 jumps past that as its absorption is scaled, because a few strong echoes set it; give its "
                "walls more `scattering`, or ask for a longer time"
            )
        else:
            cause = (
                f"it rings {'too long' if nearest > target else 'too briefly'} however its absorption is scaled, which "
                "applies to walls given as `absorption`, `material` or `admittance`"
            )
        raise Invalid(f"target_t30: {target:g} s is out of reach; {cause}")


def scaled(absorption: ArrayLike, scale: ArrayLike) -> Float64Array:
    given = np.minimum(absorption, 1)
    limit = np.maximum(given, _MOST_ABSORPTION)
    return np.asarray(np.minimum(1 - np.maximum(1 - given, 1 - _MOST_ABSORPTION) ** np.asarray(scale), limit))


def with_scale(spec: RoomSpec, scale: float) -> RoomSpec:
    """Scale the absorption of a room's walls, materials and objects. It then needs no `target_t30`."""

    def change(wall: Any) -> Any:
        if isinstance(wall, Faces):
            return wall.model_copy(update={face: change(each) for face, each in wall})
        return _scaled_wall(wall, scale) if isinstance(wall, SCALABLE) else wall

    materials = spec.materials and {name: change(wall) for name, wall in spec.materials.items()}
    objects = [
        each.model_copy(update={"wall": change(each.wall)}) if getattr(each, "wall", None) else each
        for each in spec.objects
    ]
    changes = {"walls": change(spec.walls), "materials": materials, "objects": objects}
    return spec.model_copy(update=changes | {"target_t30": None})


def air_decays(air: Air | bool | None, sound_speed: float) -> Float64Array:
    """Return the nepers of energy that the air takes in a second, at the two `FREQUENCIES`."""
    if air is False:
        return np.zeros(len(FREQUENCIES))
    return 2 * sound_speed * attenuation(air if isinstance(air, Air) else Air(), FREQUENCIES)


def mean_t30(energy: NDArray[np.floating], bin_seconds: Float64Array, air: Float64Array) -> Float64Array:
    """Return each room's mean T30, from its lossless energy by receiver, band and bin, and its `air_decays`."""
    bins = np.arange(energy.shape[-1], dtype=float)
    heard = energy * np.exp(-(air * bin_seconds[:, None])[:, None, :, None] * bins)
    remaining = np.cumsum(heard[..., ::-1], axis=-1)[..., ::-1]
    upper, lower = (remaining[..., :1] * 10 ** (level / 10) for level in TIMES["t30"])
    fitted = (remaining < upper) & (remaining >= lower)
    first, count = fitted.argmax(axis=-1), fitted.sum(axis=-1)
    levels = np.log10(remaining, out=np.zeros_like(remaining), where=fitted)
    covariance = (levels * bins).sum(axis=-1) - levels.sum(axis=-1) * (first + (count - 1) / 2)
    falls = (count > 2) & (covariance < -1e-6)
    times = np.divide(-6 * count * (count**2 - 1.0) / 12, covariance, out=np.zeros(count.shape), where=falls)
    measured = np.maximum((remaining[..., 0] > 0).sum(axis=(1, 2)), 1)  # a receiver may hear nothing
    return np.asarray(times.sum(axis=(1, 2)) / measured * bin_seconds)


def _scaled_wall(wall: Wall, scale: float) -> Absorption:
    material = material_of(wall, "walls")
    given = random_incidence_absorption(wall.admittance) if isinstance(wall, Admittance) else material.absorption
    absorption = _as_field(given, lambda values: scaled(values, scale).tolist())
    return Absorption(absorption=absorption, scattering=_as_field(material.scattering, list))


def _as_field(given: float | Sequence[tuple[float, float]] | None, change: Callable[[Any], list[float]]) -> Any:
    if isinstance(given, Sequence):
        bands, values = zip(*given, strict=True)
        return {f"{band:g}": value for band, value in zip(bands, change(values), strict=True)}
    return change([given or 0.0])[0]
