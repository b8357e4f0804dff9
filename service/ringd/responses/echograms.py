"""A traced result as arrays in an archive. Their names are part of the store's format."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ringd.acoustics.echogram import Echogram
from ringd.acoustics.geometric import GeometricResponse
from ringd.acoustics.reverberation import Enclosure
from ringd.store.npz import Archive
from ringd_client.models import ResponseSpec
from ringd_kernels.raytracing.request import TraceRequest
from ringd_kernels.raytracing.tracer import Traced

from .ray_plan import RayPlan

ARRAYS = "energy", "image_times", "image_amplitudes"  # those that take memory when they are read

Read = Callable[[str, Any], NDArray[Any]]  # takes an array's name and an index, and returns that part of it


def pack(plan: RayPlan, request: TraceRequest, traced: Traced) -> Archive:
    """Lay a result out for the store. The images of all receivers lie end to end."""
    empty = np.empty(0), np.empty((0, len(plan.frequencies))), np.empty((0, 3))
    times, amplitudes, directions = (np.concatenate(parts) for parts in zip(empty, *traced.images, strict=False))
    arrays = {
        "energy": traced.energy,
        "image_offsets": np.cumsum([0, *(len(images[0]) for images in traced.images)]),
        "image_times": times,
        "image_amplitudes": amplitudes.astype(np.float32),
        "image_directions": directions.astype(np.float32),
    }
    rays: dict[str, Any] = {
        "frequencies": plan.frequencies,
        "bin_seconds": traced.bin_seconds,
        "distances": np.linalg.norm(request.receivers - request.source, axis=1).tolist(),
        "enclosure": plan.enclosure and _summary(plan.enclosure),
    }
    return Archive({"rays": rays}, arrays)


def unpack(spec: ResponseSpec, metadata: dict[str, Any], read: Read, rows: Sequence[int]) -> GeometricResponse:
    """Read the result at some of its receivers. This blocks."""
    rays, offsets, energy = metadata["rays"], read("image_offsets", ...), read("energy", list(rows))
    images = slice(offsets[min(rows, default=0)], offsets[max(rows, default=-1) + 1])
    times, amplitudes = read("image_times", images), read("image_amplitudes", images)

    def echogram(number: int, row: int) -> Echogram:
        own, frequencies = slice(*(offsets[row : row + 2] - images.start)), np.array(rays["frequencies"])
        return Echogram(frequencies, rays["bin_seconds"], energy[number], times[own], amplitudes[own])

    return GeometricResponse(
        [spec.receivers[row].name for row in rows],
        rows,
        [echogram(number, row) for number, row in enumerate(rows)],
        [rays["distances"][row] for row in rows],
        spec.duration,
        spec.top_frequency,
        spec.sound_speed,
        spec.air or None,
        spec.seed,
        rays["enclosure"] and _enclosure(rays["enclosure"], spec),
    )


def _summary(room: Enclosure) -> dict[str, Any]:
    """Reduce an enclosure to its totals, which are all that the formulas use."""
    area = float(room.areas.sum())
    absorption = (room.areas @ room.absorption / area).tolist()
    return {"volume": room.volume, "area": area, "frequencies": room.frequencies.tolist(), "absorption": absorption}


def _enclosure(summary: dict[str, Any], spec: ResponseSpec) -> Enclosure:
    tables = np.array([summary["area"]]), np.array(summary["frequencies"]), np.array([summary["absorption"]])
    return Enclosure(summary["volume"], *tables, spec.sound_speed, spec.air or None)
