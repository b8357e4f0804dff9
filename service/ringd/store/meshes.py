"""The meshes that users have uploaded. A deleted one stays on disk while a simulation or a result needs it.

The database holds each one's description, so only `using` a mesh loads its triangles.
"""

import asyncio
import logging
from collections import Counter
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from ringd.errors import Conflict, NotFound, QueueFull, StorageFull
from ringd.geometry.mesh import Mesh
from ringd_client.models import MeshInfo
from ringd_kernels.util.host import MemoryBudget

from . import npz
from .database import Database
from .disk import ID_PATTERN, Corrupt, Disk, new_id, storing
from .idempotency import Key, forgetting, keeping
from .mesh_cache import MeshCache
from .npz import Archive
from .schema import timestamp

log = logging.getLogger("ringd.store")

_WHAT = "the mesh"


@dataclass
class Upload:
    """What the daemon keeps in memory about a listed mesh."""

    id: str
    name: str | None
    created_at: str
    checked: str | None  # the `_version` of its file when that was last read whole
    damage: str | None = None  # what was wrong with the file then
    checking: asyncio.Lock = field(default_factory=asyncio.Lock)

    def describe(self, mesh: Mesh) -> MeshInfo:
        """Return the info of its mesh. This takes long for a large one."""
        return mesh.describe(self.id).model_copy(update={"name": self.name, "created_at": self.created_at})


