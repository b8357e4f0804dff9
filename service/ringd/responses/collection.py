"""A server's impulse responses: starting them, storing their results, opening those again, and deleting them."""

import asyncio
import json
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from weakref import WeakValueDictionary

from ringd.errors import ApiError, NotFound, QueueFull, StorageFull
from ringd.limits import Limits
from ringd.simulations.events import Broadcast
from ringd.simulations.host_memory import borrowing
from ringd.simulations.registry import Registry
from ringd.simulations.simulation import Simulation
from ringd.simulations.state import State
from ringd.store import Store
from ringd.store.idempotency import Key
from ringd.store.records import Record
from ringd_client.models import Completed, ResponseSpec, SimulationInfo
from ringd_kernels.errors import KernelError
from ringd_kernels.util.host import MemoryBudget

from .analyses import Analyses
from .recipe import ResponseRecipe
from .running import RunningResponse
from .stored import StoredResponse, collect, result_bytes

_RECENT = 16  # stored responses that stay open, with their analyses, after their last use
_STORED_AT_ONCE = 4  # each needs a copy of its field in the host's memory


class Responses:
    def __init__(self, store: Store, simulations: Registry, host_memory: MemoryBudget, limits: Limits) -> None:
        self.analyses = Analyses()
        self._store, self._simulations, self._host_memory, self._limits = store, simulations, host_memory, limits
        self._count = store.results.states.total()  # with those that are starting, running or failed
        self._running: dict[str, RunningResponse] = {}
        self._open: WeakValueDictionary[str, StoredResponse] = WeakValueDictionary()
        self._recent: deque[StoredResponse] = deque(maxlen=_RECENT)
        self._storing = asyncio.Semaphore(_STORED_AT_ONCE)

    def running(self, id: str) -> RunningResponse | None:
        return self._running.get(id)

    def stored(self, id: str) -> StoredResponse | None:
        """Open a stored response. Everyone who uses it at the same time gets the same object."""
        if not (response := self._open.get(id)):
            if not (response := self._load(id, Broadcast(self._limits))):
                return None
            response.events.publish(response.ending)
            if response.state == State.TERMINATED:
                response.events.close()
        self._forget(response)
        self._recent.append(response)
        return response

    async def create(self, spec: ResponseSpec, request: str, key: Key | None) -> SimulationInfo:
        """Start a response, and return how it read at first."""
        if self._count >= self._limits.responses:
            raise QueueFull(f"there are {self._limits.responses} responses already; delete one", "too_many")
        self._count += 1
        try:
            simulation, info = await self._simulations.create(ResponseRecipe(spec), request, key)
        except BaseException:
            self._count -= 1
            raise
        self._follow(simulation, spec)
        return info

    async def restore(self, record: Record, *, after_fault: bool) -> None:
        """Bring back a response that has no result. If it has taken all its steps, store its result now."""
        spec = ResponseSpec.model_validate(json.loads(record.spec))
        simulation = await self._simulations.restore(record, ResponseRecipe(spec), after_fault=after_fault)
        self._count += 1
        if isinstance(simulation, Simulation):
            with suppress(ApiError):  # which says that it has not completed
                await self._follow(simulation, spec).completed(wait=False)

    async def retry(self, record: Record) -> None:
        """Bring back a response that has failed."""
        spec = ResponseSpec.model_validate(json.loads(record.spec))
        simulation = await self._simulations.retry(record, ResponseRecipe(spec))
        if isinstance(simulation, Simulation):
            self._follow(simulation, spec)

    async def delete(self, id: str) -> None:
        """Delete a response in any state."""
        if running := self._running.get(id):
            await running.settled()
        if simulation := self._simulations.find(id):
            with self._deleting(id):
                await self._simulations.delete(simulation)
            return
        if not (stored := self.stored(id)):
            raise NotFound(f"simulation {id} was deleted")
        self._store.results.delete(id)
        self._count -= 1
        del self._open[id]
        self._forget(stored)
        stored.close()
        await self._store.results.discard(id)
        await self._store.meshes.release(stored.spec.mesh)

    def stop(self) -> None:
        """End the streams of the stored responses. Those that are running stop with their simulations."""
        for response in list(self._open.values()):
            response.stop()

    async def close(self) -> None:
        """Wait for any result that is being stored."""
        for running in list(self._running.values()):
            await running.settled()

    @contextmanager
    def _deleting(self, id: str) -> Iterator[None]:
        """Stop counting a response that has no result, and count it again if its deletion cannot be stored."""
        running = self._running.pop(id, None)
        self._count -= 1
        try:
            yield
        except StorageFull:
            self._count += 1
            if running:
                self._running[id] = running
            raise

    def _follow(self, simulation: Simulation, spec: ResponseSpec) -> RunningResponse:
        running = RunningResponse(simulation, spec, Broadcast(self._limits), self._store.keys, self._store_result)
        self._running[simulation.id] = running
        return running

    async def _store_result(self, running: RunningResponse, ending: Completed) -> StoredResponse:
        simulation, spec = running.simulation, running.spec
        self._store.disk.require(result_bytes(spec, running.lattice, running.step), "the result")
        async with self._storing:
            with borrowing(self._host_memory) as reserve:
                archive = await collect(simulation, spec, reserve)
                state = State.TERMINATED if simulation.state == State.TERMINATED else State.COMPLETED
                info = simulation.describe().model_copy(update={"state": state.value, "resident": False})
                await self._store.results.add(info, archive, ending.model_dump_json())
                del archive
        stored = self._load(running.id, running.events)
        assert stored
        simulation.events.relay = None
        with suppress(KernelError):  # its device has failed, and the result is safe all the same
            await self._simulations.retire(simulation)
        del self._running[running.id]
        return stored

    def _load(self, id: str, events: Broadcast) -> StoredResponse | None:
        ending = self._store.results.ending(id)
        record = self._store.records.find(id) if ending else None
        if not (ending and record):
            return None
        response = self._open[id] = StoredResponse(record, ending, self._store, events)
        return response

    def _forget(self, response: StoredResponse) -> None:
        with suppress(ValueError):
            self._recent.remove(response)
