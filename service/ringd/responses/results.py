"""The work on completed responses: off the event loop, a few at a time, and kept where the result is small."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from ringd.acoustics.impulse_response import ImpulseResponse
from ringd.batches.executor import MemoryReservation
from ringd.errors import Conflict
from ringd.simulations.simulation import Simulation
from ringd_client.models import ResponseSpec

T = TypeVar("T")

_AT_ONCE = 2  # each holds a whole recording in memory


def response_spec(simulation: Simulation) -> ResponseSpec:
    if not isinstance(simulation.spec, ResponseSpec):
        raise Conflict(f"simulation {simulation.id} is not an impulse response; POST /v1/responses starts one")
    return simulation.spec


@dataclass
class _Kept:
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    result: Any = None


class Analyses:
    def __init__(self) -> None:
        self._turns = asyncio.Semaphore(_AT_ONCE)
        self._kept: WeakKeyDictionary[Simulation, dict[object, _Kept]] = WeakKeyDictionary()

    async def compute(
        self,
        simulation: Simulation,
        rows: Sequence[int],
        work: Callable[[ImpulseResponse], T],
        reservation: MemoryReservation,
    ) -> T:
        """`work` on the response at those of its receivers, once it has completed."""
        await simulation.completion(wait=True)
        async with self._turns:
            _, recording = await simulation.read_receivers(0, None, reservation.add)
            spec, lattice = response_spec(simulation), simulation.room.lattice
            return await asyncio.to_thread(lambda: work(ImpulseResponse(spec, lattice, recording, rows)))

    async def kept(
        self, simulation: Simulation, work: Callable[[ImpulseResponse], T], reservation: MemoryReservation
    ) -> T:
        """`work` on all the receivers, done once for as long as the simulation lives."""
        entry = self._kept.setdefault(simulation, {}).setdefault(work, _Kept())
        async with entry.turn:
            if entry.result is None:
                entry.result = await self.compute(simulation, range(len(simulation.spec.receivers)), work, reservation)
        result: T = entry.result
        return result
