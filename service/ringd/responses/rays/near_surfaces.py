"""Warns of sources and receivers that are too close to a surface for rays to give their level.

At a hard surface each wave meets its own reflection in phase, which doubles the mean energy. Rays add energies, and
miss that. The gain at a distance d is 1 + sinc(2kd), so beyond 5 cm it is under 2 dB from 1 kHz up.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from ringd.geometry.walls import quoted
from ringd_client.models import EstimateSpec, ResponseSpec
from ringd_kernels.raytracing.placement import clear_radius
from ringd_kernels.raytracing.scene import RayScene

NEAR = 0.05  # metres
_WHERE = f"within {100 * NEAR:g} cm of a surface"
_EFFECT = "rays miss the rise in pressure there, so `level` and `g` may be up to 3 dB too low for each such surface"


def surface_warnings(spec: ResponseSpec | EstimateSpec, scene: RayScene) -> Iterator[str]:
    return near_warnings(spec, partial(_is_near, scene))


def near_warnings(spec: ResponseSpec | EstimateSpec, is_near: Callable[[Sequence[float]], bool]) -> Iterator[str]:
    if spec.source_position and is_near(spec.source_position):
        yield f"source: it is {_WHERE}; {_EFFECT}"
    if names := [each.name for each in spec.receivers if each.position and is_near(each.position)]:
        yield f"receivers: some are {_WHERE}: {quoted(names)}; {_EFFECT}"


def _is_near(scene: RayScene, position: Sequence[float]) -> bool:
    point = np.subtract(position, scene.origin)
    if scene.box is None:
        return not scene.is_free_field and clear_radius(scene.mesh, point, NEAR) < NEAR
    distances = np.column_stack([point, scene.box - point]).ravel()
    return bool((distances[scene.reflectance.any(axis=1)] < NEAR).any())
