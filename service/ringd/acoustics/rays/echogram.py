"""What the geometric solver gives for one receiver."""

from dataclasses import dataclass

import numpy as np

from ringd_kernels.raytracing.directions import ARRIVAL_SIDE, RayDirections, cell_centres
from ringd_kernels.util.arrays import Float64Array

CELLS, QUARTERS = ARRIVAL_SIDE**2, 4

# The rays' energy is taken to come from these directions. Rows 4c to 4c + 3 are the quarters of the tracer's cell c.
RAY_DIRECTIONS = (
    cell_centres(2 * ARRIVAL_SIDE).reshape(ARRIVAL_SIDE, 2, ARRIVAL_SIDE, 2, 3).swapaxes(1, 2).reshape(-1, 3)
)


@dataclass(frozen=True, eq=False)
class Echogram:
    """The rays' energy by band and time, and the image sources. Neither includes the absorption of the air.

    The energy includes the source's directivity, and the amplitudes do not. Neither includes the receiver's.
    """

    frequencies: Float64Array  # (bands,): rising centres of octaves or thirds; the nearest holds beyond the ends
    bin_seconds: float  # bin i holds what arrives from i to i + 1 times this after the emission
    energy: Float64Array  # (bands, bins), in units of the free field at 1 m
    times: Float64Array  # (images,): seconds after the emission, in any order
    amplitudes: Float64Array  # (images, bands): signed, and including 1/r
    directions: Float64Array | None = None  # (images, 3): toward where each comes from, for a directional receiver
    departures: Float64Array | None = None  # (images, 3): along which each leaves a directional source
    rays: RayDirections | None = None  # for a directional receiver


def energy_to_come(energies: Float64Array) -> Float64Array:
    """Sum histograms from each bin to their end, along the last axis. This order keeps a weak tail exact."""
    return np.cumsum(energies[..., ::-1], axis=-1)[..., ::-1]


def rebin(to_come: Float64Array, step: float, count: int) -> Float64Array:
    """Share the energy of histograms among `count` samples that are `step` bins apart, the first at time 0."""
    bins = to_come.shape[-1]
    padded = np.zeros((*to_come.shape[:-1], bins + 2))
    padded[..., :bins] = to_come
    edges = np.clip((np.arange(count + 1) - 0.5) * step, 0, bins)
    whole = edges.astype(np.intp)
    at_edges = padded[..., whole] + (edges - whole) * (padded[..., whole + 1] - padded[..., whole])
    return np.asarray(at_edges[..., :-1] - at_edges[..., 1:])
