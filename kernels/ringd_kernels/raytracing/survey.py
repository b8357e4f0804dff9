"""Measures the air around a source: its volume, and the area of each material that bounds it.

A mesh's own area and volume would be wrong for sheets, overlapping furniture and closed cavities. So the surfaces are
sampled, and a side of a sample counts if a short random walk from it comes into sight of the source's air.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.util import host
from ringd_kernels.util.arrays import Float64Array, Int32Array, Int64Array

from .mesh import CORNER, EDGE_1, EDGE_2, FAR, MISS, NORMAL, Mesh, facing, nearest, new_stack, rebound, sees
from .placement import distances, settle
from .scene import Point, RayScene
from .threads import over_spans
from .vectors import Vector, even_directions, hot, inlined, lambert, mix, moved, scaled, vector

MAX_ESCAPING = 0.25  # a source counts as enclosed if fewer of its rays leave at once
_MIN_VOLUME = 1.0  # m³, of a scene that is not enclosed
_DIRECTIONS = even_directions(4096)
_BEACON_WALKS, _BEACON_STEPS = 256, 32
_SAMPLES, _MIN_SAMPLES = 12_000, 32  # in all; for each material
_SAMPLE_STEPS = 24


@dataclass(frozen=True, eq=False)
class Survey:
    volume: float  # m³; if the source is not enclosed, that of the box around it and the scene
    areas: Float64Array  # (materials,): m² that the air meets, with each side of a sheet counted
    mean_free_path: float  # 4V/S, in metres; infinite in a free field
    escaping: float  # the share of the source's rays that hit nothing
    enclosed: bool


def survey(scene: RayScene, source: Point) -> Survey:
    """Measure the source's air. The result is exact for a box, and the same every time for a mesh."""
    if scene.box is not None:
        size = np.array(scene.box, np.float64)
        volume, inside = float(size.prod()), bool(np.allclose(np.clip(source, 0, size), source, 0, 1e-6))
        areas = np.repeat(volume / size, 2)
        return Survey(volume, areas, 4 * volume / areas.sum(), 0.0 if inside else 1.0, inside)
    areas, mesh = np.zeros(len(scene.reflectance)), scene.mesh
    if not len(mesh.triangles):
        return Survey(_MIN_VOLUME, areas, math.inf, 1.0, False)

    start = settle(scene, np.subtract(source, scene.origin))
    escaping = float(np.mean(distances(mesh, start, _DIRECTIONS) == FAR))
    triangles, points, weights = _sample_surfaces(mesh)
    wetted = _wetted(mesh, start, triangles, points) * weights[:, None]
    np.add.at(areas, mesh.materials[triangles], wetted)

    # By the divergence theorem. The two sides of a sheet cancel.
    heights = np.einsum("ij,ij->i", np.average(points, 0, weights) - points, mesh.triangles[triangles, NORMAL:])
    volume = float(np.sum(heights * (wetted[:, 0] - wetted[:, 1]))) / 3
    enclosed = escaping < MAX_ESCAPING and volume > 0
    if not enclosed:
        volume = max(float(np.ptp(np.vstack([mesh.boxes[0].reshape(4, 3), start]), axis=0).prod()), _MIN_VOLUME)
    return Survey(volume, areas, 4 * volume / areas.sum() if areas.any() else math.inf, escaping, enclosed)


