"""Computes many empty boxes at once, with the device's `BoxEngine`.

A few thousand rooms a second pass through here, so a room costs a little plain Python and no call of NumPy.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ringd.acoustics.box_plan import MAX_IMAGE_ORDER, Setting, has_plan, plan_for
from ringd.geometry.walls import WallMaterial, face_materials
from ringd.rooms.ray_scene import absorption_given, coefficients_at, traced_frequencies
from ringd_client.models import Air, RoomSpec
from ringd_kernels.boxes.engine import BoxEngine
from ringd_kernels.boxes.rooms import MAX_BOX_RECEIVERS, Boxes
from ringd_kernels.boxes.synthesis import SynthesisPlan
from ringd_kernels.buffers.array import Operand
from ringd_kernels.raytracing.request import BIN_SECONDS
from ringd_kernels.util.arrays import Float64Array

from . import target
from .naming import naming
from .ray_counts import box_rays, flutter_factors
from .waves import may_step

_MAX_SIDE = 10_000  # metres, beyond which the kernels' single precision would misplace the rays
_MAX_SEGMENTS, _MAX_REFLECTIONS = 1e9, 20_000  # of one room and of one ray, which must both fit in a slice of time
_SEARCH_BINS = 128
_DEFAULT_AIR = Air()


class Box(NamedTuple):
    """A room that the engine can compute."""

    index: int  # type: ignore[assignment]
    spec: RoomSpec
    faces: list[WallMaterial]
    rays: int
    most_rays: int  # to which a flutter echo may raise them
    setting: Setting


def as_box(index: int, spec: RoomSpec, faces: list[WallMaterial], rate: int) -> Box | None:
    """Return a room as a `Box`, or None if it needs the solvers of a single response."""
    if spec.method == "wave" or not spec.size or max(spec.size) > _MAX_SIDE or spec.objects or spec.history:
        return None
    if spec.method == "hybrid" and not may_step(spec, faces):
        return None
    is_directional = not isinstance(spec.source, tuple) and spec.source.is_directional
    if is_directional or any(receiver.is_directional for receiver in spec.receivers):
        return None
    rays, frequencies = spec.rays or box_rays(spec.size), tuple(traced_frequencies(faces, spec.top_frequency))
    seconds = max(spec.duration, target.TRACED_TIMES * (spec.target_t30 or 0))
    reflections = 1 + seconds * spec.sound_speed * sum(0.5 / side for side in spec.size)
    affordable = int(_MAX_SEGMENTS / (reflections * len(frequencies)))
    is_quick = reflections <= _MAX_REFLECTIONS and rays <= affordable
    is_small = spec.image_order <= MAX_IMAGE_ORDER and len(spec.receivers) <= MAX_BOX_RECEIVERS
    if not (is_quick and is_small and has_plan(spec.duration, rate)):
        return None
    air = _DEFAULT_AIR if spec.air is None else spec.air
    weather = (air.temperature, air.humidity, air.pressure) if air else None
    setting = Setting(spec.duration, rate, spec.top_frequency, spec.sound_speed, weather, frequencies, spec.image_order)
    return Box(index, spec, faces, rays, rays if spec.rays or spec.target_t30 else affordable, setting)


def rays_alone(spec: RoomSpec, size: Sequence[float]) -> int:
    """Return the rays of an empty box that takes the solvers of a single response, as `plan_boxes` chooses them."""
    if spec.rays or spec.target_t30:
        return spec.rays or box_rays(size)
    faces = list(face_materials(spec.walls, spec.sound_speed).values())
    coefficients = _coefficients([faces], tuple(traced_frequencies(faces, spec.top_frequency)))
    return box_rays(size) * int(flutter_factors(np.array([size]), *coefficients)[0])


def render_boxes(engine: BoxEngine, rooms: Sequence[Box], samples: Operand) -> None:
    """Fill the rows of `geometric` rooms that have the same setting."""
    engine.render(*plan_boxes(engine, rooms), samples, np.array([room.index for room in rooms]))


def plan_boxes(engine: BoxEngine, rooms: Sequence[Box]) -> tuple[Boxes, SynthesisPlan]:
    """Return the tables for the geometric sound of some rooms, with their absorption scaled to any `target_t30`."""
    setting, boxes = rooms[0].setting, lay_out(rooms)
    absorption, scattering = _coefficients([room.faces for room in rooms], setting.frequencies)
    wanted = boxes.rooms["rays"] * flutter_factors(boxes.rooms["size"], absorption, scattering)
    boxes.rooms["rays"] = np.minimum(wanted, [room.most_rays for room in rooms])
    if aiming := [number for number, room in enumerate(rooms) if room.spec.target_t30]:
        some = [rooms[number] for number in aiming]
        absorption[aiming] = _scaled(some, absorption[aiming], find_scales(engine, some, boxes.take(np.array(aiming))))
    boxes = boxes.with_walls(1 - absorption, scattering).with_bins(BIN_SECONDS * setting.sound_speed)
    plan, boxes.microphones["lowpass"] = plan_for(setting, boxes.microphones["distance"])
    return boxes, plan


def find_scales(engine: BoxEngine, rooms: Sequence[Box], boxes: Boxes) -> Float64Array:
    """Return the scale of each room's absorption that gives it its `target_t30`."""
    speed, distances = rooms[0].setting.sound_speed, boxes.microphones["distance"]
    targets, air = np.array([room.spec.target_t30 for room in rooms]), target.air_decays(rooms[0].spec.air, speed)
    steps = (distances.max(axis=1) / speed + target.TRACED_TIMES * targets) / _SEARCH_BINS  # seconds
    absorption, scattering = _coefficients([room.faces for room in rooms], target.FREQUENCIES)
    boxes = boxes.with_bins(steps * speed)

    def measure(some: NDArray[np.intp], scales: Float64Array) -> Float64Array:
        trial = _scaled([rooms[number] for number in some.tolist()], absorption[some], scales)
        energy = engine.trace(boxes.take(some).with_walls(1 - trial, scattering[some]), _SEARCH_BINS)
        arrivals = (distances[some] / speed / steps[some, None]).astype(int)
        room, receiver = np.indices(arrivals.shape)
        energy[room, receiver, :, arrivals] += distances[some, :, None] ** -2
        return target.mean_t30(energy, steps[some], air[None])

    areas = np.repeat(1 / boxes.rooms["size"], 2, axis=1)  # over the volume
    mean = ((areas * absorption.mean(axis=1)).sum(axis=1) / areas.sum(axis=1)).clip(1e-6, 0.99)
    eyring = 24 * math.log(10) / (speed * areas.sum(axis=1) * -np.log1p(-mean))
    search = target.Search(targets, eyring / targets)
    search.run(measure)
    for number in search.missed:
        with naming(rooms[number].index):
            search.require_reached(number)
    return search.scales


