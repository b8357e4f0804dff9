"""The SOFA files that users have uploaded, as patterns.

The table `sofa_uses` says which simulations and responses have used each file. They hold it until they are deleted.
"""

import asyncio
import weakref
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

from ringd.direction.measured import Measured, Measurements
from ringd.errors import NotFound
from ringd_client.models import SofaInfo
from ringd_kernels.errors import OutOfMemory, in_bytes
from ringd_kernels.util.host import MemoryBudget

from .database import Database
from .disk import Disk
from .idempotency import Key
from .npz import Archive
from .uploads import Upload, Uploads

_RECENT_BYTES = 128 << 20  # of the patterns that stay in memory after their last use
_OF_SIMULATION = "FROM sofa_uses WHERE simulation = ?"


class Sofas(Uploads[SofaInfo]):
    """Everyone who uses a file at the same time shares one pattern, which counts against the host's memory."""

    _table, _noun, _plural = "sofas", "SOFA file", "SOFA files"

    def __init__(self, disk: Disk, database: Database, host_memory: MemoryBudget) -> None:
        """Raises `Corrupt`."""
        super().__init__(disk, database)
        self._host_memory = host_memory
        self._loaded: weakref.WeakValueDictionary[str, Measured] = weakref.WeakValueDictionary()
        self._recent: dict[str, Measured] = {}  # least recently used first
        self._loading: weakref.WeakValueDictionary[str, asyncio.Lock] = weakref.WeakValueDictionary()

    async def add(self, measurements: Measurements, name: str | None, key: Key | None) -> SofaInfo:
        """Store a file's contents together with the idempotency key of its request, or else store nothing."""
        return await self._add(Archive(*measurements.split()), measurements.describe, name, key)

    async def patterns(self, ids: Iterable[str], user: str | None = None) -> dict[str, Measured]:
        """Return the pattern of each file. Raises `NotFound`.

        `user` is the id of the simulation or response that asks, if that exists already. It holds the files from now
        on, and it finds a file that it held before even if that has been deleted since.
        """
        return {id: await self._pattern(id, user) for id in ids}

    def keep_for(self, user: str, ids: Iterable[str]) -> None:
        """Hold files for a simulation until `release_all`, across restarts too. Raises `NotFound` or `StorageFull`."""
        if new := set(ids) - self._used_by(user):
            rows = [("INSERT INTO sofa_uses VALUES (?, ?)", (user, self._named(id))) for id in new]
            self._database.commit("the use of a SOFA file", *rows)
            self._holds.update(new)

    async def release_all(self, user: str) -> None:
        """Let go of the files of a simulation that is gone. On a full disk, the next start does that."""
        if (used := self._used_by(user)) and self._database.try_commit((f"DELETE {_OF_SIMULATION}", (user,))):
            for id in used:
                await self.release(id)

    def uses(self) -> Counter[str]:
        """Count the users of each file, after forgetting those that a crash left half created or half deleted."""
        gone = "simulation NOT IN (SELECT id FROM simulations)"
        if self._database.query(f"SELECT 1 FROM sofa_uses WHERE {gone} LIMIT 1"):
            self._database.try_commit((f"DELETE FROM sofa_uses WHERE {gone}", ()))
        return Counter(dict(self._database.query("SELECT sofa, COUNT(*) FROM sofa_uses GROUP BY 1")))

    def _used_by(self, user: str | None) -> set[str]:
        return {id for (id,) in self._database.query(f"SELECT sofa {_OF_SIMULATION}", user)}

    def _named(self, id: str) -> str:
        """Check the id that a receiver or a source gives."""
        if id not in self._uploads:
            raise NotFound(f"there is no SOFA file {id[:64]!r}; `hrtf` and `sofa` take an id that GET /v1/sofas lists")
        return id

    async def _pattern(self, id: str, user: str | None) -> Measured:
        if id not in self._used_by(user):
            self._named(id)
        self.hold(id)
        try:
            async with self._loading.setdefault(id, asyncio.Lock()):
                pattern = self._loaded.get(id) or await self._load(id)
            self._remember(id, pattern)
            if user:
                self.keep_for(user, [id])
            return pattern
        finally:
            await self.release(id)

    async def _load(self, id: str) -> Measured:
        measurements = Measurements.join(*await self._read(id))
        size, budget, loop = measurements.pattern_bytes, self._host_memory, asyncio.get_running_loop()
        if budget.free < size:
            self._recent.clear()
            await asyncio.sleep(0)  # for their memory to be given back
        if not budget.take(size):
            raise OutOfMemory(f"SOFA file {id} needs {in_bytes(size)} of the host's memory, and too little is free now")
        try:
            pattern = self._loaded[id] = await asyncio.to_thread(measurements.pattern)
        except BaseException:
            budget.give(size)
            raise

        def give_back() -> None:
            """The collector may call this anywhere, even inside the budget's lock, so the loop does the work."""
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(budget.give, size)

        weakref.finalize(pattern, give_back)
        return pattern

    def _remember(self, id: str, pattern: Measured) -> None:
        """Keep the latest patterns in memory. The very latest stays whatever its size."""
        self._recent.pop(id, None)
        while self._recent and pattern.nbytes + sum(each.nbytes for each in self._recent.values()) > _RECENT_BYTES:
            del self._recent[next(iter(self._recent))]
        self._recent[id] = pattern

    def _unload(self, id: str) -> None:
        self._recent.pop(id, None)

    async def _parse_info(self, upload: Upload, stored: str) -> SofaInfo:
        return SofaInfo.model_validate_json(stored)
