"""The shapes of objects: their triangles, and the tests of what lies inside them or passes through them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from numpy.typing import NDArray

from ringd.errors import Invalid
from ringd_client.models import Block, RoomObject, Sheet
from ringd_kernels.util.arrays import Float64Array
from ringd_kernels.util.cancellation import raise_if_cancelled
from ringd_kernels.util.intmath import spans

from .coplanar import corner_keys, dot
from .formats.faces import clip_ears
from .mesh import Mesh, area_vectors

SLACK = 1e-3  # metres by which things that are meant to touch may miss each other, or overlap

_WARP = 0.01  # the share of its size by which a polygon's corners may lie off its plane
_SKEW = np.array([0.3719, 0.5843, 0.7213])  # a direction that no edge is likely to follow
_TESTS_AT_ONCE = 1 << 19


@dataclass(frozen=True, eq=False)
class Body:
    """An object's triangles, in the room's coordinates."""

    name: str
    field: str  # where the request gave it
    triangles: Float64Array
    is_solid: bool  # whether it encloses a volume

    @cached_property
    def bounds(self) -> Float64Array:
        return np.array([self.triangles.min(axis=(0, 1)), self.triangles.max(axis=(0, 1))])

    def contains(self, points: Float64Array) -> NDArray[np.bool_]:
        """Return whether each point is inside, by counting the faces that a ray from it meets."""
        inside = np.zeros(len(points), bool)
        near = np.flatnonzero(((points >= self.bounds[0]) & (points <= self.bounds[1])).all(axis=1) & self.is_solid)
        for span in spans(len(near), max(_TESTS_AT_ONCE // len(self.triangles), 1)):
            raise_if_cancelled()
            u, v, distance = self._frames @ np.insert(points[near[span]] - self.bounds[0], 3, 1, axis=1).T
            inside[near[span]] = ((u >= 0) & (v >= 0) & (u + v < 1) & (distance > 0)).sum(axis=0) % 2
        return inside

    @cached_property
    def _frames(self) -> Float64Array:
        """For each triangle, the affine maps from a point to where its ray meets the plane, and how far away."""
        a, b, c = (self.triangles - self.bounds[0]).swapaxes(0, 1)
        normals = np.cross(b - a, c - a)
        maps = np.array([np.cross(c - a, _SKEW), np.cross(_SKEW, b - a), -normals]) / (normals @ _SKEW)[:, None]
        return np.concatenate([maps, -(maps * a).sum(axis=2, keepdims=True)], axis=2)


def body_of(given: RoomObject, field: str, meshes: Mapping[str, Mesh]) -> Body:
    if isinstance(given, Sheet):
        return Body(given.name, field, _triangulated(np.array(given.polygon), f"{field}.polygon"), is_solid=False)
    if isinstance(given, Block):
        sides, centre = np.ptp(given.box, axis=0), np.mean(given.box, axis=0)
        triangles = Mesh.box(tuple(sides), ()).triangles - sides / 2
        return Body(given.name, field, _placed(triangles, given.rotation, centre), is_solid=True)
    triangles = _distinct(meshes[given.mesh].triangles)
    return Body(given.name, field, _placed(triangles, given.rotation, np.array(given.position)), _is_closed(triangles))


def clipped(triangles: Float64Array, bounds: Float64Array) -> Float64Array:
    """Cut off what lies outside a box. What is outside it by less than `SLACK` is moved onto it."""
    for axis in range(3):
        triangles = _below(triangles, triangles[..., axis] - bounds[1, axis] - SLACK)
        triangles = _below(triangles, bounds[0, axis] - SLACK - triangles[..., axis])
    triangles = triangles.clip(*bounds)
    return np.asarray(triangles[np.linalg.norm(area_vectors(triangles), axis=1) > 1e-12])


@np.errstate(all="ignore")
def pierces(ours: Float64Array, theirs: Float64Array) -> NDArray[np.bool_]:
    """Return, for each pair of triangles, whether an edge of ours passes through theirs by more than `SLACK`."""
    normals = area_vectors(theirs)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    heights = np.einsum("nca,na->nc", ours - theirs[:, :1], normals)
    found = np.zeros(len(ours), bool)
    for end in range(3):
        first, last = heights[:, end - 1], heights[:, end]
        through = (np.minimum(first, last) < -SLACK) & (np.maximum(first, last) > SLACK)
        hits = ours[:, end - 1] + (first / (first - last))[:, None] * (ours[:, end] - ours[:, end - 1])
        for corner in range(3):
            inward = np.cross(normals, theirs[:, corner] - theirs[:, corner - 1])
            through &= dot(hits - theirs[:, corner], inward) > SLACK * np.sqrt(dot(inward, inward))
        found |= through
    return found


def _placed(triangles: Float64Array, degrees: float, position: Float64Array) -> Float64Array:
    angle = math.radians(degrees % 360)
    cosine, sine = round(math.cos(angle), 15), round(math.sin(angle), 15)  # so that a right angle is exact
    return np.asarray(triangles @ np.array([[cosine, sine, 0], [-sine, cosine, 0], [0, 0, 1]]) + position)


def _triangulated(corners: Float64Array, field: str) -> Float64Array:
    offsets = corners - corners.mean(axis=0)
    flat = offsets @ np.linalg.svd(offsets, full_matrices=False)[2].T  # its last axis is the normal
    length, width, warp = np.ptp(flat, axis=0)
    if width < SLACK:
        raise Invalid(f"{field}: its corners lie on one line, so it has no area")
    if warp > max(_WARP * length, SLACK):
        raise Invalid(f"{field}: its corners are up to {warp:.3g} m out of one plane; split it into flat sheets")
    if not shapely.Polygon(flat[:, :2]).is_valid:
        raise Invalid(f"{field}: its edges cross each other; list its corners in order around its outline")
    return corners[clip_ears(corners)]


def _distinct(triangles: Float64Array) -> Float64Array:
    """Leave out the triangles that have no area, and those that repeat another, whichever way they are wound."""
    triangles = triangles[area_vectors(triangles).any(axis=1)]
    return triangles[np.sort(np.unique(corner_keys(triangles).sum(axis=1), return_index=True)[1])]


def _is_closed(triangles: Float64Array) -> bool:
    keys = corner_keys(triangles)
    return not (np.unique(keys + np.roll(keys, 1, axis=1), return_counts=True)[1] % 2).any()


def _below(triangles: Float64Array, heights: Float64Array) -> Float64Array:
    """Return the parts of triangles at which a height, given at each corner, is at most 0."""
    above = heights > 0
    count = above.sum(axis=1)
    if not count.any():
        return triangles
    # Turn each triangle that is cut, so that its first corner is alone on its side.
    cut = np.flatnonzero(count % 3)
    keeps_two = count[cut] == 1
    order = ((above[cut] == keeps_two[:, None]).argmax(axis=1)[:, None] + np.arange(3)) % 3
    (a, b, c), (ha, hb, hc) = (values[cut[:, None], order].swapaxes(0, 1) for values in (triangles, heights[..., None]))
    ab, ac = a + ha / (ha - hb) * (b - a), a + ha / (ha - hc) * (c - a)
    tips, left, right = (np.stack(corners, axis=1) for corners in ((a, ab, ac), (ab, b, c), (ab, c, ac)))
    return np.concatenate([triangles[count == 0], tips[~keeps_two], left[keeps_two], right[keeps_two]])
