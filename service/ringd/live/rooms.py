"""Plans simulations that take commands, and gives the `hybrid` ones their high band."""

import asyncio
import json
import math
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from ringd.acoustics.waves.lattice import max_frequency
from ringd.devices import Devices
from ringd.direction.aimed import aim_receiver
from ringd.errors import Invalid, TooLarge
from ringd.limits import Limits
from ringd.responses.launch import Launcher
from ringd.responses.rays.plan import RayPlan
from ringd.rooms.room import Room
from ringd.simulations.high_band import HighBand, Host
from ringd.simulations.planning import Recipe, SimulationPlan
from ringd.store import Store
from ringd.store.records import Record
from ringd_client.models import Estimate, EstimateSpec, SimulationSpec
from ringd_kernels.engines import ComputeDevice
from ringd_kernels.raytracing.plan import segments_per_ray
from ringd_kernels.raytracing.request import BIN_SECONDS, MAX_MESH_IMAGE_ORDER, receiver_radius, round_rays
from ringd_kernels.util import host as machine

from .acoustics import MAX_SECONDS, Acoustics
from .crossover import Crossover
from .high_band import MAX_PATHS, GeometricBand
from .rehearsal import rehearse
from .voice import Threads

_MAX_RAYS, _MIN_DEFAULT_RAYS = 10_000_000, 2000
# By default, this many rays cross a receiver's sphere in a millisecond, within a budget of segments (box, mesh).
_CROSSINGS = {"cuda": 200, "cpu": 16}
_SEGMENTS = {"cuda": (3e8, 3e7), "cpu": (4e6, 1e6)}
_PLANNED_SECONDS = 20.0  # A response of this length gets a crossover at which the kernel keeps up with real time.
_MIN_SECONDS, _DECAYS = 0.25, 1.5  # of the first tracing: in seconds, and in Eyring's reverberation times
_NOT_FOR_LIVE = "source:", "rays:"  # the starts of warnings that apply only to a response
_CHOSEN = "air", "bandwidth", "max_frequency", "points_per_wavelength", "fit_grid"


class HybridRecipe(Recipe):
    """How to make a live `hybrid` simulation: as an idle one, with a high band beside its kernel."""

    def __init__(
        self,
        spec: SimulationSpec,
        warnings: list[str],
        start: Callable[[SimulationPlan, Host], Awaitable[HighBand]],
    ) -> None:
        super().__init__(spec)
        self._warnings, self._start = warnings, start

    def script(self, room: Room, warnings: list[str]) -> None:
        warnings += [warning for warning in self._warnings if warning not in warnings]

    async def high_band(self, plan: SimulationPlan, host: Host) -> HighBand:
        return await self._start(plan, host)


class LiveRooms:
    def __init__(self, store: Store, launcher: Launcher, devices: Devices, limits: Limits) -> None:
        self._store, self._launcher, self._devices, self._limits = store, launcher, devices, limits
        self._threads = Threads(*(ThreadPoolExecutor(max(machine.cores(), 2), name) for name in Threads._fields))

    async def new_recipe(self, spec: SimulationSpec) -> Recipe:
        """Check a request and choose its defaults."""
        if spec.method == "wave":
            return Recipe(spec)
        with self._devices.placing(spec.device) as device:
            rays = await self._plan(spec, device)
        chosen = {field: getattr(rays.spec, field) for field in _CHOSEN}
        chosen["rays"] = spec.rays or _default_rays(rays, device.backend.description.backend)
        return HybridRecipe(
            spec.model_copy(update=chosen), _for_live(rays.warnings), lambda plan, host: self._start(plan, host, rays)
        )

    def stored_recipe(self, record: Record) -> Recipe:
        spec = SimulationSpec.model_validate(json.loads(record.spec))
        return Recipe(spec) if spec.method == "wave" else HybridRecipe(spec, [], self._start)

    async def estimate(self, spec: EstimateSpec) -> Estimate:
        """Estimate a simulation or a response. Without a source, one with a history or no duration is live."""
        if spec.method != "hybrid" or spec.source or (spec.duration and not spec.history):
            return await self._launcher.estimate(spec)
        chosen = (await self.new_recipe(spec)).spec
        assert isinstance(chosen, EstimateSpec)
        estimate = await self._launcher.estimate(chosen.model_copy(update={"history": None}))
        return estimate.model_copy(update={"warnings": _for_live(estimate.warnings)})

    async def _plan(self, spec: SimulationSpec, device: ComputeDevice, id: str | None = None) -> RayPlan:
        """Measure the room, and choose the defaults that a response would have."""
        if spec.image_order > MAX_MESH_IMAGE_ORDER:
            raise Invalid(
                f"image_order: should be at most {MAX_MESH_IMAGE_ORDER} in a live room; got {spec.image_order}"
            )
        if spec.rays and spec.rays > _MAX_RAYS:
            raise Invalid(f"rays: should be at most {_MAX_RAYS} in a live room; got {spec.rays}")
        if len(spec.channels) > MAX_PATHS:
            raise TooLarge(
                f"receivers: they have {len(spec.channels)} channels, and a live `hybrid` room takes {MAX_PATHS}"
            )
        fields: dict[str, Any] = dict(spec) | {"history": None, "duration": _PLANNED_SECONDS}
        return await self._launcher.plan(EstimateSpec.model_construct(spec.model_fields_set, **fields), device, id)

    async def _start(self, plan: SimulationPlan, host: Host, rays: RayPlan | None = None) -> HighBand:
        spec, id = plan.spec, host.journal.id
        rays = rays or await self._plan(spec, plan.device, id)
        sofas = await self._store.sofas.patterns(spec.sofa_ids, id)
        patterns = [aim_receiver(receiver, sofas).pattern for receiver in spec.receivers]
        crossover = Crossover(max_frequency(spec), spec.top_frequency, plan.room.scene.dt)
        acoustics = Acoustics(spec, crossover, patterns, rays.survey.volume, _ringing(rays))
        band = GeometricBand(plan, rays, acoustics, host, self._threads, self._store.sofas, self._limits)
        await asyncio.to_thread(rehearse, acoustics, plan.room, band.surfaces, plan.device.tracer)
        return band


def _ringing(rays: RayPlan) -> float:
    """Guess for how many seconds the room rings above the crossover."""
    spec, room = rays.spec, rays.enclosure
    bands = [max(band, max_frequency(spec)) for band in rays.frequencies]
    decay = max(MAX_SECONDS if (time := room.eyring(band)) is None else time for band in bands) if room else 0
    flight = float(np.linalg.norm(np.ptp(rays.room.geometry.mesh.bounds, axis=0))) / spec.sound_speed
    return min(max(_DECAYS * decay, 4 * flight, _MIN_SECONDS), MAX_SECONDS)


def _default_rays(rays: RayPlan, backend: str) -> int:
    """Return enough rays that their noise is less than the late sound's own, or fewer if those would be slow."""
    volume, speed = rays.survey.volume, rays.spec.sound_speed
    enough = _CROSSINGS[backend] * volume / (math.pi * receiver_radius(volume) ** 2 * speed * BIN_SECONDS)
    quick = _SEGMENTS[backend][rays.scene.box is None] / segments_per_ray(rays.scene, volume, _ringing(rays) * speed)
    return round_rays(max(min(enough, quick), _MIN_DEFAULT_RAYS))


def _for_live(warnings: list[str]) -> list[str]:
    return [warning for warning in warnings if not warning.startswith(_NOT_FOR_LIVE)]
