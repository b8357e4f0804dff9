"""Traces a box's rays in packets, so that each step runs in vector registers. The random numbers are the tracer's.

A packet is one flat array, with a run of `LANES` values for each of its fields. The compiler can then see that no two
fields overlap. A ray only counts its reflections at each face, and its energy is worked out when a receiver hears it.
"""

import math
from typing import Any

import numpy as np

from ringd_kernels.boxes.rooms import Boxes
from ringd_kernels.raytracing.placement import QUADRATURE
from ringd_kernels.raytracing.plan import MIN_STEP, SILENCE
from ringd_kernels.raytracing.vectors import emitted, mix
from ringd_kernels.util import jit
from ringd_kernels.util.arrays import Float32Array, Float64Array
from ringd_kernels.util.cancellation import raise_if_cancelled
from ringd_kernels.util.intmath import spans

LANES = 272  # not a power of two, at which the fields would share cache sets
_KEPT, _FIELDS = 16, 21  # the first fields last from one segment to the next
X, Y, Z, DX, DY, DZ, TRAVELLED, LOUDEST, IS_IMAGE, NUMBER, COUNTS = range(0, 11 * LANES, LANES)  # `COUNTS` has six
DISTANCE, CHORD, LOT, U, V = range(_KEPT * LANES, _FIELDS * LANES, LANES)

_RAYS_AT_ONCE = 16 * LANES  # between two checks for cancellation
_DROP_EVERY = 6  # segments, after which the rays that have ended leave the packet

f32 = np.float32
_ZERO, _ONE, _TWO, _FAR = f32(0), f32(1), f32(2), f32(1e30)
_step = jit.internal(_nrt=False, fastmath={"contract", "nsz", "nnan"})


def trace_box(boxes: Boxes, number: int, bins: int, image_order: int) -> Float32Array:
    """Return a room's energy by receiver, band and bin, without the paths of the image sources up to an order."""
    room, microphones = boxes.rooms[number], boxes.microphones[number]
    size, radius, rays = room["size"], float(room["radius"]), int(room["rays"])
    centres = microphones["position"].clip(0, size)
    spheres = np.column_stack([centres, microphones["first_bin"]]).astype(f32)
    place = np.array([*size, *room["source"].clip(0, size), radius, room["bin_metres"]], f32)
    clear = ((np.where(QUADRATURE > 0, size, 0) - centres[:, None]) / QUADRATURE).transpose(2, 0, 1)
    units = 3 / (rays * np.mean(np.minimum(np.minimum(*clear[:2]), clear[2].clip(max=radius)) ** 3, axis=1))
    energy, packet = np.empty((len(centres), boxes.bands, bins), f32), np.zeros(_FIELDS * LANES, f32)
    kinds, kind_of = np.unique(boxes.scattering[number], axis=0, return_inverse=True)
    for kind, scattering in enumerate(kinds):  # a ray carries all the bands that scatter alike
        bands = np.flatnonzero(kind_of == kind)
        reflectance, sums = boxes.reflectance[number, bands], np.zeros((len(centres), bins, len(bands)))
        walls, losses = np.array([scattering, reflectance.max(axis=0)], f32), np.log(reflectance + 1e-300)
        for span in spans(rays, _RAYS_AT_ONCE):
            raise_if_cancelled()
            _trace(packet, place, walls, losses, spheres, room["seed"][0], span.start, span.stop, image_order, sums)
        energy[:, bands] = sums.swapaxes(1, 2) * units[:, None, None]
    return energy


