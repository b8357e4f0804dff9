"""The simulations that have a kernel, or that failed to get one back: creating, finding, restoring and deleting."""

import asyncio
from collections.abc import Iterator
from contextlib import AsyncExitStack

from ringd.devices import Devices
from ringd.errors import Invalid, QueueFull, stopping
from ringd.limits import Limits
from ringd.store import Store
from ringd.store.disk import new_id
from ringd.store.idempotency import Key
from ringd.store.records import Record
from ringd.store.schema import timestamp
from ringd_client.models import Estimate, SimulationInfo
from ringd_kernels.engines import ComputeDevice
from ringd_kernels.runtime.device import Device

from .checkpoints import Checkpoints
from .planning import Planner, Recipe, SimulationPlan
from .poller import Poller
from .recovery import FailedSimulation, Recovery
from .simulation import Shared, Simulation

_LAST_CHECKPOINTS = 6.5  # seconds from `stop`; the supervisor allows the server two more


class Registry:
    def __init__(self, store: Store, devices: Devices, limits: Limits) -> None:
        self._store, self._devices, self._limits = store, devices, limits
        self._simulations: dict[str, Simulation | FailedSimulation] = {}
        self._meshes: dict[str, AsyncExitStack] = {}  # each keeps a live simulation's mesh in memory
        self._creating = 0
        self._shared = Shared(store.keys, Poller(), limits)
        self._planner = Planner()
        self._checkpoints = Checkpoints(store, devices.host_memory, limits)
        self._recovery = Recovery(store, devices, self._planner, self._shared)
        self._last_checkpoints: asyncio.Task[None] | None = None  # once the server is stopping

    def __iter__(self) -> Iterator[Simulation | FailedSimulation]:
        return iter(self._simulations.values())

    def find(self, id: str) -> Simulation | FailedSimulation | None:
        return self._simulations.get(id)

    async def estimate(self, recipe: Recipe, duration: float | None) -> Estimate:
        async with AsyncExitStack() as mesh_use:
            plan = await self._plan(recipe, self._devices.choose(recipe.spec.device), mesh_use, estimating=True)
            return plan.estimate(duration)

    async def create(self, recipe: Recipe, request: str, key: Key | None) -> tuple[Simulation, SimulationInfo]:
        """Start a simulation. Return it, and how it read at first.

        It is stored together with its `request` and its idempotency `key`, or else nothing is stored.
        """
        if len(self._simulations) + self._creating >= self._limits.simulations:
            raise QueueFull(f"there are {self._limits.simulations} simulations already; delete one", "too_many")
        self._creating += 1
        try:
            async with AsyncExitStack() as undo:
                mesh_use = await undo.enter_async_context(AsyncExitStack())
                plan, simulation = await self._start(recipe, undo, mesh_use)
                self._require_serving()
                simulation.created_at = timestamp()
                info, backend = simulation.describe(), plan.device.backend.description.backend
                spec, first_info = recipe.spec.model_dump_json(), info.model_dump_json()
                undo.callback(self._store.records.withdraw, info.id, key)
                await self._store.records.add(Record(info.id, recipe.kind, backend, spec, first_info, request), key)
                self._require_serving()
                undo.pop_all()
        finally:
            self._creating -= 1
        self._admit(simulation, mesh_use)
        simulation.release()
        return simulation, info

    async def delete(self, simulation: Simulation | FailedSimulation) -> None:
        mesh = simulation.describe().mesh
        self._store.records.delete(simulation.id)
        await self.retire(simulation)
        await self._store.meshes.release(mesh)

    async def retire(self, simulation: Simulation | FailedSimulation) -> None:
        """Free a simulation's kernel, memory and files. Its record stays, and so does its hold on its mesh."""
        del self._simulations[simulation.id]
        if isinstance(simulation, Simulation):
            self._checkpoints.remove(simulation)
            async with self._meshes.pop(simulation.id):
                await simulation.close()
            simulation.journal.close()
        await self._store.records.discard(simulation.id)

    async def _start(
        self, recipe: Recipe, undo: AsyncExitStack, mesh_use: AsyncExitStack
    ) -> tuple[SimulationPlan, Simulation]:
        id, store = new_id(), self._store
        with self._devices.placing(recipe.spec.device) as device:
            plan = await self._plan(recipe, device, mesh_use)
            store.meshes.hold(recipe.spec.mesh)
            undo.push_async_callback(store.meshes.release, recipe.spec.mesh)
            await plan.build()
            undo.push_async_callback(store.records.discard, id)
            journal = await store.records.new_journal(id)
            undo.callback(journal.close)
            simulation = await Simulation.start(plan, journal, self._shared)
        undo.push_async_callback(simulation.close)
        return plan, simulation

    async def _plan(
        self, recipe: Recipe, device: ComputeDevice, mesh_use: AsyncExitStack, *, estimating: bool = False
    ) -> SimulationPlan:
        spec = recipe.spec
        if len(spec.receivers) > self._limits.receivers:
            raise Invalid(f"receivers: should have at most {self._limits.receivers} items; got {len(spec.receivers)}")
        mesh = await mesh_use.enter_async_context(self._store.meshes.using(spec.mesh))
        return await self._planner.plan(recipe, mesh, device, estimating=estimating)

    def _admit(self, simulation: Simulation | FailedSimulation, mesh_use: AsyncExitStack) -> None:
        self._simulations[simulation.id] = simulation
        if isinstance(simulation, Simulation):
            self._checkpoints.add(simulation)
            self._meshes[simulation.id] = mesh_use
            self._store.meshes.cache.measure(simulation.spec.mesh)

    def _require_serving(self) -> None:
        if self._last_checkpoints:
            raise stopping()

    def _live(self) -> list[Simulation]:
        return [simulation for simulation in list(self._simulations.values()) if isinstance(simulation, Simulation)]

    # Starting and stopping.

    async def restore(self, record: Record, recipe: Recipe, *, after_fault: bool) -> Simulation | FailedSimulation:
        """Bring back a stored simulation. It takes no new step until `resume`."""
        mesh_use = AsyncExitStack()
        simulation = await self._recovery.restore(record, recipe, mesh_use, after_fault=after_fault)
        self._admit(simulation, mesh_use)
        return simulation

    async def retry(self, record: Record, recipe: Recipe) -> Simulation | FailedSimulation:
        """Bring back a failed simulation, and let its runs go on. Nobody may delete or retry it meanwhile."""
        mesh_use = AsyncExitStack()
        simulation = await self._recovery.retry(record, recipe, mesh_use)
        self._admit(simulation, mesh_use)
        if isinstance(simulation, Simulation):
            if self._last_checkpoints:
                simulation.stop()
                raise stopping()
            simulation.release()
        return simulation

    def resume(self) -> None:
        """Let the restored runs go on."""
        for simulation in self._live():
            simulation.release()
        self._checkpoints.start()

    def blame(self, device: Device) -> bool:
        """Count a device's failure against the simulation whose kernel caused it, and return whether one is known.

        This runs on the device's thread.
        """
        journal = next((simulation.journal for simulation in self._live() if simulation.has_broken(device)), None)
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
