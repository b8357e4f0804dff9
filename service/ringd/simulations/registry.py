"""All that a daemon has, and among it the simulations: creating, finding, deleting and recovering them."""

import asyncio
import json
import logging
import time
import uuid
from collections.abc import Iterator
from contextlib import AsyncExitStack

from ringd import limits
from ringd.devices import Devices
from ringd.errors import Invalid, NotFound, QueueFull, stopping
from ringd.store import Record, Store
from ringd.store.idempotency import Key
from ringd.store.meshes import Meshes
from ringd_client.models import Estimate, EstimateSpec, SimulationInfo, SimulationSpec
from ringd_kernels.engines import ComputeDevice
from ringd_kernels.fdtd.actor import spawn
from ringd_kernels.runtime.device import Device

from .checkpoints import Checkpoints
from .planning import SimulationPlan, make_plan
from .poller import Poller
from .recovery import FailedSimulation, Recovery
from .simulation import Simulation

log = logging.getLogger("ringd.store")

_LAST_CHECKPOINTS = 6.5  # seconds from `stop`; the supervisor allows the server two more


class Registry:
    def __init__(self, store: Store, devices: Devices, meshes: Meshes) -> None:
        self._store, self._devices, self._meshes = store, devices, meshes
        self._simulations: dict[str, Simulation | FailedSimulation] = {}
        self._creating = 0
        self._poller = Poller()
        self._checkpoints = Checkpoints(store, devices.host_memory)
        self._finishing: asyncio.Task[None] | None = None
        self._recovery = Recovery(store, devices, meshes, self._poller)

    def __iter__(self) -> Iterator[Simulation | FailedSimulation]:
        return iter(self._simulations.values())

    def find(self, id: str) -> Simulation | FailedSimulation:
        if id not in self._simulations:
            raise NotFound(f"there is no simulation {id[:64]!r}; GET /v1/simulations lists them")
        return self._simulations[id]

    def get(self, id: str) -> Simulation:
        """One that can take commands and give results."""
        simulation = self.find(id)
        if isinstance(simulation, FailedSimulation):
            raise simulation.refusal.anew()
        return simulation

    async def estimate(self, spec: EstimateSpec) -> Estimate:
        return (await self._plan(spec, self._devices.choose(spec.device))).estimate(spec.duration)

    async def create(self, spec: SimulationSpec, key: Key | None = None) -> SimulationInfo:
        """The simulation lasts, and the answer with it under `key`, or else nothing does."""
        if len(self._simulations) + self._creating >= limits.current.simulations:
            raise QueueFull(f"there are {limits.current.simulations} simulations already; delete one", "too_many")
        self._creating += 1
        try:
            async with AsyncExitStack() as undo:
                simulation = await self._start(spec, undo)
                if self._finishing:
                    raise stopping()
                info, backend = simulation.describe(), simulation.actor.device.backend.description.backend
                self._store.add(
                    Record(info.id, simulation.kind, backend, spec.model_dump_json(), info.model_dump_json()), key
                )
                undo.pop_all()
        finally:
            self._creating -= 1
        self._admit(simulation)
        simulation.release()
        return info

    async def delete(self, id: str) -> None:
        simulation = self.find(id)
        self._store.delete(id)
        del self._simulations[id]
        if isinstance(simulation, Simulation):
            self._checkpoints.remove(simulation)
            await simulation.close()
            simulation.journal.close()
        await self._store.discard(id)
        await self._meshes.let_go(simulation.describe().mesh)

    async def _start(self, spec: SimulationSpec, undo: AsyncExitStack) -> Simulation:
        id = uuid.uuid4().hex[:16]
        self._meshes.hold(spec.mesh)
        if spec.mesh:
            undo.push_async_callback(self._meshes.let_go, spec.mesh)
        with self._devices.placing(spec.device) as device:
            plan = await self._plan(spec, device)
            plan.require_room()
            await asyncio.to_thread(plan.fdtd.build)
            undo.push_async_callback(self._store.discard, id)
            journal = await self._store.new_journal(id)
            undo.callback(journal.close)
            actor = await asyncio.wrap_future(spawn(device, plan.fdtd))
        simulation = Simulation(plan, actor, journal, self._store.keys, self._poller)
        undo.push_async_callback(simulation.close)
        await simulation.dispatcher.excite()
        return simulation

    async def _plan(self, spec: SimulationSpec, device: ComputeDevice) -> SimulationPlan:
        if len(spec.receivers) > limits.current.receivers:
            raise Invalid(f"receivers: should have at most {limits.current.receivers} items; got {len(spec.receivers)}")
        return await make_plan(spec, self._meshes.get(spec.mesh) if spec.mesh else None, device)

    def _admit(self, simulation: Simulation | FailedSimulation) -> None:
        self._simulations[simulation.id] = simulation
        if isinstance(simulation, Simulation):
            self._checkpoints.add(simulation)

    def _live(self) -> list[Simulation]:
        return [simulation for simulation in list(self._simulations.values()) if isinstance(simulation, Simulation)]

    # Starting and stopping.

    async def recover(self, *, after_fault: bool) -> None:
        """Restore what the store holds, one simulation at a time, and then let the runs go on."""
        began, records = time.monotonic(), self._store.records()
        if records:
            log.info("restoring %d simulations", len(records))
        await self._meshes.recover()
        for record in records:
            self._meshes.hold(json.loads(record.spec)["mesh"])
        await self._store.sweep(self._meshes.held)
        for record in records:
            self._admit(await self._recovery.restore(record, after_fault=after_fault))
        if records:
            log.info(
                "restored %d of %d simulations in %.1f s", len(self._live()), len(records), time.monotonic() - began
            )
        for simulation in self._live():
            simulation.release()
        self._checkpoints.start()

    def blame(self, device: Device) -> None:
        """Count a device's failure against the simulation that was at work on it. This runs on the device's thread."""
        resident = device.resident
        at_work = resident if resident and (resident.has_steps or resident.has_commands) else None
        journals = [simulation.journal for simulation in self._live() if simulation.actor is at_work]
        for journal in [self._recovery.journal] if self._recovery.journal else journals:
            journal.blame()

    def stop(self) -> None:
        for simulation in self._live():
            simulation.stop(stopping())
        self._finishing = asyncio.create_task(self._checkpoints.finish(_LAST_CHECKPOINTS))

    async def close(self) -> None:
        assert self._finishing
        await self._finishing
