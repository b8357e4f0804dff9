"""Brings a stored simulation back after a restart, or explains why it cannot be."""

import json
import logging
from contextlib import AsyncExitStack
from dataclasses import replace

from ringd.devices import Devices
from ringd.errors import EXPECTED, Conflict, as_api_error
from ringd.geometry.mesh import Mesh
from ringd.store import Store
from ringd.store.disk import Corrupt
from ringd.store.journal import Journal
from ringd.store.records import Record
from ringd_client import models
from ringd_kernels.runtime.device import Device

from .events import Broadcast
from .handle import Computation, Described
from .planning import KernellessRecipe, Planner, Recipe
from .simulation import Shared, Simulation
from .state import State

log = logging.getLogger("ringd.store")

_MOST_FAULTS = 2
_TRIAL_BURSTS = 20
_MOST_RESTORES = 5  # failed restores in a row. An operator's kills count too, so two would be too few.
_OVERLAPS_CHANGED = (
    "mesh: an earlier release began this simulation, and may have shown other surfaces where faces overlap; "
    "create it again for results that are all of the room that `surfaces` describes"
)


class FailedSimulation(Described):
    """A simulation that could not be restored. Its files stay until it is deleted, for a start or a retry to use."""

    state = State.FAILED

    def __init__(self, record: Record, step: int, cause: str, events: Broadcast) -> None:
        self.id, self.events = record.id, events
        changes = {"state": self.state.value, "step": step, "steps_remaining": 0, "resident": False, "error": cause}
        self._info = models.SimulationInfo.model_validate(json.loads(record.info) | changes)
        events.close()

    def describe(self) -> models.SimulationInfo:
        return self._info

    def error(self) -> Conflict:
        """Return the error that its commands and reads get."""
        return Conflict(f"simulation {self.id} failed: {self._info.error}", "failed")


class Recovery:
    def __init__(self, store: Store, devices: Devices, planner: Planner, shared: Shared) -> None:
        self.journal: Journal | None = None  # of the simulation that a start is restoring
        self._store, self._devices, self._planner, self._shared = store, devices, planner, shared

    async def restore(
        self, record: Record, recipe: Recipe, mesh_use: AsyncExitStack, *, after_fault: bool
    ) -> Computation | FailedSimulation:
        """Return the simulation as it was, not yet released. Closing `mesh_use` lets its mesh go.

        A fault such as SIGSEGV does not say whose kernel caused it. So the server `after_fault` takes each run a little
        further while it is alone. If that server dies too, the next one knows which simulation it was restoring.
        """
        try:
            journal = self._store.records.open_journal(record.id)
        except Corrupt as error:
            return self._failed(record, 0, str(error))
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
                return await self._restore(record, recipe, journal, mesh_use, _TRIAL_BURSTS * after_fault)
            except Exception as error:
                cause = _explain(record, error)
            finally:
                self.journal = None
                journal.count_restores(0)
        journal.close()
        return self._failed(record, journal.position[1], cause)

    async def retry(self, record: Record, recipe: Recipe, mesh_use: AsyncExitStack) -> Computation | FailedSimulation:
        """Do as `restore` does, whatever the counts of crashes, and clear them.

        Other kernels are running by now, so a crash during a retry says nothing about this one and is not counted.
        """
        try:
            journal = self._store.records.open_journal(record.id)
        except Corrupt as error:
            return self._failed(record, 0, str(error))
        log.info("retrying simulation %s", record.id)
        journal.forgive()
        try:
            return await self._restore(record, recipe, journal, mesh_use, 0)
        except Exception as error:
            journal.close()
            return self._failed(record, journal.position[1], _explain(record, error))

    async def _restore(
        self, record: Record, recipe: Recipe, journal: Journal, mesh_use: AsyncExitStack, extra_bursts: int
    ) -> Computation:
        async with AsyncExitStack() as undo:
            undo.push_async_exit(mesh_use)
            mesh = await mesh_use.enter_async_context(self._store.meshes.room_of(recipe.spec, deleted_too=True))
            if isinstance(recipe, KernellessRecipe):
                undo.pop_all()
                return recipe.start(journal)
            simulation = await self._start(record, recipe, journal, mesh)
            try:
                await simulation.replay(extra_bursts)
            except Exception:
                await simulation.close()
                raise
            undo.pop_all()
        return simulation

    async def _start(self, record: Record, recipe: Recipe, journal: Journal, mesh: Mesh | None) -> Simulation:
        """Start the simulation from its checkpoint, or else as it was created."""
        created = models.SimulationInfo.model_validate_json(record.info)
        checkpoint = await journal.read_checkpoint()
        device = self._devices.same_or_other(created.device)
        walls = Simulation.saved_walls(checkpoint) if checkpoint else ()
        sofas = await self._store.sofas.patterns(recipe.spec.sofa_ids, record.id)
        plan = await self._planner.plan(recipe, mesh, device, walls, sofas=sofas)
        warnings = Simulation.saved_warnings(checkpoint) if checkpoint else plan.warnings
        if _predates_patches(created, mesh) and _OVERLAPS_CHANGED not in warnings:
            warnings = [*warnings, _OVERLAPS_CHANGED]
        plan = replace(plan, warnings=[*warnings, *_warn_of_move(record.backend, created.device, device)])
        await plan.build()
        simulation = await Simulation.start(plan, journal, self._shared, checkpoint)
        simulation.stamp(created.created_at)
        return simulation

    def _failed(self, record: Record, step: int, cause: str) -> FailedSimulation:
        log.error("simulation %s failed: %s", record.id, cause)
        return FailedSimulation(record, step, cause, Broadcast(self._shared.limits))


def _explain(record: Record, error: Exception) -> str:
    if isinstance(error, (Corrupt, *EXPECTED)):
        return f"it cannot be restored: {error if isinstance(error, Corrupt) else as_api_error(error)}"
    log.error("simulation %s cannot be restored", record.id, exc_info=error)
    return "it cannot be restored; the daemon's log has the details"


def _predates_patches(created: models.SimulationInfo, mesh: Mesh | None) -> bool:
    """Whether a simulation has overlapping faces, and was created before they were resolved patch by patch.

    Such a simulation is known by its stored info, which has no `surfaces`.
    """
    return mesh is not None and not created.surfaces and mesh.overlaps.stacked_surfaces.size > 0


def _warn_of_move(backend: str, was_on: str, device: Device) -> list[str]:
    now = device.backend.description.backend
    if now != backend:
        return [f"device: it was created on the {backend} backend and went on with {now}, which agrees to rounding"]
    return [] if device.id == was_on else [f"device: a restart found no device {was_on}, and moved it to {device.id}"]
