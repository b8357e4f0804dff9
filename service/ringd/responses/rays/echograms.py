"""A traced result as arrays in an archive. Their names are part of the store's format."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ringd.acoustics.measures.reverberation import Enclosure
from ringd.acoustics.rays.echogram import Echogram
from ringd.acoustics.rays.geometric import GeometricResponse, Listener
from ringd.direction.aimed import Sofas, aim_receiver, aim_source
from ringd.store.npz import Archive
from ringd_client.models import ResponseSpec
from ringd_kernels.raytracing.directions import RayDirections
from ringd_kernels.raytracing.request import TraceRequest
from ringd_kernels.raytracing.tracer import Traced

from .plan import RayPlan

Read = Callable[[str, Any], NDArray[Any]]  # takes an array's name and an index, and returns that part of it


def large_arrays(spec: ResponseSpec) -> list[str]:
    """Name the arrays that take memory when a result is read."""
    names = ["energy", "image_times", "image_amplitudes"]
    if any(receiver.is_directional for receiver in spec.receivers):
        names += ["image_directions", "ray_shares"]
    return [*names, "image_departures"] if spec.emitter and spec.emitter.is_directional else names


def pack(plan: RayPlan, request: TraceRequest, traced: Traced) -> Archive:
    """Lay a result out for the store. The images of all receivers lie end to end."""

    def joined(name: str, *shape: int) -> NDArray[Any]:
        return np.concatenate([np.empty((0, *shape), np.float32), *(getattr(each, name) for each in traced.images)])

    arrays = {
        "energy": traced.energy,
        "image_offsets": np.cumsum([0, *(len(images.times) for images in traced.images)]),
        "image_times": joined("times"),
        "image_amplitudes": joined("amplitudes", len(plan.frequencies)),
        "image_directions": joined("directions", 3),
    }
    if request.directivity:
        arrays["image_departures"] = joined("departures", 3)
    if request.directional:  # these have a row for each directional receiver
        arrays["ray_frames"], arrays["ray_shares"] = map(np.array, zip(*traced.directions.values(), strict=True))
    rays: dict[str, Any] = {
        "frequencies": plan.frequencies,
        "bin_seconds": traced.bin_seconds,
        "offsets": (request.receivers - request.source).tolist(),
        "enclosure": plan.enclosure and _summary(plan.enclosure),
    }
    return Archive({"rays": rays}, arrays)


def unpack(
    spec: ResponseSpec, sofas: Sofas, metadata: dict[str, Any], read: Read, rows: Sequence[int]
) -> GeometricResponse:
    """Read the result at some of its receivers. This blocks."""
    rays, offsets, energy = metadata["rays"], read("image_offsets", ...), read("energy", list(rows))
    images = slice(offsets[min(rows, default=0)], offsets[max(rows, default=-1) + 1])
    times, amplitudes = read("image_times", images), read("image_amplitudes", images)
    source, numbers = aim_source(spec.emitter, sofas), np.cumsum([each.is_directional for each in spec.receivers]) - 1

    def listener(number: int, row: int) -> Listener:
        receiver, stored = spec.receivers[row], slice(*offsets[row : row + 2])
        own, directions = slice(stored.start - images.start, stored.stop - images.start), dict[str, Any]()
        if not source.is_omni:
            directions["departures"] = read("image_departures", stored)
        if receiver.is_directional:
            directions["directions"] = read("image_directions", stored)
            directions["rays"] = RayDirections(read("ray_frames", numbers[row]), read("ray_shares", numbers[row]))
        frequencies = np.array(rays["frequencies"])
        echogram = Echogram(frequencies, rays["bin_seconds"], energy[number], times[own], amplitudes[own], **directions)
        return Listener(receiver.name, np.array(rays["offsets"][row]), echogram, aim_receiver(receiver, sofas))

    return GeometricResponse(
        [listener(number, row) for number, row in enumerate(rows)],
        spec.duration,
        spec.top_frequency,
        spec.sound_speed,
        spec.air or None,
        spec.seed,
        rays["enclosure"] and _enclosure(rays["enclosure"], spec),
        source,
        sum(source.pattern.reach) + max((sum(pattern.reach) for pattern in sofas.values()), default=0),
    )


def from_archive(spec: ResponseSpec, sofas: Sofas, archive: Archive, rows: Sequence[int]) -> GeometricResponse:
    """Read some receivers from an archive that `pack` has returned, and that has not been stored yet."""
    return unpack(spec, sofas, archive.metadata, lambda name, at: archive.arrays[name][at], rows)


def _summary(room: Enclosure) -> dict[str, Any]:
    """Reduce an enclosure to its totals, which are all that the formulas use."""
    area = float(room.areas.sum())
    absorption = (room.areas @ room.absorption / area).tolist()
    return {"volume": room.volume, "area": area, "frequencies": room.frequencies.tolist(), "absorption": absorption}


def _enclosure(summary: dict[str, Any], spec: ResponseSpec) -> Enclosure:
    tables = np.array([summary["area"]]), np.array(summary["frequencies"]), np.array([summary["absorption"]])
    return Enclosure(summary["volume"], *tables, spec.sound_speed, spec.air or None)
