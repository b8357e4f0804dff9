"""A batch's default number of rays for an empty box. `docs/guides/datasets.md` gives its error."""

import math
from collections.abc import Sequence

import numpy as np

from ringd_kernels.raytracing.request import round_rays
from ringd_kernels.util.arrays import Float64Array

_RAYS_PER_METRE = 2500  # of the cube root of a box's volume
_MIN_RAYS, _MAX_RAYS = 5000, 200_000
_MAX_FACTOR = 32
_MOST_LOST = 0.95  # at one reflection, which keeps the rates finite
_AMPLE_SOLID_ANGLE = 0.1  # steradians that one end of a box takes up, seen from the other
_AIR_RATE = 1e-3  # nepers of energy a metre, which is about what air takes at 1 kHz


def box_rays(size: Sequence[float]) -> int:
    """Return the rays that are enough if the box's sound is diffuse."""
    return round_rays(min(max(_RAYS_PER_METRE * math.prod(size) ** (1 / 3), _MIN_RAYS), _MAX_RAYS))


def flutter_factors(sizes: Float64Array, absorption: Float64Array, scattering: Float64Array) -> Float64Array:
    """Return how many times `box_rays` each box needs, given its coefficients by band and face.

    A flutter echo between two walls may die away far more slowly than diffuse sound. The late sound then comes from the
    few rays that run along that axis, and their number falls as the square of the ratio between the two rates. A
    corridor needs more again, since few rays leave within the small solid angle of its far end.
    """

    def rates(lost: Float64Array) -> Float64Array:
        """Return the nepers a metre that sound loses along each axis."""
        nepers = -np.log1p(-np.minimum(lost, _MOST_LOST))
        return np.asarray((nepers[..., ::2] + nepers[..., 1::2]) / (2 * sizes[:, None]))

    absorbed = rates(absorption)
    diffuse, flutter = absorbed.sum(axis=2) / 2, (absorbed + rates(scattering)).min(axis=2) + _AIR_RATE
    narrowness = np.maximum(_AMPLE_SOLID_ANGLE * sizes.max(axis=1) ** 3 / sizes.prod(axis=1), 1)
    return np.asarray(np.floor(narrowness * (diffuse / flutter / 2).max(axis=1) ** 2).clip(1, _MAX_FACTOR))
