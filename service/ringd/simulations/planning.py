"""Works out everything that a simulation needs before it takes any device memory."""

import asyncio
import math
import threading
from abc import ABC, abstractmethod
from bisect import bisect
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from ringd.acoustics.waves.channels import Channels
from ringd.direction.aimed import NO_SOFAS, Sofas
from ringd.geometry.mesh import Mesh
from ringd.geometry.model import build_geometry, cell_size
from ringd.rooms.excitation import check_samples
from ringd.rooms.room import Room, build_room
from ringd.store.journal import Journal
from ringd_client import models
from ringd_client.models import Estimate, SetWall, SimulationInfo, SimulationSpec
from ringd_kernels.engines import ComputeDevice
from ringd_kernels.errors import KernelError, TooLarge
from ringd_kernels.fdtd.dft_monitors import DftMonitor
from ringd_kernels.fdtd.grid import MAX_QUADS, QUAD
from ringd_kernels.fdtd.io_tables import Source
from ringd_kernels.fdtd.limits import MAX_STEP
from ringd_kernels.fdtd.plan import FdtdPlan
from ringd_kernels.fdtd.program import Tuning
from ringd_kernels.fdtd.scene import Vector
from ringd_kernels.util.cancellation import Cancelled, cancel_event

from .aiming import aim_played, place_receivers
from .handle import Computation
from .high_band import HighBand, Host

_PLANS_AT_ONCE = 2  # of each size; more would take the cores and memory of other requests
_SIZES = 500_000, 5_000_000  # the `_work` at which a plan counts as medium, and as large
_DECODED_AT_ONCE = 1 << 25  # multiplications, roughly, that a stream's channels may cost the event loop in one go

# Optional. It completes when nobody waits for the current request's plan any more.
abandoned: ContextVar[asyncio.Future[None]] = ContextVar("abandoned")

T = TypeVar("T")


class Script(NamedTuple):
    """A run that needs no commands: it plays one source, records DFT monitors, and takes a fixed number of steps."""

    source: Source
    monitors: Sequence[DftMonitor]
    steps: int


class Recipe:
    """How to make a simulation from its spec. This one gives an idle simulation; a subclass may add a script."""

    kind = "simulation"  # stored with the spec, so that a restart uses the same class of recipe
    source: Vector | None = None  # the only place where sound starts, if that is known
    emitter: models.Source | None = None  # the same, with its direction
    starts_by_itself = True  # otherwise its creator must `release` it

    def __init__(self, spec: SimulationSpec) -> None:
        self.spec = spec

    def script(self, room: Room, warnings: list[str]) -> Script | None:
        return None

    async def high_band(self, plan: "SimulationPlan", host: Host) -> HighBand | None:
        return None

    def describe(self, info: SimulationInfo) -> SimulationInfo:
        """Return a simulation's info with whatever this kind adds to it."""
        return info

    def stored_spec(self) -> str:
        return self.spec.model_dump_json()


class KernellessRecipe(Recipe, ABC):
    """How to make a computation that needs no grid, and so no plan of the wave solver's."""

    @abstractmethod
    def start(self, journal: Journal) -> Computation: ...


@dataclass(frozen=True, eq=False)
class SimulationPlan:
    recipe: Recipe
    device: ComputeDevice
    room: Room
    fdtd: FdtdPlan
    walls: dict[str, SetWall]  # that were changed since the spec, by name
    script: Script | None
    channels: Channels
    warnings: list[str]

    @property
    def spec(self) -> SimulationSpec:
        return self.recipe.spec

    @property
    def history(self) -> int | None:
        """How many steps of receiver samples are kept, or `None` for all."""
        if not self.spec.history:
            return None
        return math.ceil(min(self.spec.history / self.room.scene.dt + self.channels.memory, MAX_STEP))

    async def build(self) -> None:
        """Check that the simulation fits its device, and then compile its kernel and make its tables."""
        self.require_fit()
        await asyncio.to_thread(self.fdtd.build)

    def estimate(self, duration: float | None) -> Estimate:
        room, scene, warnings = self.room, self.room.scene, list(self.warnings)
        try:
            self.require_fit()
        except KernelError as error:
            warnings.append(str(error))
        return Estimate(
            shape=scene.grid.shape,
            size=scene.size,
            origin=scene.origin,
            grid=self.spec.grid,
            cell_size=scene.cell_size,
            max_frequency=room.max_frequency,
            dt=scene.dt,
            memory_bytes=self.fdtd.memory_bytes,
            seconds=duration and duration / scene.dt * self.fdtd.program.step_seconds,
            mesh=self.spec.mesh,
            walls=room.walls,
            materials=room.materials,
            surfaces=room.coverage.areas,
            leaks=list(room.leaks),
            warnings=warnings,
        )

    def require_fit(self) -> None:
        self.device.require_capacity(self.fdtd.memory_bytes, self.room.extent)
        if not self.room.scene.grid.addressable:
            most = f"{MAX_QUADS * QUAD} cells, or 2^31 a side"
            raise TooLarge(f"{self.room.extent} is past the {most}, that a kernel can index")


