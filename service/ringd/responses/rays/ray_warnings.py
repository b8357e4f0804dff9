"""Warns of rooms, settings and traced results with which a `geometric` or `hybrid` response may mislead."""

from collections.abc import Iterable, Iterator

import numpy as np

from ringd.geometry.model import box_of
from ringd.geometry.walls import WallMaterial, quoted
from ringd.rooms.ray_scene import RayRoom
from ringd_kernels.raytracing.survey import Survey
from ringd_kernels.raytracing.tracer import Traced

from .checks import Spec

FEW_RAYS = 0.25  # the share of the default rays that gets a warning; two seeds then differ twice as much
_FEW_HITS = 1000  # crossings of a receiver's sphere, below which its decay is visibly rough
_MANY_LOST_RAYS, _MUCH_LOST_ENERGY = 0.1, 0.01


def room_warnings(spec: Spec, room: RayRoom, found: Survey) -> Iterator[str]:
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
    if spec.method == "hybrid":
        yield from crossover_warnings(spec, room.faces.values())
    if spec.method == "geometric" and spec.tone_maps:
        yield 'maps: rays have no phase, so they give no map of tones; "method": "hybrid" does'


def crossover_warnings(spec: Spec, faces: Iterable[WallMaterial]) -> Iterator[str]:
    """Warn of settings with which the two bands of a `hybrid` response disagree."""
    if spec.damping < 1:
        yield "damping: only the waves are damped, so the level steps at the crossover; `air` acts on both solvers"
    if not spec.mesh and all(face.wall == "anechoic" for face in faces) and _hears_faces(spec):
        yield (
            'walls: "anechoic" faces reflect slanting waves, which can move the level below the crossover by over '
            '10 dB; "method": "geometric" gives an exact free field'
        )


def trace_warnings(spec: Spec, found: Survey, traced: Traced) -> Iterator[str]:
    if found.enclosed and (traced.lost_share > _MANY_LOST_RAYS or traced.lost_energy > _MUCH_LOST_ENERGY):
        yield (
            f"mesh: {traced.lost_share:.0%} of the rays were lost through gaps, with {traced.lost_energy:.1%} of "
            "the energy, so the decay is too short; a fine grid's estimate has their places in `leaks`"
        )
    names = np.array([receiver.name for receiver in spec.receivers], object)
    late = traced.energy.sum(axis=2).max(axis=1, initial=0)
    early = np.array([np.square(images.amplitudes).sum(axis=0).max() for images in traced.images])
    if silent := names[late + early == 0].tolist():
        yield silence_warning(silent)
    if rough := names[(traced.hits < _FEW_HITS) & (late > 0.1 * early)].tolist():
        yield f"rays: too few of the {spec.rays} reach {quoted(rough)} for a smooth decay; ask for more"


def silence_warning(receivers: list[str]) -> str:
    return (
        f"receivers: no sound reaches {quoted(receivers)} within the `duration`; that may be too short, or it may "
        "be outside the room or shut off by walls"
    )


def _hears_faces(spec: Spec) -> bool:
    """Whether the echo from a box's nearest face may reach a receiver in time."""
    bounds = box_of(spec).bounds
    points = [each.position for each in spec.receivers if each.position]
    source = spec.source_position or next(iter(points), bounds.mean(axis=0))
    clearances = [np.abs(bounds - np.asarray(point)).min() for point in (source, *points)]
    return bool(clearances[0] + min(clearances[1:], default=0) < (spec.duration or 0) * spec.sound_speed)
