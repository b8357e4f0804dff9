"""Vectors as tuples of three floats, and the random and evenly spread directions of rays, for Numba code."""

import math
from typing import Any

import numpy as np

from ringd_kernels.util import jit
from ringd_kernels.util.arrays import Float64Array

Vector = tuple[float, float, float]

# These functions cannot allocate. In return they do not count references to arrays, which threads would contend for.
hot = jit.compiled_with(_nrt=False)
# Only compiled code can call these, which makes them much quicker to compile.
inlined = jit.internal(_nrt=False, forceinline=True)
internal = jit.internal(_nrt=False)

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_FRACTION_BITS = 21


def as_vector(point: Any) -> Vector:
    return float(point[0]), float(point[1]), float(point[2])


@inlined
def vector(row: Any, at: int = 0) -> Vector:
    return row[at], row[at + 1], row[at + 2]


@inlined
def minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inlined
def scaled(a: Vector, factor: float) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@inlined
def moved(point: Vector, direction: Vector, distance: float) -> Vector:
    return point[0] + direction[0] * distance, point[1] + direction[1] * distance, point[2] + direction[2] * distance


@inlined
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def length(a: Vector) -> float:
    return math.sqrt(dot(a, a))


@inlined
def unit(a: Vector) -> Vector:
    return scaled(a, 1 / length(a))


@inlined
def mirrored(direction: Vector, normal: Vector) -> Vector:
    return moved(direction, normal, -2 * dot(direction, normal))


@inlined
def mix(key: Any, counter: Any) -> Any:
    """Return 64 random bits for a key and a counter, by SplitMix64. It also serves as a hash."""
    bits = np.uint64(key) + (np.uint64(counter) + np.uint64(1)) * _GOLDEN
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)


@inlined
def fraction(bits: Any, which: int) -> float:
    """Return one of the three independent numbers between 0 and 1 that 64 random bits hold."""
    part = np.int64(bits >> np.uint64(which * _FRACTION_BITS)) & (1 << _FRACTION_BITS) - 1
    return float((part + 0.5) / (1 << _FRACTION_BITS))


@inlined
def on_sphere(u: float, v: float) -> Vector:
    """Map the unit square to the unit sphere, preserving areas."""
    z, angle = 2 * u - 1, 2 * math.pi * v
    radius = math.sqrt(1 - z * z)
    return radius * math.cos(angle), radius * math.sin(angle), z


@inlined
def lambert(normal: Vector, bits: Any) -> Vector:
    """Draw a direction about a normal by Lambert's cosine law."""
    return unit(moved(on_sphere(fraction(bits, 1), fraction(bits, 2)), normal, 1.0001))


@inlined
def emitted(key: Any, ray: int) -> Vector:
    """Return the direction in which a ray leaves the source.

    The directions are the R2 low-discrepancy sequence, shifted by the key. Any run of rays covers the sphere evenly.
    """
    u = (np.int64(key) + ray * 0xC13FA9A9) & 0xFFFFFFFF
    v = (np.int64(key >> np.uint64(32)) + ray * 0x91E10DA5) & 0xFFFFFFFF
    return on_sphere((u + 0.5) / 2**32, (v + 0.5) / 2**32)


def even_directions(count: int) -> Float64Array:
    """Return `count` unit vectors on a Fibonacci spiral."""
    index = np.arange(count) + 0.5
    z, angle = 1 - 2 * index / count, np.pi * (1 + math.sqrt(5)) * index
    radius = np.sqrt(1 - z * z)
    return np.stack([radius * np.cos(angle), radius * np.sin(angle), z], axis=1)
