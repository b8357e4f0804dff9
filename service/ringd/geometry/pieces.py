"""Cuts overlapping triangles into pieces, so that the same faces lie over the whole of each piece."""

from collections.abc import Iterator
from typing import NamedTuple

import mapbox_earcut
import numpy as np
import shapely
from numpy.typing import NDArray

from ringd.errors import TooLarge
from ringd_kernels.util.arrays import Float64Array, Int64Array
from ringd_kernels.util.cancellation import raise_if_cancelled
from ringd_kernels.util.intmath import spans

from .coplanar import Contacts, Planes

_NEGLIGIBLE = 0.01  # of the tolerance: a strip this wide is not worth a cut
_NO_WIDTH = 0.001  # of the tolerance: a triangle this thin has no reliable normal
_AT_ONCE = 1 << 15
_MAX_CUT = 1 << 17  # triangles; each takes about a millisecond
_MAX_LAYERS = 1 << 21  # over their pieces; a pile of n faces has about n⁴
_MAX_CROSSINGS = 1 << 17  # of outlines, counted for each triangle that lies under more than `_FEW` others
_FEW = 16
MAX_DEPTH = 48  # faces that lie over such a triangle, on average over its area
_PILED_UP = "too many faces lie across each other in one plane: {}; move the objects apart, or remove doubled faces"


class Pieces(NamedTuple):
    """Parts of triangles, and what lies over them. A piece is a polygon, made of one or more `triangles`."""

    owners: Int64Array  # the triangle that each piece is part of
    areas: Float64Array
    layers: Int64Array  # (2, layer): a piece, and another triangle that lies over it
    triangles: Float64Array  # wound like their owners; a piece that is a whole triangle has none
    triangle_pieces: Int64Array


def cut_into_pieces(planes: Planes, contacts: Contacts, keys: NDArray[np.uint64]) -> Pieces:
    """Cut up the triangles that overlap others. Only those that an outline passes through need any clipping."""
    count = len(planes.areas)
    parts = np.unique(contacts.sheets * count + contacts.patches, return_inverse=True)[1]  # each flat and unfolded
    owners, others = np.hstack([contacts.pairs, contacts.pairs[::-1]])
    groups = owners * count + parts[others]
    order = np.argsort(groups)
    owners, others = owners[order], others[order]
    _reject_piles(planes, owners, others, parts, keys)

    # Sum what each part covers of each triangle.
    shares = [_covered_shares(planes, owners[span], others[span]) for span in spans(len(owners), _AT_ONCE)]
    starts = np.flatnonzero(np.diff(groups[order], prepend=-1))
    covered = np.add.reduceat(np.concatenate(shares), starts)
    slack = np.minimum(_NEGLIGIBLE * planes.tolerance / np.sqrt(planes.areas[owners[starts]]), _NEGLIGIBLE)
    crossed = np.unique(owners[starts[(covered > slack) & (covered < 1 - slack)]])
    if len(crossed) > _MAX_CUT:
        raise TooLarge(
            f"mesh: {len(crossed)} of its triangles partly overlap others, and the limit is {_MAX_CUT}; "
            "weld its vertices and remove its doubled faces"
        )
    full = starts[(covered >= 1 - slack) & ~np.isin(owners[starts], crossed)]

    whole, numbers = np.unique(owners[full], return_inverse=True)
    found = [Pieces(whole, planes.areas[whole], np.array([numbers, others[full]]), np.empty((0, 3, 3)), whole[:0])]
    layers = 0
    for owner, start, stop in zip(crossed, *np.searchsorted(owners, [crossed, crossed + 1]), strict=True):
        over = others[start:stop]
        found.append(_cut(planes, owner, over, _on_outline(keys[over], parts[over])))
        raise_if_cancelled()
        if (layers := layers + found[-1].layers.shape[1]) > _MAX_LAYERS:
            raise TooLarge(_PILED_UP.format(f"they have over {_MAX_LAYERS} overlapping parts"))
    firsts = np.cumsum([0, *(len(each.owners) for each in found[:-1])])
    return Pieces(
        np.concatenate([each.owners for each in found]),
        np.concatenate([each.areas for each in found]),
        np.hstack([np.add(each.layers, [[first], [0]]) for each, first in zip(found, firsts, strict=True)]),
        np.concatenate([each.triangles for each in found]),
        np.concatenate([each.triangle_pieces + first for each, first in zip(found, firsts, strict=True)]),
    )


def _reject_piles(
    planes: Planes, owners: Int64Array, others: Int64Array, parts: Int64Array, keys: NDArray[np.uint64]
) -> None:
    """Reject a pile of faces before any is cut, since it is much quicker to measure one than to cut it up."""
    crowded, crossings = np.flatnonzero(np.bincount(owners) > _FEW), 0
    for owner, start, stop in zip(crowded, *np.searchsorted(owners, [crowded, crowded + 1]), strict=True):
        raise_if_cancelled()
        over = others[start:stop]
        if len(np.unique(parts[over])) > _FEW:
            if _covered_shares(planes, owners[start:stop], over).sum() > MAX_DEPTH:
                raise TooLarge(_PILED_UP.format(f"they lie over {MAX_DEPTH} deep"))
            edges = _edges(planes, owner, over)[_on_outline(keys[over], parts[over])]
            for count in _count_crossings(edges, planes.tolerance):
                if (crossings := crossings + count) > _MAX_CROSSINGS:
                    raise TooLarge(_PILED_UP.format(f"their outlines cross over {_MAX_CROSSINGS} times"))


