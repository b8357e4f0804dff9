"""A simulation's receiver samples: the newest in memory, and the rest in a file.

A GPU can produce samples for days, faster than any memory could hold them. With a `history`, the file is a ring.
A checkpoint holds the samples that were in memory, and a replay writes all later ones again, each to the same place.
"""

import asyncio
import errno
import os
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ringd.store.disk import Corrupt, Disk, storing, sync, write_at
from ringd_kernels.fdtd.limits import MAX_STEP

from .handle import Reserve, SampleListener

SPILL_BYTES = 1 << 20
_CHECKED_BYTES = 1 << 30  # of a file that is not a ring. A restart reads them, which takes a second.
_WHAT = "the receivers' samples"


class Spilled(NamedTuple):
    """What the file holds. A checkpoint stores these fields by name."""

    steps: int = 0  # all before this one, as far as they are kept
    size: int = 0
    checked: int = 0  # bytes from its start, which have this CRC-32
    checksum: int = 0


class Recording:
    def __init__(self, receivers: int, keep: int | None, path: Path, disk: Disk) -> None:
        """Keep the last `keep` steps, or all."""
        self.receivers = receivers
        self.steps = 0
        self.spilled = Spilled()
        self.path = path
        self.listeners: set[SampleListener] = set()
        self._keep = keep or MAX_STEP
        self._disk = disk
        self._row = 4 * receivers
        self._newest = bytearray()  # from `spilled.steps` on
        self._file: IO[bytes] | None = None

    def append(self, samples: NDArray[np.float32]) -> None:
        """Add `(steps, receivers)` samples, and tell the listeners. They stay in memory until a `spill` succeeds."""
        first = self.steps
        self._newest += samples.tobytes()
        self.steps += len(samples)
        for listener in list(self.listeners):
            listener(first, samples)

    def spill(self) -> None:
        """Move samples to disk once there are enough of them. Raises `StorageFull`, having lost nothing."""
        if len(self._newest) < SPILL_BYTES:
            return
        steps, _, checked, checksum = self.spilled
        size = min(self.steps, self._keep) * self._row
        with self._disk.writing(self.path, size, _WHAT):
            self._file = self._file or self._open()
            for first, last, offset in self._extents(max(steps, self.steps - self._keep), self.steps):
                write_at(self._file.fileno(), self._from_memory(first, last), offset)
        if self._keep == MAX_STEP and checked == steps * self._row < _CHECKED_BYTES:
            checked, checksum = checked + len(self._newest), zlib.crc32(self._newest, checksum)
        self._newest, self.spilled = bytearray(), Spilled(self.steps, size, checked, checksum)

    async def read(self, start: int, stop: int, reserve: Reserve | None) -> tuple[int, NDArray[np.float32]]:
        """Return what is kept of those steps, as the first one's number and `(receivers, steps)` samples.

        `reserve` is told their size, and may reject it, before they are allocated.
        """
        if not self.receivers:
            return start, np.empty((0, stop - start), np.float32)
        start = max(start, self.steps - self._keep)
        stop = max(stop, start)
        if reserve:
            reserve((stop - start) * self._row, f"steps {start} to {stop} (`start` and `stop` ask for fewer)")
        samples = np.empty((stop - start, self.receivers), np.float32)
        split = min(max(self.spilled.steps, start), stop)
        samples[split - start :].ravel()[:] = np.frombuffer(self._from_memory(split, stop), np.float32)
        if self._file and start < split:
            await asyncio.to_thread(self._from_file, os.dup(self._file.fileno()), start, samples[: split - start])
        overwritten = max(self.spilled.steps - self._keep - start, 0)  # by the ring, while it was being read
        return start + overwritten, samples[overwritten:].T

    async def save(self, spilled: Spilled, step: int) -> tuple[dict[str, Any], NDArray[np.float32]]:
        """Return what a checkpoint at `step` needs: what the file held as of `spilled`, and the samples since."""
        if not self.receivers:
            return Spilled()._asdict(), np.empty((0, 0), np.float32)
        first, samples = await self.read(spilled.steps, step, None)
        if self._file:
            with storing(_WHAT):
                await asyncio.to_thread(sync, self.path)
        return spilled._replace(steps=min(first, step))._asdict(), samples.T

    async def restore(self, metadata: dict[str, Any], samples: NDArray[np.float32]) -> None:
        """Go on from what `save` returned. Raises `Corrupt`."""
        self.spilled = Spilled(**metadata)
        self.steps = self.spilled.steps
        self.append(samples)
        try:
            if self.spilled.size:
                self._file = await asyncio.to_thread(self._open_checked)
        except OSError as error:
            raise Corrupt(self.path, error) from None

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _open(self) -> IO[bytes]:
        self.path.touch()
        return self.path.open("r+b", buffering=0)

    def _open_checked(self) -> IO[bytes]:
        checksum = 0
        with self.path.open("rb") as file:
            for offset in range(0, self.spilled.checked, SPILL_BYTES):
                checksum = zlib.crc32(file.read(min(self.spilled.checked - offset, SPILL_BYTES)), checksum)
        if self.path.stat().st_size < self.spilled.size or checksum != self.spilled.checksum:
            raise Corrupt(self.path, "it no longer holds the samples that were written to it")
        return self._open()

    def _from_memory(self, first: int, last: int) -> bytearray:
        return self._newest[(first - self.spilled.steps) * self._row : (last - self.spilled.steps) * self._row]

    def _from_file(self, descriptor: int, start: int, samples: NDArray[np.float32]) -> None:
        try:
            for first, last, offset in self._extents(start, start + len(samples)):
                target = samples[first - start : last - start].data.cast("B")
                while target:  # a read stops at 2 GiB
                    count = os.preadv(descriptor, [target], offset)
                    if not count:
                        raise OSError(errno.EIO, "the file of samples ends early")
                    target, offset = target[count:], offset + count
        finally:
            os.close(descriptor)

    def _extents(self, start: int, stop: int) -> Iterator[tuple[int, int, int]]:
        """Split the steps from `start` to `stop` into unbroken stretches of the file, each with its offset."""
        while start < stop:
            last = min(stop, start - start % self._keep + self._keep)
            yield start, last, start % self._keep * self._row
            start = last
