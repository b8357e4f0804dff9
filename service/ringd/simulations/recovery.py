"""Brings a stored simulation back: its checkpoint, then each later command at its step, then the steps that were shown.

A run is deterministic, so that is the very state that was lost.
"""

import asyncio
import json
import logging
from contextlib import AbstractContextManager
from dataclasses import replace

from ringd.devices import Devices
from ringd.errors import EXPECTED, Conflict, as_api_error
from ringd.store import Record, Store
from ringd.store.disk import Corrupt
from ringd.store.journal import Journal
from ringd.store.meshes import Meshes
from ringd_client import models
from ringd_kernels.fdtd.actor import spawn
from ringd_kernels.fdtd.limits import MAX_STEP
from ringd_kernels.fdtd.snapshot import Snapshot
from ringd_kernels.runtime.device import Device

from .events import Broadcast, Subscription
from .planning import make_plan
from .poller import Poller
from .simulation import Simulation

log = logging.getLogger("ringd.store")

_SPECS: dict[str, type[models.SimulationSpec]] = {"simulation": models.SimulationSpec, "response": models.ResponseSpec}
_MOST_FAULTS = 2
_TRIAL_BURSTS = 20
_MOST_RESTORES = 5  # that end with the process. An operator's kills look the same, so two would be too few.


class FailedSimulation:
    """A simulation that could not be restored. Its files stay until it is deleted, and each start tries again."""

    state = "failed"

    def __init__(self, record: Record, step: int, cause: str) -> None:
        self.id, self.kind = record.id, record.kind
        self.refusal = Conflict(f"simulation {self.id} failed: {cause}", "failed")
        changes = {"state": self.state, "step": step, "steps_remaining": 0, "resident": False, "error": cause}
        self._info = models.SimulationInfo.model_validate(json.loads(record.info) | changes)
        self._events = Broadcast()
        self._events.close()

    def describe(self) -> models.SimulationInfo:
        return self._info

    def subscribe(self, after: int | None = None) -> AbstractContextManager[Subscription]:
        return self._events.subscribe(models.State.model_validate(dict(self._info)), after)


class Recovery:
    def __init__(self, store: Store, devices: Devices, meshes: Meshes, poller: Poller) -> None:
        self.journal: Journal | None = None  # of the simulation that is being restored
        self._store, self._devices, self._meshes, self._poller = store, devices, meshes, poller

    async def restore(self, record: Record, *, after_fault: bool) -> Simulation | FailedSimulation:
        """The simulation as it was, not yet released.

        A fault such as SIGSEGV leaves no word of whose it was. So the server `after_fault` takes each run a little
        further while it is alone, and if that server dies too, the next one knows whom it was restoring.
        """
        try:
            journal = self._store.journal(record.id)
        except Corrupt as error:
            return _wreck(record, 0, str(error))
        if after_fault and journal.restoring:
            journal.blame()
        if journal.faults >= _MOST_FAULTS:
            cause = f"its kernel crashed the server {journal.faults} times; the log has the faults"
        elif journal.restores >= _MOST_RESTORES:
            cause = f"the server died {journal.restores} times in a row while restoring it, perhaps for want of memory"
            journal.count_restores(_MOST_RESTORES - 1)  # so that the next start tries once more
        else:
            self.journal = journal
            journal.count_restores(journal.restores + 1, under_way=True)
            try:
                return await self._restore(record, journal, _TRIAL_BURSTS * after_fault)
            except (Corrupt, *EXPECTED) as error:
                cause = f"it cannot be restored: {error if isinstance(error, Corrupt) else as_api_error(error)}"
            except Exception:
                log.exception("simulation %s cannot be restored", record.id)
                cause = "it cannot be restored; the daemon's log has the details"
            finally:
                self.journal = None
                journal.count_restores(0)
        journal.close()
        return _wreck(record, journal.position[1], cause)

    async def _restore(self, record: Record, journal: Journal, bursts: int) -> Simulation:
        last_command, last_step = journal.position
        simulation = await self._start(record, journal)
        try:
            for entry in journal.entries(after=simulation.actor.commands):
                if not await simulation.tracker.advance(entry.step):
                    raise Corrupt(journal.directory, f"no run leads to the step of command {entry.command_id}")
                await simulation.dispatcher.replay(entry)
                await asyncio.sleep(0)  # nothing else here need suspend
            if simulation.actor.commands < journal.last_receipt:
                _warn_of_loss(simulation)
            last_step = max(last_step, simulation.step) + bursts * simulation.actor.plan.program.burst
            await simulation.tracker.advance(min(last_step, MAX_STEP))  # its run may be among what was lost
            simulation.actor.count_from(max(last_command, simulation.actor.commands))
            await journal.sweep(simulation.recording.path)
        except Exception:
            await simulation.close()
            raise
        return simulation

    async def _start(self, record: Record, journal: Journal) -> Simulation:
        """The simulation as of its checkpoint, or else as it was created."""
        spec, was_on = _SPECS[record.kind].model_validate(json.loads(record.spec)), json.loads(record.info)["device"]
        mesh = await self._meshes.stored(spec.mesh) if spec.mesh else None
        checkpoint = await journal.read_checkpoint()
        metadata = checkpoint.metadata if checkpoint else {}
        device = self._devices.choose(was_on if was_on in [device.id for device in self._devices] else None)
        walls = [models.SetWall.model_validate(json.loads(wall)) for wall in metadata.get("walls", ())]
        plan = await make_plan(spec, mesh, device, walls)
        warnings = [*metadata.get("warnings", plan.warnings), *_moves(record.backend, was_on, device)]
        plan = replace(plan, warnings=list(dict.fromkeys(warnings)))
        plan.require_room()
        await asyncio.to_thread(plan.fdtd.build)
        snapshot = Snapshot(metadata["actor"], checkpoint.arrays) if checkpoint else None
        actor = await asyncio.wrap_future(spawn(device, plan.fdtd, snapshot))
        simulation = Simulation(plan, actor, journal, self._store.keys, self._poller)
        try:
            await (simulation.restore(checkpoint) if checkpoint else simulation.dispatcher.excite())
        except Exception:
            await simulation.close()
            raise
        return simulation


def _moves(backend: str, was_on: str, device: Device) -> list[str]:
    now = device.backend.description.backend
    if now != backend:
        return [f"device: it was created on the {backend} backend and went on with {now}, which agrees to rounding"]
    return [] if device.id == was_on else [f"device: a restart found no device {was_on}, and moved it to {device.id}"]


def _warn_of_loss(simulation: Simulation) -> None:
    """SQLite drops the end of its log in silence, from the first page that is missing or damaged."""
    lost = f"its commands after command_id {simulation.actor.commands} were lost, to a power cut or a damaged disk"
    log.warning("simulation %s: %s", simulation.id, lost)
    if (warning := f"restart: {lost}") not in simulation.tracker.warnings:
        simulation.tracker.warnings.append(warning)


def _wreck(record: Record, step: int, cause: str) -> FailedSimulation:
    log.error("simulation %s failed: %s", record.id, cause)
    return FailedSimulation(record, step, cause)
