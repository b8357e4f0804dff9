"""The CUDA backend's `BoxEngine`. A slice of rooms has the GPU for up to about 30 ms, between an actor's turns."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import cupy
import numpy as np
from cupy.cuda import runtime
from numpy.typing import NDArray

from ringd_kernels.boxes.engine import PURPOSE, runs_of
from ringd_kernels.boxes.rooms import Boxes
from ringd_kernels.boxes.synthesis import SynthesisPlan
from ringd_kernels.buffers.array import BufferArray, Operand
from ringd_kernels.runtime.arena import Arena
from ringd_kernels.runtime.device import Device
from ringd_kernels.util.arrays import Float32Array
from ringd_kernels.util.cancellation import raise_if_cancelled
from ringd_kernels.util.intmath import ceil_div

from ..backend import CudaBackend
from ..compiler import compile_for
from . import program
from .program import BUILD, JOB, PLAN

_SEGMENTS_AN_SM = 5e6  # in a slice
_SLICE_BYTES, _SCRATCH_BYTES = 64 << 20, 512 << 20  # the most for a slice's rooms, and for all blocks' scratch memory
_MAX_ROOMS = 4096  # in a slice
_RAYS_A_THREAD = 2


class _Loaded(NamedTuple):
    kernels: list[cupy.RawKernel]
    job: NDArray[np.void]
    plan: NDArray[np.void]
    arena: Arena


class CudaBoxEngine:
    def __init__(self, backend: CudaBackend, device: Device) -> None:
        self._backend, self._device = backend, device

    def trace(self, boxes: Boxes, bins: int) -> Float32Array:
        energy = np.empty((*boxes.microphones.shape, boxes.bands, bins), np.float32)
        slices, most = self._slices(boxes, bins, 3 * energy[0].nbytes)

        def work(loaded: _Loaded, span: slice) -> None:
            self._trace(loaded, boxes, span)
            self._backend.download(loaded.arena["energy"], energy[span])

        with self._load(boxes, bins, 0, most, {}, {}) as loaded:
            for span in slices:
                self._run(partial(work, loaded, span))
        return energy

    def render(self, boxes: Boxes, plan: SynthesisPlan, target: Operand, rows: NDArray[np.intp]) -> None:
        receivers, fields, stream = boxes.microphones.shape[1], program.plan_fields(plan), self._backend.stream
        room_bytes = 4 * receivers * plan.samples
        slices, most = self._slices(boxes, plan.bins, room_bytes + 12 * receivers * boxes.bands * plan.bins)
        resident = self._backend.gpu.sms * program.SYNTHESIS_BLOCKS_PER_SM
        blocks = min(resident, most * receivers, max(_SCRATCH_BYTES // fields["scratch_bytes"], 1))
        memory = {"scratch": blocks * fields["scratch_bytes"], "output": most * room_bytes}

        def work(loaded: _Loaded, span: slice) -> None:
            self._trace(loaded, boxes, span)
            arguments = loaded.job, loaded.plan, np.uint32(span.start), np.uint32(len(rows[span]) * receivers)
            loaded.kernels[2]((blocks,), (program.SYNTHESIS_THREADS,), arguments, stream=stream)
            for slot, run in runs_of(rows[span]):
                self._copy_out(loaded.arena["output"] + slot * room_bytes, target[run])
            stream.synchronize()

        if isinstance(target, np.ndarray):  # the GPU would stand idle while a copy waited for fresh pages
            for _, run in runs_of(rows):
                target[run].fill(0)
        with self._load(boxes, plan.bins, plan.image_order, most, fields, memory) as loaded:
            for span in slices:
                if isinstance(target, BufferArray):
                    target.store.check()
                self._run(partial(work, loaded, span))

    def _slices(self, boxes: Boxes, bins: int, room_bytes: int) -> tuple[list[slice], int]:
        """Return the rooms of each launch, and the most that any has."""
        most = min(max(_SLICE_BYTES // room_bytes, 1), _MAX_ROOMS)
        slices = list(boxes.slices(bins, _SEGMENTS_AN_SM * self._backend.gpu.sms, most))
        return slices, max(span.stop - span.start for span in slices)

    @contextmanager
    def _load(
        self, boxes: Boxes, bins: int, image_order: int, rooms: int, plan: dict[str, Any], memory: dict[str, int]
    ) -> Iterator[_Loaded]:
        """Upload all the rooms and tables, and take the `memory` and the histograms for so many `rooms` at a time."""
        compile_for(BUILD, self._backend.gpu.arch)  # here, so that the device's thread finds it in the cache
        fields, values = program.job_fields(boxes, bins, image_order) | plan, boxes.microphones.shape[1] * bins
        tables = {name: np.ascontiguousarray(value) for name, value in fields.items() if isinstance(value, np.ndarray)}
        parts = tables | memory | {"sums": 8 * rooms * boxes.bands * values, "energy": 4 * rooms * boxes.bands * values}

        def load() -> _Loaded:
            kernels = [self._backend.module(BUILD).get_function(name) for name in program.KERNELS]
            arena = Arena(self._device, PURPOSE, parts)
            return _Loaded(kernels, JOB.filled(fields | arena), PLAN.filled(fields | arena), arena)

        loaded = self._device.submit(load, alone=True).result()
        try:
            yield loaded
        finally:  # this waits, but does not raise: a device that has failed has nothing left to free
            self._device.submit(loaded.arena.free, alone=not self._backend.description.frees_beside).exception()

    def _run(self, work: Callable[[], None]) -> None:
        raise_if_cancelled()
        self._device.submit(work, alone=True).result()

    def _trace(self, loaded: _Loaded, boxes: Boxes, span: slice) -> None:
        (trace, weigh, _), some = loaded.kernels, boxes.take(span)
        rays = ceil_div(int(some.rooms["rays"].max()), _RAYS_A_THREAD * program.RAY_THREADS)
        threads, arguments = (program.RAY_THREADS,), (loaded.job, np.uint32(span.start))
        trace((rays, some.bands, len(some.rooms)), threads, arguments, stream=self._backend.stream)
        weigh((some.microphones.size,), threads, arguments, stream=self._backend.stream)

    def _copy_out(self, address: int, target: Operand) -> None:
        if isinstance(target, np.ndarray):
            self._backend.download(address, target)
        elif target.address is not None:
            runtime.memcpyAsync(target.address, address, target.nbytes, runtime.memcpyDefault, self._backend.stream.ptr)
        else:
            self._backend.download(address, samples := np.empty(target.shape, target.dtype))
            target[...] = samples
