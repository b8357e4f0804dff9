"""The CUDA backend's `Tracer`. Each slice is one launch, which has the GPU to itself between an actor's turns."""

import math
from typing import Any

import cupy
import numpy as np
from cupy.cuda import runtime
from numpy.typing import NDArray

from ringd_kernels.raytracing.directions import count_frames
from ringd_kernels.raytracing.image_tree import key_slots
from ringd_kernels.raytracing.plan import DIRECTIONAL, FIRST_BIN, BandGroups, RayPlan, Tally, group_bands
from ringd_kernels.raytracing.request import TraceRequest
from ringd_kernels.raytracing.tracer import PURPOSE, Tracer
from ringd_kernels.runtime.arena import Arena, arena_bytes
from ringd_kernels.runtime.device import Device
from ringd_kernels.util.intmath import ceil_div

from ..backend import CudaBackend
from ..compiler import compile_for
from . import program
from .program import JOB, PROGRESS, SLOT_BYTES
from .tables import BYTES_PER_TRIANGLE, pack

SLICE_SECONDS = 0.01
_QUAD_BYTES = 16
_ARENA_SLACK = 1 << 16  # for the gaps between the parts, and the smallest of them


class CudaTracer(Tracer):
    def __init__(self, backend: CudaBackend, device: Device, cores: int) -> None:
        super().__init__(device, cores)
        self._backend = backend

    def memory_bytes(self, request: TraceRequest) -> int:
        scene, groups = request.scene, group_bands(request.scene, request.directivity)
        sizes = _slot_sizes(self._backend, groups) | {
            "tally": Tally.nbytes(request, groups),
            "materials": groups.scattering.size * (4 + _quads(groups) * _QUAD_BYTES),
            "receivers": 20 * len(request.receivers),
        }
        if request.has_directions:
            sizes["emission"] = len(groups.emission) * len(groups.scattering) * _quads(groups) * _QUAD_BYTES
            sizes["frames"] = 4 * (len(request.receivers) + len(request.directional) * request.bins)
        if scene.box is None:
            sizes |= {"mesh": BYTES_PER_TRIANGLE * len(scene.triangles), "keys": 8 * key_slots(request.image_order)}
        return arena_bytes(sizes) + _ARENA_SLACK

    def open_batch(self, plan: RayPlan, tally: Tally, started: int) -> "CudaRayBatch":
        return CudaRayBatch(self._backend, self._device, plan, tally, started)

    def _segment_rate(self, triangles: int, receivers: int) -> float:
        return self._backend.gpu.sms / (2e-9 + 0.3e-9 * receivers + 3e-9 * math.log2(1 + triangles))


class CudaRayBatch:
    def __init__(self, backend: CudaBackend, device: Device, plan: RayPlan, tally: Tally, started: int) -> None:
        self._backend, self._device, self._items, self._tally = backend, device, plan.items, tally
        self.started, self._in_flight = started, False
        self._blocks = min(backend.gpu.sms * program.BLOCKS_PER_SM, ceil_div(plan.items, program.THREADS))
        self._shared_bytes = program.THREADS * _quads(plan.groups) * _QUAD_BYTES
        build = program.build(box=plan.request.scene.box is not None, directions=plan.request.has_directions)
        compile_for(build, backend.gpu.arch)  # here, so that the device's thread finds it in the cache
        fields = _plan_fields(plan) | _scene_fields(plan) | _direction_fields(plan)
        tables = {name: np.ascontiguousarray(value) for name, value in fields.items() if isinstance(value, np.ndarray)}
        sums = {name: part if started else part.nbytes for name, part in tally._asdict().items()}
        parts = tables | sums | _slot_sizes(backend, plan.groups) | {"progress": PROGRESS.size}

        def load() -> tuple[cupy.RawKernel, int, Arena]:
            cycles = int(SLICE_SECONDS * 1e3 * cupy.cuda.Device().attributes["ClockRate"])
            return backend.module(build).get_function("trace"), cycles, Arena(device, PURPOSE, parts)

        self._kernel, self._cycles, self._arena = device.submit(load, alone=True).result()
        self._job = np.zeros(1, JOB.dtype)
        for name, value in (fields | self._arena).items():
            self._job[name] = value

    @property
    def done(self) -> bool:
        return self.started == self._items and not self._in_flight

    def advance(self) -> None:
        self._device.submit(lambda: self._launch(self._items), alone=True).result()

    def tally(self) -> Tally:
        while self._in_flight:
            self._device.submit(lambda: self._launch(self.started), alone=True).result()
        self._device.call(self._download)
        return self._tally

    def close(self) -> None:
        # This waits, but does not raise: a device that has failed has nothing left to free.
        self._device.submit(self._arena.free, alone=not self._backend.description.frees_beside).exception()

    def _launch(self, stop: int) -> None:
        stream, progress = self._backend.stream, np.zeros(1, PROGRESS.dtype)
        runtime.memsetAsync(self._arena["progress"], 0, PROGRESS.size, stream.ptr)
        arguments = self._job, np.uint64(self.started), np.uint64(stop), np.uint32(self._cycles)
        self._kernel((self._blocks,), (program.THREADS,), arguments, shared_mem=self._shared_bytes, stream=stream)
        stream.synchronize()
        self._backend.download(self._arena["progress"], progress)
        self.started = min(self.started + int(progress["taken"][0]), stop)
        self._in_flight = bool(progress["unfinished"][0])

    def _download(self) -> None:
        for name, sums in self._tally._asdict().items():
            self._backend.download(self._arena[name], sums)


