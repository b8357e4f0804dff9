"""Works out everything that tracing a response needs, and the defaults that depend on its room."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ringd.acoustics.bands import Band, bands_around
from ringd.acoustics.measures.reverberation import Enclosure
from ringd.acoustics.waves.lattice import Lattice
from ringd.direction.aimed import Aimed, Sofas, aim_receiver, aim_source
from ringd.geometry.mesh import Mesh
from ringd.geometry.model import build_geometry
from ringd.geometry.object_checks import check_objects
from ringd.geometry.walls import WallMaterial, unit_warnings
from ringd.rooms.ray_leaks import ray_leaks
from ringd.rooms.ray_scene import RayRoom, absorption_of
from ringd_client.models import Air, Leak, ResponseSpec, SurfaceArea, WallInfo
from ringd_client.models.walls import BANDS
from ringd_kernels.raytracing.directions import DEPARTURE_SIDE, Directivity, cell_centres
from ringd_kernels.raytracing.plan import segments_per_ray
from ringd_kernels.raytracing.request import BIN_SECONDS, MIN_DEFAULT_RAYS, TraceRequest, default_rays, round_rays
from ringd_kernels.raytracing.scene import RayScene
from ringd_kernels.raytracing.survey import Survey, survey
from ringd_kernels.raytracing.tracer import Traced
from ringd_kernels.util.arrays import Float64Array
from ringd_kernels.util.cancellation import raise_if_cancelled

from .checks import MIN_DISTANCE, Spec, check_distances, check_length, check_positions, position_of
from .crossover import wave_band
from .near_surfaces import surface_warnings
from .parameter_maps import POINTS_PER_TRACE, ParameterMaps, place_maps
from .ray_warnings import FEW_RAYS, room_warnings, trace_warnings

_CPU_MESH_SEGMENTS, _CPU_BOX_SEGMENTS = 3e8, 2e9  # the default's budget, which is a minute or two of one core
_REPORTED_BANDS = [band for band in BANDS if 63 <= float(band) <= 8000]


@dataclass(frozen=True, eq=False)
class RayPlan:
    """A request whose room has been measured and whose defaults have been chosen. It needs no device."""

    spec: Spec  # with every default chosen, so that a restart computes the same result
    room: RayRoom
    frequencies: list[float]  # of the scene's bands
    scene: RayScene
    survey: Survey
    enclosure: Enclosure | None
    warnings: list[str]
    directivity: Directivity | None
    maps: ParameterMaps

    def request(self, lattice: Lattice | None = None) -> TraceRequest:
        """Return what the tracer is asked for. Only a receiver that is given by its `cell` needs the `lattice`."""
        spec = self.spec
        assert spec.rays
        points = [position_of(receiver, lattice) for receiver in spec.receivers]
        placed = [receiver for receiver, point in zip(spec.receivers, points, strict=True) if point]
        return TraceRequest(
            self.scene,
            _source_of(spec, self.room),
            np.array([point for point in points if point], float).reshape(-1, 3),
            spec.duration or BIN_SECONDS,
            spec.sound_speed,
            spec.rays,
            spec.image_order,
            spec.seed,
            self.survey.volume,
            self.directivity,
            tuple(number for number, receiver in enumerate(placed) if receiver.is_directional),
        )

    def all_requests(self) -> list[TraceRequest]:
        """Return what is traced, one after another: the parts of its maps, and then its receivers."""
        request = self.request()
        return [*(part.request for part in self.maps.parts(request)), request]

    def check_cells(self, lattice: Lattice) -> None:
        """Check the receivers that are given by their `cell`, now that the grid says where they are."""
        if self.spec.source_position:
            check_distances(self.spec, lattice)
            self.request(lattice)

    def describe(self) -> dict[str, Any]:
        """Return the fields that describe the room in an estimate or a response, as the rays see it."""
        geometry, mesh = self.room.geometry, self.room.geometry.mesh
        areas = zip(mesh.names, self.survey.areas.tolist(), mesh.areas.tolist(), strict=False)
        return {
            "size": tuple(np.ptp(mesh.bounds, axis=0).tolist()),
            "origin": tuple(mesh.bounds[0].tolist()),
            "mesh": self.spec.mesh,
            "walls": self._wall_infos(self.room.faces),
            "materials": self._wall_infos(geometry.named_materials),
            "surfaces": {name: SurfaceArea(area=area, drawn_area=drawn) for name, area, drawn in areas},
        }

    def leaks(self) -> list[Leak]:
        """Locate the openings of its mesh."""
        return ray_leaks(self.room.geometry, tuple(_source_of(self.spec, self.room).tolist()))

    def warnings_about(self, traced: Traced) -> Iterator[str]:
        """Yield a warning for each way in which the traced result may mislead."""
        return trace_warnings(self.spec, self.survey, traced)

    def _wall_infos(self, materials: dict[str, WallMaterial]) -> dict[str, WallInfo]:
        bands = [band for band in _REPORTED_BANDS if float(band) <= self.spec.top_frequency]
        table = absorption_of(materials.values(), [float(band) for band in bands]).round(4).tolist()
        return {
            name: WallInfo(
                wall=material.wall if isinstance(material.wall, str) else material.wall.model_dump(),
                absorption={} if material.transparent else dict(zip(bands, row, strict=True)),
            )
            for (name, material), row in zip(materials.items(), table, strict=True)
        }


def plan_rays(spec: Spec, mesh: Mesh | None, backend: str, sofas: Sofas, *, advising: bool = True) -> RayPlan:
    """Check a `geometric` or `hybrid` request, and measure its room. This takes long for a large mesh.

    With `advising` false, it skips the pilot run that judges whether the requested `rays` are enough.
    """
    spec = spec.model_copy(update={"air": Air()}) if spec.air is None else spec
    source = aim_source(spec.emitter, sofas)
    for receiver in spec.receivers:
        aim_receiver(receiver, sofas)
    room = RayRoom(build_geometry(spec, mesh), spec.walls)
    frequencies = _frequencies(room, source, spec.top_frequency)
    check_positions(spec, room)
    check_length(spec, len(frequencies))
    in_the_way = list(check_objects(room.geometry, spec, spec.source_position))
    scene = room.scene(frequencies)
    raise_if_cancelled()
    found = survey(scene, _source_of(spec, room))
    raise_if_cancelled()
    enclosure = _enclosure(spec, room, found)
    points = place_maps(spec, room.geometry, scene, _source_of(spec, room), enclosed=found.enclosed)
    maps = ParameterMaps(points, source, frequencies, spec.air or None)

    times = [enclosure.eyring(frequency) for frequency in frequencies] if enclosure else []
    shortest = min([spec.duration or math.inf, *filter(None, times)])
    directivity = ray_directivity(source, frequencies, spec.sound_speed)
    advising = advising or not spec.rays
    pilot = (scene, _source_of(spec, room)) if advising else None
    enough = default_rays(found.volume, shortest, spec.sound_speed, pilot, directivity)
    rays = spec.rays or (
        min(enough, _affordable_on_cpu(spec, scene, found, maps.count)) if backend == "cpu" else enough
    )
    chosen: dict[str, Any] = {"bandwidth": spec.top_frequency, "rays": rays, "keep_field": False}
    if spec.method == "hybrid":
        chosen |= wave_band(spec, enclosure, float(np.ptp(room.geometry.mesh.bounds, axis=0).prod()), backend)
    warnings = [
        *in_the_way,
        *room_warnings(spec, room, found),
        *surface_warnings(spec, scene),
        *unit_warnings(room.materials),
    ]
    if advising and rays < FEW_RAYS * enough:
        cause = "" if spec.rays else ", and the CPU backend's default stops short of that to save time"
        warnings.append(
            f"rays: {rays} are too few for this room, so the `seed` sways its figures; it needs {enough}{cause}"
        )
    plan = RayPlan(
        spec.model_copy(update=chosen), room, frequencies, scene, found, enclosure, warnings, directivity, maps
    )
    plan.request()  # which checks the tracer's own limits
    return plan


def measure_enclosure(spec: ResponseSpec, mesh: Mesh | None) -> Enclosure | None:
    """Measure a room for Sabine's and Eyring's formulas. It has none if its source is in the open."""
    room = RayRoom(build_geometry(spec, mesh), spec.walls)
    return _enclosure(spec, room, survey(room.scene([1000.0]), _source_of(spec, room)))


def _frequencies(room: RayRoom, source: Aimed, highest: float) -> list[float]:
    """Choose the bands to trace. Those of the materials will do, unless the source's pattern changes with frequency."""
    frequencies = room.frequencies(highest)
    if source.pattern.flat:
        return frequencies
    frequencies = [float(band.nominal) for band in bands_around(frequencies)]
    return frequencies[: bisect_left(frequencies, highest) + 1]