class Meshes:
    def __init__(self, disk: Disk, database: Database, host_memory: MemoryBudget) -> None:
        """Raises `Corrupt`."""
        self.cache = MeshCache(disk.limits.mesh_cache_bytes, host_memory)
        self._disk, self._database = disk, database
        self._directory = disk.root / "meshes"
        rows = database.query("SELECT id, name, created_at, checked FROM meshes ORDER BY rowid")
        self._uploads = {row[0]: Upload(*row) for row in rows}
        self._holds = Counter(self._uploads.keys())  # on each file: one while it is listed, and one for each user
        self._adding = 0
        for path in self._directory.glob("*"):
            disk.count(path)

    def __iter__(self) -> Iterator[Upload]:
        return iter(self._uploads.values())

    async def describe(self, id: str) -> MeshInfo:
        """Return a listed mesh's info. Its file is checked only if it has changed, and then without being loaded."""
        upload = self._find(id)
        async with upload.checking:
            if upload.checked != self._version(id):
                await self._check(upload)
        if self._find(id).damage:
            raise _lost(id, upload.damage)
        [(info,)] = self._database.query("SELECT info FROM meshes WHERE id = ?", id)
        return MeshInfo.model_validate_json(info) if info else await self._describe_from_file(upload)

    async def describe_each(self, uploads: Iterable[Upload], limit: int | None) -> list[MeshInfo]:
        """Describe up to `limit` of some meshes, and leave out any that is damaged or is deleted meanwhile."""
        infos: list[MeshInfo] = []
        for upload in uploads:
            with suppress(Conflict, NotFound):
                infos.append(await self.describe(upload.id))
            if len(infos) == limit:
                break
            await asyncio.sleep(0)  # a mesh may have thousands of surfaces
        return infos

    @asynccontextmanager
    async def using(self, id: str | None, *, deleted_too: bool = False) -> AsyncIterator[Mesh | None]:
        """Keep a mesh in memory and on disk for the block. A box has no mesh, so `None` gives `None`.

        With `deleted_too`, the mesh need not be listed, provided that someone holds it.
        """
        if not id:
            yield None
            return
        if not deleted_too:
            self._find(id)
        self.hold(id)
        try:
            async with self.cache.using(id, self._disk.size(self._path(id)), partial(self._load, id)) as mesh:
                yield mesh
        finally:
            await self.release(id)

    async def add(self, mesh: Mesh, name: str | None, key: Key | None) -> MeshInfo:
        """Store a mesh together with the idempotency key of its request, or else store nothing."""
        most = self._disk.limits.meshes
        if len(self._uploads) + self._adding >= most:
            raise QueueFull(f"there are {most} meshes already; delete one", "too_many")
        id = new_id()
        metadata = {"names": mesh.names, "other_names": mesh.other_names}
        archive = Archive(metadata, {"triangles": mesh.triangles, "surfaces": mesh.surfaces})
        self._adding += 1
        self.hold(id)
        try:
            await asyncio.to_thread(mesh.describe, id)  # which leaves its measures cached
            with storing(_WHAT):
                self._directory.mkdir(exist_ok=True)
            await npz.write(self._disk, self._path(id), archive, _WHAT)
            upload = Upload(id, name, timestamp(), self._version(id))
            info = upload.describe(mesh)
            row = id, name, upload.created_at, upload.checked, info.model_dump_json()
            self._database.commit(_WHAT, ("INSERT INTO meshes VALUES (?, ?, ?, ?, ?)", row), *keeping(key, row[-1]))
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
            if self._database.try_commit(("DELETE FROM meshes WHERE id = ?", (id,)), *forgetting(key)):
                await self._unlist(id)
            raise
        return info

    async def delete(self, id: str) -> None:
        """Take a mesh off the list. Simulations of it go on."""
        self._find(id)
        self._database.commit("the deletion", ("DELETE FROM meshes WHERE id = ?", (id,)), urgent=True)
        await self._unlist(id)
        await self._database.sync()

    def hold(self, id: str | None) -> None:
        """Keep a mesh's file until the matching `release`. A box has no mesh, so `None` does nothing."""
        if id:
            self._holds[id] += 1

    async def release(self, id: str | None) -> None:
        if id:
            self._holds[id] -= 1
            if not self._holds[id]:
                del self._holds[id]
                self.cache.drop(id)
                with suppress(StorageFull):  # the next start tries again
                    await self._database.sync()  # or a power cut could bring back a mesh whose file is gone
                    await self._disk.remove(self._path(id))

    async def recover(self, holds: Counter[str]) -> None:
        """Remove the files that are neither listed nor among these `holds`."""
        self._holds += holds
        for path in self._directory.glob(f"{ID_PATTERN}.*"):
            if path.stem not in self._holds:
                await self._disk.sweep(path)

    async def _unlist(self, id: str) -> None:
        if self._uploads.pop(id, None):
            await self.release(id)

    async def _load(self, id: str) -> Mesh:
        version = self._version(id)
        try:
            metadata, arrays = await asyncio.to_thread(npz.read, self._path(id))
        except Corrupt as error:
            self._note_check(id, version, error)
            raise _lost(id, error) from None
        self._note_check(id, version, None)
        return Mesh(arrays["triangles"], arrays["surfaces"], tuple(metadata["names"]), metadata.get("other_names", {}))

    async def _check(self, upload: Upload) -> None:
        version = self._version(upload.id)
        try:
            await asyncio.to_thread(npz.check, self._path(upload.id))
        except Corrupt as error:
            self._note_check(upload.id, version, error)
        else:
            self._note_check(upload.id, version, None)

    def _note_check(self, id: str, version: str, damage: Corrupt | None) -> None:
        """Remember how a version of a file read. The database keeps only an intact one, so a restart looks again."""
        upload, cause = self._uploads.get(id), str(damage) if damage else None
        if upload and (upload.checked, upload.damage) != (version, cause):
            upload.checked, upload.damage = version, cause
            self._database.try_commit(("UPDATE meshes SET checked = ? WHERE id = ?", (None if cause else version, id)))
            if cause:
                log.error("mesh %s is lost: %s", id, cause)

    async def _describe_from_file(self, upload: Upload) -> MeshInfo:
        """Work out and store the info of a mesh from format 1, which kept none."""
        async with self.using(upload.id) as mesh:
            assert mesh
            info = await asyncio.to_thread(upload.describe, mesh)
        self._database.try_commit(("UPDATE meshes SET info = ? WHERE id = ?", (info.model_dump_json(), upload.id)))
        return info

    def _version(self, id: str) -> str:
        """Return a text that changes whenever a mesh's file is written to, replaced or removed."""
        try:
            status = self._path(id).stat()
        except OSError:
            return "missing"
        return f"{status.st_size} {status.st_ctime_ns}"

    def _find(self, id: str) -> Upload:
        if id not in self._uploads:
            raise NotFound(f"there is no mesh {id[:64]!r}; GET /v1/meshes lists them")
        return self._uploads[id]

    def _path(self, id: str) -> Path:
        return self._directory / f"{id}.npz"


def _lost(id: str, cause: object) -> Conflict:
    return Conflict(f"mesh {id} is lost, as {cause}; put the file back, or delete it and upload it again", "failed")