def _sample_surfaces(mesh: Mesh) -> tuple[Int64Array, Float64Array, Float64Array]:
    """Spread points evenly over each material. Return their triangles, their positions, and the area of each."""
    order = np.lexsort((mesh.plane_of, mesh.materials[:, 0]))
    normals = np.cross(mesh.triangles[:, EDGE_1:EDGE_2], mesh.triangles[:, EDGE_2:NORMAL])
    areas = np.linalg.norm(normals, axis=1) / 2
    totals = np.bincount(mesh.materials[:, 0], areas)
    totals = totals[totals > 0]
    counts = np.maximum(np.rint(_SAMPLES * totals / totals.sum()), _MIN_SAMPLES).astype(np.int64)
    weights = np.repeat(totals / counts, counts)
    triangles = order[np.searchsorted(np.cumsum(areas[order])[:-1], np.cumsum(weights) - weights / 2)]
    u, v = (0.5 + np.outer([0.7548776662466927, 0.5698402909980532], np.arange(len(weights)))) % 1 * 0.9998 + 0.0001
    rows, u, v = mesh.triangles[triangles], np.sqrt(u)[:, None], v[:, None]
    points = rows[:, CORNER:EDGE_1] + u * (1 - v) * rows[:, EDGE_1:EDGE_2] + u * v * rows[:, EDGE_2:NORMAL]
    return triangles, points, weights


def _wetted(mesh: Mesh, source: Float64Array, triangles: Int64Array, points: Float64Array) -> NDArray[np.bool_]:
    """Return whether the front and the back of each sample touch the source's air."""
    beacons = np.tile(source, (_BEACON_WALKS * _BEACON_STEPS, 1))
    _spread_beacons(mesh, even_directions(_BEACON_WALKS), beacons, new_stack())
    wetted = np.zeros((len(points), 2), bool)

    def test(span: slice) -> None:
        _test_samples(mesh, beacons, triangles, points, span.start, span.stop, wetted, new_stack())

    over_spans(test, slice(0, len(points)), host.cores())
    return wetted


@hot
def _spread_beacons(mesh: Mesh, directions: Float64Array, beacons: Float64Array, stack: Int32Array) -> None:
    """Scatter points through the source's air by random walks. A place that sees such a *beacon* is in that air."""
    for walk in range(len(directions)):
        origin, direction = vector(beacons[walk * _BEACON_STEPS]), vector(directions[walk])
        for beacon in range(walk * _BEACON_STEPS, (walk + 1) * _BEACON_STEPS):
            triangle, distance = nearest(mesh, origin, direction, FAR, stack)
            if triangle == MISS:
                break
            beacons[beacon, 0], beacons[beacon, 1], beacons[beacon, 2] = moved(origin, direction, distance / 2)
            normal = facing(mesh, triangle, direction)[0]
            origin = rebound(origin, direction, distance, normal, mesh.epsilon)
            direction = lambert(normal, mix(0, beacon))


@hot
def _test_samples(
    mesh: Mesh,
    beacons: Float64Array,
    triangles: Int64Array,
    points: Float64Array,
    start: int,
    stop: int,
    wetted: NDArray[np.bool_],
    stack: Int32Array,
) -> None:
    for sample in range(start, stop):
        for side in range(2):
            normal = scaled(vector(mesh.triangles[triangles[sample]], NORMAL), 1.0 - 2 * side)
            origin = moved(vector(points[sample]), normal, mesh.epsilon)
            # Of triangles that coincide, only the one that a ray would hit counts.
            if nearest(mesh, origin, scaled(normal, -1.0), 2 * mesh.epsilon, stack)[0] == triangles[sample]:
                wetted[sample, side] = _finds_beacon(mesh, beacons, origin, normal, 2 * sample + side, stack)


@inlined
def _finds_beacon(
    mesh: Mesh, beacons: Float64Array, origin: Vector, normal: Vector, walk: int, stack: Int32Array
) -> bool:
    for step in range(walk * _SAMPLE_STEPS, (walk + 1) * _SAMPLE_STEPS):
        if sees(mesh, origin, vector(beacons[mix(1, step) % np.uint64(len(beacons))]), stack):
            return True
        direction = lambert(normal, mix(2, step))
        triangle, distance = nearest(mesh, origin, direction, FAR, stack)
        if triangle == MISS:
            break
        normal = facing(mesh, triangle, direction)[0]
        origin = rebound(origin, direction, distance, normal, mesh.epsilon)
    return False
