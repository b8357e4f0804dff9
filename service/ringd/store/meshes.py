"""The meshes that users have uploaded. One that is deleted stays on disk for as long as a simulation needs it."""

import asyncio
import logging
import uuid
from collections import Counter
from collections.abc import Iterator

from ringd import limits
from ringd.errors import Conflict, NotFound, QueueFull
from ringd.geometry.mesh import Mesh
from ringd_client.models import MeshInfo

from . import Store
from .disk import Corrupt
from .idempotency import Key

log = logging.getLogger("ringd.store")


class Meshes:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._meshes: dict[str, Mesh | Corrupt] = {}
        self._holds: Counter[str] = Counter()  # on each file: one while it is listed, and one for each simulation
        self._adding = 0

    def __iter__(self) -> Iterator[tuple[str, Mesh]]:
        return ((id, mesh) for id, mesh in self._meshes.items() if isinstance(mesh, Mesh))

    @property
    def held(self) -> set[str]:
        return set(self._holds)

    def get(self, id: str) -> Mesh:
        mesh = self._find(id)
        if isinstance(mesh, Corrupt):
            raise Conflict(f"mesh {id} is lost, as {mesh}; delete it and upload it again", "failed")
        return mesh

    async def add(self, mesh: Mesh, key: Key | None = None) -> MeshInfo:
        if len(self._meshes) + self._adding >= limits.current.meshes:
            raise QueueFull(f"there are {limits.current.meshes} meshes already; delete one", "too_many")
        self._adding += 1
        try:
            info = await asyncio.to_thread(mesh.describe, uuid.uuid4().hex[:16])
            await self._store.add_mesh(info.id, mesh, key, info.model_dump_json())
        finally:
            self._adding -= 1
        self._meshes[info.id] = mesh
        self.hold(info.id)
        return info

    async def delete(self, id: str) -> None:
        """Simulations of it go on."""
        self._find(id)
        self._store.delete_mesh(id)
        del self._meshes[id]
        await self.let_go(id)

    def hold(self, id: str | None) -> None:
        if id:
            self._holds[id] += 1

    async def let_go(self, id: str | None) -> None:
        if id:
            self._holds[id] -= 1
            if not self._holds[id]:
                del self._holds[id]
                await self._store.discard_mesh(id)

    async def recover(self) -> None:
        for id in self._store.mesh_ids():
            self.hold(id)
            try:
                self._meshes[id] = await self._store.read_mesh(id)
            except Corrupt as error:
                log.error("mesh %s is lost: %s", id, error)
                self._meshes[id] = error

    async def stored(self, id: str) -> Mesh:
        """One that may have been deleted. Raises `Corrupt`."""
        mesh = self._meshes.get(id)
        return mesh if isinstance(mesh, Mesh) else await self._store.read_mesh(id)

    def _find(self, id: str) -> Mesh | Corrupt:
        if id not in self._meshes:
            raise NotFound(f"there is no mesh {id[:64]!r}; GET /v1/meshes lists them")
        return self._meshes[id]
