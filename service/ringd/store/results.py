"""The files of completed impulse responses, and their rows in the database.

There may be a hundred thousand, so nothing here is kept in memory for each one, and a start opens none of the files.
"""

import asyncio
import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

from ringd.errors import StorageFull
from ringd_client.models import SimulationInfo

from . import npz
from .database import Database
from .disk import ID_PATTERN, Disk, storing
from .idempotency import Key, Keys, keeping
from .npz import Archive
from .records import saving

_WHAT = "the result"


class Results:
    """The stored results. A response that has one here keeps its record, but needs no kernel."""

    def __init__(self, disk: Disk, database: Database, keys: Keys) -> None:
        self._disk, self._database, self._keys = disk, database, keys
        self._directory = disk.root / "results"
        self.states: Counter[str] = Counter()  # how many are `completed`, and how many were `terminated` since
        for state, count, size in database.query("SELECT state, COUNT(*), SUM(bytes) FROM results GROUP BY 1"):
            self.states[state] = count
            disk.used += size

    def path(self, id: str) -> Path:
        return self._directory / f"{id}.npz"

    def ending(self, id: str) -> str | None:
        """Return the JSON of the event that completed a response, or `None` if it has no result."""
        return next((ending for (ending,) in self._database.query("SELECT ending FROM results WHERE id = ?", id)), None)

    def meshes(self) -> Counter[str]:
        """Count the results that were computed with each mesh. The column has a result's ids, between spaces."""
        counts = Counter[str]()
        for ids, count in self._database.query("SELECT mesh, COUNT(*) FROM results WHERE mesh NOTNULL GROUP BY 1"):
            counts.update(dict.fromkeys(ids.split(), count))
        return counts

    async def add(self, info: SimulationInfo, archive: Archive, ending: str, mesh_ids: Sequence[str]) -> None:
        """Store a response's result with its final `info`, or else change nothing. Raises `StorageFull`."""
        path = self.path(info.id)
        with storing(_WHAT):
            self._directory.mkdir(exist_ok=True)
        try:
            await npz.write(self._disk, path, archive, _WHAT)
            row = info.id, info.state, " ".join(mesh_ids) or None, self._disk.size(path), ending
            self._database.commit(_WHAT, ("INSERT INTO results VALUES (?, ?, ?, ?, ?)", row), saving(info), urgent=True)
        except BaseException:
            await self._disk.remove(path)
            raise
        self._disk.stop_watching(path)
        self.states[info.state] += 1

    def update(self, info: SimulationInfo, key: Key | None, reply: str) -> None:
        """Replace a stored response's `info` after a command, and keep the command's reply. Raises `StorageFull`."""
        [(was,)] = self._database.query("SELECT state FROM results WHERE id = ?", info.id)
        state = "UPDATE results SET state = ? WHERE id = ?", (info.state, info.id)
        try:
            self._database.commit("the command", saving(info), state, *keeping(key, reply), urgent=info.state != was)
        except StorageFull:
            if key or info.state != was:
                raise
            self._database.defer(("info", info.id), saving(info))  # only a ping's id is at stake
        self.states[was] -= 1
        self.states[info.state] += 1

    def delete(self, id: str) -> None:
        """Delete a result and its record. Its file stays until `discard`. Raises `StorageFull`."""
        [(state, size)] = self._database.query("SELECT state, bytes FROM results WHERE id = ?", id)
        rows = [(f"DELETE FROM {table} WHERE id = ?", (id,)) for table in ("results", "simulations")]
        self._database.commit("the deletion", *rows, urgent=True)
        self._disk.used -= size
        self.states[state] -= 1

    async def discard(self, id: str) -> None:
        """Remove a deleted result's file and idempotency keys."""
        with suppress(StorageFull):  # the next start tries again
            await self._database.sync()  # or a power cut could bring back a result whose file is gone
            await self._keys.forget(id)  # while the file is there to remind the next start
            await self._disk.remove(self.path(id))
            await self._keys.forget(id)  # for which there may be space only now

    async def sweep(self) -> None:
        """Remove the files that a crash left half written or half deleted."""
        with suppress(FileNotFoundError):
            names = set(await asyncio.to_thread(os.listdir, self._directory))
            for name in names.difference(f"{id}.npz" for (id,) in self._database.query("SELECT id FROM results")):
                if fnmatch(name, f"{ID_PATTERN}.*"):
                    path = self._directory / name
                    if not self._database.query("SELECT 1 FROM simulations WHERE id = ?", path.stem):
                        await self._keys.forget(path.stem)
                    await self._disk.sweep(path)
