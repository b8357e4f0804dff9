"""All that a daemon has, and among it the simulations: estimating, creating, finding and deleting them."""

import asyncio
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ringd_client.models import Estimate, EstimateSpec, ResponseSpec, SimulationSpec
from ringd_client.models._base import Placed
from ringd_kernels.actor import spawn
from ringd_kernels.backend import Tuning
from ringd_kernels.blueprint import Blueprint
from ringd_kernels.device import Device
from ringd_kernels.errors import KernelError, TooLarge
from ringd_kernels.protocol import MAX_STEP
from ringd_kernels.scene import Spot
from ringd_kernels.surveys import Survey

from . import limits
from .batches import Batches
from .buffers import Buffers
from .devices import Devices
from .errors import Invalid, NotFound, QueueFull, Unavailable
from .jobs import Jobs
from .meshes import Meshes
from .poller import Poller
from .recording import Recording
from .rooms.excitation import excite
from .rooms.mesh import Mesh
from .rooms.room import Room, build_room
from .simulation import Simulation


class Registry:
    def __init__(self, devices: Devices, data_directory: Path) -> None:
        self.devices = devices
        self.stopping = False
        self._data_directory = data_directory
        self._simulations: dict[str, Simulation] = {}
        self._creating = 0
        self._voxelising = asyncio.Semaphore(2)  # more would take the threads and memory of other requests
        self._poller = Poller()
        self.meshes = Meshes()
        self.batches = Batches()
        self.buffers = Buffers(devices, self.batches)
        self.jobs: Jobs[Any] = Jobs()

    def __iter__(self) -> Iterator[Simulation]:
        return iter(self._simulations.values())

    def get(self, id: str) -> Simulation:
        if id not in self._simulations:
            raise NotFound(f"there is no simulation {id[:64]!r}; GET /v1/simulations lists them")
        return self._simulations[id]

    async def estimate(self, spec: EstimateSpec) -> Estimate:
        device = self.devices.choose(spec.device)
        room, blueprint, warnings = await self._planned(spec, device)
        try:
            _require_room(room, blueprint, device)
        except KernelError as error:
            warnings.append(str(error))
        scene = blueprint.scene
        return Estimate(
            shape=scene.grid.shape,
            size=scene.size,
            origin=scene.origin,
            cell_size=scene.cell_size,
            max_frequency=room.max_frequency,
            dt=scene.dt,
            memory_bytes=blueprint.memory_bytes,
            seconds=spec.duration and spec.duration / scene.dt * blueprint.program.step_seconds,
            mesh=spec.mesh,
            walls=room.walls,
            materials=room.materials,
            warnings=warnings,
        )

    async def create(self, spec: SimulationSpec) -> Simulation:
        if len(self._simulations) + self._creating >= limits.current.simulations:
            raise QueueFull(f"there are {limits.current.simulations} simulations already; delete one", "too_many")
        self._creating += 1
        try:
            with self.devices.placing(spec.device) as device:
                room, blueprint, warnings = await self._planned(spec, device)
                _require_room(room, blueprint, device)
                await asyncio.to_thread(blueprint.build)
                actor = await asyncio.wrap_future(spawn(device, blueprint))
        finally:
            self._creating -= 1
        self.require_serving()
        keep = math.ceil(min(spec.history / blueprint.scene.dt, MAX_STEP)) if spec.history else None
        recording = Recording(len(spec.receivers), keep, self._data_directory)
        simulation = Simulation(actor, spec, room, recording, self._poller, warnings)
        if isinstance(spec, ResponseSpec):
            try:
                await simulation.respond(_source_of(spec, room), excite(spec, room.scene, []))
            except BaseException:
                await simulation.delete()
                raise
        self._simulations[simulation.id] = simulation
        return simulation

    async def delete(self, id: str) -> None:
        await self._simulations.pop(self.get(id).id).delete()

    async def _planned(self, spec: SimulationSpec, device: Device) -> tuple[Room, Blueprint, list[str]]:
        if not spec.mesh:
            return await asyncio.to_thread(_plan, spec, None, device)
        mesh = self.meshes.get(spec.mesh)
        async with self._voxelising:
            return await asyncio.to_thread(_plan, spec, mesh, device)

    def require_serving(self) -> None:
        if self.stopping:
            raise _stopping()

    def stop(self) -> None:
        """End every stream and wait, so that the server's connections can close."""
        self.stopping = True
        self.jobs.stop(_stopping())
        for simulation in self:
            simulation.stop(_stopping())


def _stopping() -> Unavailable:
    return Unavailable("the daemon is stopping", "stopping")


def _plan(spec: SimulationSpec, mesh: Mesh | None, device: Device) -> tuple[Room, Blueprint, list[str]]:
    if len(spec.receivers) > limits.current.receivers:
        raise Invalid(f"receivers: should have at most {limits.current.receivers} items; got {len(spec.receivers)}")
    warnings: list[str] = []
    room = build_room(spec, mesh, device, warnings)
    scene = room.scene
    spots = [room.locate(receiver, f"receivers[{number}].") for number, receiver in enumerate(spec.receivers)]
    tuning = Tuning(**dict(spec.options))
    heard = spots if scene.grid.addressable else []  # such a grid gets no further than an estimate
    surveys: tuple[Survey, ...] = ()
    if isinstance(spec, ResponseSpec | EstimateSpec) and spec.source:
        _source_of(spec, room)
        surveys = excite(spec, scene, warnings).surveys if spec.duration else ()
    blueprint = Blueprint(device.backend, scene, heard, tuning, spec.progress_interval, surveys)
    return room, blueprint, warnings + blueprint.program.warnings


def _source_of(spec: ResponseSpec | EstimateSpec, room: Room) -> Spot:
    return room.locate(Placed(position=spec.source), "source.")


def _require_room(room: Room, blueprint: Blueprint, device: Device) -> None:
    grid, purpose = room.scene.grid, room.extent
    device.require_room(blueprint.memory_bytes, purpose)
    if not grid.addressable:
        raise TooLarge(
            f"{purpose} is past the {limits.published()['cells']} cells, or 2^31 a side, that a kernel can index"
        )
