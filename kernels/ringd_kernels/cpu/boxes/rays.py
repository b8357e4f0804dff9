"""Traces a box's rays, a vector of them at a time. The random numbers are the tracer's.

Bands that scatter alike are a group, and share their rays. A bundle is one vector of rays of one group. All groups
follow the same rays in step, so that they also share the random numbers. Each stage is its own loop over many bundles,
which lets the CPU overlap their long chains of arithmetic.

A set of bundles is a bit mask. A list would be slower in many virtual machines, where speculative store bypass is off,
because each load would wait for the addresses of the stores before it.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from ringd_kernels.boxes.rooms import Boxes
from ringd_kernels.raytracing.placement import QUADRATURE
from ringd_kernels.raytracing.plan import MIN_STEP, SILENCE
from ringd_kernels.raytracing.vectors import mix
from ringd_kernels.util import jit
from ringd_kernels.util.arrays import Float32Array, Float64Array
from ringd_kernels.util.cancellation import raise_if_cancelled
from ringd_kernels.util.intmath import spans

from .functions import inlined, phasor, stage
from .lanes import LANES, Lanes, Real, allocate, bits_of, imag, lane_of, pick, real, reals, spread, where

# The fields of a bundle. `FACE` is the one that its rays meet after `DISTANCE`. `ENERGY` has one for each of its bands.
X, Y, Z, DX, DY, DZ, TRAVELLED, IS_IMAGE, DISTANCE, FACE, CHORD, BIN, ENERGY = range(13)
LOT, SPHERE_X, SPHERE_Y, SPHERE_Z = range(4)  # of a vector's random numbers; the last three are a unit vector

_BUNDLES = 48  # in flight, which fit in the first-level cache; there are never more bands
_RAYS_AT_ONCE = 3 << 12  # between two checks for cancellation
_FAR, _FAINT = 1e30, 1e-25
_NORMALS = np.pad(np.kron(np.eye(3), [1, -1]), ((0, 0), (0, LANES - 6))).astype(np.float32)  # by axis and face

f32 = np.float32


class _Room(NamedTuple):
    """One box, as the stages read it. A row with a value for each face is one vector. Bands are sorted by group."""

    size: tuple[f32, f32, f32]
    source: tuple[f32, f32, f32]
    radius: f32
    bin_metres: f32
    reach: f32  # metres, after which a ray is heard no more
    key: np.uint64
    image_order: int
    spheres: Float32Array  # (receivers, 4): the centre, and the first bin
    groups: NDArray[np.intp]  # of each bundle
    first_bands: NDArray[np.intp]  # (groups + 1,)
    scattering: Float32Array  # (groups, faces)
    reflectance: Float32Array  # (bands, faces)
    normals: Float32Array


def trace_box(boxes: Boxes, number: int, bins: int, image_order: int) -> Float32Array:
    """Return a room's energy by receiver, band and bin, without the paths of the image sources up to an order."""
    box, microphones = boxes.rooms[number], boxes.microphones[number]
    size, radius, rays = box["size"], box["radius"], int(box["rays"])
    centres = microphones["position"].clip(0, size)
    groups: dict[bytes, list[int]] = {}
    for band, scattering in enumerate(boxes.scattering[number]):
        groups.setdefault(scattering.tobytes(), []).append(band)
    bands = [band for group in groups.values() for band in group]
    scattering, reflectance = allocate(len(groups)), allocate(len(bands))
    scattering[:, :6] = boxes.scattering[number, [group[0] for group in groups.values()]]
    reflectance[:, :6] = boxes.reflectance[number, bands]
    vectors = _BUNDLES // len(groups)
    room = _Room(
        size=tuple(size.astype(f32)),
        source=tuple(box["source"].clip(0, size).astype(f32)),
        radius=f32(radius),
        bin_metres=f32(box["bin_metres"]),
        reach=f32(bins * box["bin_metres"] + radius),
        key=box["seed"][0],
        image_order=image_order,
        spheres=np.column_stack([centres, microphones["first_bin"]]).astype(f32, order="C"),
        groups=np.arange(len(groups)).repeat(vectors),
        first_bands=np.cumsum([0, *map(len, groups.values())]),
        scattering=scattering,
        reflectance=reflectance,
        normals=_NORMALS,
    )
    bundles, draws = allocate(len(room.groups), ENERGY + max(map(len, groups.values()))), allocate(4, vectors)
    sums = np.zeros((len(centres), bins, len(bands)))
    for span in spans(rays, _RAYS_AT_ONCE):
        raise_if_cancelled()
        _trace(room, span.start, span.stop, bundles, draws, sums)
    energy = np.empty((len(centres), len(bands), bins), f32)
    energy[:, bands] = (
        sums.swapaxes(1, 2) * (3 / (rays * _mean_cubes(size, centres, radius, QUADRATURE)))[:, None, None]
    )
    return energy


