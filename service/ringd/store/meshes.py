"""The meshes that users have uploaded. Only `using` a mesh loads its triangles."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from functools import partial

from ringd.geometry.mesh import Mesh
from ringd.geometry.model import room_mesh
from ringd_client.models import MeshInfo, SimulationSpec
from ringd_kernels.util.host import MemoryBudget

from .database import Database
from .disk import Disk
from .idempotency import Key
from .mesh_cache import MeshCache
from .npz import Archive
from .uploads import Upload, Uploads


class Meshes(Uploads[MeshInfo]):
    _table, _noun, _plural = "meshes", "mesh", "meshes"

    def __init__(self, disk: Disk, database: Database, host_memory: MemoryBudget) -> None:
        """Raises `Corrupt`."""
        super().__init__(disk, database)
        self.cache = MeshCache(disk.limits.mesh_cache_bytes, host_memory)
        self._releasing: set[asyncio.Task[None]] = set()

    async def add(self, mesh: Mesh, name: str | None, key: Key | None) -> MeshInfo:
        """Store a mesh together with the idempotency key of its request, or else store nothing."""
        metadata = {"names": mesh.names, "other_names": mesh.other_names}
        archive = Archive(metadata, {"triangles": mesh.triangles, "surfaces": mesh.surfaces})
        return await self._add(archive, mesh.describe, name, key)

    @asynccontextmanager
    async def using(self, id: str, *, deleted_too: bool = False) -> AsyncIterator[Mesh]:
        """Keep a mesh in memory and on disk for the block.

        With `deleted_too`, the mesh need not be listed, provided that someone holds it.
        """
        if not deleted_too:
            self._find(id)
        self.hold(id)
        try:
            async with self.cache.using(id, self._disk.size(self._path(id)), partial(self._load, id)) as mesh:
                yield mesh
        finally:
            await self.release(id)

    @asynccontextmanager
    async def room_of(self, spec: SimulationSpec, *, deleted_too: bool = False) -> AsyncIterator[Mesh | None]:
        """Like `using`, for all of a spec's meshes. It gives the room and its objects, or `None` for an empty box."""
        async with AsyncExitStack() as uses:
            meshes = {
                id: await uses.enter_async_context(self.using(id, deleted_too=deleted_too)) for id in spec.mesh_ids
            }
            yield await asyncio.to_thread(room_mesh, spec, meshes) if spec.objects else room_mesh(spec, meshes)

    @contextmanager
    def holding(self, id: str) -> Iterator[None]:
        """Keep a listed mesh on disk for the block, without loading it. Raises `NotFound`."""
        self.hold(self._find(id).id)
        try:
            yield
        finally:
            self._releasing.add(task := asyncio.create_task(self.release(id)))
            task.add_done_callback(self._releasing.remove)

    @contextmanager
    def room_on_thread(self, loop: asyncio.AbstractEventLoop, spec: SimulationSpec) -> Iterator[Mesh | None]:
        """`room_of`, for a thread other than the `loop`'s. Someone must be `holding` the spec's meshes."""
        if not spec.mesh_ids:
            yield room_mesh(spec, {})
            return
        use = AsyncExitStack()
        entering = use.enter_async_context(self.room_of(spec, deleted_too=True))
        mesh = asyncio.run_coroutine_threadsafe(entering, loop).result()
        try:
            yield mesh
        finally:
            asyncio.run_coroutine_threadsafe(use.aclose(), loop).result()

    async def _load(self, id: str) -> Mesh:
        metadata, arrays = await self._read(id)
        return Mesh(arrays["triangles"], arrays["surfaces"], tuple(metadata["names"]), metadata.get("other_names", {}))

    def _unload(self, id: str) -> None:
        self.cache.drop(id)

    async def _parse_info(self, upload: Upload, stored: str) -> MeshInfo:
        """Parse a mesh's stored info. Format 1 kept none, so for such a mesh it is computed and stored now."""
        if stored:
            return MeshInfo.model_validate_json(stored)
        async with self.using(upload.id) as mesh:
            info = upload.label(await asyncio.to_thread(mesh.describe, upload.id))
        self._database.try_commit(("UPDATE meshes SET info = ? WHERE id = ?", (info.model_dump_json(), upload.id)))
        return info
