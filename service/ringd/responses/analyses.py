"""Works out the results of completed responses: off the event loop, and a few at a time."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from ringd.acoustics.impulse_response import ImpulseResponse
from ringd.simulations.handle import Reserve

from .response import Response

T = TypeVar("T")

_AT_ONCE = 2  # each holds a whole recording in memory


@dataclass
class _Cached:
    computing: asyncio.Lock = field(default_factory=asyncio.Lock)
    result: Any = None


class Analyses:
    def __init__(self) -> None:
        self._slots = asyncio.Semaphore(_AT_ONCE)
        self._cache: WeakKeyDictionary[Response, dict[object, _Cached]] = WeakKeyDictionary()

    async def compute(
        self, response: Response, rows: Sequence[int], work: Callable[[ImpulseResponse], T], reserve: Reserve
    ) -> T:
        """Wait for a response to complete, and return what `work` makes of those of its receivers."""
        response = await response.completed(wait=True)
        async with self._slots:
            _, recording = await response.read_receivers(0, None, reserve)
            return await asyncio.to_thread(
                lambda: work(ImpulseResponse(response.spec, response.lattice, recording, rows))
            )

    async def cached(self, response: Response, work: Callable[[ImpulseResponse], T], reserve: Reserve) -> T:
        """Like `compute` for all the receivers, but reuse the result for as long as the response stays open."""
        response = await response.completed(wait=True)
        entry = self._cache.setdefault(response, {}).setdefault(work, _Cached())
        async with entry.computing:
            if entry.result is None:
                entry.result = await self.compute(response, range(len(response.spec.receivers)), work, reserve)
        result: T = entry.result
        return result