def _count_crossings(edges: Float64Array, tolerance: float) -> Iterator[int]:
    """Yield, in batches, the number of pairs of edges that pass through each other by more than the `tolerance`."""
    lines = shapely.linestrings(edges)
    tree, ends = shapely.STRtree(lines), edges[..., 0] + 1j * edges[..., 1]

    def straddles(a: Int64Array, b: Int64Array) -> NDArray[np.bool_]:
        along = ends[b, 1:] - ends[b, :1]
        first, last = ((ends[a] - ends[b, :1]) * along.conj() / np.abs(along)).imag.T
        return np.asarray((np.minimum(first, last) < -tolerance) & (np.maximum(first, last) > tolerance))

    for span in spans(len(edges), 256):
        a, b = np.add(tree.query(lines[span]), [[span.start], [0]])
        a, b = a[a < b], b[a < b]
        yield int(np.count_nonzero(straddles(a, b) & straddles(b, a)))


def _edges(planes: Planes, owner: int, triangles: Int64Array) -> Float64Array:
    """Return the edges of some triangles in the owner's plane, by triangle, edge, end and axis."""
    flat = np.transpose(planes.flatten(np.full_like(triangles, owner), triangles))
    return np.stack([flat, np.roll(flat, -1, axis=1)], axis=2)


@np.errstate(all="ignore")
def _covered_shares(planes: Planes, owners: Int64Array, others: Int64Array) -> Float64Array:
    """Return the share of each owner's area that the other triangle covers.

    In coordinates (u, v) that make the owner the unit triangle, the area is the integral of clip(v, 0, 1 − u) du around
    the other triangle.
    """
    (own_x, own_y), (x, y) = planes.flatten(owners, owners), planes.flatten(owners, others)
    v = y / own_y[2]
    u = (x - v * own_x[2]) / own_x[1]
    next_u, next_v = np.roll(u, -1, axis=0), np.roll(v, -1, axis=0)
    ends = np.array([u, next_u]).clip(0, 1)
    heights = v + (ends - u) / (next_u - u) * (next_v - v)
    integrals = (ends[1] - ends[0]) * (_mean_above_zero(*heights) - _mean_above_zero(*(heights + ends - 1)))
    return np.asarray(2 * np.abs(np.where(ends[0] == ends[1], 0, integrals).sum(axis=0)))


def _mean_above_zero(first: Float64Array, last: Float64Array) -> Float64Array:
    """Return the mean of max(f, 0), where f runs linearly from `first` to `last`."""
    low, high = np.minimum(first, last), np.maximum(first, last)
    return np.where(low >= 0, (low + high) / 2, np.where(high <= 0, 0, high * high / (2 * (high - low))))


def _on_outline(keys: NDArray[np.uint64], parts: Int64Array) -> NDArray[np.bool_]:
    """Return whether the edge that leaves each corner is shared with no other triangle of the same part."""
    edges = keys + np.roll(keys, -1, axis=1) + parts.astype(np.uint64)[:, None]
    _, kinds, counts = np.unique(edges.ravel(), return_inverse=True, return_counts=True)
    return np.asarray(counts[kinds].reshape(-1, 3) == 1)


def _cut(planes: Planes, owner: int, others: Int64Array, on_outline: NDArray[np.bool_]) -> Pieces:
    """Cut one triangle along the outlines of those that overlap it."""
    everything = np.append(owner, others)
    edges = _edges(planes, owner, everything)
    outlines = shapely.linestrings(edges[np.vstack([[True] * 3, on_outline])])
    lines = shapely.union_all(outlines, grid_size=1e-6 * planes.tolerance)
    cells, faces = shapely.get_parts(shapely.polygonize([lines])), shapely.polygons(edges[:, :, 0])
    points = shapely.point_on_surface(cells)
    inside = shapely.intersects(faces[0], points)
    cells, points = cells[inside], points[inside]

    # A hairline between two rounded edges counts as lying under the faces on both sides of it.
    areas = shapely.area(cells)
    reach = np.where(areas < shapely.length(cells) * planes.tolerance / 4, planes.tolerance / 2, 0)
    pieces, over = shapely.STRtree(faces[1:]).query(points, "dwithin", reach)

    each = [_triangulate(cell, _NO_WIDTH * planes.tolerance) for cell in cells]
    corners = np.concatenate([np.empty((0, 3, 2)), *each])
    triangles = planes.corners[owner, 0] + corners @ np.vstack(planes.axes(everything[:1]))
    numbers = np.repeat(np.arange(len(cells)), [len(part) for part in each])
    return Pieces(np.full(len(cells), owner), areas, np.array([pieces, others[over]]), triangles, numbers)


def _triangulate(polygon: shapely.Polygon, least_width: float) -> Float64Array:
    """Return anticlockwise triangles that fill a polygon, leaving out any that are thinner than `least_width`."""
    points, rings = shapely.get_coordinates(shapely.get_rings(polygon), return_index=True)
    ends = np.cumsum(np.bincount(rings)).astype(np.uint32)
    triangles = points[mapbox_earcut.triangulate_float64(points, ends).reshape(-1, 3)]
    sides = triangles[:, 1:] - triangles[:, :1]
    doubled_areas = np.linalg.det(sides)
    triangles = np.where(doubled_areas[:, None, None] < 0, triangles[:, ::-1], triangles)
    return np.asarray(triangles[np.abs(doubled_areas) > least_width * np.abs(sides).max(axis=(1, 2))])
