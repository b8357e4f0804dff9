"""Works out everything that tracing a response needs, and the defaults that depend on its room."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import sub
from typing import Any

import numpy as np

from ringd.acoustics.bands import Band, bands_around
from ringd.acoustics.lattice import Lattice, max_frequency
from ringd.acoustics.reverberation import Enclosure
from ringd.direction.aimed import Aimed, Sofas, aim_receiver, aim_source
from ringd.errors import Invalid, TooLarge
from ringd.geometry.mesh import Mesh
from ringd.geometry.model import build_geometry
from ringd.geometry.object_checks import check_objects
from ringd.geometry.walls import WallMaterial, quoted, unit_warnings
from ringd.rooms.ray_scene import RayRoom, absorption_of
from ringd_client.models import Air, EstimateSpec, Receiver, ResponseSpec, SurfaceArea, WallInfo
from ringd_client.models.walls import BANDS
from ringd_kernels.raytracing.directions import ARRIVAL_SIDE, DEPARTURE_SIDE, Directivity, cell_centres, count_frames
from ringd_kernels.raytracing.plan import segments_per_ray
from ringd_kernels.raytracing.request import BIN_SECONDS, MIN_DEFAULT_RAYS, TraceRequest, default_rays, round_rays
from ringd_kernels.raytracing.scene import RayScene
from ringd_kernels.raytracing.survey import Survey, survey
from ringd_kernels.raytracing.tracer import Traced
from ringd_kernels.util.arrays import Float64Array
from ringd_kernels.util.cancellation import raise_if_cancelled

from .crossover import choose_crossover
from .near_surfaces import surface_warnings
from .parameter_maps import POINTS_A_TRACE, ParameterMaps, place_maps

Spec = ResponseSpec | EstimateSpec

MAX_ENERGY_VALUES = 1 << 27  # receivers × bands × milliseconds
MAX_DIRECTION_VALUES = 1 << 26  # directional receivers × bands × frames × cells
_SLACK = 1e-6  # metres by which a position on a wall may be rounded to its outside
_MIN_DISTANCE = 1e-3  # metres from the source to a receiver
_FEW_RAYS = 0.25  # of the default, which doubles the difference between two seeds
_CPU_MESH_SEGMENTS, _CPU_BOX_SEGMENTS = 3e8, 2e9  # the default's budget, which is a minute or two of one core
_FEW_HITS = 1000  # crossings of a receiver's sphere, below which its decay is visibly rough
_MANY_LOST_RAYS, _MUCH_LOST_ENERGY = 0.1, 0.01
_REPORTED_BANDS = [band for band in BANDS if 63 <= float(band) <= 8000]


@dataclass(frozen=True, eq=False)
class RayPlan:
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
        points = [_position_of(receiver, lattice) for receiver in spec.receivers]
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
            _check_distances(self.spec, lattice)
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

    def warnings_about(self, traced: Traced) -> Iterator[str]:
        """Yield a warning for each way in which the traced result may mislead."""
        if self.survey.enclosed and (traced.lost_share > _MANY_LOST_RAYS or traced.lost_energy > _MUCH_LOST_ENERGY):
            yield (
                f"mesh: {traced.lost_share:.0%} of the rays were lost through gaps, with {traced.lost_energy:.1%} of "
                "the energy, so the decay is too short; a fine grid's estimate has their places in `leaks`"
            )
        names = np.array([receiver.name for receiver in self.spec.receivers], object)
        late = traced.energy.sum(axis=2).max(axis=1, initial=0)
        early = np.array([np.square(images.amplitudes).sum(axis=0).max() for images in traced.images])
        if silent := names[late + early == 0].tolist():
            yield (
                f"receivers: no sound reaches {quoted(silent)} within the `duration`; that may be too short, or it may "
                "be outside the room or shut off by walls"
            )
        if rough := names[(traced.hits < _FEW_HITS) & (late > 0.1 * early)].tolist():
            yield f"rays: too few of the {self.spec.rays} reach {quoted(rough)} for a smooth decay; ask for more"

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

    Unless it is `advising`, it does not work out whether the `rays` that were asked for are enough.
    """
    spec = spec.model_copy(update={"air": Air()}) if spec.air is None else spec
    source = aim_source(spec.emitter, sofas)
    for receiver in spec.receivers:
        aim_receiver(receiver, sofas)
    room = RayRoom(build_geometry(spec, mesh), spec.walls)
    frequencies = _frequencies(room, source, spec.top_frequency)
    _check_positions(spec, room)
    _check_length(spec, len(frequencies))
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
    pilot = (scene, _source_of(spec, room)) if advising or not spec.rays else None
    enough = default_rays(found.volume, shortest, spec.sound_speed, pilot, directivity)
    rays = spec.rays or (
        min(enough, _affordable_on_cpu(spec, scene, found, maps.count)) if backend == "cpu" else enough
    )
    chosen: dict[str, Any] = {"bandwidth": spec.top_frequency, "rays": rays, "keep_field": False}
    if spec.method == "hybrid":
        chosen |= _wave_band(spec, enclosure, float(np.ptp(room.geometry.mesh.bounds, axis=0).prod()), backend)
    warnings = [
        *in_the_way,
        *_warnings(spec, room, found),
        *surface_warnings(spec, scene),
        *unit_warnings(room.materials),
    ]
    if rays < _FEW_RAYS * enough:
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
    """Return the most rays that the CPU backend traces unasked. It ignores the cores, so that results repeat."""
    budget = _CPU_MESH_SEGMENTS if scene.box is None else _CPU_BOX_SEGMENTS
    budget /= 1 + map_points / (POINTS_A_TRACE * _CPU_BOX_SEGMENTS / budget)
    segments = segments_per_ray(scene, found.volume, (spec.duration or BIN_SECONDS) * spec.sound_speed)
    return round_rays(max(budget / segments, MIN_DEFAULT_RAYS))


