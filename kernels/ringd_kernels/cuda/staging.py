"""Moves batches through a card in pieces, by way of buffers that are allocated once.

There are two lanes, each a stream with pinned and device memory of its own. Pieces take them in turn, so
the host fills one lane while the card copies and works in the other. No lane is in use between two jobs, so
nothing that happens to one batch can hold up another. A piece of a buffer skips the pinned memory: the card copies it
straight from where it lies.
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
from ringd_kernels.util.cancellation import raise_if_cancelled
from ringd_kernels.util.intmath import round_up

from .backend import CudaBackend

LANE_BYTES = 16 << 20  # of each kind of memory
SMALL_BATCH = 16 << 20  # bytes of input that the spare SMs get through in about a millisecond
JOB_SECONDS = 0.01
_ALIGNMENT = 256


class Lane:
    """What a piece works with. Every call only queues work, and all the memory is taken back by `finish`."""

    def __init__(self, backend: CudaBackend) -> None:
        self.stream = cupy.cuda.Stream(non_blocking=True)
        self._pinned = backend.map(LANE_BYTES)
        self._address = backend.allocate(LANE_BYTES)
        self._pinned_used = self._device_used = 0
        self._deliveries: list[tuple[Operand, NDArray[Any]]] = []

    def scratch(self, size: int) -> int:
        """The address of `size` bytes on the device, aligned to 256 and not cleared."""
        start, self._device_used = self._device_used, _claim(self._device_used, size)
        return self._address + start

    def upload(self, source: Operand, address: int | None = None) -> int:
        """Copy an array of any strides to the device in C order: to `address`, or else to scratch."""
        address = self.scratch(source.nbytes) if address is None else address
        if isinstance(source, BufferArray) and source.address:
            self._copy(address, source.address, source.nbytes)
        else:
            staged = self._stage(source)
            staged[...] = source
            self._copy(address, staged.ctypes.data, staged.nbytes)
        return address

    def download(self, address: int, target: Operand) -> None:
        """Have an array of any strides filled from the device by the time that the lane finishes."""
        if isinstance(target, BufferArray) and target.address:
            self._copy(target.address, address, target.nbytes)
        else:
            staged = self._stage(target)
            self._copy(staged.ctypes.data, address, staged.nbytes)
            self._deliveries.append((target, staged))

    def finish(self) -> None:
        deliveries, self._deliveries = self._deliveries, []
        self._pinned_used = self._device_used = 0
        self.stream.synchronize()
        for target, staged in deliveries:
            target[...] = staged

    def _stage(self, like: Operand) -> NDArray[Any]:
        start, self._pinned_used = self._pinned_used, _claim(self._pinned_used, like.nbytes)
        return np.ndarray(like.shape, like.dtype, self._pinned, start)

    def _copy(self, target: int, source: int, size: int) -> None:
        runtime.memcpyAsync(target, source, size, runtime.memcpyDefault, self.stream.ptr)


Piece = Callable[[Lane], object]


class Staging:
    """Made on the device's thread. Its methods wait for that thread, so they belong on any other."""

    def __init__(self, backend: CudaBackend, device: Device) -> None:
        self._backend, self._device = backend, device
        self._lanes = Lane(backend), Lane(backend)

    def run(self, pieces: Iterable[Piece], size: int, *, alone: bool = False) -> None:
        """Run pieces that do not depend on each other, and wait.

        A batch of a small `size` runs beside a resident actor, and a larger one takes turns with it.
        So does one that asks to run `alone`, as it must if it may block: by a kernel's first launch, say.
        """
        remaining = iter(pieces)
        while self._device.submit(lambda: self._advance(remaining), alone=alone or self._is_large(size)).result():
            raise_if_cancelled()

    @contextmanager
    def memory(self, size: int, purpose: str) -> Iterator[int]:
        """The address of device memory, for what outlasts a piece or outgrows a lane."""
        device = self._device
        device.require_capacity(size, purpose)
        address = device.submit(partial(device.allocate, size, purpose), alone=self._is_large(size)).result()
        try:
            yield address
        finally:
            device.free_later(address).result()

    def _is_large(self, size: int) -> bool:
        card = self._backend.gpu
        return size > SMALL_BATCH or card.actor_blocks == card.sms

    def _advance(self, pieces: Iterator[Piece]) -> bool:
        """One short job. Says whether pieces may remain."""
        deadline = time.monotonic() + JOB_SECONDS
        try:
            for piece, lane in zip(pieces, itertools.cycle(self._lanes)):
                lane.finish()
                piece(lane)
                if time.monotonic() > deadline:
                    return True
            return False
        finally:
            for lane in self._lanes:
                lane.finish()


def _claim(used: int, size: int) -> int:
    """How much of a lane's memory is used after `size` more bytes."""
    if used + size > LANE_BYTES:
        raise MemoryError(f"a piece wants {used + size} bytes of a lane that has {LANE_BYTES}")
    return used + round_up(size, _ALIGNMENT)
