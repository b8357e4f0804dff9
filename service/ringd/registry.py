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
        _, blueprint, warnings = await asyncio.to_thread(_plan, spec, self._mesh(spec), device)
        try:
            _require_room(blueprint, device)
        except KernelError as error:
            warnings.append(str(error))
        scene = blueprint.scene
        return Estimate(
            shape=scene.grid.shape,
            dt=scene.dt,
            memory_bytes=blueprint.memory_bytes,
            seconds=spec.duration and spec.duration / scene.dt * blueprint.program.step_seconds,
            warnings=warnings,
        )

    async def create(self, spec: SimulationSpec) -> Simulation:
        if len(self._simulations) + self._creating >= limits.current.simulations:
            raise QueueFull(f"there are {limits.current.simulations} simulations already; delete one", "too_many")
        self._creating += 1
        try:
            with self.devices.placing(spec.device) as device:
                room, blueprint, warnings = await asyncio.to_thread(_plan, spec, self._mesh(spec), device)
                _require_room(blueprint, device)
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

    def _mesh(self, spec: SimulationSpec) -> Mesh | None:
        return self.meshes.get(spec.mesh) if spec.mesh else None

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


def _require_room(blueprint: Blueprint, device: Device) -> None:
    grid = blueprint.scene.grid
    purpose = f"a grid of shape {list(grid.shape)}"
    device.require_room(blueprint.memory_bytes, purpose)
    if not grid.addressable:
        raise TooLarge(
            f"{purpose} is past the {limits.published()['cells']} cells, or 2^31 a side, that a kernel can index"
        )
