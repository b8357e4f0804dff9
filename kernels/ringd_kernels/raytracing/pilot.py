"""Predicts the noise of a ray tracing from a small pilot run.

Where absorption is uneven, a few rays that miss the absorbers carry nearly all of the late energy. A classroom with an
absorbing ceiling needs fifty times the rays that its volume and reverberation time suggest. To see such rare rays with
only a thousand of its own, the pilot resamples them in proportion to their energy after every few decibels of decay.
"""

from typing import NamedTuple

import numpy as np

from ringd_kernels.util.arrays import Float64Array, Int32Array

from .mesh import MISS, Mesh, first_surface, new_stack, rebound
from .scene import RayScene
from .vectors import Vector, even_directions, fraction, hot, lambert, mirrored, mix, moved, vector

_RAYS = 1024
_MAX_SEGMENTS = 300 * _RAYS  # a room that has not decayed by then has mixed its rays well
_MAX_STAGES = 100
_FLOOR = 1e-6  # of the energy, at which a pilot ends
_DIRECTION, _ENERGY = 3, 6  # the columns of a ray's row, after its position


class Decay(NamedTuple):
    """One band's rays, at a series of distances from the source."""

    metres: Float64Array
    energy: Float64Array  # the mean over rays
    unevenness: Float64Array  # the mean square over the squared mean; in effect one ray in this many counts

    def metres_to(self, level: float) -> float:
        """Return the distance at which the backward integral has fallen to a share of its start."""
        return float(np.interp(-np.log(level), -np.log(self._remaining / self._remaining[0]), self.metres))

    def variance(self, metres: float, crossings_per_metre: float) -> float:
        """Return the relative variance of a receiver's backward integral from some distance on, for one ray."""
        crossings = crossings_per_metre * self._remaining / self.energy  # of one ray, while it still counts
        return float(np.exp(np.interp(metres, self.metres, np.log(self.unevenness * (1 + 0.5 / crossings)))))

    @property
    def _remaining(self) -> Float64Array:
        steps, falls = np.diff(self.metres), np.maximum(-np.diff(np.log(self.energy)), 1e-3)
        integrals = self.energy[:-1] * -np.expm1(-falls) * steps / falls
        return np.cumsum(np.append(integrals, self.energy[-1] * steps[-1] / falls[-1])[::-1])[::-1]


def pilot_decay(scene: RayScene, source: Float64Array, band: int, step: float) -> Decay | None:
    """Follow one band from a settled source, at first `step` metres at a time. Return `None` if it ends at once."""
    rays = np.column_stack([np.tile(source, (_RAYS, 1)), even_directions(_RAYS), np.ones(_RAYS)])
    materials = np.column_stack([scene.reflectance[:, band], scene.scattering[:, band]]).astype(np.float64)
    rows, segments, stack = [(0.0, 1.0, 1.0)], 0, new_stack()
    while rows[-1][1] > _FLOOR and len(rows) < _MAX_STAGES:
        before = rays[:, _ENERGY].copy()
        segments += _advance(scene.mesh, scene.box_size, materials, rays, step, len(rows), stack)
        kept = rays[:, _ENERGY] / before
        if not kept.any() or segments >= _MAX_SEGMENTS:
            break
        energy = rows[-1][1] * kept.mean()
        rows.append((rows[-1][0] + step, energy, np.average(rays[:, _ENERGY], weights=kept) / energy))
        rays = rays[np.searchsorted(np.cumsum(kept), (np.arange(_RAYS) + 0.5) * kept.mean())]
        step *= 1.5 if kept.mean() > 0.6 else 1
    return Decay(*np.array(rows).T) if len(rows) > 1 else None


@hot
def _advance(
    mesh: Mesh, box: Vector, materials: Float64Array, rays: Float64Array, metres: float, stage: int, stack: Int32Array
) -> int:
    """Move every ray on by a distance, and return the number of segments."""
    segments = 0
    for ray in rays:
        origin, direction, left = vector(ray), vector(ray, _DIRECTION), metres
        while ray[_ENERGY] and segments < _MAX_SEGMENTS:
            distance, normal, material, _ = first_surface(mesh, box, origin, direction, stack)
            segments += 1
            if distance > left and material != MISS:
                break
            ray[_ENERGY] *= 0.0 if material == MISS else materials[material, 0]
            bits, left = mix(mix(0, stage), segments), left - distance
            origin = rebound(origin, direction, distance, normal, mesh.epsilon)
            scatters = fraction(bits, 0) < materials[max(material, 0), 1]
            direction = lambert(normal, bits) if scatters else mirrored(direction, normal)
        ray[0], ray[1], ray[2] = moved(origin, direction, left)
        ray[_DIRECTION], ray[_DIRECTION + 1], ray[_DIRECTION + 2] = direction
    return segments
