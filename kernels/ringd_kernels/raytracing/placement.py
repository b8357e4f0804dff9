"""Places sources and receivers among the surfaces. All points are relative to the scene's origin.

A *settled* point is one that `settle` has moved off any surface, so that it is clearly on one side.
"""

import math
from typing import NamedTuple

import numpy as np

from ringd_kernels.util.arrays import Float64Array, Int32Array

from .mesh import FAR, Mesh, clearance, nearest, new_stack
from .scene import RayScene
from .vectors import as_vector, even_directions, hot, vector

# These three are multiples of the mesh's epsilon.
_TOO_CLOSE = 4  # a point that is closer to a surface is moved
_ON_SURFACE = 3  # a surface that is closer along the way does not stop that move
_MOVE = 16

_MOVES, _VIEW, QUADRATURE = even_directions(96), even_directions(48), even_directions(2048)


class Sphere(NamedTuple):
    """The sphere in which a receiver collects rays."""

    centre: Float64Array
    clear: float  # the radius within which no surface can hide a point from the centre
    volume: float  # of the part that the centre sees


def settle(scene: RayScene, point: Float64Array, source: Float64Array | None = None) -> Float64Array:
    """Return the point, or a point in the air about a millimetre away if it is too close to a surface.

    A point that lies on a surface has a choice of sides. It takes the one from which it sees the source. Failing that,
    it prefers a side that is enclosed, then one that is much more spacious, and then the upper one.
    """
    if scene.box is not None:
        return np.clip(point, 0, scene.box)
    mesh, epsilon = scene.mesh, scene.mesh.epsilon
    if clear_radius(mesh, point, _TOO_CLOSE * epsilon) == _TOO_CLOSE * epsilon:
        return point
    starts = point + _ON_SURFACE * epsilon * _MOVES
    moves = _MOVES[distances(mesh, starts, _MOVES) > (_MOVE - _ON_SURFACE) * epsilon]
    if not len(moves):
        return point
    places = point + _MOVE * epsilon * moves
    clear = np.array([clear_radius(mesh, place, _MOVE * epsilon) for place in places])
    views = distances(mesh, places[:, None], _VIEW)
    enclosed, space = (views < FAR).mean(axis=1) > 0.8, np.where(views < FAR, views, 0).mean(axis=1)
    lit = np.zeros(len(places), bool) if source is None else distances(mesh, places, source - places) > 1

    chosen = np.ones(len(places), bool)
    for preferred in clear >= _TOO_CLOSE * epsilon, lit, enclosed:
        chosen = chosen & preferred if (chosen & preferred).any() else chosen
    chosen &= space >= space[chosen].max() / 2
    best: Float64Array = places[chosen][np.argmax((clear + _TOO_CLOSE * epsilon * moves[:, 2])[chosen])]
    return best


def sphere_around(scene: RayScene, centre: Float64Array, radius: float) -> Sphere:
    """Measure the sphere around a settled point."""
    if scene.box is not None:
        walls = np.where(QUADRATURE > 0, scene.box, 0)
        clear, reach = radius, ((walls - centre) / QUADRATURE).min(axis=1)  # a box hides nothing inside it
    else:
        clear = clear_radius(scene.mesh, centre, radius)
        reach = distances(scene.mesh, centre, QUADRATURE, radius) if clear < radius else np.full(1, radius)
    return Sphere(centre, clear, 4 / 3 * math.pi * float(np.mean(np.minimum(reach, radius) ** 3)))


def clear_radius(mesh: Mesh, point: Float64Array, limit: float) -> float:
    return clearance(mesh, as_vector(point), limit, new_stack())


def distances(mesh: Mesh, origins: Float64Array, directions: Float64Array, limit: float = FAR) -> Float64Array:
    return first_hits(mesh, origins, directions, limit)[1]


def first_hits(
    mesh: Mesh, origins: Float64Array, directions: Float64Array, limit: float
) -> tuple[Int32Array, Float64Array]:
    """Return what `nearest` does for each ray. The arrays broadcast, and a direction's length is its unit."""
    rays = np.concatenate(np.broadcast_arrays(origins, directions), axis=-1)
    triangles, found = np.empty(rays.shape[:-1], np.int32), np.empty(rays.shape[:-1])
    _cast(mesh, np.ascontiguousarray(rays.reshape(-1, 6)), limit, triangles.ravel(), found.ravel(), new_stack())
    return triangles, found


@hot
def _cast(
    mesh: Mesh, rays: Float64Array, limit: float, triangles: Int32Array, found: Float64Array, stack: Int32Array
) -> None:
    for ray in range(len(rays)):
        triangles[ray], found[ray] = nearest(mesh, vector(rays[ray]), vector(rays[ray], 3), limit, stack)