@jit.compiled
def _mean_cubes(size: Float64Array, centres: Float64Array, radius: float, directions: Float64Array) -> Float64Array:
    """Return the mean cube of how far each receiver's sphere reaches before it meets a wall."""
    means = np.zeros(len(centres))
    for receiver, centre in enumerate(centres):
        for way in directions:
            clear = radius
            for axis in range(3):
                gap = size[axis] - centre[axis] if way[axis] > 0 else centre[axis]
                if gap < clear * abs(way[axis]):
                    clear = gap / abs(way[axis])
            means[receiver] += clear * clear * clear / len(directions)
    return means


@jit.loop
def _trace(room: _Room, start: int, stop: int, memory: Float32Array, draws: Float32Array, sums: Float64Array) -> None:
    bundles = reals(memory)
    for first in range(start, stop, draws.shape[1] * LANES):
        _emit(room, first, stop, bundles, draws)
        live, bounce = (1 << len(bundles)) - 1, 0
        while live:
            _find_walls(room, bundles, live)
            for receiver in range(len(sums)):
                near = _find_near(room, room.spheres[receiver], bundles, live)
                _find_chords(room, room.spheres[receiver], bundles, near, sums.shape[1])
                _listen(room, bundles, near, sums[receiver])
            _draw(room.key, first, bounce, draws)
            live, bounce = _absorb(room, bundles, live), bounce + 1
            _reflect(room, bundles, live, reals(draws), f32(bounce <= room.image_order))


@inlined
def _pop(members: int) -> tuple[Any, int]:
    """Return the lowest member of a set, and the others."""
    return trailing_zeros(np.uint64(members)), members & members - 1


@stage
def _to_sphere(draws: Lanes) -> None:
    """Turn two fractions, in the last two fields, into a direction. The map preserves areas."""
    for vector in range(draws.shape[1]):
        height = 2 * draws[SPHERE_Z, vector] - 1
        around = phasor(draws[SPHERE_Y, vector]) * np.sqrt(max(1 - height * height, 0))
        draws[SPHERE_X, vector], draws[SPHERE_Y, vector], draws[SPHERE_Z, vector] = real(around), imag(around), height


