"""Moves batches through a GPU in pieces, using double-buffered staging memory that is allocated once.

There are two lanes. Each is a stream with its own pinned and device memory. Pieces alternate between them, so the host
fills one lane while the GPU copies and computes in the other. Both lanes are idle between jobs, so one batch can never
hold up another. A piece of a buffer skips the pinned memory, because the GPU can copy it directly.
"""

import itertools
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import cupy
import numpy as np
from cupy.cuda import runtime
from numpy.typing import NDArray

from ringd_kernels.buffers.array import BufferArray, Operand
from ringd_kernels.runtime.device import Device
from ringd_kernels.runtime.scheduler import TIME_SLICE
from ringd_kernels.util.cancellation import raise_if_cancelled
from ringd_kernels.util.intmath import round_up

from .backend import CudaBackend

LANE_BYTES = 16 << 20  # of each kind of memory
SMALL_BATCH = 16 << 20  # bytes of input that the spare SMs get through in about a millisecond
JOB_SECONDS = 0.01
_ALIGNMENT = 256


class Lane:
    """A stream with its staging memory. Its methods only queue work, and `finish` waits for that work."""

    def __init__(self, backend: CudaBackend) -> None:
        self.stream = cupy.cuda.Stream(non_blocking=True)
        self._pinned = backend.map(LANE_BYTES)
        self._address = backend.allocate(LANE_BYTES)
        self._pinned_used = self._device_used = 0
        self._downloads: list[tuple[Operand, NDArray[Any]]] = []

    def scratch(self, size: int) -> int:
        """Return the address of `size` uninitialised bytes on the device, aligned to 256 and valid until `finish`."""
        start, self._device_used = self._device_used, _bump(self._device_used, size)
        return self._address + start

    def upload(self, source: Operand, address: int | None = None) -> int:
        """Copy an array to `address`, or else to scratch memory, in C order. Return the address."""
        address = self.scratch(source.nbytes) if address is None else address
        if isinstance(source, BufferArray) and source.address:
            self._copy(address, source.address, source.nbytes)
        else:
            staged = self._stage(source)
            staged[...] = source
            self._copy(address, staged.ctypes.data, staged.nbytes)
        return address

    def download(self, address: int, target: Operand) -> None:
        """Copy from the device into an array of any strides. The array is complete after `finish`."""
        if isinstance(target, BufferArray) and target.address:
            self._copy(target.address, address, target.nbytes)
        else:
            staged = self._stage(target)
            self._copy(staged.ctypes.data, address, staged.nbytes)
            self._downloads.append((target, staged))

    def finish(self) -> None:
        """Wait for the queued work, complete the downloads, and make all the lane's memory available again."""
        downloads, self._downloads = self._downloads, []
        self._pinned_used = self._device_used = 0
        self.stream.synchronize()
        for target, staged in downloads:
            target[...] = staged

    def _stage(self, like: Operand) -> NDArray[Any]:
        start, self._pinned_used = self._pinned_used, _bump(self._pinned_used, like.nbytes)
        return np.ndarray(like.shape, like.dtype, self._pinned, start)

    def _copy(self, target: int, source: int, size: int) -> None:
        runtime.memcpyAsync(target, source, size, runtime.memcpyDefault, self.stream.ptr)


Piece = Callable[[Lane], object]


class Staging:
    """The two lanes of a GPU. Create it on the device's thread, and call its methods on any other thread."""

    def __init__(self, backend: CudaBackend, device: Device) -> None:
        self._backend, self._device = backend, device
        self._lanes = Lane(backend), Lane(backend)

    def run(self, pieces: Iterable[Piece], size: int, *, alone: bool = False) -> None:
        """Run independent pieces of work, and wait for them.

        A batch of a small `size` runs beside a resident actor, and a larger one alternates with it. Pass `alone` if a
        piece may block, as a kernel's first launch does. The batch is then treated as a large one.
        """
        remaining = iter(pieces)
        while self._device.submit(lambda: self._advance(remaining), alone=alone or self._is_large(size)).result():
            raise_if_cancelled()

    @contextmanager
    def memory(self, size: int, purpose: str) -> Iterator[int]:
        """Allocate device memory for data that outlives a piece or does not fit a lane, and yield its address."""
        device = self._device
        device.require_capacity(size, purpose)
        address = device.submit(partial(device.allocate, size, purpose), alone=self._is_large(size)).result()
        try:
            yield address
        finally:
            device.free_later(address).result()

    def _is_large(self, size: int) -> bool:
        gpu = self._backend.gpu
        return size > SMALL_BATCH or gpu.actor_blocks == gpu.sms

    def _advance(self, pieces: Iterator[Piece]) -> bool:
        """Run pieces for about `JOB_SECONDS`, and return whether any may remain.

        The lanes drain at the end of a job, so it goes on for a whole time slice if no other work is waiting.
        """
        started = time.monotonic()
        try:
            for piece, lane in zip(pieces, itertools.cycle(self._lanes)):
                lane.finish()
                piece(lane)
                seconds = time.monotonic() - started
                if seconds > JOB_SECONDS and (seconds > TIME_SLICE or self._device.load[0]):
                    return True
            return False
        finally:
            for lane in self._lanes:
                lane.finish()


def _bump(used: int, size: int) -> int:
    """Return how much of a lane's memory is used after allocating `size` more bytes."""
    if used + size > LANE_BYTES:
        raise MemoryError(f"a piece wants {used + size} bytes of a lane that has {LANE_BYTES}")
    return used + round_up(size, _ALIGNMENT)
