"""The simulations that are live, or that failed to come back: creating, finding, restoring and deleting them."""

import asyncio
from collections.abc import Iterator
from contextlib import AsyncExitStack

from ringd.devices import Devices
from ringd.errors import Invalid, QueueFull, stopping
from ringd.limits import Limits
from ringd.store import Store
from ringd.store.disk import new_id
from ringd.store.idempotency import Key
from ringd.store.journal import Journal
from ringd.store.records import Record
from ringd.store.schema import timestamp
from ringd_client.models import Estimate, SimulationInfo, SimulationSpec
from ringd_kernels.engines import ComputeDevice
from ringd_kernels.runtime.device import Device

from .checkpoints import Checkpoints
from .events import Broadcast
from .handle import Computation
from .planning import KernellessRecipe, Planner, Recipe, SimulationPlan
from .poller import Poller
from .recovery import FailedSimulation, Recovery
from .simulation import Shared, Simulation

_LAST_CHECKPOINTS = 6.5  # seconds from `stop`; the supervisor allows the server two more


class Registry:
    def __init__(self, store: Store, devices: Devices, limits: Limits) -> None:
        self._store, self._devices, self._limits = store, devices, limits
        self._simulations: dict[str, Computation | FailedSimulation] = {}
        self._meshes: dict[str, AsyncExitStack] = {}  # each keeps a live simulation's mesh in memory
        self._held: set[str] = set()  # those that their owners release
        self._creating = 0
        self._shared = Shared(store.keys, Poller(), store.sofas, limits)
        self.planner = Planner()
        self._checkpoints = Checkpoints(store, devices.host_memory, limits)
        self._recovery = Recovery(store, devices, self.planner, self._shared)
        self._last_checkpoints: asyncio.Task[None] | None = None  # once the server is stopping

    def __iter__(self) -> Iterator[Computation | FailedSimulation]:
        return iter(self._simulations.values())

    def find(self, id: str) -> Computation | FailedSimulation | None:
        return self._simulations.get(id)

    async def estimate(self, recipe: Recipe, duration: float | None) -> Estimate:
        async with AsyncExitStack() as mesh_use:
            plan = await self._plan(recipe, self._devices.choose(recipe.spec.device), mesh_use, estimating=True)
            return plan.estimate(duration)

    async def create(self, recipe: Recipe, request: str, key: Key | None) -> tuple[Computation, SimulationInfo]:
        """Start a simulation. Return it, and its description as of its creation.

        It is stored together with its `request` and its idempotency `key`, or else nothing is stored.
        """
        if len(self._simulations) + self._creating >= self._limits.simulations:
            raise QueueFull(f"there are {self._limits.simulations} simulations already; delete one", "too_many")
        self._creating += 1
        try:
            async with AsyncExitStack() as undo:
                mesh_use = await undo.enter_async_context(AsyncExitStack())
                simulation = await self._start(recipe, undo, mesh_use)
                self._require_serving()
                simulation.stamp(timestamp())
                info = recipe.describe(simulation.describe())
                backend = self._devices.choose(info.device).backend.description.backend
                spec, first_info = recipe.stored_spec(), info.model_dump_json()
                undo.callback(self._store.records.withdraw, info.id, key)
                await self._store.records.add(Record(info.id, recipe.kind, backend, spec, first_info, request), key)
                self._require_serving()
                undo.pop_all()
        finally:
            self._creating -= 1
        self._admit(simulation, recipe, mesh_use)
        self._release(simulation)
        return simulation, info

    async def delete(self, simulation: Computation | FailedSimulation) -> None:
        record = self._store.records.find(simulation.id)
        self._store.records.delete(simulation.id)
        await self.retire(simulation)
        for mesh in record.mesh_ids if record else ():
            await self._store.meshes.release(mesh)

    async def retire(self, simulation: Computation | FailedSimulation) -> None:
        """Free a simulation's kernel, memory and files. Its record stays, and so does its hold on its mesh."""
        del self._simulations[simulation.id]
        await self._unload(simulation)
        await self._store.records.discard(simulation.id)

    def check_limits(self, spec: SimulationSpec) -> None:
        if len(spec.receivers) > self._limits.receivers:
            raise Invalid(f"receivers: should have at most {self._limits.receivers} items; got {len(spec.receivers)}")

    async def _unload(self, simulation: Computation | FailedSimulation) -> None:
        self._held.discard(simulation.id)
        if isinstance(simulation, Simulation):
            self._checkpoints.remove(simulation)
        if isinstance(simulation, Computation):
            async with self._meshes.pop(simulation.id):
                await simulation.close()
            simulation.journal.close()

    async def _start(self, recipe: Recipe, undo: AsyncExitStack, mesh_use: AsyncExitStack) -> Computation:
        simulation: Computation
        if isinstance(recipe, KernellessRecipe):
            await mesh_use.enter_async_context(self._store.meshes.room_of(recipe.spec))
            simulation = recipe.start(await self._new_journal(recipe, undo))
        else:
            with self._devices.placing(recipe.spec.device) as device:
                plan = await self._plan(recipe, device, mesh_use)
                await plan.build()
                simulation = await Simulation.start(plan, await self._new_journal(recipe, undo), self._shared)
        undo.push_async_callback(simulation.close)
        return simulation

    async def _new_journal(self, recipe: Recipe, undo: AsyncExitStack) -> Journal:
        """Make a new simulation's place in the store, and hold its mesh and SOFA files there."""
        id, store = new_id(), self._store
        for mesh in recipe.spec.mesh_ids:
            store.meshes.hold(mesh)
            undo.push_async_callback(store.meshes.release, mesh)
        store.sofas.keep_for(id, recipe.spec.sofa_ids)
        undo.push_async_callback(store.sofas.release_all, id)
        undo.push_async_callback(store.records.discard, id)
        journal = await store.records.new_journal(id)
        undo.callback(journal.close)
        return journal

    async def _plan(
        self, recipe: Recipe, device: ComputeDevice, mesh_use: AsyncExitStack, *, estimating: bool = False
    ) -> SimulationPlan:
        self.check_limits(recipe.spec)
        mesh = await mesh_use.enter_async_context(self._store.meshes.room_of(recipe.spec))
        sofas = await self._store.sofas.patterns(recipe.spec.sofa_ids)
        return await self.planner.plan(recipe, mesh, device, sofas=sofas, estimating=estimating)

    def _admit(self, simulation: Computation | FailedSimulation, recipe: Recipe, mesh_use: AsyncExitStack) -> None:
        self._simulations[simulation.id] = simulation
        if isinstance(simulation, Simulation):
            self._checkpoints.add(simulation)
        if isinstance(simulation, Computation):
            self._meshes[simulation.id] = mesh_use
            self._store.meshes.cache.measure(simulation.spec.mesh)
        if not recipe.starts_by_itself:
            self._held.add(simulation.id)

    def _release(self, simulation: Computation) -> None:
        if simulation.id not in self._held:
            simulation.release()

    def _require_serving(self) -> None:
        if self._last_checkpoints:
            raise stopping()

    def _live(self) -> list[Computation]:
        return [simulation for simulation in list(self._simulations.values()) if isinstance(simulation, Computation)]

    # Starting and stopping.

    async def restore(self, record: Record, recipe: Recipe, *, after_fault: bool) -> Computation | FailedSimulation:
        """Bring back a stored simulation. It takes no new step until `resume`."""
        mesh_use = AsyncExitStack()
        simulation = await self._recovery.restore(record, recipe, mesh_use, after_fault=after_fault)
        self._admit(simulation, recipe, mesh_use)
        return simulation

    async def retry(self, record: Record, recipe: Recipe) -> Computation | FailedSimulation:
        """Bring back a failed simulation, and let its runs go on. Nobody may delete or retry it meanwhile."""
        failed = self._simulations[record.id]
        if isinstance(failed, Computation):
            cause = failed.describe().error or ""
            self._simulations[record.id] = FailedSimulation(record, failed.step, cause, Broadcast(self._limits))
            await self._unload(failed)
        mesh_use = AsyncExitStack()
        simulation = await self._recovery.retry(record, recipe, mesh_use)
        self._admit(simulation, recipe, mesh_use)
        if isinstance(simulation, Computation):
            if self._last_checkpoints:
                simulation.stop()
                raise stopping()
            self._release(simulation)
        return simulation

    def resume(self) -> None:
        """Let the restored runs go on."""
        for simulation in self._live():
            self._release(simulation)
        self._checkpoints.start()

    def blame(self, device: Device) -> bool:
        """Count a device's failure against the simulation whose kernel caused it, and return whether one is known.

        This runs on the device's thread.
        """
        simulations = (each for each in self._live() if isinstance(each, Simulation))
        journal = next((simulation.journal for simulation in simulations if simulation.has_broken(device)), None)
        if device.culprit and (journal := journal or self._recovery.journal):
            journal.blame()
        return journal is not None

    def stop(self) -> None:
        """Stop every simulation, and begin their last checkpoints."""
        for simulation in self._live():
            simulation.stop()
        self._last_checkpoints = asyncio.create_task(self._checkpoints.finish(_LAST_CHECKPOINTS))

    async def close(self) -> None:
        """Wait for the checkpoints that `stop` began, and then let go of the meshes."""
        assert self._last_checkpoints
        await self._last_checkpoints
        for mesh_use in list(self._meshes.values()):
            await mesh_use.aclose()
