"""The buffers that a daemon keeps, and the order in which batches get to use them."""

import asyncio
import math
import re
import uuid
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from ringd.devices import Devices
from ringd.errors import Invalid, NotFound, QueueFull
from ringd.limits import Limits
from ringd_client.models import BufferInfo, BufferSpec
from ringd_kernels.buffers.array import BufferArray, Storage
from ringd_kernels.buffers.shm_cleanup import remove_orphans
from ringd_kernels.buffers.storage import DeviceStorage, SharedStorage
from ringd_kernels.errors import TooLarge
from ringd_kernels.fdtd.limits import MAX_STEP
from ringd_kernels.runtime.device import Device
from ringd_kernels.util.intmath import spans

from .executor import Batches, MemoryReservation

_FILLED_AT_ONCE = 1 << 20  # elements
_ROWS = re.compile(r"([0-9]{1,20}):([0-9]{1,20})")


class Buffer:
    def __init__(self, array: BufferArray, location: str, device: Device, reservation: MemoryReservation) -> None:
        self.id = uuid.uuid4().hex[:16]
        self.array, self.location, self.device, self.reservation = array, location, device, reservation
        self.locks: set[BufferLock] = set()
        self.deleted = False

    def describe(self) -> BufferInfo:
        array, store = self.array, self.array.store
        return BufferInfo(
            id=self.id,
            shape=list(array.shape),
            dtype=array.dtype.name,
            location=self.location,
            device=self.device.id,
            bytes=array.nbytes,
            path=str(store.path) if isinstance(store, SharedStorage) else None,
        )

    def select(self, rows: str | None, parameter: str) -> "BufferRange":
        """Return the rows that `start:stop` names, or else the whole buffer. `parameter` is for the error."""
        if rows is None:
            return BufferRange(self, self.array, self.id)
        if not (match := _ROWS.fullmatch(rows)):
            raise Invalid(f"{parameter}: a range of rows should be start:stop, as in 0:100; got {rows[:80]!r}")
        start, stop = map(int, match.groups())
        if not self.array.ndim:
            raise Invalid(f"{parameter}: buffer {self.id} holds a single number, and so has no rows; got {rows}")
        if start > stop:
            raise Invalid(f"{parameter}: a range should not stop before it starts; got {rows}")
        if stop > len(self.array):
            raise Invalid(f"{parameter}: {rows} is past the end of buffer {self.id}, which has {len(self.array)} rows")
        return BufferRange(self, self.array[start:stop], f"{self.id}:{rows}")


