"""Finds the triangles of a mesh that overlap in one plane, and the patches that they belong to.

- A *patch* is a connected part of one surface in one plane. Its triangles may be wound either way, and need only touch
  along an edge: they need not share corners.
- A *sheet* is a part of one surface whose triangles share whole edges, are wound alike and face along the same axis. It
  may be curved, but cannot fold back onto itself. So only triangles of different sheets have to be compared.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ringd.errors import TooLarge
from ringd_kernels.util.arrays import Float64Array, Int64Array
from ringd_kernels.util.cancellation import raise_if_cancelled
from ringd_kernels.util.intmath import spans

from .boxes import close_pairs
from .graph import components

_TOLERANCE = 4e-4  # metres
_FULL_SIZE = 4.0  # metres; the tolerance shrinks with a mesh that is smaller than this
_FAR_TOLERANCE = 2e-3  # metres; the most that is allowed for float32 coordinates far from the origin
_TILTED = 2.25  # how much more a tilted plane is allowed, since rounded coordinates move its corners off it
_PARALLEL = 0.98  # the least cosine between two normals; rounding turns those of small triangles a long way
_TIE_BREAK = np.array([1, 1.0137, 1.0291])  # keeps a wall at 45° from facing along two axes
_AT_ONCE = 1 << 15
_MAX_PAIRS = 1 << 26


class Contacts(NamedTuple):
    """How triangles meet in their planes. Sheets and patches are labelled by their first triangle."""

    pairs: Int64Array  # (2, pair): the triangles that overlap
    sheets: Int64Array
    patches: Int64Array


@dataclass(frozen=True, eq=False)
class Planes:
    """Triangles that all have an area, with their planes."""

    corners: Float64Array  # (triangle, corner, axis)
    normals: Float64Array  # of unit length, by the right-hand rule
    areas: Float64Array
    tolerance: float  # how far apart two things may be, in metres, and still count as being in one place

    def flatten(self, onto: Int64Array, others: Int64Array) -> tuple[Float64Array, Float64Array]:
        """Project each of `others` onto the plane of one of `onto`. Return x and y, by corner and triangle."""
        along, across = self.axes(onto)
        offsets = self.corners[others] - self.corners[onto, :1]
        return np.einsum("nca,na->cn", offsets, along, order="C"), np.einsum("nca,na->cn", offsets, across, order="C")

    def axes(self, triangles: Int64Array) -> tuple[Float64Array, Float64Array]:
        """Return the x and y axes of each triangle's plane. They start at its first corner, and x follows an edge."""
        along = self.corners[triangles, 1] - self.corners[triangles, 0]
        along /= np.sqrt(dot(along, along))[:, None]
        return along, np.cross(self.normals[triangles], along)

    def coplanar(self, a: Int64Array, b: Int64Array) -> NDArray[np.bool_]:
        """Return, for each pair of triangles, whether one lies in the other's plane."""
        result = np.abs(dot(self.normals[a], self.normals[b])) > _PARALLEL
        unsure = np.flatnonzero(result)
        for plane, other in (a, b), (b, a):
            normals = self.normals[plane[unsure]]
            heights = np.einsum("nca,na->cn", self.corners[other[unsure]] - self.corners[plane[unsure], :1], normals)
            tilted = dot(np.abs(normals), np.ones_like(normals)) > 1 + 1e-6
            limit = self.tolerance * np.where(tilted, _TILTED, 1)
            unsure = unsure[np.maximum.reduce(list(np.abs(heights))) > limit]
        result[unsure] = False
        return np.asarray(result)


def tolerance_for(bounds: Float64Array) -> float:
    """Return `Planes.tolerance` for a mesh with these lowest and highest corners."""
    size, rounding = np.linalg.norm(np.ptp(bounds, axis=0)), 2 * np.finfo(np.float32).eps * np.abs(bounds).max()
    return float(max(_TOLERANCE * min(size / _FULL_SIZE, 1), min(rounding, _FAR_TOLERANCE)))


def dot(a: Float64Array, b: Float64Array) -> Float64Array:
    return np.asarray(np.einsum("na,na->n", a, b))


def corner_keys(triangles: Float64Array) -> NDArray[np.uint64]:
    """Return a 64-bit hash of each corner's coordinates."""
    keys = np.empty(triangles.shape[:2], np.uint64)
    for span in spans(len(triangles), _AT_ONCE):
        raise_if_cancelled()
        x, y, z = np.moveaxis((triangles[span] + 0.0).view(np.uint64), 2, 0)  # adding zero turns −0 into 0
        keys[span] = _mixed(_mixed(_mixed(x) + y) + z)
    return keys


def distinct(keys: NDArray[np.uint64], surfaces: NDArray[np.int32]) -> NDArray[np.bool_]:
    """Return which triangles do not repeat an earlier one's corners, winding and surface."""
    a, b, c = _mixed(3 * keys + np.roll(keys, -1, axis=1)).T
    identities = a + b + c + surfaces.astype(np.uint64)
    order = np.argsort(identities)
    starts = np.flatnonzero(np.append(True, np.diff(identities[order]) != 0))
    first = np.zeros(len(keys), bool)
    first[np.minimum.reduceat(order, starts)] = True
    return first


