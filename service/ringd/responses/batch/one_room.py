"""Computes one room of a batch with the solvers of a single response, but with no record, journal or file."""

import math
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ringd.acoustics.bands import Band
from ringd.acoustics.hybrid import HybridResponse
from ringd.acoustics.rays.geometric import GeometricResponse
from ringd.acoustics.response import RoomResponse
from ringd.acoustics.waves.impulse_response import ImpulseResponse
from ringd.acoustics.waves.lattice import max_frequency
from ringd.direction.aimed import Sofas, aim_source
from ringd.errors import Invalid
from ringd.geometry.mesh import Mesh
from ringd.geometry.model import build_geometry
from ringd.rooms.ray_scene import RayRoom
from ringd.simulations.planning import SimulationPlan, plan_simulation
from ringd_client.models import ResponseSpec, RoomSpec
from ringd_kernels.engines import ComputeDevice
from ringd_kernels.errors import DeviceFailed
from ringd_kernels.fdtd import events
from ringd_kernels.fdtd.actor import Actor, spawn
from ringd_kernels.raytracing.request import BIN_SECONDS, TraceRequest
from ringd_kernels.util.arrays import Float32Array, Float64Array
from ringd_kernels.util.cancellation import raise_if_cancelled

from ..rays import echograms
from ..rays.plan import RayPlan, plan_rays, ray_directivity
from ..recipe import ResponseRecipe
from . import target
from .boxes import rays_alone
from .room_warnings import few_rays_warnings

_SEARCH_RAYS = 50_000  # at most
_POLL_SECONDS = 0.001


@dataclass(frozen=True)
class Solvers:
    """A device, and the uploaded files that a batch's rooms name. Its methods block, and threads may share it."""

    device: ComputeDevice
    room_of: Callable[[RoomSpec], AbstractContextManager[Mesh | None]]  # as in `Meshes`
    sofas: Sofas

    def samples(self, spec: RoomSpec, rate: int, warnings: list[str]) -> Float32Array:
        """Return a row for each of a room's channels."""
        if spec.method != "wave" and spec.size and not spec.objects:
            warnings += few_rays_warnings(spec)
            spec = spec.model_copy(update={"rays": rays_alone(spec, spec.size)})
        with self.room_of(spec) as mesh:
            if spec.target_t30:
                spec = target.with_scale(spec, self._find_scale(spec, mesh, spec.target_t30))
            return np.array(list(self._respond(spec, mesh, warnings).samples(rate)), np.float32)

    def _respond(self, spec: ResponseSpec, mesh: Mesh | None, warnings: list[str]) -> RoomResponse:
        sofas = {id: self.sofas[id] for id in spec.sofa_ids}
        if spec.method == "wave":
            return self._waves(plan_simulation(ResponseRecipe(spec), mesh, self.device, sofas=sofas), warnings)
        plan = plan_rays(spec, mesh, self._backend, sofas, advising=mesh is not None)
        assert isinstance(plan.spec, ResponseSpec)
        recipe = ResponseRecipe(plan.spec, check=plan.check_cells)
        grid = plan_simulation(recipe, mesh, self.device, sofas=sofas) if spec.method == "hybrid" else None
        rays = self._heard(plan, plan.request(grid.room.lattice if grid else None), warnings)
        return HybridResponse(self._waves(grid, warnings), rays, max_frequency(plan.spec)) if grid else rays

    def _find_scale(self, spec: RoomSpec, mesh: Mesh | None, seconds: float) -> float:
        if any(receiver.cell for receiver in spec.receivers) or spec.shape:
            raise Invalid("target_t30: it is measured by rays, so give the room's size and the receivers' positions")
        flight = max(math.dist(spec.source_position, each.position or ()) for each in spec.receivers) / spec.sound_speed
        rays = min(spec.rays or _SEARCH_RAYS, _SEARCH_RAYS)
        changes = {"method": "geometric", "duration": flight + target.TRACED_TIMES * seconds, "rays": rays}
        plan = plan_rays(spec.model_copy(update=changes), mesh, self._backend, self.sofas, advising=False)
        frequencies, bands = list(target.FREQUENCIES), [Band(round(each)) for each in target.FREQUENCIES]
        directivity = ray_directivity(aim_source(spec.emitter, self.sofas), frequencies, spec.sound_speed)
        plan = replace(plan, frequencies=frequencies, directivity=directivity)

        def measure(_: NDArray[np.intp], scales: Float64Array) -> Float64Array:
            trial = target.with_scale(spec, scales[0])
            scene = RayRoom(build_geometry(trial, mesh), trial.walls).scene(target.FREQUENCIES)
            request = replace(plan, scene=scene).request()
            decays = self._heard(plan, replace(request, image_order=0), []).decays(bands)
            energy = np.array([[[decay.energies for decay in by_band] for by_band in decays]])
            return target.mean_t30(energy, np.array([BIN_SECONDS]), air=np.zeros((1, 2)))  # the decays include the air

        eyring = plan.enclosure and plan.enclosure.eyring(target.FREQUENCIES[0])
        search = target.Search([seconds], [(eyring or seconds) / seconds])
        search.run(measure)
        search.require_reached(0)
        return float(search.scales[0])

    @property
    def _backend(self) -> str:
        return self.device.backend.description.backend

    def _heard(self, plan: RayPlan, request: TraceRequest, warnings: list[str]) -> GeometricResponse:
        spec = plan.spec
        assert isinstance(spec, ResponseSpec)
        with closing(self.device.tracer.start(request)) as tracing:
            while not tracing.done:
                raise_if_cancelled()
                tracing.advance()
            traced = tracing.result()
        warnings += [*plan.warnings, *plan.warnings_about(traced)]
        sofas, archive = {id: self.sofas[id] for id in spec.sofa_ids}, echograms.pack(plan, request, traced)
        return echograms.from_archive(spec, sofas, archive, range(len(spec.receivers)))

    def _waves(self, plan: SimulationPlan, warnings: list[str]) -> ImpulseResponse:
        spec, script = plan.spec, plan.script
        assert script and isinstance(spec, ResponseSpec)
        warnings += plan.warnings
        plan.require_fit()
        plan.fdtd.build()
        actor = spawn(self.device, plan.fdtd).result()
        try:
            actor.set_source("source", script.source)
            actor.run(script.steps)
            recording = _record(actor, script.steps)
        finally:
            actor.close().exception()  # which waits; a device that has failed has nothing left to free
        return ImpulseResponse(spec, plan.room.lattice, recording, range(len(spec.receivers)), sofas=self.sofas)


def _record(actor: Actor, steps: int) -> Float32Array:
    """Wait for an actor's run to complete, and return its receivers' rows."""
    pieces: list[Float32Array] = []
    while True:
        raise_if_cancelled()
        if actor.failure:
            raise DeviceFailed(actor.failure)
        for event in actor.poll():
            if isinstance(event, events.Rejected):
                raise event.error
            if isinstance(event, events.Completed):
                return np.concatenate([*pieces, actor.take_samples(steps)]).T
        if len(piece := actor.take_samples(actor.step)):
            pieces.append(piece)
        time.sleep(_POLL_SECONDS)