def _enclosure(spec: Spec, room: RayRoom, found: Survey) -> Enclosure | None:
    if not found.enclosed:
        return None
    frequencies = room.frequencies(math.inf)
    absorption = absorption_of(room.materials, frequencies)
    return Enclosure(found.volume, found.areas, np.array(frequencies), absorption, spec.sound_speed, spec.air or None)


def _wave_band(spec: Spec, room: Enclosure | None, grid_volume: float, backend: str) -> dict[str, Any]:
    """Return the fields to add for a hybrid response's wave solver."""
    if (spec.max_frequency or spec.cell_size or spec.shape) and max_frequency(spec) >= spec.top_frequency:
        raise Invalid(
            f"max_frequency: the crossover, {max_frequency(spec):g} Hz, should lie below `bandwidth`, "
            f'{spec.top_frequency:g} Hz; for waves alone, use "method": "wave"'
        )
    if spec.cell_size or spec.shape:
        return {"fit_grid": bool(spec.fit_grid)}
    crossover, points = choose_crossover(spec, room, grid_volume, backend)
    return {"max_frequency": crossover, "points_per_wavelength": points, "fit_grid": spec.fit_grid is not False}


def _source_of(spec: Spec, room: RayRoom) -> Float64Array:
    """Return the source, moved into the room's bounds if it was rounded out. An estimate may leave it to us."""
    bounds = room.geometry.mesh.bounds
    position = spec.source_position or next((each.position for each in spec.receivers if each.position), None)
    # Without a source, an estimate measures the air near its first receiver, or in the middle of the room.
    point = np.add(position, 0 if spec.source_position else 2 * _MIN_DISTANCE) if position else bounds.mean(axis=0)
    return np.asarray(np.clip(point, *bounds))


def _position_of(receiver: Receiver, lattice: Lattice | None) -> Sequence[float] | None:
    if receiver.cell and lattice:
        return [lattice.centre(axis, index) for axis, index in enumerate(receiver.cell)]
    return receiver.position


def check_box(spec: Spec, size: Sequence[float]) -> None:
    """Check the positions in a box, without building its geometry."""
    _check_within(spec, (0.0, 0.0, 0.0), size, "")


def _check_positions(spec: Spec, room: RayRoom) -> None:
    mesh = room.geometry.mesh
    low, high = mesh.bounds.tolist()
    _check_within(spec, low, high, "" if room.geometry.in_box else f", {mesh.in_metres}")


