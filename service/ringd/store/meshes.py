"""The meshes that users have uploaded. A deleted one stays on disk while a simulation or a result needs it."""

import asyncio
import logging
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ringd.errors import Conflict, NotFound, QueueFull
from ringd.geometry.mesh import Mesh
from ringd_client.models import MeshInfo

from . import npz
from .database import Database
from .disk import ID_PATTERN, Corrupt, Disk, new_id, storing
from .idempotency import Key, keeping
from .npz import Archive
from .schema import timestamp

log = logging.getLogger("ringd.store")

_WHAT = "the mesh"


class Upload(NamedTuple):
    """A mesh, with what the daemon knows of it beside its triangles."""

    id: str
    name: str | None
    created_at: str
    mesh: Mesh

    def describe(self) -> MeshInfo:
        """Return the mesh's info. The first call takes long for a large mesh."""
        return self.mesh.describe(self.id).model_copy(update={"name": self.name, "created_at": self.created_at})


class Meshes:
    def __init__(self, disk: Disk, database: Database) -> None:
        self._disk, self._database = disk, database
        self._directory = disk.root / "meshes"
        self._uploads: dict[str, Upload | Corrupt] = {}
        self._holds: Counter[str] = Counter()  # on each file: one while it is listed, and one for each user
        self._adding = 0
        for path in self._directory.glob("*"):
            disk.count(path)

    def __iter__(self) -> Iterator[Upload]:
        return (upload for upload in self._uploads.values() if isinstance(upload, Upload))

    def get(self, id: str) -> Upload:
        upload = self._find(id)
        if isinstance(upload, Corrupt):
            raise Conflict(f"mesh {id} is lost, as {upload}; delete it and upload it again", "failed")
        return upload

    async def held(self, id: str) -> Mesh:
        """Return a mesh that someone holds, even if it was deleted. Raises `Corrupt`."""
        upload = self._uploads.get(id)
        return upload.mesh if isinstance(upload, Upload) else await self._read(id)

    async def add(self, mesh: Mesh, name: str | None, key: Key | None) -> MeshInfo:
        """Store a mesh together with the idempotency key of its request, or else store nothing."""
        most = self._disk.limits.meshes
        if len(self._uploads) + self._adding >= most:
            raise QueueFull(f"there are {most} meshes already; delete one", "too_many")
        id = new_id()
        metadata = {"names": mesh.names, "other_names": mesh.other_names}
        archive = Archive(metadata, {"triangles": mesh.triangles, "surfaces": mesh.surfaces})
        self._adding += 1
        try:
            await asyncio.to_thread(mesh.describe, id)  # which leaves its measures cached
            with storing(_WHAT):
                self._directory.mkdir(exist_ok=True)
            await npz.write(self._disk, self._path(id), archive, _WHAT)
            upload = Upload(id, name, timestamp(), mesh)
            info, row = upload.describe(), ("INSERT INTO meshes VALUES (?, ?, ?)", upload[:3])
            self._database.commit(_WHAT, row, *keeping(key, info.model_dump_json()))
        except BaseException:
            await self._disk.remove(self._path(id))
            raise
        finally:
            self._adding -= 1
        self._uploads[id] = upload
        self.hold(id)
        return info

    async def delete(self, id: str) -> None:
        """Take a mesh off the list. Simulations of it go on."""
        self._find(id)
        self._database.commit("the deletion", ("DELETE FROM meshes WHERE id = ?", (id,)), urgent=True)
        del self._uploads[id]
        await self.release(id)

    def hold(self, id: str | None) -> None:
        """Keep a mesh's file until the matching `release`. A box has no mesh, so `None` does nothing."""
        if id:
            self._holds[id] += 1

    async def release(self, id: str | None) -> None:
        if id:
            self._holds[id] -= 1
            if not self._holds[id]:
                del self._holds[id]
                await self._disk.remove(self._path(id))

    def rows(self) -> list[tuple[str, str | None, str]]:
        return self._database.query("SELECT id, name, created_at FROM meshes ORDER BY rowid")

    async def recover(self, holds: Counter[str]) -> None:
        """Load the listed meshes, and remove the files that are neither listed nor among these `holds`."""
        self._holds += holds
        for id, name, created_at in self.rows():
            self.hold(id)
            try:
                self._uploads[id] = Upload(id, name, created_at, await self._read(id))
            except Corrupt as error:
                log.error("mesh %s is lost: %s", id, error)
                self._uploads[id] = error
        for path in self._directory.glob(f"{ID_PATTERN}.*"):
            if path.stem not in self._holds:
                await self._disk.remove(path)

    async def _read(self, id: str) -> Mesh:
        metadata, arrays = await asyncio.to_thread(npz.read, self._path(id))
        return Mesh(arrays["triangles"], arrays["surfaces"], tuple(metadata["names"]), metadata.get("other_names", {}))

    def _find(self, id: str) -> Upload | Corrupt:
        if id not in self._uploads:
            raise NotFound(f"there is no mesh {id[:64]!r}; GET /v1/meshes lists them")
        return self._uploads[id]

    def _path(self, id: str) -> Path:
        return self._directory / f"{id}.npz"
