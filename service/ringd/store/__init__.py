"""The data directory, which holds everything that the daemon has acknowledged.

`docs/internals/store.md` describes its format.
"""

import fcntl
import os
import time
from pathlib import Path

from ringd.errors import StartupError
from ringd.limits import Limits
from ringd_kernels.util.host import MemoryBudget, memory_budget

from .database import Database
from .disk import Corrupt, Disk
from .idempotency import Keys
from .meshes import Meshes
from .records import Records
from .results import Results
from .sofas import Sofas

_LOCK_SECONDS = 2.5  # a server that was killed holds the lock until its memory is freed, on the GPU too


class Store:
    """An open data directory. It has one part for each kind of thing that it keeps."""

    def __init__(self, root: Path, limits: Limits, host_memory: MemoryBudget | None = None) -> None:
        """Lock and open a directory that exists. Raises `StartupError`."""
        self._lock = _lock(root)
        self.disk = Disk(root, limits)
        try:
            self._database = database = Database(self.disk)
            self.keys = Keys(database)
            host_memory = host_memory or memory_budget()
            self.meshes = Meshes(self.disk, database, host_memory)
            self.sofas = Sofas(self.disk, database, host_memory)
            self.records = Records(self.disk, database, self.keys)
            self.results = Results(self.disk, database, self.keys)
            self.records.live()  # without these and the meshes, nothing could be restored or safely removed
        except BaseException as error:
            os.close(self._lock)
            if isinstance(error, Corrupt):
                raise StartupError(f"{error}; restore it from a backup, or choose another --data-dir") from None
            raise

    async def recover(self) -> None:
        """Remove every file that a crash left behind, and log each."""
        needed = self.results.meshes()
        needed.update(mesh for record in self.records.live() for mesh in record.mesh_ids)
        await self.meshes.recover(needed)
        await self.sofas.recover(self.sofas.uses())
        await self.records.sweep()
        await self.results.sweep()

    async def sync(self) -> None:
        """Wait until every commit so far would survive a power cut. Raises `StorageFull`."""
        await self._database.sync()

    def close(self) -> None:
        self._database.close()
        os.close(self._lock)


def _lock(root: Path) -> int:
    descriptor, deadline = os.open(root, os.O_RDONLY), time.monotonic() + _LOCK_SECONDS
    while True:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            if isinstance(error, BlockingIOError) and time.monotonic() < deadline:
                time.sleep(0.02)
                continue
            os.close(descriptor)
            cause = "another ringd is using it" if isinstance(error, BlockingIOError) else error.strerror
            raise StartupError(f"cannot lock {root}: {cause}; give each daemon its own --data-dir") from None
        return descriptor