def _check_within(spec: Spec, low: Sequence[float], high: Sequence[float], hint: str) -> None:
    for number, position in enumerate([spec.source_position, *(each.position for each in spec.receivers)]):
        if position and max(*map(sub, low, position), *map(sub, position, high)) > _SLACK:
            field = f"receivers[{number - 1}].position" if number else "source"
            start, end = (", ".join(f"{side:.10g}" for side in corner) for corner in (low, high))
            detail = f"{field}: {list(position)} is outside the room, which spans [{start}] to [{end}] m{hint}"
            raise Invalid(detail, "outside_grid")
    _check_distances(spec, None)


def _check_distances(spec: Spec, lattice: Lattice | None) -> None:
    for number, receiver in enumerate(spec.receivers):
        position = _position_of(receiver, lattice)
        if position and spec.source_position and math.dist(position, spec.source_position) < _MIN_DISTANCE:
            field, place = ("cell", receiver.cell) if receiver.cell else ("position", position)
            cause = "is at the source, where the pressure is infinite"
            raise Invalid(f"receivers[{number}].{field}: {list(place)} {cause}; move it away")


def _check_length(spec: Spec, bands: int) -> None:
    if spec.history:
        raise Invalid("history: a response is computed from all its samples, so leave this out")
    directional = sum(receiver.is_directional for receiver in spec.receivers)
    frames = count_frames(math.ceil((spec.duration or 0) / BIN_SECONDS))
    if directional > (allowed := MAX_DIRECTION_VALUES // (frames * bands * ARRIVAL_SIDE**2)):
        raise TooLarge(
            f"receivers: {directional} of them have a direction; with {bands} bands and this `duration`, rays are "
            f"traced for at most {allowed} of those"
        )
    most = MAX_ENERGY_VALUES // (max(len(spec.receivers), 1) * bands) * BIN_SECONDS
    if spec.duration and spec.duration > most:
        raise TooLarge(
            f"duration: {spec.duration:g} s is too long; with {len(spec.receivers)} receivers and {bands} bands, rays "
            f"are traced for at most {most:.4g} s"
        )


def _warnings(spec: Spec, room: RayRoom, found: Survey) -> Iterator[str]:
    if not found.enclosed and not spec.source_position:
        yield "source: there is none, and the point that stands in for it is not enclosed, so this is for the open air"
    elif not found.enclosed:
        yield (
            f"source: {found.escaping:.0%} of its rays are lost at once, without meeting a wall; it may lie outside "
            "the room, or the mesh may be open"
        )
    elif spec.method == "geometric":  # the wave solver gives this warning itself
        mesh = room.geometry.mesh
        met = zip(mesh.names, found.areas, room.geometry.opaque, strict=False)
        if hidden := [name for name, area, opaque in met if opaque and not area]:
            yield f"materials: the source's air meets none of {quoted(hidden)}, which is hidden or outside the room"
    if spec.method == "hybrid" and spec.damping < 1:
        yield "damping: only the waves are damped, so the level steps at the crossover; `air` acts on both solvers"
    if spec.method == "hybrid" and _hears_anechoic_walls(spec, room):
        yield (
            'walls: "anechoic" faces reflect slanting waves, which can move the level below the crossover by over '
            '10 dB; "method": "geometric" gives an exact free field'
        )
    if spec.method == "geometric" and spec.tone_maps:
        yield 'maps: rays have no phase, so they give no map of tones; "method": "hybrid" does'


def _hears_anechoic_walls(spec: Spec, room: RayRoom) -> bool:
    """Whether a box is meant as a free field, and its nearest face's echo may reach a receiver in time."""
    if not room.geometry.in_box or any(face.wall != "anechoic" for face in room.faces.values()):
        return False
    clearances = [
        np.abs(room.geometry.mesh.bounds - np.asarray(point)).min()
        for point in (_source_of(spec, room), *(each.position for each in spec.receivers if each.position))
    ]
    return bool(clearances[0] + min(clearances[1:], default=0) < (spec.duration or 0) * spec.sound_speed)
