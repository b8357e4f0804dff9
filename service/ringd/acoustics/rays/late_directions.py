"""Chooses the plane waves of the late sound: a phase and a direction for each sample of each sub-band.

The directions follow a low-discrepancy sequence, so that any few dozen in a row cover the sphere evenly. The pressure
is then that of a diffuse field, in which two points are coherent as sin(kd)/kd. For a directional receiver, as few of
the waves as possible are turned to where its rays came from. That leaves its pressure as it is.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.raytracing.directions import ARRIVAL_SIDE, from_square
from ringd_kernels.util.arrays import Float32Array, Float64Array

from .echogram import CELLS, QUARTERS

# Fractions of 2³². The first two are the inverse powers of the plastic number, and the third is √2 − 1.
_STEPS = np.array([[0xC13FA9A9], [0x91E10DA5], [0x6A09E667]], np.uint32)


class Draws(NamedTuple):
    """Random plane waves of a diffuse field. Drawing more of them leaves the first ones unchanged."""

    turns: Float64Array  # the phase of each at the source, from 0 to 1
    vectors: Float32Array  # (waves, 3): toward where each comes from
    directions: NDArray[np.intp]  # the same, as the nearest of `RAY_DIRECTIONS`
    lots: Float32Array  # random numbers from 0 to 1; they decide which waves are turned, and where to


def draw(seed: int, count: int) -> Draws:
    generator = np.random.default_rng(seed % 2**64)
    points = np.multiply(_STEPS, np.arange(count, dtype=np.uint32), dtype=np.uint32)
    points += generator.integers(2**32, size=(3, 1), dtype=np.uint32)
    row, column = (points[:2] >> 8) * (2 * ARRIVAL_SIDE) >> 24
    directions = ((row >> 1) * ARRIVAL_SIDE + (column >> 1)) * QUARTERS + (row & 1) * 2 + (column & 1)
    vectors = from_square(*((points[:2] >> 16).astype(np.float32) + 0.5) / 2**15 - 1).astype(np.float32, copy=False)
    return Draws(
        generator.random(count), vectors, directions.astype(np.intp), (points[2] >> 8).astype(np.float32) / 2**24
    )


def steer(draws: Draws, shares: Float32Array, rows: NDArray[np.intp]) -> NDArray[np.intp]:
    """Turn waves so that each comes from a cell with the probability in its row of `shares`. Return the directions.

    A cell that has less than an even share gives up waves at random. They go to the cells that have more.
    """
    kept = shares.take(rows * CELLS + draws.directions // QUARTERS) * CELLS
    [turned] = np.nonzero(draws.lots >= kept)
    lots, rows = (draws.lots[turned] - kept[turned]) / (1 - kept[turned]), rows[turned]
    excess = np.cumsum(np.maximum(shares * CELLS - 1, 1e-9), axis=1, dtype=np.float64)
    bounds = excess / excess[:, -1:] + np.arange(len(shares))[:, None]
    cells = np.minimum(np.searchsorted(bounds.ravel(), rows + lots, "right") - rows * CELLS, CELLS - 1)
    directions = draws.directions.copy()
    directions[turned] = cells * QUARTERS + directions[turned] % QUARTERS
    return directions