def _quads(groups: BandGroups) -> int:
    return ceil_div(groups.width, 4)


def _slot_sizes(backend: CudaBackend, groups: BandGroups) -> dict[str, int]:
    threads = backend.gpu.sms * program.BLOCKS_PER_SM * program.THREADS
    return {"slots": threads * SLOT_BYTES, "slot_energies": threads * _quads(groups) * _QUAD_BYTES}


def _plan_fields(plan: RayPlan) -> dict[str, Any]:
    """Return the fields of `JOB` that describe the materials, the rays and the receivers. Arrays are to be uploaded."""
    request, groups, receivers = plan.request, plan.groups, plan.receivers
    return {
        "reflectance": _by_group(groups.reflectance, groups),
        "scattering": groups.scattering.astype(np.float32),
        "group_starts": groups.starts,
        "groups": len(groups.scattering),
        "materials": len(groups.reflectance),
        "quads": _quads(groups),
        "columns": groups.starts[-1],
        "key": plan.key,
        "source": tuple(plan.source),
        "rays": request.rays,
        "reach": plan.reach,
        "image_order": request.image_order,
        "image_keys": plan.image_keys,
        "image_mask": len(plan.image_keys) - 1,
        "receivers": len(receivers),
        "spheres": receivers[:, :FIRST_BIN].astype(np.float32),
        "first_bins": np.minimum(receivers[:, FIRST_BIN], request.bins).astype(np.uint32),
        "radius_squared": plan.radius**2,
        "bins_per_metre": 1 / plan.bin_metres,
        "bins": request.bins,
        "scale": plan.scale,
    }


def _direction_fields(plan: RayPlan) -> dict[str, Any]:
    if not plan.request.has_directions:
        return {}
    fields = {
        "directional": plan.receivers[:, DIRECTIONAL].astype(np.int32),
        "frames": plan.frames.astype(np.uint32),
        "frame_count": count_frames(plan.request.bins),
        "frame_scale": plan.frame_scale,
    }
    if plan.request.directivity:
        emission = _by_group(plan.groups.emission, plan.groups).transpose(1, 0, 2)
        fields |= {"emission": emission, "axes": tuple(plan.axes.ravel())}
    return fields


def _by_group(values: NDArray[np.floating], groups: BandGroups) -> NDArray[np.float32]:
    """Split (rows, columns) into (groups, rows, whole quads)."""
    table = np.zeros((len(groups.scattering), len(values), 4 * _quads(groups)), np.float32)
    for rows, columns in zip(table, np.split(values, groups.starts[1:-1], axis=1), strict=True):
        rows[:, : columns.shape[1]] = columns
    return table


def _scene_fields(plan: RayPlan) -> dict[str, Any]:
    scene = plan.request.scene
    if scene.box is not None:
        return {"box": tuple(scene.box)}
    corners = np.vstack([scene.mesh.boxes[0].reshape(4, 3), plan.source])
    diameter = float(np.linalg.norm(np.ptp(corners, axis=0))) + 2 * plan.radius
    return pack(scene.mesh)._asdict() | {
        "diameter": diameter,
        "distance_scale": 0.99 / diameter,
        "epsilon": scene.mesh.epsilon,
    }
