"""Measures a room's main dimensions: the distances between the walls that face each other across most of its air.

The largest faces of a mesh are a poor guide, since the outside of a thick wall is larger than its inside, and the
ground may be larger still. So this samples the air at a lattice of points, and looks from each along the three axes.
"""

import itertools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ringd.geometry.boxes import bounds_of
from ringd.geometry.mesh import area_vectors
from ringd.geometry.model import Geometry
from ringd_kernels.fdtd.scene import Vector
from ringd_kernels.util.arrays import Float64Array
from ringd_kernels.util.cancellation import on_threads

from .crossings import link_crossings
from .voxelizer import NARROWEST_ROOM, SHIFT

Mask = NDArray[np.bool_]

_SPACING = 0.25  # metres between samples, within the two counts below
_FEWEST_SAMPLES, _MOST_SAMPLES = 24, 80  # along each axis
_CROSSINGS_AT_ONCE = 1 << 17
_MAIN_SHARE = 0.1
_SQUARE = 0.99999  # the cosine of a quarter of a degree, within which a wall is square to an axis
_SAME_PLANE = 0.001  # metres


class Dimension(NamedTuple):
    """Two walls that are square to an axis, with the room's air between them."""

    axis: int
    low: float  # coordinates, in metres
    high: float
    share: float  # of the room's volume that lies between the two

    @property
    def length(self) -> float:
        return self.high - self.low


@dataclass(frozen=True)
class Dimensions:
    main: list[Dimension]  # by falling share
    turned_width: float = math.inf  # the least typical width of a right-angled room that is turned against the axes

    @property
    def principal(self) -> dict[int, Dimension]:
        """The dimension with the largest share, for each axis that has any."""
        return {dimension.axis: dimension for dimension in reversed(self.main)}


class _View(NamedTuple):
    """What each sample sees along one axis."""

    low: Float64Array  # the coordinate of the nearest wall below it, or −∞
    high: Float64Array  # of the nearest above it, or ∞
    square: Mask  # whether both are square to the axis


def measure(geometry: Geometry, inside: Vector | None) -> Dimensions:
    """Measure the room around the point `inside`. Without one, all the rooms of a mesh count together."""
    corner, sides = geometry.mesh.bounds[0], np.ptp(geometry.mesh.bounds, axis=0)
    counts = np.ceil(sides / _SPACING).clip(_FEWEST_SAMPLES, _MOST_SAMPLES).astype(np.int64)
    spacing = np.maximum(sides, _SAME_PLANE) / counts
    views = on_threads(lambda axis: _look(geometry, axis, counts, spacing), range(3))
    air = _room_air(views, None if inside is None else (inside - corner) / spacing - 0.5)

    main, widths = [], []
    for axis, (low, high, square) in enumerate(views):
        main += _main_pairs(axis, low[air & square], high[air & square], int(air.sum()))
        tilted = (high - low)[air & ~square & np.isfinite(high - low)]
        if 2 * len(tilted) > np.count_nonzero(air):
            widths.append(float(np.median(tilted)))
    is_turned = len(widths) > 1 and _is_right_angled(geometry)
    return Dimensions(sorted(main, key=lambda dimension: -dimension.share), min(widths) if is_turned else math.inf)


def _is_right_angled(geometry: Geometry) -> bool:
    """Whether nearly all of a mesh's area faces along three directions that are square to each other."""
    vectors = area_vectors(geometry.mesh.triangles)
    areas = np.linalg.norm(vectors, axis=1)
    others = areas.copy()  # of the triangles that face along none of the directions so far
    directions: list[Float64Array] = []
    for _ in range(3):
        largest = others.argmax()
        if not others[largest]:
            return False
        directions.append(vectors[largest] / areas[largest])
        others[np.abs(vectors @ directions[-1]) >= _SQUARE * areas] = 0
    return bool(abs(np.linalg.det(directions)) >= _SQUARE and others.sum() < _MAIN_SHARE * areas.sum())


