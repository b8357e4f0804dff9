"""A server's impulse responses: starting them, storing their results, opening those again, and deleting them."""

import asyncio
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from weakref import WeakValueDictionary

from ringd.batches.executor import Batches
from ringd.devices import Devices
from ringd.errors import ApiError, NotFound, QueueFull, StorageFull
from ringd.limits import Limits
from ringd.simulations.events import Broadcast
from ringd.simulations.handle import Computation
from ringd.simulations.host_memory import borrowing
from ringd.simulations.registry import Registry
from ringd.simulations.state import State
from ringd.store import Store
from ringd.store.idempotency import Key
from ringd.store.npz import Archive
from ringd.store.records import Record
from ringd_client.models import Completed, ResponseSpec, SimulationInfo
from ringd_kernels.errors import KernelError

from .analyses import Analyses
from .launch import Launcher
from .rays.plan import RayPlan
from .recipe import ResponseRecipe
from .running import RunningResponse
from .stored import StoredResponse, collect, collected_bytes

_RECENT = 16  # stored responses that stay open, with their analyses, after their last use
_STORED_AT_ONCE = 4  # each needs a copy of its field in the host's memory


class Responses:
    def __init__(self, store: Store, simulations: Registry, devices: Devices, threads: Batches, limits: Limits) -> None:
        self.analyses = Analyses(store, threads)
        self.launcher = Launcher(store, simulations, devices, threads, limits)
        self._store, self._simulations, self._limits = store, simulations, limits
        self._host_memory = devices.host_memory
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
        """Start a response, and return its description as of its creation."""
        if self._count >= self._limits.responses:
            raise QueueFull(f"there are {self._limits.responses} responses already; delete one", "too_many")
        self._count += 1
        try:
            recipe, plan = await self.launcher.new_recipe(spec)
            computation, info = await self._simulations.create(recipe, request, key)
        except BaseException:
            self._count -= 1
            raise
        self._follow(computation, recipe, plan).release()
        return info

    async def restore(self, record: Record, *, after_fault: bool) -> None:
        """Bring back a response that has no result. It does no new work until `resume`."""
        recipe = self.launcher.stored_recipe(record)
        computation = await self._simulations.restore(record, recipe, after_fault=after_fault)
        self._count += 1
        if isinstance(computation, Computation):
            running = self._follow(computation, recipe)
            if running.spec.method == "wave":  # one that has all its steps frees its memory before the next needs it
                with suppress(ApiError):  # which says that it has not completed
                    await running.completed(wait=False)

    def resume(self) -> None:
        """Let the restored responses go on."""
        for running in list(self._running.values()):
            running.release()

    async def retry(self, record: Record) -> None:
        """Bring back a response that has failed."""
        self._running.pop(record.id, None)
        recipe = self.launcher.stored_recipe(record)
        computation = await self._simulations.retry(record, recipe)
        if isinstance(computation, Computation):
            self._follow(computation, recipe).release()

    async def delete(self, id: str) -> None:
        """Delete a response in any state."""
        if running := self._running.get(id):
            await running.settled()
        if computation := self._simulations.find(id):
            with self._deleting(id):
                await self._simulations.delete(computation)
            if running:
                await running.finish()
            return
        if not (stored := self.stored(id)):
            raise NotFound(f"simulation {id} was deleted")
        self._store.results.delete(id)
        self._count -= 1
        del self._open[id]
        self._forget(stored)
        await stored.close()
        await self._store.results.discard(id)
        for mesh in stored.spec.mesh_ids:
            await self._store.meshes.release(mesh)

    def stop(self) -> None:
        """End the streams of the stored responses. Those that are running stop with their simulations."""
        for response in list(self._open.values()):
            response.stop()

    async def close(self) -> None:
        """Wait for any result or checkpoint that is being stored."""
        for running in list(self._running.values()):
            await running.finish()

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

    def _follow(self, computation: Computation, recipe: ResponseRecipe, plan: RayPlan | None = None) -> RunningResponse:
        rays = None if recipe.spec.method == "wave" else self.launcher.ray_job(computation, recipe.spec, plan)
        events, keys = Broadcast(self._limits), self._store.keys
        running = self._running[computation.id] = RunningResponse(
            computation, recipe, rays, events, keys, self._store_result
        )
        return running

    async def _store_result(self, running: RunningResponse, ending: Completed) -> StoredResponse:
        computation, rays = running.computation, running.traced.archive if running.traced else Archive({}, {})
        size = collected_bytes(computation, running.spec) + sum(array.nbytes for array in rays.arrays.values())
        self._store.disk.require(size, "the result")
        async with self._storing:
            with borrowing(self._host_memory) as reserve:
                metadata, arrays = await collect(computation, running.spec, reserve)
                state = State.TERMINATED if computation.state == State.TERMINATED else State.COMPLETED
                final = {"state": state.value, "resident": False, "progress": 1.0}
                await self._store.results.add(
                    running.describe_solvers().model_copy(update=final),
                    Archive(metadata | rays.metadata, arrays | rays.arrays),
                    ending.model_dump_json(),
                    running.spec.mesh_ids,
                )
                del arrays
        stored = self._load(running.id, running.events)
        assert stored
        computation.events.relay = None
        with suppress(KernelError):  # its device has failed, and the result is safe all the same
            await self._simulations.retire(computation)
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
