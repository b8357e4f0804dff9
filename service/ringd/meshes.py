"""The meshes that users have uploaded."""

import uuid
from collections.abc import Iterator

from . import limits
from .errors import NotFound, QueueFull
from .rooms.mesh import Mesh


class Meshes:
    def __init__(self) -> None:
        self._meshes: dict[str, Mesh] = {}

    def __iter__(self) -> Iterator[tuple[str, Mesh]]:
        return iter(self._meshes.items())

    def get(self, id: str) -> Mesh:
        if id not in self._meshes:
            raise NotFound(f"there is no mesh {id[:64]!r}; GET /v1/meshes lists them")
        return self._meshes[id]

    async def add(self, mesh: Mesh) -> str:
        if len(self._meshes) >= limits.current.meshes:
            raise QueueFull(f"there are {limits.current.meshes} meshes already; delete one", "too_many")
        id = uuid.uuid4().hex[:16]
        self._meshes[id] = mesh
        return id

    async def delete(self, id: str) -> None:
        """Simulations of it go on."""
        self.get(id)
        del self._meshes[id]
