"""A simulation's receiver samples: the newest in memory, and the rest in a nameless file.

A card can make samples for days, faster than any memory could hold them. With a `history`, the file is a ring.
"""

import asyncio
import errno
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.errors import in_bytes
from ringd_kernels.protocol import MAX_STEP

from . import limits

SPILL_BYTES = 1 << 20


class Recording:
    def __init__(self, receivers: int, keep: int | None, directory: Path) -> None:
        """Keep the last `keep` steps, or all."""
        self.receivers = receivers
        self.steps = 0
        self._keep = keep or MAX_STEP
        self._directory = directory
        self._row = 4 * receivers
        self._newest = bytearray()
        self._spilled = 0  # the step at which `_newest` begins
        self._file: IO[bytes] | None = None

    def append(self, samples: NDArray[np.float32]) -> None:
        """Take `(steps, receivers)` samples. They stay in memory until a `spill` succeeds."""
        self._newest += samples.tobytes()
        self.steps += len(samples)

    def spill(self) -> None:
        """Move samples to disk once there are enough of them. Raises `OSError`, having lost nothing."""
        if len(self._newest) < SPILL_BYTES:
            return
        reserve = limits.current.free_disk_bytes
        if self._spilled < self._keep and shutil.disk_usage(self._directory).free < reserve:
            raise OSError(errno.ENOSPC, f"less than {in_bytes(reserve)} is free")
        self._file = self._file or tempfile.TemporaryFile(dir=self._directory, buffering=0)  # noqa: SIM115
        for first, last, offset in self._extents(max(self._spilled, self.steps - self._keep), self.steps):
            data = self._from_memory(first, last)
            if os.pwrite(self._file.fileno(), data, offset) < len(data):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        self._newest, self._spilled = bytearray(), self.steps

    async def read(
        self, start: int, stop: int, claim: Callable[[int, str], None] | None
    ) -> tuple[int, NDArray[np.float32]]:
        """What is kept of those steps, as the first one's number and `(receivers, steps)` samples.

        `claim` is told of their size, and may refuse it, before they are allocated.
        """
        if not self.receivers:
            return start, np.empty((0, stop - start), np.float32)
        start = max(start, self.steps - self._keep)
        stop = max(stop, start)
        if claim:
            claim((stop - start) * self._row, f"steps {start} to {stop} (`start` and `stop` ask for fewer)")
        samples = np.empty((stop - start, self.receivers), np.float32)
        split = min(max(self._spilled, start), stop)
        samples[split - start :].ravel()[:] = np.frombuffer(self._from_memory(split, stop), np.float32)
        if self._file and start < split:
            await asyncio.to_thread(self._from_file, os.dup(self._file.fileno()), start, samples[: split - start])
        overwritten = max(self._spilled - self._keep - start, 0)  # by the ring, while it was being read
        return start + overwritten, samples[overwritten:].T

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _from_memory(self, first: int, last: int) -> bytearray:
        return self._newest[(first - self._spilled) * self._row : (last - self._spilled) * self._row]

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
        """Steps from `start` to `stop` as unbroken stretches of the file, each with its offset."""
        while start < stop:
            last = min(stop, start - start % self._keep + self._keep)
            yield start, last, start % self._keep * self._row
            start = last