class Planner:
    """Makes plans on threads, a few at a time. Each size of plan has its own queue, so none waits for a larger one."""

    def __init__(self) -> None:
        self._queues = [ThreadPoolExecutor(_PLANS_AT_ONCE, "planning") for _ in range(len(_SIZES) + 1)]

    async def plan(
        self,
        recipe: Recipe,
        mesh: Mesh | None,
        device: ComputeDevice,
        walls: Sequence[SetWall] = (),
        *,
        sofas: Sofas = NO_SOFAS,
        estimating: bool = False,
    ) -> SimulationPlan:
        """Plan a simulation, with some `walls` changed. If only `estimating`, its grid may be too large to build."""
        size = await asyncio.to_thread(_work, recipe.spec, mesh) if mesh else 0
        return await self.run(partial(plan_simulation, recipe, mesh, device, walls, sofas, estimating), size)

    async def run(self, work: Callable[[], T], size: float) -> T:
        """Run `work` in the queue for its `size`. A size of a million takes up to a second.

        This raises `Cancelled` if the plan is `abandoned`. Its thread then stops at its next check.
        """
        cancelled = threading.Event()

        def attempt() -> T:
            cancel_event.set(cancelled)
            return work()

        queue = self._queues[bisect(_SIZES, size)]
        planning = asyncio.get_running_loop().run_in_executor(queue, attempt)
        try:
            await asyncio.wait(filter(None, [planning, abandoned.get(None)]), return_when=asyncio.FIRST_COMPLETED)
            if not planning.done():
                raise Cancelled
            return planning.result()
        finally:
            cancelled.set()
            planning.cancel()


def _work(spec: SimulationSpec, mesh: Mesh) -> float:
    """Estimate the work of planning, in cut links. A million take up to a second."""
    triangles, tables = len(mesh.triangles), len(spec.materials or ()) + len(spec.objects)
    # Placing a receiver may test every triangle, and each table of absorption is fitted by iteration.
    work = 5 * triangles + len(spec.receivers) * (500 + triangles / 10) + 5000 * tables
    x, y, z = np.ptp(mesh.bounds, axis=0).tolist()
    return float(work + (mesh.areas.sum() + x * y + y * z + z * x) / cell_size(spec) ** 2)


def plan_simulation(
    recipe: Recipe,
    mesh: Mesh | None,
    device: ComputeDevice,
    walls: Sequence[SetWall] = (),
    sofas: Sofas = NO_SOFAS,
    estimating: bool = False,
) -> SimulationPlan:
    """Do the work of `Planner.plan` on this thread."""
    spec, capacity, warnings = recipe.spec, device.backend.description.capacity, list[str]()
    room = build_room(spec, build_geometry(spec, mesh), capacity, warnings, source=recipe.source, estimating=estimating)
    channels, emitter = Channels(spec, room.lattice, sofas), recipe.emitter
    points = place_receivers(room, spec.receivers, channels, emitter, warnings)
    receivers = points if room.scene.grid.addressable else []  # such a grid gets no further than an estimate
    if script := recipe.script(room, warnings):
        check_samples(script.steps, room.lattice, max(channels.rows, channels.count), "harmonics or channels")
        if emitter and emitter.is_directional:
            source = aim_played(room, script.source, emitter, emitter.position, sofas, warnings, spec.receivers)
            script = script._replace(source=source)
    tuning, monitors = Tuning(**dict(spec.options)), script.monitors if script else ()
    if channels.taps:
        slots = 1 << (_DECODED_AT_ONCE // channels.taps).bit_length()
        tuning = replace(tuning, sample_slots=min(slots, tuning.sample_slots))
    fdtd = FdtdPlan(device.fdtd, room.scene, receivers, tuning, spec.progress_interval, monitors)
    warnings += fdtd.program.warnings
    for command in walls:
        room = room.with_wall(command.name, command.wall, [])
    if walls:
        fdtd = fdtd.with_scene(room.scene)
    changed = {command.name: command for command in walls}
    return SimulationPlan(recipe, device, room, fdtd, changed, script, channels, warnings)
