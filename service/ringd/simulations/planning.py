"""From a spec to all that a simulation needs before it takes any memory."""

import asyncio
import math
from collections.abc import Sequence
from dataclasses import dataclass

from ringd import limits
from ringd.geometry.mesh import Mesh
from ringd.geometry.model import build_geometry
from ringd.rooms.excitation import Excitation, excite
from ringd.rooms.room import Room, build_room
from ringd_client.models import Estimate, EstimateSpec, ResponseSpec, SetWall, SimulationSpec
from ringd_kernels.engines import ComputeDevice
from ringd_kernels.errors import KernelError, TooLarge
from ringd_kernels.fdtd.limits import MAX_STEP
from ringd_kernels.fdtd.plan import FdtdPlan
from ringd_kernels.fdtd.program import Tuning
from ringd_kernels.fdtd.scene import GridPoint

_voxelising = asyncio.Semaphore(2)  # more would take the threads and memory of other requests


@dataclass(frozen=True, eq=False)
class SimulationPlan:
    spec: SimulationSpec
    device: ComputeDevice
    room: Room
    fdtd: FdtdPlan
    walls: dict[str, SetWall]  # that were changed since the spec, by name
    source: GridPoint | None  # of a response
    excitation: Excitation | None
    warnings: list[str]

    @property
    def history(self) -> int | None:
        """In steps."""
        return math.ceil(min(self.spec.history / self.room.scene.dt, MAX_STEP)) if self.spec.history else None

    def require_room(self) -> None:
        self.device.require_capacity(self.fdtd.memory_bytes, self.room.extent)
        if not self.room.scene.grid.addressable:
            most = f"{limits.current.published()['cells']} cells, or 2^31 a side"
            raise TooLarge(f"{self.room.extent} is past the {most}, that a kernel can index")

    def estimate(self, duration: float | None) -> Estimate:
        room, scene, warnings = self.room, self.room.scene, list(self.warnings)
        try:
            self.require_room()
        except KernelError as error:
            warnings.append(str(error))
        return Estimate(
            shape=scene.grid.shape,
            size=scene.size,
            origin=scene.origin,
            cell_size=scene.cell_size,
            max_frequency=room.max_frequency,
            dt=scene.dt,
            memory_bytes=self.fdtd.memory_bytes,
            seconds=duration and duration / scene.dt * self.fdtd.program.step_seconds,
            mesh=self.spec.mesh,
            walls=room.walls,
            materials=room.materials,
            warnings=warnings,
        )


async def make_plan(
    spec: SimulationSpec, mesh: Mesh | None, device: ComputeDevice, walls: Sequence[SetWall] = ()
) -> SimulationPlan:
    if not mesh:
        return await asyncio.to_thread(_plan, spec, None, device, walls)
    async with _voxelising:
        return await asyncio.to_thread(_plan, spec, mesh, device, walls)


def _plan(spec: SimulationSpec, mesh: Mesh | None, device: ComputeDevice, walls: Sequence[SetWall]) -> SimulationPlan:
    warnings: list[str] = []
    room = build_room(spec, build_geometry(spec, mesh), device.backend.description.capacity, warnings)
    scene = room.scene
    points = [room.locate(receiver, f"receivers[{number}].") for number, receiver in enumerate(spec.receivers)]
    heard = points if scene.grid.addressable else []  # such a grid gets no further than an estimate
    source = excitation = None
    if isinstance(spec, ResponseSpec | EstimateSpec) and spec.source:
        source = room.at(spec.source, "source")
        excitation = excite(spec, room.lattice, warnings) if spec.duration else None
    monitors = excitation.monitors if excitation else ()
    fdtd = FdtdPlan(device.fdtd, scene, heard, Tuning(**dict(spec.options)), spec.progress_interval, monitors)
    warnings += fdtd.program.warnings
    for command in walls:
        room = room.with_wall(command.name, command.wall, [])
    if walls:
        fdtd = fdtd.with_scene(room.scene)
    changed = {command.name: command for command in walls}
    return SimulationPlan(spec, device, room, fdtd, changed, source, excitation, warnings)
