"""The data directory, in which all that has been acknowledged lasts. `docs/guides/restarts.md` gives its format."""

import asyncio
import fcntl
import os
import time
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from ringd.errors import StartupError
from ringd.geometry.mesh import Mesh

from . import npz
from .database import Database
from .disk import Disk, storing
from .idempotency import Key, Keys, keeping
from .journal import Journal
from .npz import Archive

_LOCK_SECONDS = 2.5  # a server that was killed holds the lock until its memory, a card's too, is freed
_ID = "[0-9a-f]" * 16


class Record(NamedTuple):
    """How a simulation began."""

    id: str
    kind: str  # "simulation" or "response"
    backend: str
    spec: str  # JSON
    info: str  # JSON: how it read then


class Store:
    def __init__(self, root: Path) -> None:
        """Lock and open a directory that exists. Raises `StartupError`."""
        self._lock = _lock(root)
        self.disk = Disk(root)
        self._simulations, self._meshes = root / "simulations", root / "meshes"
        try:
            self._database = Database(self.disk)
        except BaseException:
            os.close(self._lock)
            raise
        self.keys = Keys(self._database)
        for path in (*self._simulations.glob("*/*"), *self._meshes.glob("*")):
            self.disk.count(path)

    def close(self) -> None:
        self._database.close()
        os.close(self._lock)

    async def sweep(self, meshes: Collection[str]) -> None:
        """Remove what belongs to no simulation, and all meshes but these."""
        ids = {id for (id,) in self._database.query("SELECT id FROM simulations")}
        for path in self._simulations.glob(_ID):
            if path.name not in ids:
                await self.discard(path.name)
        for path in self._meshes.glob(f"{_ID}.*"):
            if path.stem not in meshes:
                await self.disk.remove(path)

    # Simulations.

    def records(self) -> list[Record]:
        return [Record(*row) for row in self._database.query("SELECT * FROM simulations ORDER BY rowid")]

    async def new_journal(self, id: str) -> Journal:
        """For a simulation that lasts once it is `add`ed. Otherwise `discard` it."""
        with storing("the simulation"):
            self._simulations.mkdir(exist_ok=True)
        return await Journal.create(id, self._simulations / id, self.disk, self._database)

    def journal(self, id: str) -> Journal:
        return Journal(id, self._simulations / id, self.disk, self._database)

    def add(self, record: Record, key: Key | None) -> None:
        statement = "INSERT INTO simulations VALUES (?, ?, ?, ?, ?)", record
        self._database.commit("the simulation", statement, *keeping(key, record.info))

    def delete(self, id: str) -> None:
        """From here on it stays deleted. `discard` frees its room."""
        self._database.commit("the deletion", ("DELETE FROM simulations WHERE id = ?", (id,)), relief=True)

    async def discard(self, id: str) -> None:
        rows = [(f"DELETE FROM {table} WHERE simulation = ?", (id,)) for table in ("journal", "checkpoints")]
        self._database.tidy(*rows)  # while the directory is there to remind the next start
        await self.disk.remove(self._simulations / id)
        self._database.tidy(*rows)  # for which there may be room only now
        self.keys.forget(id)

    # Meshes.

    def mesh_ids(self) -> list[str]:
        return [id for (id,) in self._database.query("SELECT id FROM meshes ORDER BY rowid")]

    async def add_mesh(self, id: str, mesh: Mesh, key: Key | None, answer: str) -> None:
        stored = Archive({"names": mesh.names}, {"triangles": mesh.triangles, "surfaces": mesh.surfaces})
        with storing("the mesh"):
            self._meshes.mkdir(exist_ok=True)
        try:
            await npz.write(self.disk, self._mesh_path(id), stored, "the mesh")
            self._database.commit("the mesh", ("INSERT INTO meshes VALUES (?)", (id,)), *keeping(key, answer))
        except BaseException:
            await self.discard_mesh(id)
            raise

    async def read_mesh(self, id: str) -> Mesh:
        """Raises `Damaged`."""
        metadata, arrays = await asyncio.to_thread(npz.read, self._mesh_path(id))
        return Mesh(arrays["triangles"], arrays["surfaces"], tuple(metadata["names"]))

    def delete_mesh(self, id: str) -> None:
        """Its file stays until `discard_mesh`."""
        self._database.commit("the deletion", ("DELETE FROM meshes WHERE id = ?", (id,)), relief=True)

    async def discard_mesh(self, id: str) -> None:
        await self.disk.remove(self._mesh_path(id))

    def _mesh_path(self, id: str) -> Path:
        return self._meshes / f"{id}.npz"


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
