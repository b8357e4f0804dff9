"""Computes many empty `hybrid` boxes at once: their waves, and then their rays, to which the waves are joined."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ringd.acoustics.box_plan import with_crossover
from ringd.geometry.walls import face_materials
from ringd_kernels.buffers.array import Operand
from ringd_kernels.engines import ComputeDevice
from ringd_kernels.util.cancellation import raise_if_cancelled
from ringd_kernels.util.intmath import spans

from . import target
from .boxes import Box, find_scales, lay_out, plan_boxes
from .naming import naming
from .room_warnings import RoomWarnings
from .waves import WaveBand, WaveBox, as_wave_box, lags_of, low_bands, with_walls

_RECORDED_AT_ONCE = 1 << 24  # values, which bounds the device's memory


def render_hybrids(device: ComputeDevice, rooms: Sequence[Box], samples: Operand, warnings: RoomWarnings) -> list[int]:
    """Fill the rows of rooms that have the same setting. Return the indices of those that the kernels cannot take."""
    alike: defaultdict[WaveBand, list[tuple[Box, WaveBox]]] = defaultdict(list)
    backend, left = device.backend.description.backend, []
    for room in _at_targets(device, rooms):
        raise_if_cancelled()
        with naming(room.index):
            grid = as_wave_box(room.spec, room.faces, room.setting, backend, device.box_waves.most_updates)
        if grid:
            alike[grid.band].append((room, grid))
        else:
            left.append(room.index)
    for pairs in alike.values():
        recorded = max(grid.steps for _, grid in pairs) * len(rooms[0].spec.receivers)
        for some in spans(len(pairs), _RECORDED_AT_ONCE // recorded):
            boxes, grids = zip(*pairs[some], strict=True)
            walled = with_walls(grids)
            _render(device, boxes, walled, samples)
            for box, grid in zip(boxes, walled, strict=True):
                warnings.add(box.index, grid.warnings)
    return left


def _render(device: ComputeDevice, rooms: Sequence[Box], grids: Sequence[WaveBox], samples: Operand) -> None:
    setting, (boxes, plan) = rooms[0].setting, plan_boxes(device.boxes, rooms)
    microphones = boxes.microphones
    plan, microphones["crossover"] = with_crossover(plan, setting, grids[0].band.crossover, microphones["distance"])
    microphones["lag"] = lags_of(grids)
    boxes = boxes._replace(low_bands=low_bands(device.box_waves, grids, setting))
    device.boxes.render(boxes, plan, samples, np.array([room.index for room in rooms]))


def _at_targets(device: ComputeDevice, rooms: Sequence[Box]) -> list[Box]:
    """Give each room that has a `target_t30` the walls that reach it, since its crossover depends on them."""
    found = {room.index: room for room in rooms}
    if aiming := [room for room in rooms if room.spec.target_t30]:
        for room, scale in zip(aiming, find_scales(device.boxes, aiming, lay_out(aiming)).tolist(), strict=True):
            spec = target.with_scale(room.spec, scale)
            faces = face_materials(spec.walls, spec.sound_speed)
            found[room.index] = room._replace(spec=spec, faces=list(faces.values()))
    return list(found.values())
