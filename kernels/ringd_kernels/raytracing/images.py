"""Image sources: the purely specular paths from a source to a receiver. Points are relative to the scene's origin."""

import math
from typing import NamedTuple

import numpy as np

from ringd_kernels.util.arrays import Float32Array, Float64Array

from .scene import RayScene


class Images(NamedTuple):
    """The specular arrivals at one receiver, in order of time. The direct sound is the first, unless it is blocked."""

    times: Float64Array  # (k,): seconds from the emission
    amplitudes: Float32Array  # (k, bands): signed pressure, where the free field at 1 m is 1
    directions: Float32Array  # (k, 3): unit vectors from the receiver toward where the sound comes from
    departures: Float32Array | None  # (k, 3): unit vectors along which it leaves a directional source


class Paths(NamedTuple):
    """The images that a receiver hears, in any order."""

    offsets: Float64Array  # (k, 3): from the receiver to each image
    gains: Float32Array  # (k, bands)
    departures: Float64Array | None  # (k, 3): each path, unfolded along its first segment


def arrivals(paths: Paths, seconds: float, sound_speed: float) -> Images:
    """Convert paths to the arrivals that are audible within `seconds`."""
    offsets, gains, unfolded = paths
    distances = np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
    heard = np.flatnonzero((distances < seconds * sound_speed) & gains.any(axis=1))
    heard = heard[np.argsort(distances[heard], kind="stable")]
    spreading = (1 / distances[heard, None]).astype(np.float32)
    directions = offsets[heard].astype(np.float32) * spreading
    departures = None if unfolded is None else unfolded[heard].astype(np.float32) * spreading
    return Images(distances[heard] / sound_speed, gains[heard] * spreading, directions, departures)


def box_images(
    scene: RayScene, source: Float64Array, receiver: Float64Array, order: int, reach: float, departing: bool
) -> Paths:
    """Return the paths of a box's images, up to an order and a distance. They have `departures` if `departing`."""
    assert scene.box is not None
    index = np.arange(-order, order + 1)
    orders, cells = np.abs(index), index[:, None] * np.array(scene.box)
    x, y, z = (np.where(index[:, None] % 2, cells + scene.box - source, cells + source) - receiver).T
    low_hits, high_hits = np.abs(index // 2)[:, None], np.abs((index + 1) // 2)[:, None]
    gain_x, gain_y, gain_z = (
        (low**low_hits * high**high_hits).astype(np.float32) for low, high in scene.specular_gain.reshape(3, 2, -1)
    )
    orders_yz, squares_yz = orders[:, None] + orders, y[:, None] ** 2 + z**2
    layers = [(orders_yz <= order - own) & (squares_yz < reach**2 - at**2) for own, at in zip(orders, x, strict=True)]
    i, j, k = np.nonzero(layers)
    offsets = np.column_stack([x[i], y[j], z[k]])
    departures = np.where(index[np.column_stack([i, j, k])] % 2, offsets, -offsets) if departing else None
    return Paths(offsets, gain_x[i] * gain_y[j] * gain_z[k], departures)


def box_image_count(size: Float64Array, order: int, reach: float) -> int:
    """Return an upper bound on the number of a box's images within an order and a distance of a receiver."""
    by_order = (2 * order + 1) * (2 * order**2 + 2 * order + 3) // 3
    return int(min(by_order, 4 / 3 * math.pi * (reach + np.linalg.norm(size)) ** 3 / size.prod()))
