"""Triangles in a BVH, and the queries that compiled code makes of them, in double precision."""

import math
from typing import Any, NamedTuple

import numpy as np

from ringd_kernels.util.arrays import Float32Array, Float64Array, Int32Array

from .bvh import LEAF_BITS, MAX_DEPTH, build_bvh
from .vectors import Vector, cross, dot, hot, inlined, internal, length, minus, moved, scaled, vector

CORNER, EDGE_1, EDGE_2, NORMAL = 0, 3, 6, 9  # the columns of a triangle's row
MISS = -1
FAR = 1e30
MIN_SLOPE = 0.002  # a ray that meets a surface at a flatter angle backs off it no further than one at this angle

_EPSILON_SHARE, _MIN_EPSILON = 2e-6, 2e-5  # of the largest coordinate; in metres
_EDGE_TOLERANCE = 1e-9  # in barycentric coordinates, so that no ray slips between two triangles
_NORMAL_STEP = 2e-5  # normals that differ by more belong to different planes
_PLANE_MARGIN = 64  # epsilons by which a merged plane may stand off its triangles
_PLANE_HASH = np.array([0x1E3779B97F4A7C15, 0x3F58476D1CE4E5B9, 0x14D049BB133111EB, 0x2545F4914F6CDD1D])


class Mesh(NamedTuple):
    """A scene's triangles in the BVH's leaf order, without those that have no area."""

    boxes: Float32Array  # see `bvh.py`
    children: Int32Array
    spans: Int32Array
    triangles: Float64Array  # (n, 12): a corner, the two edges from it, and the unit normal
    materials: Int32Array  # (n, 2): the front's and the back's
    plane_of: Int32Array  # (n,): an index into `planes`
    planes: Float64Array  # (planes, 4): the unit normal, and its dot product with any point of the plane
    plane_bounds: Float32Array  # (planes, 6): the box around each plane's triangles
    epsilon: float  # metres; a distance that is safely more than single precision's rounding in this mesh


def build_mesh(corners: Float64Array, materials: Int32Array) -> Mesh:
    """Build a mesh from corners of shape (n, 3, 3), which should be centred on the origin."""
    epsilon = max(_EPSILON_SHARE * float(np.abs(corners).max(initial=0)), _MIN_EPSILON)
    a, b, c = corners.transpose(1, 0, 2)
    normals = np.cross(b - a, c - a)
    areas = np.sqrt(np.einsum("ij,ij->i", normals, normals))
    kept = np.flatnonzero(areas > 1e-14)
    low, high = np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)
    bounds = np.hstack([low - epsilon / 4, high + epsilon / 4], dtype=np.float32)[kept]
    boxes, children, spans, leaf_order = build_bvh(bounds)
    order = kept[leaf_order]
    a, areas = a[order], areas[order]
    triangles = np.hstack([a, b[order] - a, c[order] - a, normals[order] / areas[:, None]])
    planes = _merge_planes(triangles, bounds, epsilon)
    return Mesh(boxes, children, spans, triangles, materials[order], *planes, epsilon)


def _merge_planes(
    triangles: Float64Array, bounds: Float32Array, epsilon: float
) -> tuple[Int32Array, Float64Array, Float32Array]:
    """Group the triangles by plane, whichever way they are wound.

    Rounding may split a plane in two. That is harmless, because a path is checked against the triangles themselves.
    """
    normals = triangles[:, NORMAL:]
    planes = np.column_stack([normals, np.einsum("ij,ij->i", normals, triangles[:, :EDGE_1])])
    planes[np.einsum("ij,j->i", normals, [1, math.e, math.pi**2]) < 0] *= -1
    steps = np.rint(planes / [_NORMAL_STEP, _NORMAL_STEP, _NORMAL_STEP, epsilon]).astype(np.int64)
    _, first, plane_of = np.unique(steps @ _PLANE_HASH, return_index=True, return_inverse=True)
    plane_bounds = bounds[first]
    for axis in range(3):
        np.minimum.at(plane_bounds[:, axis], plane_of, bounds[:, axis] - np.float32(_PLANE_MARGIN * epsilon))
        np.maximum.at(plane_bounds[:, axis + 3], plane_of, bounds[:, axis + 3] + np.float32(_PLANE_MARGIN * epsilon))
    return plane_of.astype(np.int32), planes[first], plane_bounds


def new_stack() -> Int32Array:
    """Return the scratch memory that one thread needs for its queries."""
    return np.empty(MAX_DEPTH + 1, np.int32)


@internal
def nearest(mesh: Mesh, origin: Vector, direction: Vector, limit: float, stack: Int32Array) -> tuple[int, float]:
    """Return the first triangle that a ray hits and the distance to it, or else `MISS` and `limit`."""
    inverse = _reciprocal(direction[0]), _reciprocal(direction[1]), _reciprocal(direction[2])
    hit, node, depth = MISS, 0, 0
    while True:
        if node >= 0:
            left = _entry(mesh.boxes[node, 0], origin, inverse, limit)
            right = _entry(mesh.boxes[node, 1], origin, inverse, limit)
            if min(left, right) < math.inf:
                first = int(right < left)
                stack[depth] = mesh.children[node, 1 - first]
                depth += max(left, right) < math.inf
                node = mesh.children[node, first]
                continue
        else:
            for triangle in _leaf(node):
                distance = _intersect(mesh.triangles[triangle], origin, direction)
                if 0 < distance < limit:
                    hit, limit = triangle, distance
        if depth == 0:
            return hit, limit
        depth -= 1
        node = stack[depth]


