"""cuFFT's complex transforms, and a cache of their plans that is bounded in bytes.

Creating, running or destroying a plan may block while an actor is resident. So call everything except `library` from a
job that has the device alone. cuFFT is called directly, because CuPy's plans take memory from its pool and use 32-bit
sizes.
"""

import ctypes
from collections import OrderedDict
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from typing import Any

import cupy
import numpy as np
from cuda.pathfinder import load_nvidia_dynamic_lib

from ringd_kernels.errors import DeviceFailed, OutOfMemory, TooLarge
from ringd_kernels.runtime.device import Device

CACHE_BYTES = 256 << 20
_MIN_PLAN_BYTES = 1 << 20  # charged for any plan, since small tables do not show in the free memory
_ALLOC_FAILED, _INTERNAL_ERROR, _INVALID_SIZE = 2, 5, 8
_C2C, _Z2Z = 0x29, 0x69


@dataclass(frozen=True)
class Cufft:
    """A step that transforms up to three trailing axes, `rows` times for each item of a batch."""

    precision: np.dtype[Any]
    lengths: tuple[int, ...]
    rows: int = 1


@cache
def library() -> ctypes.CDLL:
    """Load cuFFT. This is slow but needs no GPU, so any thread may call it ahead of time."""
    try:
        return ctypes.CDLL(load_nvidia_dynamic_lib("cufft").abs_path)
    except (RuntimeError, OSError) as error:  # it is missing, or there but broken
        raise DeviceFailed(
            "this transform needs cuFFT, which cannot be loaded; `ringd doctor` says why, and how to fix it"
        ) from error


class Plans:
    def __init__(self, device: Device) -> None:
        self._device = device
        self._plans: OrderedDict[tuple[Cufft, int], _Plan] = OrderedDict()  # the least recently used first

    @property
    def nbytes(self) -> int:
        return sum(plan.nbytes for plan in self._plans.values())

    def run(self, step: Cufft, items: int, source: int, target: int, inverse: bool, stream: cupy.cuda.Stream) -> None:
        """Run a transform and wait for it. A plan has one work area, so only one stream may use it at a time."""
        key = step, items
        plan = self._plans[key] = self._plans.get(key) or self._make(step, items)
        self._plans.move_to_end(key)
        execute = library().cufftExecC2C if step.precision == np.float32 else library().cufftExecZ2Z
        _check(library().cufftSetStream(plan.handle, ctypes.c_void_p(stream.ptr)))
        _check(execute(plan.handle, ctypes.c_void_p(source), ctypes.c_void_p(target), 1 if inverse else -1))
        stream.synchronize()
        if plan.nbytes > CACHE_BYTES:
            self._plans.pop(key).drop()
        self._shrink(CACHE_BYTES)

    def _make(self, step: Cufft, items: int) -> "_Plan":
        try:
            return _Plan(self._device, step, items)
        except OutOfMemory:
            self._shrink(0)
            return _Plan(self._device, step, items)

    def _shrink(self, size: int) -> None:
        while self.nbytes > size:
            self._plans.popitem(last=False)[1].drop()


class _Plan:
    """A cuFFT handle and its work area. Both are reserved from the device's memory."""

    def __init__(self, device: Device, step: Cufft, items: int) -> None:
        backend, self.handle = device.backend, ctypes.c_int()
        with ExitStack() as undo:
            free = backend.memory_free()
            _check(library().cufftCreate(ctypes.byref(self.handle)))
            undo.callback(library().cufftDestroy, self.handle)
            work_bytes = self._configure(step, items)
            self.nbytes = work_bytes + max(free - backend.memory_free(), _MIN_PLAN_BYTES)
            device.reserve(self.nbytes - work_bytes, "cuFFT's plan")
            undo.callback(device.release, self.nbytes - work_bytes)
            if work_bytes:
                work_area = device.allocate(work_bytes, "cuFFT's work area")
                undo.callback(device.free, work_area)
                _check(library().cufftSetWorkArea(self.handle, ctypes.c_void_p(work_area)))
            self.drop = undo.pop_all().close

    def _configure(self, step: Cufft, items: int) -> int:
        """Plan for contiguous data, and return the size of the work area that the plan needs."""
        long, work_bytes = ctypes.c_longlong, ctypes.c_size_t()
        lengths, contiguous = (long * len(step.lengths))(*step.lengths), (None, long(1), long(0))
        kind, batch = _C2C if step.precision == np.float32 else _Z2Z, long(items * step.rows)
        _check(library().cufftSetAutoAllocation(self.handle, 0))
        status = library().cufftMakePlanMany64(
            self.handle,
            len(lengths),
            lengths,
            *contiguous,
            *contiguous,
            kind,
            batch,
            ctypes.byref(work_bytes),
        )
        if status == _INVALID_SIZE:
            raise TooLarge(f"cuFFT cannot transform the lengths {step.lengths}; pad them to have small factors")
        if status in (_ALLOC_FAILED, _INTERNAL_ERROR):  # it reports a failed allocation as either
            raise OutOfMemory(f"cuFFT has too little memory now to plan for the lengths {step.lengths}")
        _check(status)
        return work_bytes.value


def _check(status: int) -> None:
    if status:
        raise RuntimeError(f"cuFFT failed with status {status}")