@dataclass(frozen=True)
class BufferRange:
    """Consecutive rows of a buffer, or all of it, and the `name` that the request gave them."""

    buffer: Buffer
    array: BufferArray
    name: str

    def overlaps(self, other: "BufferRange") -> bool:
        start = max(one.array.offset for one in (self, other))
        stop = min(one.array.offset + one.array.nbytes for one in (self, other))
        return self.buffer is other.buffer and start < stop

    def require_like(self, what: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        """Raise `Invalid` unless an array has this shape and dtype. Its byte order may differ."""
        if shape != self.array.shape or dtype.newbyteorder("=") != self.array.dtype:
            holds = f"buffer {self.name} holds {self.array.dtype} of shape {self.array.shape}"
            raise Invalid(f"{what} is {dtype.name} of shape {str(shape)[:200]}, but {holds}")


class BufferLock:
    """A first-come, first-served read-write lock on several buffers.

    It waits for every earlier lock that writes what it reads, or that reads or writes what it writes. The constructor
    joins the queues of all its buffers at once, so two locks cannot deadlock.
    """

    def __init__(self, reads: Sequence[Buffer], writes: Sequence[Buffer]) -> None:
        self._buffers, self._writes = {*reads, *writes}, set(writes)
        for buffer in self._buffers:
            if buffer.deleted:
                raise NotFound(f"buffer {buffer.id} was deleted")
            buffer.array.store.check()
        self.released: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._ahead = {
            lock.released
            for buffer in self._buffers
            for lock in buffer.locks
            if buffer in self._writes or buffer in lock._writes
        }
        for buffer in self._buffers:
            buffer.locks.add(self)

    @asynccontextmanager
    async def acquire(self) -> AsyncIterator[None]:
        """Wait for earlier locks, and hold this one. Shared files are checked before and after the block."""
        try:
            if self._ahead:
                await asyncio.wait(self._ahead)
            self._check()
            yield
            self._check()
        finally:
            self.release()

    def release(self) -> None:
        if not self.released.done():
            self.released.set_result(None)
            for buffer in self._buffers:
                buffer.locks.remove(self)

    def _check(self) -> None:
        for buffer in self._buffers:
            buffer.array.store.check()


class Buffers:
    def __init__(self, devices: Devices, batches: Batches, limits: Limits) -> None:
        self._devices, self._batches, self._limits = devices, batches, limits
        self._buffers: dict[str, Buffer] = {}
        self._creating = 0
        remove_orphans()

    def __iter__(self) -> Iterator[Buffer]:
        return iter(self._buffers.values())

    def get(self, id: str) -> Buffer:
        if id not in self._buffers:
            raise NotFound(f"there is no buffer {id[:64]!r}; GET /v1/buffers lists them")
        return self._buffers[id]

    def select(self, name: str, parameter: str) -> BufferRange:
        """Return what `ID` or `ID:start:stop` names."""
        id, colon, rows = name.partition(":")
        return self.get(id).select(rows if colon else None, parameter)

    async def create(self, spec: BufferSpec) -> Buffer:
        if len(self._buffers) + self._creating >= self._limits.buffers:
            raise QueueFull(f"there are {self._limits.buffers} buffers already; delete one", "too_many")
        if math.prod(filter(None, spec.shape)) > MAX_STEP:
            raise TooLarge(f"shape: no device could hold {spec.shape}")
        fill, reservation = _fill_value(spec), MemoryReservation(self._batches)
        self._creating += 1
        try:
            with self._devices.placing(spec.device) as device, ExitStack() as undo:
                undo.callback(reservation.release)
                if spec.location == "shared":
                    reservation.add(math.prod(spec.shape) * fill.itemsize, "a shared buffer")
                array = await self._batches.run(_allocate, spec, device, fill)
                undo.pop_all()
        finally:
            self._creating -= 1
        buffer = Buffer(array, spec.location, device, reservation)
        self._buffers[buffer.id] = buffer
        return buffer

    async def delete(self, id: str) -> None:
        """Hide a buffer at once, and free it when everything that already uses it has finished."""
        buffer = self._buffers.pop(self.get(id).id)
        buffer.deleted = True
        try:
            if buffer.locks:
                await asyncio.wait([lock.released for lock in buffer.locks])
        except asyncio.CancelledError:  # the daemon is going down
            _unlink(buffer)
            raise
        try:
            await self._batches.run(buffer.array.store.close)
        finally:
            buffer.reservation.release()

    def close(self) -> None:
        """Remove the files of shared buffers, which would otherwise outlive the process."""
        for buffer in self:
            _unlink(buffer)


def _unlink(buffer: Buffer) -> None:
    if isinstance(buffer.array.store, SharedStorage):
        buffer.array.store.unlink()


def _fill_value(spec: BufferSpec) -> np.generic:
    dtype = np.dtype(spec.dtype)
    with np.errstate(over="ignore", invalid="ignore"):
        value: np.generic = np.array([spec.fill]).astype(dtype)[0]
    if not (np.isfinite(value) if dtype.kind in "fc" else value.item() == spec.fill):
        raise Invalid(f"fill: {spec.dtype} cannot hold {spec.fill}")
    return value


def _allocate(spec: BufferSpec, device: Device, fill: np.generic) -> BufferArray:
    size = math.prod(spec.shape) * fill.itemsize
    store: Storage = SharedStorage(device, size) if spec.location == "shared" else DeviceStorage(device, size)
    array = BufferArray(store, tuple(spec.shape), fill.dtype)
    try:
        for span in spans(array.size, _FILLED_AT_ONCE) if any(fill.tobytes()) else ():
            array.reshape(-1)[span] = fill
    except BaseException:
        store.close()
        raise
    return array
