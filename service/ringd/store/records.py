"""One record for each simulation and impulse response, and the directories of those that have a kernel."""

import json
from collections.abc import Collection, Iterator
from typing import NamedTuple

from ringd.errors import StorageFull
from ringd_client.models import SimulationInfo

from .database import Database, Statement
from .disk import ID_PATTERN, Disk, log_leftover, storing
from .idempotency import Key, Keys, forgetting, keeping
from .journal import Journal

_COLUMNS = "id, kind, backend, spec, info, request"
_PAGE = 200  # rows that one query of a listing reads, which takes about a millisecond


class Record(NamedTuple):
    """How a simulation or an impulse response was asked for."""

    id: str
    kind: str  # "simulation"; or for a response, by its method, "response", "hybrid" or "geometric"
    backend: str
    spec: str  # JSON, with every default filled in
    info: str  # JSON: its description when it was created, or when its result was stored
    request: str  # JSON: the body as the client sent it

    @property
    def mesh_ids(self) -> set[str]:
        """The uploaded meshes that it holds: the room's, and those of its objects."""
        spec = json.loads(self.spec)
        return {part["mesh"] for part in (spec, *spec.get("objects", ())) if part.get("mesh")}


class Records:
    def __init__(self, disk: Disk, database: Database, keys: Keys) -> None:
        self._disk, self._database, self._keys = disk, database, keys
        self._directory = disk.root / "simulations"
        for path in self._directory.glob("*/*"):
            disk.count(path)

    def find(self, id: str) -> Record | None:
        rows = self._database.query(f"SELECT {_COLUMNS} FROM simulations WHERE id = ?", id)
        return Record(*rows[0]) if rows else None

    def live(self) -> list[Record]:
        """Return the records that have no stored result, oldest first."""
        without_result = "SELECT id FROM simulations EXCEPT SELECT id FROM results"
        sql = f"SELECT {_COLUMNS} FROM simulations WHERE id IN ({without_result}) ORDER BY +rowid"
        return [Record(*row) for row in self._database.query(sql)]

    def position(self, id: str) -> int | None:
        """Return a number that orders a record among the others by age, or `None` if there is no such record."""
        rows = self._database.query("SELECT rowid FROM simulations WHERE id = ?", id)
        return rows[0][0] if rows else None

    def pages(self, after: int, kinds: Collection[str]) -> Iterator[list[tuple[str, str]]]:
        """Yield the id and the info of each record of those `kinds` after a `position`, a page at a time."""
        chosen = f"rowid > ? AND kind IN ({', '.join('?' * len(kinds))})"
        sql = f"SELECT rowid, id, info FROM simulations WHERE {chosen} ORDER BY 1 LIMIT {_PAGE}"
        while rows := self._database.query(sql, after, *kinds):
            after = rows[-1][0]
            yield [(id, info) for _, id, info in rows]

    async def new_journal(self, id: str) -> Journal:
        """Create a simulation's directory. Either `add` its record afterwards, or `discard` it."""
        with storing("the simulation"):
            self._directory.mkdir(exist_ok=True)
        return await Journal.create(id, self._directory / id, self._disk, self._database)

    def open_journal(self, id: str) -> Journal:
        """Open the journal of a simulation that exists. Raises `Corrupt`."""
        return Journal(id, self._directory / id, self._disk, self._database)

    async def add(self, record: Record, key: Key | None) -> None:
        """Commit and sync a record, together with the idempotency key of its request. Raises `StorageFull`.

        If this fails or is cancelled, `withdraw` the record.
        """
        statement = f"INSERT INTO simulations ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?)", record
        self._database.commit("the simulation", statement, *keeping(key, record.info))
        await self._database.sync()

    def update(self, info: SimulationInfo, key: Key | None, reply: str) -> None:
        """Replace a record's `info` after a command, and keep the command's reply. Raises `StorageFull`."""
        self._database.commit("the command", saving(info), *keeping(key, reply), urgent=True)

    def withdraw(self, id: str, key: Key | None) -> None:
        """Undo an `add` that was not acknowledged."""
        self._database.try_commit(("DELETE FROM simulations WHERE id = ?", (id,)), *forgetting(key))

    def delete(self, id: str) -> None:
        """Delete a record. Its files stay until `discard`."""
        self._database.commit("the deletion", ("DELETE FROM simulations WHERE id = ?", (id,)), urgent=True)

    async def discard(self, id: str) -> None:
        """Remove a simulation's journal and files, and also its idempotency keys if it was deleted."""
        try:
            await self._database.sync()  # or a power cut could bring back a simulation whose files are gone
        except StorageFull:
            return  # the next start tries again
        await self._remove_rows(id)  # while the directory is there to remind the next start
        await self._disk.remove(self._directory / id)
        await self._remove_rows(id)  # for which there may be space only now

    async def sweep(self) -> None:
        """Remove the directories that belong to no live simulation."""
        ids = {record.id for record in self.live()}
        for path in self._directory.glob(ID_PATTERN):
            if path.name not in ids:
                log_leftover(path)
                await self.discard(path.name)

    async def _remove_rows(self, id: str) -> None:
        rows = [(f"DELETE FROM {table} WHERE simulation = ?", (id,)) for table in ("journal", "checkpoints")]
        self._database.try_commit(*rows)
        if self.position(id) is None:
            await self._keys.forget(id)


def saving(info: SimulationInfo) -> Statement:
    return "UPDATE simulations SET info = ? WHERE id = ?", (info.model_dump_json(), info.id)