@inlined
def sees(mesh: Mesh, eye: Vector, target: Vector, stack: Int32Array) -> bool:
    """Return whether no triangle lies between two points."""
    return nearest(mesh, eye, minus(target, eye), 1.0, stack)[0] == MISS


@hot
def clearance(mesh: Mesh, point: Vector, limit: float, stack: Int32Array) -> float:
    """Return a distance, up to `limit`, within which a point has no triangle. The true distance may be greater."""
    stack[0], depth = 0, 1
    while depth:
        depth -= 1
        node = stack[depth]
        for side in range(2):
            box, child = mesh.boxes[node, side], mesh.children[node, side]
            below, above = minus(vector(box), point), minus(point, vector(box, 3))
            gap = length((max(below[0], above[0], 0.0), max(below[1], above[1], 0.0), max(below[2], above[2], 0.0)))
            if gap < limit and child >= 0:
                stack[depth], depth = child, depth + 1
            elif gap < limit:
                for triangle in _leaf(child):
                    row = mesh.triangles[triangle]
                    limit = min(limit, max(gap, abs(dot(minus(point, vector(row)), vector(row, NORMAL)))))
    return limit


@inlined
def first_surface(
    mesh: Mesh, box: Vector, origin: Vector, direction: Vector, stack: Int32Array
) -> tuple[float, Vector, int, int]:
    """Return the distance to the surface that a ray hits, and its normal, material and plane.

    The surfaces are the faces of a box of size `box`, unless that is zero. A ray that leaves has the material `MISS`.
    """
    if box[0]:
        distance, face = FAR, 0
        for axis in range(3):
            upper = direction[axis] > 0
            ahead = (box[axis] - origin[axis] if upper else origin[axis]) / abs(direction[axis])
            if ahead < distance:
                distance, face = ahead, 2 * axis + upper
        inward = 1.0 - 2 * (face & 1)
        normal = inward * (face >> 1 == 0), inward * (face >> 1 == 1), inward * (face >> 1 == 2)
        return max(distance, 0.0), normal, face, face
    triangle, distance = nearest(mesh, origin, direction, FAR, stack)
    if triangle == MISS:
        return distance, direction, MISS, MISS
    normal, material = facing(mesh, triangle, direction)
    return distance, normal, material, mesh.plane_of[triangle]


@inlined
def facing(mesh: Mesh, triangle: int, direction: Vector) -> tuple[Vector, int]:
    """Return the normal and the material of the side of a triangle that a ray hits."""
    normal = vector(mesh.triangles[triangle], NORMAL)
    if dot(normal, direction) > 0:
        return scaled(normal, -1.0), mesh.materials[triangle, 1]
    return normal, mesh.materials[triangle, 0]


@inlined
def rebound(origin: Vector, direction: Vector, distance: float, normal: Vector, epsilon: float) -> Vector:
    """Return where a reflected ray starts, which is `epsilon` off the surface so that it stays on its side.

    The ray backs off the way it came as far as it can. In an acute corner, the normal leads through the other face.
    """
    slope = -dot(direction, normal)
    back = min(epsilon / max(slope, MIN_SLOPE), distance)
    return moved(moved(origin, direction, distance - back), normal, epsilon - back * slope)


@inlined
def _leaf(child: int) -> range:
    first = ~child >> LEAF_BITS
    return range(first, first + (~child & (1 << LEAF_BITS) - 1))


@inlined
def _reciprocal(value: float) -> float:
    return 1 / value if value else FAR


@inlined
def _entry(box: Any, origin: Vector, inverse: Vector, limit: float) -> float:
    """Return the distance at which a ray enters a box, or infinity."""
    enters, leaves = 0.0, limit
    for axis in range(3):
        low, high = (box[axis] - origin[axis]) * inverse[axis], (box[axis + 3] - origin[axis]) * inverse[axis]
        near, far = (low if low < high else high), (high if low < high else low)
        enters, leaves = (near if near > enters else enters), (far if far < leaves else leaves)
    return enters if enters <= leaves else math.inf


@inlined
def _intersect(row: Float64Array, origin: Vector, direction: Vector) -> float:
    """Return the distance along a line to a triangle, or infinity, by Möller and Trumbore's method."""
    edge_1, edge_2, offset = vector(row, EDGE_1), vector(row, EDGE_2), minus(origin, vector(row, CORNER))
    p, q = cross(direction, edge_2), cross(offset, edge_1)
    scale = 1 / dot(edge_1, p)
    u, v = dot(offset, p) * scale, dot(direction, q) * scale
    inside = (u >= -_EDGE_TOLERANCE) & (v >= -_EDGE_TOLERANCE) & (u + v <= 1 + _EDGE_TOLERANCE)
    return dot(edge_2, q) * scale if inside else math.inf