def _look(geometry: Geometry, axis: int, counts: NDArray[np.int64], spacing: Float64Array) -> _View:
    mesh, (x, y, z) = geometry.mesh, counts.tolist()
    first = mesh.bounds[0] + (0.5 + SHIFT) * spacing  # the first sample's position
    lows, highs = ((ends - first) / spacing for ends in bounds_of(mesh.triangles))
    lines = np.delete(np.floor(highs) + 1 - np.ceil(lows), axis, axis=1).prod(axis=1)  # that meet its bounding box
    kept = np.flatnonzero(geometry.opaque[mesh.surfaces] & (lines > 0))

    # The lowest and the highest wall on each link, first of all walls and then of the square ones.
    shape = tuple(counts + np.eye(3, dtype=np.int64)[axis])
    lowest, highest = np.full((2, math.prod(shape)), np.inf), np.full((2, math.prod(shape)), -np.inf)
    for batch in np.split(kept, np.flatnonzero(np.diff(np.cumsum(lines[kept] + 8) // _CROSSINGS_AT_ONCE)) + 1):
        triangles = mesh.triangles[batch]
        links, depths, owners = link_crossings((triangles - first) / spacing, np.arange(len(batch)), axis, (x, y, z))
        metres = first[axis] + (np.unravel_index(links, shape)[axis] - 1 + depths) * spacing[axis]
        areas = np.abs(area_vectors(triangles))[owners]
        for row, chosen in enumerate([slice(None), areas[:, axis] >= _SQUARE * np.linalg.norm(areas, axis=1)]):
            np.minimum.at(lowest[row], links[chosen], metres[chosen])
            np.maximum.at(highest[row], links[chosen], metres[chosen])
    along = axis + 1
    low = np.delete(np.maximum.accumulate(highest.reshape(2, *shape), along), -1, along)
    high = np.delete(np.flip(np.minimum.accumulate(np.flip(lowest.reshape(2, *shape), along), along), along), 0, along)
    return _View(low[0], high[0], (low[0] == low[1]) & (high[0] == high[1]) & np.isfinite(high[0] - low[0]))


def _room_air(views: list[_View], inside: Float64Array | None) -> Mask:
    """Choose the samples that lie in the room. `inside` is in samples from the first."""
    widths = np.array([view.high - view.low for view in views])
    enclosed, wide = np.isfinite(widths).all(axis=0), (widths > NARROWEST_ROOM).all(axis=0)
    roofless = np.isfinite(widths).sum(axis=0) == 2
    air = next((mask for mask in (enclosed & wide, roofless & wide, enclosed) if mask.any()), roofless)
    if inside is None:
        return np.asarray(air)
    ends = np.clip([np.floor(inside), np.ceil(inside)], 0, np.subtract(air.shape, 1)).astype(np.int64)
    near = [sample for sample in itertools.product(*ends.T.tolist()) if air[sample]]
    if not near:
        return np.asarray(air)

    # Label a lattice of twice the density, whose odd points are the links between the samples.
    points = np.zeros(2 * np.array(air.shape) - 1, bool)
    points[::2, ::2, ::2] = air
    for axis, view in enumerate(views):
        links = tuple(slice(int(other == axis), None, 2) for other in range(3))
        points[links] = np.delete(view.low, 0, axis) == np.delete(view.low, -1, axis)
    labels = ndimage.label(points)[0][::2, ::2, ::2]
    return np.asarray(labels == labels[min(near, key=lambda sample: math.dist(sample, inside))])


def _main_pairs(axis: int, lows: Float64Array, highs: Float64Array, samples: int) -> list[Dimension]:
    """Find the pairs of walls that have a large share of all `samples` between them."""
    planes = np.round(lows / _SAME_PLANE) + 1j * np.round(highs / _SAME_PLANE)
    _, firsts, counts = np.unique(planes, return_index=True, return_counts=True)
    main = counts >= _MAIN_SHARE * samples
    return [
        Dimension(axis, round(float(lows[first]), 12), round(float(highs[first]), 12), int(count) / samples)
        for first, count in zip(firsts[main], counts[main], strict=True)
    ]
