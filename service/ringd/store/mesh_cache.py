"""The meshes that are in memory: those in use, and the most recently used of the others.

A mesh in use counts against the host's memory budget, once for all its users. The others count against
`Limits.mesh_cache_bytes`. Its size includes what it has worked out about itself, so it is measured after each use.
"""

import asyncio
import gc
import weakref
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

import numpy as np

from ringd.geometry.mesh import Mesh
from ringd_kernels.errors import OutOfMemory, in_bytes
from ringd_kernels.util.host import MemoryBudget

_WORTH_A_COLLECTION = 16 << 20  # bytes
_COLLECT_AFTER = 0.2  # seconds, by when the request that dropped a mesh has ended


@dataclass
class _Entry:
    size: int
    mesh: Mesh | None = None
    users: int = 0
    loading: asyncio.Lock = field(default_factory=asyncio.Lock)


class MeshCache:
    """The meshes that are in memory: those in use, and those used last. Only the event loop may use it."""

    def __init__(self, capacity: int, host_memory: MemoryBudget) -> None:
        self._capacity, self._host_memory = capacity, host_memory
        self._in_use: dict[str, _Entry] = {}
        self._unused: dict[str, _Entry] = {}  # least recently used first

    @asynccontextmanager
    async def using(self, id: str, size: int, load: Callable[[], Awaitable[Mesh]]) -> AsyncIterator[Mesh]:
        """Keep a mesh in memory for the block. If it is not there yet, `load` reads about `size` bytes."""
        entry = self._in_use.get(id) or self._begin_use(id, size)
        entry.users += 1
        try:
            async with entry.loading:
                entry.mesh = entry.mesh or await load()
            yield entry.mesh
        finally:
            entry.users -= 1
            self.measure(id)
            if not entry.users:
                self._end_use(id)

    def measure(self, id: str | None) -> None:
        """Count what a mesh in use has cached about itself since it was last measured."""
        if id and (entry := self._in_use.get(id)) and entry.mesh:
            before, entry.size = entry.size, array_bytes(entry.mesh)
            self._host_memory.give(before - entry.size)

    def drop(self, id: str) -> None:
        """Free a mesh, unless it is in use."""
        entry = self._unused.pop(id, None)
        if entry and entry.size >= _WORTH_A_COLLECTION:
            asyncio.get_running_loop().call_later(_COLLECT_AFTER, _collect, weakref.ref(entry.mesh))

    def _begin_use(self, id: str, size: int) -> _Entry:
        entry = self._unused.get(id) or _Entry(size)
        if not self._host_memory.take(entry.size):
            raise OutOfMemory(
                f"mesh {id} needs {in_bytes(entry.size)} of the host's memory, and too little is free now"
            )
        self._in_use[id] = self._unused.pop(id, entry)
        return entry

    def _end_use(self, id: str) -> None:
        entry = self._in_use.pop(id)
        self._host_memory.give(entry.size)
        if entry.mesh:
            self._unused[id] = entry
        if entry.size > self._capacity:
            self.drop(id)
        while sum(each.size for each in self._unused.values()) > self._capacity:
            self.drop(next(iter(self._unused)))


def array_bytes(root: object) -> int:
    """Return the bytes of all the arrays that an object holds, in its attributes and containers at any depth."""
    total, seen, pending = 0, dict[int, object](), [root]
    while pending:
        value = pending.pop()
        if isinstance(value, str | type) or id(value) in seen:
            continue
        seen[id(value)] = value
        if isinstance(value, np.ndarray):
            if isinstance(value.base, np.ndarray):
                pending.append(value.base)
            else:
                total += value.nbytes
        elif isinstance(value, tuple | list):
            pending += value
        else:
            pending += (value if isinstance(value, dict) else getattr(value, "__dict__", {})).values()
    return total


def _collect(mesh: Callable[[], object]) -> None:
    """Free a mesh that a deleted simulation still refers to. A full collection may otherwise not come for hours."""
    if mesh() is not None:
        gc.collect()