def ray_directivity(source: Aimed, frequencies: list[float], sound_speed: float) -> Directivity | None:
    if source.is_omni:
        return None
    fraction = bands_around(frequencies)[0].fraction
    nodes, weights = np.stack([Band(round(frequency), fraction).nodes for frequency in frequencies], axis=1)
    power = source.power(source.frame.to_room(cell_centres(DEPARTURE_SIDE)), nodes, weights, sound_speed)
    return Directivity(source.frame.axes, power.astype(np.float32))


def _affordable_on_cpu(spec: Spec, scene: RayScene, found: Survey, map_points: int) -> int:
    """Return the cap on the CPU backend's default rays. It ignores the number of cores, so that results repeat."""
    budget = _CPU_MESH_SEGMENTS if scene.box is None else _CPU_BOX_SEGMENTS
    budget /= 1 + map_points / (POINTS_PER_TRACE * _CPU_BOX_SEGMENTS / budget)
    segments = segments_per_ray(scene, found.volume, (spec.duration or BIN_SECONDS) * spec.sound_speed)
    return round_rays(max(budget / segments, MIN_DEFAULT_RAYS))


def _enclosure(spec: Spec, room: RayRoom, found: Survey) -> Enclosure | None:
    if not found.enclosed:
        return None
    frequencies = room.frequencies(math.inf)
    absorption = absorption_of(room.materials, frequencies)
    return Enclosure(found.volume, found.areas, np.array(frequencies), absorption, spec.sound_speed, spec.air or None)


def _source_of(spec: Spec, room: RayRoom) -> Float64Array:
    """Return the source's position, clipped to the room's bounds. An estimate without a source gets a stand-in."""
    bounds = room.geometry.mesh.bounds
    position = spec.source_position or next((each.position for each in spec.receivers if each.position), None)
    # Without a source, an estimate measures the air near its first receiver, or in the middle of the room.
    point = np.add(position, 0 if spec.source_position else 2 * MIN_DISTANCE) if position else bounds.mean(axis=0)
    return np.asarray(np.clip(point, *bounds))