def lay_out(rooms: Sequence[Box]) -> Boxes:
    boxes = Boxes.at(
        np.array([room.spec.size for room in rooms]),
        np.array([room.spec.source_position for room in rooms]),
        np.array([[receiver.position for receiver in room.spec.receivers] for room in rooms]),
        [room.rays for room in rooms],
        [room.spec.seed for room in rooms],
    )
    boxes.rooms["sign"] = [[-1 if face.wall == "pressure_release" else 1 for face in room.faces] for room in rooms]
    return boxes


def _coefficients(
    rooms: Sequence[list[WallMaterial]], frequencies: tuple[float, ...]
) -> tuple[Float64Array, Float64Array]:
    """Return the absorption and the scattering, by room, band and face."""
    absorption = [[coefficients_at(absorption_given(face), frequencies) for face in faces] for faces in rooms]
    scattering = [[coefficients_at(face.scattering, frequencies) for face in faces] for faces in rooms]
    return np.array(absorption).swapaxes(1, 2), np.array(scattering).swapaxes(1, 2)


def _scaled(rooms: Sequence[Box], absorption: Float64Array, scales: Float64Array) -> Float64Array:
    scalable = np.array([[isinstance(face.wall, target.SCALABLE) for face in room.faces] for room in rooms])
    return np.where(scalable[:, None], target.scaled(absorption, scales[:, None, None]), absorption)
