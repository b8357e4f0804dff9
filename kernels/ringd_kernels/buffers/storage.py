"""The two kinds of storage for a buffer: device memory, and a file in shared memory.

Any call may wait for the device's thread, so do not make one on the event loop.
"""

import contextlib
import errno
import fcntl
import mmap
import os
import shutil
import uuid
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from ringd_kernels.errors import OutOfMemory, SharedFileChanged, TooLarge, in_bytes
from ringd_kernels.runtime.device import Device
from ringd_kernels.util.arrays import Bytes
from ringd_kernels.util.intmath import spans

from .shm_cleanup import PREFIX, SHARED_MEMORY

_UNMAPPED: Bytes = np.empty(0, np.uint8)
_PIECE_BYTES = 16 << 20  # copied by one job, in a few milliseconds


class DeviceStorage:
    def __init__(self, device: Device, size: int) -> None:
        self._device = device
        device.require_capacity(size, "the buffer")  # before an actor is parked for the allocation
        self._base = device.submit(partial(device.allocate, size, "the buffer"), alone=size > _PIECE_BYTES).result()
        self.address: int | None = self._base

    def read(self, offset: int, target: Bytes) -> None:
        self._copy(self._device.backend.download, offset, target)

    def write(self, offset: int, source: Bytes) -> None:
        self._copy(self._device.backend.upload, offset, source)

    def check(self) -> None:
        """Do nothing, since no client can change device memory."""

    def close(self) -> None:
        self._device.free_later(self._base).result()

    def _copy(self, copy: Callable[[int, Bytes], None], offset: int, array: Bytes) -> None:
        for span in spans(len(array), _PIECE_BYTES):
            self._device.call(partial(copy, self._base + offset + span.start, array[span]))


class SharedStorage:
    """A file in shared memory that clients may map.

    If a client truncates the file, accessing a mapping of it raises SIGBUS. So the host uses only read and write calls.
    The daemon's one mapping is pinned for the GPU, whose copies cannot fault. The file stays locked while the daemon
    lives, so that `remove_orphans` leaves it alone.
    """

    def __init__(self, device: Device, size: int) -> None:
        self._device, self._size = device, size
        self._change: str | None = None
        self._mapping = _UNMAPPED
        self.address: int | None = None
        self.path = SHARED_MEMORY / f"{PREFIX}{uuid.uuid4().hex}"
        try:
            with contextlib.ExitStack() as undo:
                self._descriptor = _create(self.path, size)
                undo.callback(self.close)
                if size:
                    self._mapping = np.frombuffer(mmap.mmap(self._descriptor, size), np.uint8)
                    pin = partial(device.backend.pin, self._mapping)
                    self.address = device.submit(pin, alone=size > _PIECE_BYTES).result()
                undo.pop_all()
        except OSError as error:
            raise OutOfMemory(f"the daemon cannot make a file in {SHARED_MEMORY} now: {error.strerror}") from None

    def read(self, offset: int, target: Bytes) -> None:
        self._copy(os.preadv, offset, target)

    def write(self, offset: int, source: Bytes) -> None:
        self.check()  # or the write would make a truncated file longer
        self._copy(os.pwritev, offset, source)

    def check(self) -> None:
        status = os.fstat(self._descriptor)
        if not status.st_nlink:
            self._change = "was removed"
        elif status.st_size != self._size:
            self._change = f"was resized from {self._size} to {status.st_size} bytes"
        elif status.st_blocks * 512 < self._size:  # it was then regrown, with pages that are not pinned
            self._change = self._change or "was truncated"
        if self._change:
            raise SharedFileChanged(f"the shared file {self.path} {self._change}; delete its buffer and make another")

    def unlink(self) -> None:
        self.path.unlink(missing_ok=True)

    def close(self) -> None:
        self.unlink()
        os.close(self._descriptor)
        if self.address:
            self._device.submit(partial(self._device.backend.unpin, self._mapping), alone=True).result()
        self._mapping = _UNMAPPED

    def _copy(self, copy: Callable[[int, list[memoryview], int], int], offset: int, array: Bytes) -> None:
        rest = array.data
        while rest:
            count = copy(self._descriptor, [rest], offset)
            if not count:
                self._change = "was truncated"
                self.check()
            rest, offset = rest[count:], offset + count


def _create(path: Path, size: int) -> int:
    """Create and lock a file, and return its descriptor.

    All its pages are allocated now, so that a client's write to its mapping cannot fail later.
    """
    usage = shutil.disk_usage(SHARED_MEMORY)
    needs = f"the buffer needs {in_bytes(size)}, and {SHARED_MEMORY}"
    if size > usage.total:
        raise TooLarge(f"{needs} holds {in_bytes(usage.total)}; in Docker, raise --shm-size")
    while True:
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        if os.fstat(descriptor).st_nlink:
            break
        os.close(descriptor)  # a daemon that is starting removed it as an orphan
    try:
        os.fchmod(descriptor, 0o660)
        if size > usage.free:
            raise OSError(errno.ENOSPC, "no space")
        if size:
            os.posix_fallocate(descriptor, 0, size)
    except OSError:
        path.unlink()
        os.close(descriptor)
        raise OutOfMemory(f"{needs} has {in_bytes(usage.free)} free now") from None
    return descriptor
