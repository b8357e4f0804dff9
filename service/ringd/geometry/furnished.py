"""A room with objects in it, as one mesh. Each object is a surface, after those of the room."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ringd.errors import Invalid, TooLarge
from ringd_client.models import MeshObject, SimulationSpec
from ringd_kernels.util.arrays import Float64Array

from .bodies import SLACK, Body, body_of, clipped
from .lazy import lazy
from .mesh import Mesh
from .overlaps import Overlaps
from .pieces import MAX_DEPTH
from .walls import quoted, spellings

MAX_OBJECT_TRIANGLES = 1 << 20  # of all the meshes that a room has as objects


@dataclass(frozen=True, eq=False, kw_only=True)
class Furnished(Mesh):
    """Its triangles are cut off at the room's bounds, so it has the same bounds, and gets the same grid."""

    room: Mesh
    bodies: tuple[Body, ...]

    @lazy
    def overlaps(self) -> Overlaps:
        """A sheet covers the wall that it lies on, whatever their sizes. The face of a solid is hidden by it."""
        precedence = np.array([0] * len(self.room.names) + [-1 if body.is_solid else 1 for body in self.bodies])
        return Overlaps(self.triangles, self.surfaces, self.areas, self.bounds, precedence)


def furnish(room: Mesh, spec: SimulationSpec, meshes: Mapping[str, Mesh]) -> Furnished:
    """Put a spec's objects into a room. `meshes` has those that the objects name."""
    count = sum(len(meshes[each.mesh].triangles) for each in spec.objects if isinstance(each, MeshObject))
    if count > MAX_OBJECT_TRIANGLES:
        raise TooLarge(f"objects: their meshes have {count} triangles in all, and the limit is {MAX_OBJECT_TRIANGLES}")
    bodies = tuple(body_of(each, f"objects[{number}]", meshes) for number, each in enumerate(spec.objects))
    taken = spellings(room.names)
    for body in bodies:
        if body.name in taken:
            raise Invalid(f"{body.field}.name: the mesh has a surface {body.name!r} already; choose another name")
    _reject_copies(bodies)
    parts = [_within(body, room.bounds) for body in bodies]
    numbers = np.repeat(np.arange(len(parts), dtype=np.int32) + len(room.names), [len(part) for part in parts])
    return Furnished(
        np.concatenate([room.triangles, *parts]),
        np.concatenate([room.surfaces, numbers]),
        (*room.names, *(body.name for body in bodies)),
        room=room,
        bodies=bodies,
    )


def span_of(bounds: Float64Array) -> str:
    low, high = (", ".join(f"{side:z.6g}" for side in corner) for corner in bounds.round(9))
    return f"[{low}] to [{high}] m"


def _reject_copies(bodies: Sequence[Body]) -> None:
    """Reject a pile of objects in one place, as a script makes if it forgets to move them, before comparing faces."""
    places: dict[tuple[float, ...], list[str]] = {}
    for body in bodies:
        names = places.setdefault(tuple(np.rint(body.bounds.ravel() / SLACK)), [])
        names.append(body.name)
        if len(names) > MAX_DEPTH:
            raise TooLarge(f"objects: {quoted(names)} all span {span_of(body.bounds)}; move them apart")


def _within(body: Body, bounds: Float64Array) -> Float64Array:
    triangles = clipped(body.triangles, bounds)
    only_touches = body.is_solid and (np.ptp(body.bounds.clip(*bounds), axis=0) < SLACK / 2).any()
    if only_touches or not len(triangles):
        is_around = not only_touches and body.contains(bounds.mean(axis=0)[None])[0]
        raise Invalid(
            f"{body.field}: {body.name!r} {'covers all of' if is_around else 'is outside'} the room; it spans "
            f"{span_of(body.bounds)}, and the room spans {span_of(bounds)}",
            "outside_grid",
        )
    return triangles