@stage
def _emit(room: _Room, first: int, stop: int, bundles: Lanes, draws: Float32Array) -> None:
    """Start the rays from `first` on, as `vectors.emitted` does. Those from `stop` on have already ended."""
    vectors = draws.shape[1]
    for i in range(vectors * LANES):
        ray, at = first + i, (i // LANES, i % LANES)
        draws[LOT][at] = 0 if ray < stop else room.reach
        draws[SPHERE_Z][at] = ((np.int64(room.key) + ray * 0xC13FA9A9 & 0xFFFFFFFF) + 0.5) * 2.0**-32
        draws[SPHERE_Y][at] = ((np.int64(room.key >> np.uint64(32)) + ray * 0x91E10DA5 & 0xFFFFFFFF) + 0.5) * 2.0**-32
    drawn = reals(draws)
    _to_sphere(drawn)
    for number in range(len(bundles)):
        ray, vector = bundles[number], number % vectors
        for axis in range(3):
            ray[X + axis], ray[DX + axis] = spread(room.source[axis]), drawn[SPHERE_X + axis, vector]
        ray[TRAVELLED], ray[IS_IMAGE] = drawn[LOT, vector], spread(1)
        for field in range(ENERGY, len(ray)):
            ray[field] = spread(1)


@inlined
def _to_wall(origin: Real, direction: Real, side: Any) -> Real:
    return abs((where(direction > 0, side, 0) - origin) / direction)


@stage
def _find_walls(room: _Room, bundles: Lanes, live: int) -> None:
    """Find the face that each ray meets next, and give its direction unit length."""
    width, depth, height = room.size
    while live:
        number, live = _pop(live)
        ray = bundles[number]
        dx, dy, dz = ray[DX], ray[DY], ray[DZ]
        x, y, z = _to_wall(ray[X], dx, width), _to_wall(ray[Y], dy, depth), _to_wall(ray[Z], dz, height)
        distance = min(x, min(y, min(z, _FAR)))
        face = where(y == distance, where(dy > 0, 3, 2), where(dz > 0, 5, 4))
        length = np.sqrt(dx * dx + dy * dy + dz * dz)
        ray[DISTANCE], ray[FACE], unit = distance * length, where(x == distance, where(dx > 0, 1, 0), face), 1 / length
        ray[DX], ray[DY], ray[DZ] = dx * unit, dy * unit, dz * unit


@inlined
def _passing(ray: Lanes, x: Any, y: Any, z: Any) -> tuple[Real, Real]:
    """Return how far along its line a ray is nearest to a point, and the square of its distance there."""
    a, b, c = x - ray[X], y - ray[Y], z - ray[Z]
    along = a * ray[DX] + b * ray[DY] + c * ray[DZ]
    return along, a * a + b * b + c * c - along * along


@stage
def _find_near(room: _Room, sphere: Float32Array, bundles: Lanes, live: int) -> int:
    """Return the bundles in which some ray's line meets a receiver's sphere."""
    x, y, z, squared, near = sphere[0], sphere[1], sphere[2], room.radius * room.radius, 0
    while live:
        number, live = _pop(live)
        near |= np.int64(bits_of(_passing(bundles[number], x, y, z)[1] < squared) != 0) << number
    return near


@stage
def _find_chords(room: _Room, sphere: Float32Array, bundles: Lanes, near: int, bins: int) -> None:
    """Find how far each ray runs within a sphere, and its time bin. A ray that an image source covers gets no chord."""
    x, y, z, first_bin = sphere[0], sphere[1], sphere[2], sphere[3]
    while near:
        number, near = _pop(near)
        ray = bundles[number]
        along, miss_squared = _passing(ray, x, y, z)
        half = np.sqrt(max(room.radius * room.radius - miss_squared, 0))
        metres = np.sqrt((ray[TRAVELLED] + along) * (ray[TRAVELLED] + along) + max(miss_squared, 0))
        ray[BIN] = max(metres * (f32(1) / room.bin_metres), first_bin)
        chord = min(along + half, ray[DISTANCE]) - max(along - half, 0)
        ray[CHORD] = where(ray[BIN] < bins, chord * (1 - ray[IS_IMAGE]), 0)


@stage
def _listen(room: _Room, bundles: Lanes, near: int, sums: Float64Array) -> None:
    """Add each ray's energy, times its chord, to one receiver's sums by bin and band."""
    while near:
        number, near = _pop(near)
        ray, group = bundles[number], room.groups[number]
        lanes, first, stop = bits_of(ray[CHORD] > 0), room.first_bands[group], room.first_bands[group + 1]
        while lanes:
            lane, lanes = _pop(lanes)
            heard, chord, band = sums[np.uint32(lane_of(ray, BIN, lane))], lane_of(ray, CHORD, lane), first
            while band < stop:  # which LLVM leaves as it is, where it would unroll a `for`
                heard[band] += chord * lane_of(ray, ENERGY + band - first, lane)
                band += 1


@stage
def _draw(key: Any, first: int, bounce: int, draws: Float32Array) -> None:
    """Draw, for each ray, the number that decides whether it scatters, and the direction that it would then take."""
    lots, heights, turns = draws[LOT].reshape(-1), draws[SPHERE_Z].reshape(-1), draws[SPHERE_Y].reshape(-1)
    for i in range(len(lots)):
        bits = mix(key, (first + i << 32) + bounce)
        lots[i], heights[i], turns[i] = _fraction(bits, 0), _fraction(bits, 1), _fraction(bits, 2)
    _to_sphere(reals(draws))


@inlined
def _fraction(bits: Any, which: int) -> Any:
    """`vectors.fraction` in single precision, which every CPU can convert to in a vector."""
    return (f32(np.int32(bits >> np.uint64(21 * which) & np.uint64(0x1FFFFF))) + f32(0.5)) * f32(2**-21)


@stage
def _absorb(room: _Room, bundles: Lanes, live: int) -> int:
    """Take what each ray's wall absorbs, and return the bundles that still have a ray."""
    reflectance, kept = reals(room.reflectance), 0
    while live:
        number, live = _pop(live)
        group = room.groups[number]
        ray, first, loudest = bundles[number], room.first_bands[group], spread(0)
        for band in range(room.first_bands[group + 1] - first):
            energy = ray[ENERGY + band] * pick(reflectance[first + band], ray[FACE])
            ray[ENERGY + band], loudest = where(energy > _FAINT, energy, 0), max(energy, loudest)
        ray[TRAVELLED] = travelled = where(
            loudest < SILENCE, 2 * room.reach, ray[TRAVELLED] + max(ray[DISTANCE], MIN_STEP)
        )
        kept |= np.int64(bits_of(travelled < room.reach) != 0) << number
    return kept


@stage
def _reflect(room: _Room, bundles: Lanes, live: int, draws: Lanes, may_be_image: Any) -> None:
    """Move each ray to its wall, which scatters or mirrors it."""
    scattering, normals = reals(room.scattering), reals(room.normals)
    while live:
        number, live = _pop(live)
        ray, group = bundles[number], room.groups[number]
        vector = np.int64(number) - group * draws.shape[1]
        dx, dy, dz, distance, face = ray[DX], ray[DY], ray[DZ], ray[DISTANCE], ray[FACE]
        ray[X], ray[Y], ray[Z] = ray[X] + dx * distance, ray[Y] + dy * distance, ray[Z] + dz * distance
        nx, ny, nz = pick(normals[0], face), pick(normals[1], face), pick(normals[2], face)
        scatters = draws[LOT, vector] < pick(scattering[group], face)
        ray[DX] = where(scatters, draws[SPHERE_X, vector] + nx * 1.0001, where(nx == 0, dx, -dx))
        ray[DY] = where(scatters, draws[SPHERE_Y, vector] + ny * 1.0001, where(ny == 0, dy, -dy))
        ray[DZ] = where(scatters, draws[SPHERE_Z, vector] + nz * 1.0001, where(nz == 0, dz, -dz))
        ray[IS_IMAGE] = where(scatters, 0, ray[IS_IMAGE] * may_be_image)
