"""Maps of parameters: where their points lie, how those are traced, and what is stored of them.

Each point is an omnidirectional receiver of the response's own rays. The tracer keeps a histogram for every receiver,
so a map is traced in parts, and only a few figures are kept of each point.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ringd.acoustics.map_figures import MID_BANDS, count_figures, figures_of, is_known
from ringd.acoustics.measures import sti
from ringd.acoustics.rays.echogram import Echogram
from ringd.acoustics.rays.spectrogram import Spectrogram
from ringd.direction.aimed import Aimed
from ringd.errors import Invalid, TooLarge
from ringd.geometry.model import Geometry
from ringd_client.models import Air, EstimateSpec, ParameterMap, ResponseSpec
from ringd_kernels.raytracing.images import box_image_count
from ringd_kernels.raytracing.mesh import FAR
from ringd_kernels.raytracing.placement import distances
from ringd_kernels.raytracing.request import MAX_IMAGES, TraceRequest
from ringd_kernels.raytracing.scene import RayScene
from ringd_kernels.raytracing.tracer import Traced
from ringd_kernels.raytracing.vectors import even_directions
from ringd_kernels.util.arrays import Float32Array, Float64Array
from ringd_kernels.util.cancellation import raise_if_cancelled
from ringd_kernels.util.intmath import spans

MAX_POINTS = 1 << 16  # in all of a response's maps
POINTS_PER_TRACE = 12  # in a box, so many points of a map cost as much time as tracing the rays does
_POINTS_AT_ONCE, _VALUES_AT_ONCE = 1024, 1 << 23  # in one part; the values are those of its histograms
_SECONDS_PER_POINT = 0.002
_CLEARANCE = 2e-3  # metres that a point keeps from the source, and from the bounds when it looks around
_LOOKS = even_directions(64)
_OPEN_SKY = 0.35  # a point that sees no surface in this share of all directions is outside the room


@dataclass(frozen=True, eq=False)
class MapPoints:
    """The points of one map."""

    number: int  # among the response's `maps`
    parameters: Sequence[str]
    inside: NDArray[np.bool_]  # by the plane's two axes: whether the point may be in the room, and so is traced
    positions: Float64Array  # of those that are


@dataclass(frozen=True, eq=False)
class MapPart:
    """The points of a map that are traced together."""

    map: MapPoints
    request: TraceRequest

    @property
    def values(self) -> int:
        """The number of figures that its points give in all."""
        return len(self.request.receivers) * count_figures(self.map.parameters)


@dataclass(frozen=True, eq=False)
class ParameterMaps:
    """All of a response's maps of parameters."""

    maps: list[MapPoints]
    source: Aimed
    frequencies: Sequence[float]  # of the traced bands
    air: Air | None

    @property
    def count(self) -> int:
        """The number of points that are traced."""
        return sum(len(map.positions) for map in self.maps)

    def seconds(self, duration: float) -> float:
        """Estimate the host's time for working out the figures."""
        return self.count * _SECONDS_PER_POINT * (1 + duration)

    def parts(self, request: TraceRequest) -> list[MapPart]:
        """Split the points into requests that are otherwise like the response's own."""
        scene, most = request.scene, min(_POINTS_AT_ONCE, _VALUES_AT_ONCE // (request.bins * request.scene.bands))
        if scene.box is not None:
            images = box_image_count(np.array(scene.box), request.image_order, request.reach)
            most = min(most, MAX_IMAGES // max(images, 1))
        return [
            MapPart(map, replace(request, receivers=map.positions[span], directional=()))
            for map in self.maps
            for span in spans(len(map.positions), max(most, 1))
        ]

    def figures(self, part: MapPart, traced: Traced, points: slice) -> Float32Array:
        """Work out the figures of some of a part's points, end to end."""
        request, frequencies = part.request, np.array(self.frequencies)
        rows = range(len(request.receivers))[points]

        def at(row: int) -> Float32Array:
            images, energy = traced.images[row], traced.energy[row].astype(float)
            amplitudes, departures = images.amplitudes.astype(float), images.departures
            echogram = Echogram(frequencies, traced.bin_seconds, energy, images.times, amplitudes)
            echogram = echogram if departures is None else replace(echogram, departures=departures.astype(float))
            sound = Spectrogram(echogram, request.seconds, request.sound_speed, self.air, self.source)
            arrival = math.dist(request.receivers[row], request.source) / request.sound_speed
            return figures_of(sound, arrival, part.map.parameters)

        # A point is many small steps, so threads would only pass the GIL around.
        return np.concatenate([at(row) for row in rows])

    def arrays(self, figures: Float32Array) -> dict[str, Float32Array]:
        """Lay out the `figures` of all the parts for the store: by map, and then by the plane's two axes."""
        arrays = {}
        for map in self.maps:
            width = count_figures(map.parameters)
            own, figures = np.split(figures, [width * len(map.positions)])
            array = arrays[f"map_{map.number}"] = np.full((*map.inside.shape, width), np.nan, np.float32)
            array[map.inside] = own.reshape(-1, width)
        return arrays

    def warnings(self, arrays: dict[str, Float32Array]) -> Iterator[str]:
        """Yield a warning for each map that has gaps within the room."""
        for map in self.maps:
            figures, field = arrays[f"map_{map.number}"], f"maps[{map.number}]"
            reached = is_known(figures, "g")
            gaps = {name: np.count_nonzero(reached & ~is_known(figures, name)) for name in map.parameters}
            if not reached.any():
                yield f"{field}: no sound reaches any of its points; its plane may lie outside the room's air"
            elif missing := [f"{name} at {count}" for name, count in gaps.items() if count]:
                yield (
                    f"{field}: of its {np.count_nonzero(reached)} points in the room, it lacks {', '.join(missing)}; "
                    "the `duration` may be too short for the decay, or the direct sound may drown it"
                )


def place_maps(
    spec: ResponseSpec | EstimateSpec, geometry: Geometry, scene: RayScene, source: Float64Array, *, enclosed: bool
) -> list[MapPoints]:
    """Check a spec's maps of parameters and find their points. Only an `enclosed` source has an outside."""
    bounds, wanted = geometry.mesh.bounds, spec.parameter_maps
    for number, map in wanted.items():
        _check(f"maps[{number}]", map, spec, bounds)
    total = sum(math.prod(_counts(map, bounds)) for map in wanted.values())
    if total > MAX_POINTS:
        raise TooLarge(f"maps: they have {total:.6g} points, and the limit is {MAX_POINTS}; give a wider `spacing`")
    placed = []
    for number, map in wanted.items():
        points = _points(map, bounds, source).reshape(-1, 3)
        inside = _may_be_inside(points, geometry, scene, enclosed)
        placed.append(MapPoints(number, map.parameters, inside.reshape(_counts(map, bounds)), points[inside]))
    return placed


def _check(field: str, map: ParameterMap, spec: ResponseSpec | EstimateSpec, bounds: Float64Array) -> None:
    low, high = bounds[:, "xyz".index(map.axis)]
    if not low - _CLEARANCE <= map.position <= high + _CLEARANCE:
        span = f"which spans {low:.10g} to {high:.10g} m along {map.axis}"
        raise Invalid(f"{field}.position: {map.position:g} is outside the room, {span}", "outside_grid")
    name, band = ("sti", sti.BANDS[-1]) if "sti" in map.parameters else (map.parameters[0], MID_BANDS[-1])
    if not band.is_below(spec.top_frequency):
        raise Invalid(
            f"{field}.parameters: {name} needs the octave of {band.nominal} Hz, which ends at {band.upper:.0f} Hz; "
            f"`bandwidth` is {spec.top_frequency:g}"
        )


def _counts(map: ParameterMap, bounds: Float64Array) -> list[int]:
    """Count the points along the plane's two axes, which are those that lie within the bounds."""
    sides = np.delete(np.ptp(bounds, axis=0), "xyz".index(map.axis)).tolist()
    return [max(math.ceil(side / map.spacing - 0.5 - 1e-6), 1) for side in sides]


def _points(map: ParameterMap, bounds: Float64Array, source: Float64Array) -> Float64Array:
    """Return a map's points by the plane's two axes. One at the source moves a quarter of the spacing away."""
    normal = "xyz".index(map.axis)
    steps = np.moveaxis(np.indices(_counts(map, bounds)), 0, -1) + 0.5
    in_plane = np.delete(bounds[0], normal) + steps * map.spacing
    points = np.insert(in_plane, normal, np.clip(map.position, *bounds[:, normal]), axis=2)
    points[np.linalg.norm(points - source, axis=2) < _CLEARANCE, int(normal == 0)] -= map.spacing / 4
    return np.asarray(points)


def _may_be_inside(points: Float64Array, geometry: Geometry, scene: RayScene, enclosed: bool) -> NDArray[np.bool_]:
    """Leave out the points that are outdoors or in an object. Others that are shut off show it by staying silent."""
    low, high = geometry.mesh.bounds
    inside = (points <= high).all(axis=1)
    clear = np.minimum(np.maximum(points, low + _CLEARANCE), high - _CLEARANCE)
    for body in geometry.bodies:
        inside &= ~(body.contains(clear - _CLEARANCE / 2) & body.contains(clear + _CLEARANCE / 2))
    for span in spans(len(points) if enclosed and not geometry.in_box else 0, _POINTS_AT_ONCE):
        raise_if_cancelled()
        views = distances(scene.mesh, clear[span, None] - scene.origin, _LOOKS)
        inside[span] &= (views == FAR).mean(axis=1) < _OPEN_SKY
    return np.asarray(inside)
