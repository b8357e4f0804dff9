"""Computes many empty boxes at once, with the device's `BoxEngine`.

A few thousand rooms a second pass through here, so a room costs a little plain Python and no call of NumPy.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ringd.acoustics.box_plan import MAX_IMAGE_ORDER, Setting, has_plan, plan_for
from ringd.geometry.walls import WallMaterial
from ringd.rooms.ray_scene import absorption_given, coefficients_at, traced_frequencies
from ringd_client.models import Air, RoomSpec
from ringd_kernels.boxes.engine import BoxEngine
from ringd_kernels.boxes.rooms import MAX_BOX_RECEIVERS, Boxes
from ringd_kernels.buffers.array import Operand
from ringd_kernels.raytracing.request import BIN_SECONDS, round_rays
from ringd_kernels.util.arrays import Float64Array

from . import target
from .naming import naming

_RAYS_A_METRE = 2500  # of the cube root of a box's volume
_MIN_RAYS, _MAX_RAYS = 5000, 200_000
_MAX_SIDE = 10_000  # metres, beyond which the kernels' single precision would misplace the rays
_MAX_SEGMENTS, _MAX_REFLECTIONS = 1e9, 20_000  # of one room and of one ray, which must both fit in a slice of time
_SEARCH_BINS = 128
_DEFAULT_AIR = Air()


def box_rays(size: Sequence[float]) -> int:
    """Return a batch's default number of rays for an empty box. `docs/guides/datasets.md` gives its error."""
    return round_rays(min(max(_RAYS_A_METRE * math.prod(size) ** (1 / 3), _MIN_RAYS), _MAX_RAYS))


class Box(NamedTuple):
    """A room that the engine can compute."""

    index: int  # type: ignore[assignment]
    spec: RoomSpec
    faces: list[WallMaterial]
    rays: int
    setting: Setting


def as_box(index: int, spec: RoomSpec, faces: list[WallMaterial], rate: int) -> Box | None:
    """Return a room as a `Box`, or None if it needs the solvers of a single response."""
    if spec.method != "geometric" or not spec.size or max(spec.size) > _MAX_SIDE or spec.objects or spec.history:
        return None
    is_directional = not isinstance(spec.source, tuple) and spec.source.is_directional
    if is_directional or any(receiver.is_directional for receiver in spec.receivers):
        return None
    rays, frequencies = spec.rays or box_rays(spec.size), tuple(traced_frequencies(faces, spec.top_frequency))
    seconds = max(spec.duration, target.TRACED_TIMES * (spec.target_t30 or 0))
    reflections = 1 + seconds * spec.sound_speed * sum(0.5 / side for side in spec.size)
    is_quick = reflections <= _MAX_REFLECTIONS and reflections * rays * len(frequencies) <= _MAX_SEGMENTS
    is_small = spec.image_order <= MAX_IMAGE_ORDER and len(spec.receivers) <= MAX_BOX_RECEIVERS
    if not (is_quick and is_small and has_plan(spec.duration, rate)):
        return None
    air = _DEFAULT_AIR if spec.air is None else spec.air
    weather = (air.temperature, air.humidity, air.pressure) if air else None
    setting = Setting(spec.duration, rate, spec.top_frequency, spec.sound_speed, weather, frequencies, spec.image_order)
    return Box(index, spec, faces, rays, setting)


def render_boxes(engine: BoxEngine, rooms: Sequence[Box], samples: Operand) -> None:
    """Fill the rooms' rows of `samples`. The rooms must have the same setting."""
    setting, boxes = rooms[0].setting, _lay_out(rooms)
    absorption, scattering = _coefficients(rooms, setting.frequencies)
    if aiming := [number for number, room in enumerate(rooms) if room.spec.target_t30]:
        some = [rooms[number] for number in aiming]
        absorption[aiming] = _scaled(some, absorption[aiming], find_scales(engine, some, boxes.take(np.array(aiming))))
    boxes = boxes.with_walls(1 - absorption, scattering).with_bins(BIN_SECONDS * setting.sound_speed)
    plan, boxes.microphones["lowpass"] = plan_for(setting, boxes.microphones["distance"])
    engine.render(boxes, plan, samples, np.array([room.index for room in rooms]))


def find_scales(engine: BoxEngine, rooms: Sequence[Box], boxes: Boxes) -> Float64Array:
    """Return the scale of each room's absorption that gives it its `target_t30`."""
    speed, distances = rooms[0].setting.sound_speed, boxes.microphones["distance"]
    targets, air = np.array([room.spec.target_t30 for room in rooms]), target.air_decays(rooms[0].spec.air, speed)
    steps = (distances.max(axis=1) / speed + target.TRACED_TIMES * targets) / _SEARCH_BINS  # seconds
    boxes, (absorption, scattering) = boxes.with_bins(steps * speed), _coefficients(rooms, target.FREQUENCIES)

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


def _lay_out(rooms: Sequence[Box]) -> Boxes:
    boxes = Boxes.at(
        np.array([room.spec.size for room in rooms]),
        np.array([room.spec.source_position for room in rooms]),
        np.array([[receiver.position for receiver in room.spec.receivers] for room in rooms]),
        [room.rays for room in rooms],
        [room.spec.seed for room in rooms],
    )
    boxes.rooms["sign"] = [[-1 if face.wall == "pressure_release" else 1 for face in room.faces] for room in rooms]
    return boxes


def _coefficients(rooms: Sequence[Box], frequencies: tuple[float, ...]) -> tuple[Float64Array, Float64Array]:
    """Return the absorption and the scattering, by room, band and face."""
    absorption = [[coefficients_at(absorption_given(face), frequencies) for face in room.faces] for room in rooms]
    scattering = [[coefficients_at(face.scattering, frequencies) for face in room.faces] for room in rooms]
    return np.array(absorption).swapaxes(1, 2), np.array(scattering).swapaxes(1, 2)


def _scaled(rooms: Sequence[Box], absorption: Float64Array, scales: Float64Array) -> Float64Array:
    scalable = np.array([[isinstance(face.wall, target.SCALABLE) for face in room.faces] for room in rooms])
    return np.where(scalable[:, None], target.scaled(absorption, scales[:, None, None]), absorption)