@jit.loop
def _trace(
    packet: Float32Array,
    place: Float32Array,
    walls: Float32Array,
    losses: Float64Array,
    spheres: Float32Array,
    key: Any,
    start: int,
    stop: int,
    image_order: int,
    sums: Float64Array,
) -> None:
    reach = sums.shape[1] * place[7] + place[6]
    for first in range(start, stop, LANES):
        count, bounce = min(LANES, stop - first), 0
        for i in range(count):
            for field in range(_KEPT):
                packet[field * LANES + i] = place[3 + field] if field < 3 else 0
            packet[DX + i], packet[DY + i], packet[DZ + i] = emitted(key, first + i)
            packet[LOUDEST + i], packet[IS_IMAGE + i], packet[NUMBER + i] = 1, 1, i
        while count:
            _find_walls(packet, count, place[0], place[1], place[2])
            for receiver in range(len(spheres)):
                _find_chords(packet, count, spheres[receiver], place[6])
                _listen(packet, count, spheres[receiver], place[7], losses, sums[receiver])
            _draw(packet, count, key, first, bounce)
            bounce += 1
            _reflect(packet, count, place, walls, f32(bounce <= image_order))
            if bounce % _DROP_EVERY == 0:
                count = _drop_ended(packet, count, reach)


@jit.internal(forceinline=True)
def _to_wall(origin: Any, direction: Any, side: Any) -> Any:
    return (side - origin if direction > 0 else origin) / max(abs(direction), _ONE / _FAR)


@_step
def _find_walls(p: Float32Array, count: int, x: Any, y: Any, z: Any) -> None:
    for i in range(count):
        a, b = _to_wall(p[X + i], p[DX + i], x), _to_wall(p[Y + i], p[DY + i], y)
        p[DISTANCE + i] = min(a, b, _to_wall(p[Z + i], p[DZ + i], z))


@_step
def _find_chords(p: Float32Array, count: int, sphere: Float32Array, radius: Any) -> None:
    cx, cy, cz = sphere[0], sphere[1], sphere[2]
    for i in range(count):
        x, y, z = cx - p[X + i], cy - p[Y + i], cz - p[Z + i]
        along = x * p[DX + i] + y * p[DY + i] + z * p[DZ + i]
        half = np.sqrt(max(radius * radius - (x * x + y * y + z * z - along * along), _ZERO))
        p[CHORD + i] = (min(along + half, p[DISTANCE + i]) - max(along - half, _ZERO)) * (_ONE - p[IS_IMAGE + i])


@_step
def _listen(
    p: Float32Array, count: int, sphere: Float32Array, bin_metres: Any, losses: Float64Array, sums: Float64Array
) -> None:
    for i in range(count):
        if p[CHORD + i] > 0:
            x, y, z = sphere[0] - p[X + i], sphere[1] - p[Y + i], sphere[2] - p[Z + i]
            along, before = x * p[DX + i] + y * p[DY + i] + z * p[DZ + i], p[TRAVELLED + i]
            metres = math.sqrt((before + along) ** 2 + max(x * x + y * y + z * z - along * along, _ZERO))
            time_bin = int(max(metres / bin_metres, sphere[3]))
            for band in range(len(losses) if time_bin < len(sums) else 0):
                loss = 0.0
                for face in range(6):
                    loss += p[COUNTS + face * LANES + i] * losses[band, face]
                sums[time_bin, band] += p[CHORD + i] * math.exp(f32(loss))


@_step
def _draw(p: Float32Array, count: int, key: Any, first: int, bounce: int) -> None:
    for i in range(count):
        bits = mix(key, first + np.int32(p[NUMBER + i]) << 32 | bounce)
        p[LOT + i], p[U + i], p[V + i] = _fraction(bits, 0), _fraction(bits, 1), _fraction(bits, 2)


@jit.internal(forceinline=True)
def _fraction(bits: Any, which: int) -> Any:
    """`vectors.fraction` in single precision, which every CPU can convert to in a vector."""
    return (f32(np.int32(bits >> np.uint64(21 * which) & np.uint64(0x1FFFFF))) + f32(0.5)) * f32(2**-21)