def find_contacts(planes: Planes, surfaces: NDArray[np.int32], keys: NDArray[np.uint64]) -> Contacts | None:
    """Find the overlapping triangles and their patches, or return None if none overlap."""
    count, welds = len(surfaces), _welds(planes.normals, surfaces, keys)
    sheets, compared = components(count, welds), 0
    deep, shallow, joined = ([np.empty((2, 0), np.int64)] for _ in range(3))
    for a, b in close_pairs(planes.corners, sheets, _TILTED * planes.tolerance):
        raise_if_cancelled()
        if (compared := compared + len(a)) > _MAX_PAIRS:
            raise TooLarge(
                f"mesh: more than {_MAX_PAIRS} pairs of its triangles may overlap, which is too many to compare; "
                "remove its doubled faces, or simplify it"
            )
        pairs = np.array([a, b])[:, planes.coplanar(a, b)]
        depth, width, touching = _meeting(planes, *pairs)
        overlapping = depth > np.minimum(planes.tolerance, width / 4)
        deep.append(pairs[:, overlapping])
        shallow.append(pairs[:, ~overlapping & (depth > 1e-6 * planes.tolerance)])
        joined.append(pairs[:, (overlapping | touching) & np.equal(*surfaces[pairs])])
    if not (overlaps := np.hstack(deep)).size:
        return None
    joined += [welds[:, span][:, planes.coplanar(*welds[:, span])] for span in spans(welds.shape[1], _AT_ONCE)]

    # A shallow overlap is only a rounded joint, unless the same two sheets overlap deeply elsewhere.
    def sheet_pairs(pairs: Int64Array) -> Int64Array:
        return np.asarray(np.minimum(*sheets[pairs]) * count + np.maximum(*sheets[pairs]))

    slight = np.hstack(shallow)
    slight = slight[:, np.isin(sheet_pairs(slight), sheet_pairs(overlaps))]
    return Contacts(np.hstack([overlaps, slight]), sheets, components(count, np.hstack(joined)))


def _mixed(keys: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Scramble integers, so that sums of the results make good hashes."""
    keys = (keys ^ keys >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15)
    keys = (keys ^ keys >> np.uint64(29)) * np.uint64(0xD6E8FEB86659FD93)
    return np.asarray(keys ^ keys >> np.uint64(32))


def _welds(normals: Float64Array, surfaces: NDArray[np.int32], keys: NDArray[np.uint64]) -> Int64Array:
    """Return the pairs of triangles that join into sheets, as two rows."""
    axes = (np.abs(normals) * _TIE_BREAK).argmax(axis=1)
    facing = 2 * axes + (normals[np.arange(len(axes)), axes] > 0)
    ends = np.roll(keys, -1, axis=1)
    edges = (keys + ends + (6 * surfaces + facing).astype(np.uint64)[:, None]).ravel()
    order, forward = np.argsort(edges), (keys < ends).ravel()
    same = np.pad(np.diff(edges[order]) == 0, 1)
    twice = np.flatnonzero(same[1:-1] & ~same[:-2] & ~same[2:])
    a, b = order[twice], order[twice + 1]
    return np.asarray(np.array([a, b])[:, forward[a] != forward[b]] // 3)


def _meeting(planes: Planes, a: Int64Array, b: Int64Array) -> tuple[Float64Array, Float64Array, NDArray[np.bool_]]:
    """Measure how pairs of triangles in one plane meet.

    Return how far one would have to move to clear the other, the width of the thinner, and whether two of their edges
    run along each other.
    """
    flat = planes.flatten(a, a), planes.flatten(a, b)
    depth, width, touching = np.full(len(a), np.inf), np.full(len(a), np.inf), np.zeros(len(a), bool)
    for (xs, ys), (other_xs, other_ys) in flat, flat[::-1]:
        doubled_area = (xs[1] - xs[0]) * (ys[2] - ys[0]) - (xs[2] - xs[0]) * (ys[1] - ys[0])
        for end in range(3):
            dx, dy = xs[end] - xs[end - 1], ys[end] - ys[end - 1]
            length, x, y = np.sqrt(dx * dx + dy * dy), other_xs - xs[end - 1], other_ys - ys[end - 1]
            inward, along = (y * dx - x * dy) / np.copysign(length, doubled_area), (x * dx + y * dy) / length
            depth, width = np.minimum(depth, inward.max(axis=0)), np.minimum(width, np.abs(doubled_area) / length)
            on_edge = np.abs(inward) <= planes.tolerance
            first, last = np.where(on_edge, along, np.inf).min(axis=0), np.where(on_edge, along, -np.inf).max(axis=0)
            touching |= np.minimum(last, length) - np.maximum(first, 0) > planes.tolerance
    return depth, width, touching
