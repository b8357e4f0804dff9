"""The files of completed impulse responses, and their rows in the database.

There may be a hundred thousand, so nothing here is kept in memory for each one, and a start opens none of the files.
"""

import asyncio
import os
from collections import Counter
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

from . import npz
from .database import Database
from .disk import ID_PATTERN, Disk, storing
from .idempotency import Key, keeping
from .npz import Archive

_WHAT = "the result"


class Results:
    """A simulation's record outlasts its kernel once it has a result here."""

    def __init__(self, disk: Disk, database: Database) -> None:
        self._disk, self._database = disk, database
        self._directory = disk.root / "results"
        [(count, size)] = database.query("SELECT COUNT(*), COALESCE(SUM(bytes), 0) FROM results")
        self.count: int = count
        disk.used += size

    def path(self, id: str) -> Path:
        return self._directory / f"{id}.npz"

    def ending(self, id: str) -> str | None:
        """Return the JSON of the event that completed a response, or `None` if it has no result."""
        return next((ending for (ending,) in self._database.query("SELECT ending FROM results WHERE id = ?", id)), None)

    def meshes(self) -> Counter[str]:
        """Count the results that were computed in each mesh."""
        return Counter(dict(self._database.query("SELECT mesh, COUNT(*) FROM results WHERE mesh NOTNULL GROUP BY 1")))

    async def add(self, id: str, archive: Archive, *, info: str, ending: str, mesh: str | None) -> None:
        """Store a simulation's result and its final `info`, or else change nothing. Raises `StorageFull`."""
        path = self.path(id)
        with storing(_WHAT):
            self._directory.mkdir(exist_ok=True)
        try:
            await npz.write(self._disk, path, archive, _WHAT)
            self._database.commit(
                _WHAT,
                ("INSERT INTO results VALUES (?, ?, ?, ?)", (id, mesh, self._disk.size(path), ending)),
                ("UPDATE simulations SET info = ? WHERE id = ?", (info, id)),
                urgent=True,
            )
        except BaseException:
            await self._disk.remove(path)
            raise
        self._disk.stop_watching(path)
        self.count += 1

    def update(self, id: str, info: str, key: Key | None, reply: str) -> None:
        """Replace a stored response's `info` after a command, and keep the command's reply. Raises `StorageFull`."""
        statement = "UPDATE simulations SET info = ? WHERE id = ?", (info, id)
        self._database.commit("the command", statement, *keeping(key, reply), urgent=True)

    def delete(self, id: str) -> None:
        """Delete a result and its record. Its file stays until `discard`. Raises `StorageFull`."""
        [(size,)] = self._database.query("SELECT bytes FROM results WHERE id = ?", id)
        rows = [(f"DELETE FROM {table} WHERE id = ?", (id,)) for table in ("results", "simulations")]
        self._database.commit("the deletion", *rows, urgent=True)
        self._disk.used -= size
        self.count -= 1

    async def discard(self, id: str) -> None:
        await self._disk.remove(self.path(id))

    async def sweep(self) -> None:
        """Remove the files that a crash left half written or half deleted."""
        with suppress(FileNotFoundError):
            names = set(await asyncio.to_thread(os.listdir, self._directory))
            for name in names.difference(f"{id}.npz" for (id,) in self._database.query("SELECT id FROM results")):
                if fnmatch(name, f"{ID_PATTERN}.*"):
                    await self._disk.remove(self._directory / name)
