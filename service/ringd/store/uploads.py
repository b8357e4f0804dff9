"""Files that users upload, and that simulations then name by id. A deleted one stays on disk while someone holds it.

The database has each one's description, so listing them opens no file.
"""

import asyncio
import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Generic, TypeVar

from pydantic import BaseModel

from ringd.errors import Conflict, NotFound, QueueFull, StorageFull

from . import npz
from .database import Database
from .disk import ID_PATTERN, Corrupt, Disk, new_id, storing
from .idempotency import Key, forgetting, keeping
from .npz import Archive
from .schema import timestamp

log = logging.getLogger("ringd.store")

Info = TypeVar("Info", bound=BaseModel)


@dataclass
class Upload:
    """What the daemon keeps in memory about a listed upload."""

    id: str
    name: str | None
    created_at: str
    checked: str | None  # the `_version` of its file when that was last read whole
    damage: str | None = None  # what was wrong with the file then
    checking: asyncio.Lock = field(default_factory=asyncio.Lock)

    def label(self, info: Info) -> Info:
        """Return a description with this upload's name and time."""
        return info.model_copy(update={"name": self.name, "created_at": self.created_at})


class Uploads(Generic[Info]):
    """The uploads of one kind."""

    _table: ClassVar[str]  # which also names their directory, their route and their limit
    _noun: ClassVar[str]
    _plural: ClassVar[str]

    def __init__(self, disk: Disk, database: Database) -> None:
        """Raises `Corrupt`."""
        self._disk, self._database = disk, database
        self._directory = disk.root / self._table
        rows = database.query(f"SELECT id, name, created_at, checked FROM {self._table} ORDER BY rowid")
        self._uploads = {row[0]: Upload(*row) for row in rows}
        self._holds = Counter(self._uploads.keys())  # on each file: one while it is listed, and one for each user
        self._adding = 0
        for path in self._directory.glob("*"):
            disk.count(path)

    def __iter__(self) -> Iterator[Upload]:
        return iter(self._uploads.values())

    async def describe(self, id: str) -> Info:
        """Return a listed upload's info. Its file is checked only if it has changed, and then without being loaded."""
        upload = self._find(id)
        async with upload.checking:
            if upload.checked != self._version(id):
                await self._check(upload)
        if self._find(id).damage:
            raise self._lost(id, upload.damage)
        [(info,)] = self._database.query(f"SELECT info FROM {self._table} WHERE id = ?", id)
        return await self._parse_info(upload, info)

    async def describe_each(self, uploads: Iterable[Upload], limit: int | None) -> list[Info]:
        """Describe up to `limit` of some uploads, and leave out any that is damaged or is deleted meanwhile."""
        infos: list[Info] = []
        for upload in uploads:
            with suppress(Conflict, NotFound):
                infos.append(await self.describe(upload.id))
            if len(infos) == limit:
                break
            await asyncio.sleep(0)  # a mesh may have thousands of surfaces
        return infos

    async def delete(self, id: str) -> None:
        """Take an upload off the list. Simulations that use it go on."""
        self._find(id)
        self._database.commit("the deletion", (f"DELETE FROM {self._table} WHERE id = ?", (id,)), urgent=True)
        await self._unlist(id)
        await self._database.sync()

    def hold(self, id: str | None) -> None:
        """Keep an upload's file until the matching `release`. `None` does nothing."""
        if id:
            self._holds[id] += 1

    async def release(self, id: str | None) -> None:
        if id:
            self._holds[id] -= 1
            if not self._holds[id]:
                del self._holds[id]
                self._unload(id)
                with suppress(StorageFull):  # the next start tries again
                    await self._database.sync()  # or a power cut could bring back an upload whose file is gone
                    await self._disk.remove(self._path(id))

    async def recover(self, holds: Counter[str]) -> None:
        """Remove the files that are neither listed nor among these `holds`."""
        self._holds += holds
        for path in self._directory.glob(f"{ID_PATTERN}.*"):
            if path.stem not in self._holds:
                await self._disk.sweep(path)

    async def _parse_info(self, upload: Upload, stored: str) -> Info:
        """Return an upload's info, given what the database has of it."""
        raise NotImplementedError

    def _unload(self, id: str) -> None:
        """Free what is cached of an upload that nobody holds any longer."""
        raise NotImplementedError

    async def _add(self, archive: Archive, describe: Callable[[str], Info], name: str | None, key: Key | None) -> Info:
        """Store an upload together with the idempotency key of its request, or else store nothing.

        `describe` is called on a thread, with the new id.
        """
        most, what = getattr(self._disk.limits, self._table), f"the {self._noun}"
        if len(self._uploads) + self._adding >= most:
            raise QueueFull(f"there are {most} {self._plural} already; delete one", "too_many")
        id = new_id()
        self._adding += 1
        self.hold(id)
        try:
            info = await asyncio.to_thread(describe, id)
            with storing(what):
                self._directory.mkdir(exist_ok=True)
            await npz.write(self._disk, self._path(id), archive, what)
            upload = Upload(id, name, timestamp(), self._version(id))
            info = upload.label(info)
            row = id, name, upload.created_at, upload.checked, info.model_dump_json()
            insert = f"INSERT INTO {self._table} VALUES (?, ?, ?, ?, ?)", row
            self._database.commit(what, insert, *keeping(key, row[-1]))
        except BaseException:
            del self._holds[id]
            await self._disk.remove(self._path(id))
            raise
        finally:
            self._adding -= 1
        self._uploads[id] = upload
        try:
            await self._database.sync()
        except StorageFull:
            if self._database.try_commit((f"DELETE FROM {self._table} WHERE id = ?", (id,)), *forgetting(key)):
                await self._unlist(id)
            raise
        return info

    async def _unlist(self, id: str) -> None:
        if self._uploads.pop(id, None):
            await self.release(id)

    async def _read(self, id: str) -> Archive:
        version = self._version(id)
        try:
            archive = await asyncio.to_thread(npz.read, self._path(id))
        except Corrupt as error:
            self._note_check(id, version, error)
            raise self._lost(id, error) from None
        self._note_check(id, version, None)
        return archive

    async def _check(self, upload: Upload) -> None:
        version = self._version(upload.id)
        try:
            await asyncio.to_thread(npz.check, self._path(upload.id))
        except Corrupt as error:
            self._note_check(upload.id, version, error)
        else:
            self._note_check(upload.id, version, None)

    def _note_check(self, id: str, version: str, damage: Corrupt | None) -> None:
        """Remember whether a version of a file was intact. Damage is not stored, so a restart checks again."""
        upload, cause = self._uploads.get(id), str(damage) if damage else None
        if upload and (upload.checked, upload.damage) != (version, cause):
            upload.checked, upload.damage = version, cause
            checked = None if cause else version
            self._database.try_commit((f"UPDATE {self._table} SET checked = ? WHERE id = ?", (checked, id)))
            if cause:
                log.error("%s %s is lost: %s", self._noun, id, cause)

    def _version(self, id: str) -> str:
        """Return a text that changes whenever an upload's file is written to, replaced or removed."""
        try:
            status = self._path(id).stat()
        except OSError:
            return "missing"
        return f"{status.st_size} {status.st_ctime_ns}"

    def _find(self, id: str) -> Upload:
        if id not in self._uploads:
            raise NotFound(f"there is no {self._noun} {id[:64]!r}; GET /v1/{self._table} lists them")
        return self._uploads[id]

    def _path(self, id: str) -> Path:
        return self._directory / f"{id}.npz"

    def _lost(self, id: str, cause: object) -> Conflict:
        advice = "put the file back, or delete it and upload it again"
        return Conflict(f"{self._noun} {id} is lost, as {cause}; {advice}", "failed")
