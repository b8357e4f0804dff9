"""Works out the results of completed responses: off the event loop, and a few at a time."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from ringd.acoustics.hybrid import HybridResponse
from ringd.acoustics.measures.reverberation import Enclosure
from ringd.acoustics.response import RoomResponse
from ringd.acoustics.waves.impulse_response import ImpulseResponse
from ringd.acoustics.waves.lattice import max_frequency
from ringd.batches.executor import Batches
from ringd.direction.aimed import Sofas
from ringd.simulations.handle import Reserve
from ringd.store import Store
from ringd.store.disk import Corrupt
from ringd_client.models import ResponseSpec

from .rays.plan import measure_enclosure
from .response import Response

T = TypeVar("T")

_AT_ONCE = 2  # each holds a whole recording in memory


@dataclass
class _Cached:
    computing: asyncio.Lock = field(default_factory=asyncio.Lock)
    result: Any = None


class Analyses:
    def __init__(self, store: Store, threads: Batches) -> None:
        self._meshes, self._sofas, self._threads = store.meshes, store.sofas, threads
        self._slots = asyncio.Semaphore(_AT_ONCE)
        self._cache: WeakKeyDictionary[Response, dict[object, _Cached]] = WeakKeyDictionary()

    async def compute(
        self,
        response: Response,
        rows: Sequence[int],
        work: Callable[[RoomResponse], T],
        reserve: Reserve,
        *,
        measured: bool = False,
    ) -> T:
        """Wait for a response to complete, and apply `work` to the receivers whose numbers are in `rows`.

        A `wave` response gets its `enclosure` only if `measured` is true, since that is slow for a large mesh.
        """
        response = await response.completed(wait=True)
        async with self._slots:
            return await self._threads.run(work, await self._open(response, rows, reserve, measured))

    async def cached(self, response: Response, work: Callable[[RoomResponse], T], reserve: Reserve) -> T:
        """Like `compute` for all the receivers, but reuse the result for as long as the response stays open."""
        response = await response.completed(wait=True)
        entry = self._cache.setdefault(response, {}).setdefault(work, _Cached())
        async with entry.computing:
            if entry.result is None:
                entry.result = await self.compute(
                    response, range(len(response.spec.receivers)), work, reserve, measured=True
                )
        result: T = entry.result
        return result

    async def _open(self, response: Response, rows: Sequence[int], reserve: Reserve, measured: bool) -> RoomResponse:
        spec = response.spec
        sofas = await self._sofas.patterns(spec.sofa_ids, response.id)
        if spec.method == "wave":
            return await self._waves(response, rows, sofas, reserve, await self._measure(spec) if measured else None)
        rays = await response.read_rays(rows, sofas, reserve)
        reserve(rays.working_bytes, "making the samples")
        if spec.method == "geometric":
            return rays
        return HybridResponse(await self._waves(response, rows, sofas, reserve, None), rays, max_frequency(spec))

    @staticmethod
    async def _waves(
        response: Response, rows: Sequence[int], sofas: Sofas, reserve: Reserve, enclosure: Enclosure | None
    ) -> ImpulseResponse:
        spec, recording = response.spec, await response.read_rows(reserve)
        waves = await asyncio.to_thread(ImpulseResponse, spec, response.lattice, recording, rows, enclosure, sofas)
        reserve(waves.working_bytes, "decoding the channels")
        return waves

    async def _measure(self, spec: ResponseSpec) -> Enclosure | None:
        """Measure a response's room. If its mesh is lost, its other figures can still be had."""
        with suppress(Corrupt):
            async with self._meshes.room_of(spec, deleted_too=True) as mesh:
                return await asyncio.to_thread(measure_enclosure, spec, mesh)
        return None
