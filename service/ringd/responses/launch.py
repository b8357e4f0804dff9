"""Plans a response for its method, and gives it the solvers that the method needs."""

import asyncio
import json
from collections import defaultdict
from functools import partial
from typing import Any

from ringd.batches.executor import Batches
from ringd.devices import Devices
from ringd.limits import Limits
from ringd.simulations.events import Broadcast
from ringd.simulations.handle import Computation
from ringd.simulations.registry import Registry
from ringd.simulations.simulation import Simulation
from ringd.simulations.state import State
from ringd.store import Store
from ringd.store.journal import Journal
from ringd.store.records import Record
from ringd_client.models import Estimate, EstimateSpec, ResponseSpec, SimulationInfo, Stats
from ringd_kernels.engines import ComputeDevice
from ringd_kernels.errors import KernelError

from .kernelless import RUN
from .ray_run import RayRun
from .rays.checks import Spec
from .rays.job import RayJob, Workplace
from .rays.plan import RayPlan, plan_rays
from .recipe import GeometricRecipe, ResponseRecipe

_TRACING_AT_ONCE = 2  # jobs on a device, so that one's work on the host overlaps another's on the device
_SAVES = 6  # checkpoints of a job in `Limits.replay_seconds`
_NO_GRID = dict.fromkeys(("shape", "cell_size", "max_frequency", "dt"))


class Launcher:
    """Turns a request into a `ResponseRecipe` for the waves, and a `RayJob` for the rays."""

    def __init__(self, store: Store, simulations: Registry, devices: Devices, threads: Batches, limits: Limits) -> None:
        self._store, self._simulations, self._devices = store, simulations, devices
        self._threads, self._limits = threads, limits
        self._turns: dict[str, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(_TRACING_AT_ONCE))

    async def estimate(self, spec: EstimateSpec) -> Estimate:
        """Work out what a response would take. A `wave` request without a `source` describes a simulation."""
        if spec.method == "wave":
            return await self._estimate_waves(ResponseRecipe(spec))
        device = self._devices.choose(spec.device)
        plan = await self.plan(spec, device)
        known = await self._describe(plan)
        if spec.method == "hybrid":
            estimate = await self._estimate_waves(ResponseRecipe(plan.spec, known, plan.check_cells))
        else:
            chosen = plan.spec.model_dump(include={"method", "bandwidth", "rays"})
            estimate = Estimate.model_validate(known | _NO_GRID | chosen | {"memory_bytes": 0})
        requests = plan.all_requests()
        memory = max(map(device.tracer.memory_bytes, requests))
        seconds = sum(map(device.tracer.seconds, requests)) + plan.maps.seconds(spec.duration or 0)
        estimate.memory_bytes += memory
        estimate.seconds = spec.duration and (estimate.seconds or 0) + seconds
        try:
            device.require_capacity(memory, "tracing its rays")
        except KernelError as error:
            estimate.warnings.append(str(error))
        return estimate

    async def new_recipe(self, spec: ResponseSpec) -> tuple[ResponseRecipe, RayPlan | None]:
        """Check a request and choose its defaults. Return how to make it, and the plan of its rays if it has any."""
        if spec.method == "wave":
            return ResponseRecipe(spec), None
        with self._devices.placing(spec.device) as device:
            plan = await self.plan(spec, device)
        device.require_capacity(max(map(device.tracer.memory_bytes, plan.all_requests())), "tracing its rays")
        known = await self._describe(plan)
        if spec.method == "hybrid":
            return ResponseRecipe(plan.spec, known, plan.check_cells), plan
        assert isinstance(plan.spec, ResponseSpec)
        info = known | _NO_GRID | {
            "id": "",
            "name": spec.name,
            "state": State.RUNNING.value,
            "step": 0,
            "steps_remaining": 0,
            "last_run": 0,
            "courant": None,
            "sound_speed": spec.sound_speed,
            "receivers": [receiver.name for receiver in spec.receivers],
            "channels": spec.channels,
            "device": device.id,
            "kernel": "rays",
            "resident": False,
            "stats": Stats(launches=0, commands=RUN, events=0),
        }  # fmt: skip
        return self._geometric(plan.spec, SimulationInfo.model_validate(info), device), plan

    def stored_recipe(self, record: Record) -> ResponseRecipe:
        """Return how to bring back a response that has no result yet."""
        spec = ResponseSpec.model_validate(json.loads(record.spec))
        info = SimulationInfo.model_validate_json(record.info)
        if spec.method == "geometric":
            return self._geometric(spec, info, self._devices.same_or_other(info.device))
        return ResponseRecipe(spec, dict(info) if spec.method == "hybrid" else None)

    def ray_job(self, computation: Computation, spec: Spec, plan: RayPlan | None) -> RayJob:
        """Make the job that traces a response's rays. Without a `plan`, as after a restart, it makes its own."""
        device = self._devices.choose(computation.describe().device)

        async def planned() -> RayPlan:
            return plan or await self.plan(spec, device, computation.id)

        place = Workplace(device, self._turns[device.id], self._threads, self._limits.replay_seconds / _SAVES)
        lattice = computation.lattice if isinstance(computation, Simulation) else None
        return RayJob(planned, lattice, computation.journal, place)

    def _geometric(self, spec: ResponseSpec, info: SimulationInfo, device: ComputeDevice) -> GeometricRecipe:
        def start(journal: Journal) -> RayRun:
            own = info.model_copy(update={"id": journal.id, "device": device.id})
            return RayRun(spec, own, journal, self._store, Broadcast(self._limits))

        return GeometricRecipe(spec, start)

    async def plan(self, spec: Spec, device: ComputeDevice, id: str | None = None) -> RayPlan:
        """Plan the rays. A response that has its `id` already may use files that were deleted since."""
        if not id:
            self._simulations.check_limits(spec)
        sofas = await self._store.sofas.patterns(spec.sofa_ids, id)
        async with self._store.meshes.room_of(spec, deleted_too=bool(id)) as mesh:
            work = partial(plan_rays, spec, mesh, device.backend.description.backend, sofas)
            return await self._simulations.planner.run(work, len(mesh.triangles) if mesh else 0)

    async def _describe(self, plan: RayPlan) -> dict[str, Any]:
        """Return the fields that the rays' plan gives. The leaks of a `hybrid` room are those of its own grid."""
        known, geometry = plan.describe() | {"warnings": plan.warnings}, plan.room.geometry
        if plan.spec.method == "geometric" and not geometry.in_box:
            known["leaks"] = await self._simulations.planner.run(plan.leaks, len(geometry.mesh.triangles))
        return known

    async def _estimate_waves(self, recipe: ResponseRecipe) -> Estimate:
        estimate = await self._simulations.estimate(recipe, recipe.spec.duration)
        if not recipe.source and recipe.spec.method == "wave":
            return estimate
        return estimate.model_copy(update=recipe.additions(estimate.walls, estimate.materials, estimate.warnings))