@jit.internal(forceinline=True)
def phasor(turns: Any) -> tuple[Any, Any]:
    """Return the cosine and the sine of so many turns, by a series for the half angle that vectorises."""
    a = f32(math.pi) * (turns - np.floor(turns + f32(0.5)))
    s = a * a
    sine = a + a * s * (
        f32(-1 / 6) + s * (f32(1 / 120) + s * (f32(-1 / 5040) + s * (f32(1 / 362880) - s * f32(2.46e-8))))
    )
    tail = f32(1 / 40320) + s * (f32(-1 / 3628800) + s * f32(2.06e-9))
    cosine = _ONE + s * (f32(-1 / 2) + s * (f32(1 / 24) + s * (f32(-1 / 720) + s * tail)))
    return cosine * cosine - sine * sine, _TWO * sine * cosine


@jit.internal(forceinline=True)
def _of_face(table: Any, x0: Any, x1: Any, y0: Any, y1: Any, z0: Any, z1: Any) -> Any:
    return table[0] * x0 + table[1] * x1 + table[2] * y0 + table[3] * y1 + table[4] * z0 + table[5] * z1


@_step
def _reflect(p: Float32Array, count: int, place: Float32Array, walls: Float32Array, may_be_image: Any) -> None:
    """Move each ray to its wall, which scatters or mirrors it. A face is six flags, so that nothing branches."""
    width, depth = place[0], place[1]
    scattering = walls[0, 0], walls[0, 1], walls[0, 2], walls[0, 3], walls[0, 4], walls[0, 5]
    kept = walls[1, 0], walls[1, 1], walls[1, 2], walls[1, 3], walls[1, 4], walls[1, 5]
    for i in range(count):
        dx, dy, dz, distance = p[DX + i], p[DY + i], p[DZ + i], p[DISTANCE + i]
        on_x = _ONE if _to_wall(p[X + i], dx, width) <= distance else _ZERO
        on_y = _ONE - on_x if _to_wall(p[Y + i], dy, depth) <= distance else _ZERO
        on_z = _ONE - on_x - on_y
        x1, y1, z1 = on_x if dx > 0 else _ZERO, on_y if dy > 0 else _ZERO, on_z if dz > 0 else _ZERO
        x0, y0, z0 = on_x - x1, on_y - y1, on_z - z1
        p[COUNTS + i] += x0
        p[COUNTS + LANES + i] += x1
        p[COUNTS + 2 * LANES + i] += y0
        p[COUNTS + 3 * LANES + i] += y1
        p[COUNTS + 4 * LANES + i] += z0
        p[COUNTS + 5 * LANES + i] += z1
        loudest = p[LOUDEST + i] * _of_face(kept, x0, x1, y0, y1, z0, z1)
        p[LOUDEST + i] = loudest if loudest >= f32(SILENCE) else _ZERO
        distance = max(distance, _ZERO)
        p[TRAVELLED + i] += max(distance, f32(MIN_STEP))
        p[X + i], p[Y + i], p[Z + i] = p[X + i] + dx * distance, p[Y + i] + dy * distance, p[Z + i] + dz * distance

        height, (cosine, sine) = _TWO * p[U + i] - _ONE, phasor(p[V + i])
        across, push = np.sqrt(max(_ONE - height * height, _ZERO)), f32(1.0001)
        x, y, z = across * cosine + (x0 - x1) * push, across * sine + (y0 - y1) * push, height + (z0 - z1) * push
        unit = _ONE / np.sqrt(x * x + y * y + z * z)
        scatters = p[LOT + i] < _of_face(scattering, x0, x1, y0, y1, z0, z1)
        p[DX + i] = x * unit if scatters else dx - _TWO * on_x * dx
        p[DY + i] = y * unit if scatters else dy - _TWO * on_y * dy
        p[DZ + i] = z * unit if scatters else dz - _TWO * on_z * dz
        p[IS_IMAGE + i] *= _ZERO if scatters else may_be_image


@_step
def _drop_ended(p: Float32Array, count: int, reach: Any) -> int:
    for i in range(count - 1, -1, -1):
        if p[TRAVELLED + i] >= reach or not p[LOUDEST + i]:
            count -= 1
            for field in range(0, _KEPT * LANES, LANES):
                p[field + i] = p[field + count]
    return count
