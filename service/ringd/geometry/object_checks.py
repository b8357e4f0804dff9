"""Finds objects that are in the way: of a source, of a receiver, of each other or of the room's walls."""

import itertools
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ringd.errors import Invalid
from ringd_client.models import SimulationSpec
from ringd_kernels.util.arrays import Float64Array
from ringd_kernels.util.cancellation import raise_if_cancelled

from .bodies import SLACK, Body, pierces
from .boxes import close_pairs
from .furnished import Furnished, span_of
from .mesh import area_vectors
from .model import Geometry
from .walls import quoted

Places = Mapping[str, Sequence[float]]  # positions by name

_CORNERS = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))
_PAIRS_SHOWN = 6
_PROBES = 24  # faces of an object that are looked for inside the others


def require_uncovered(geometry: Geometry, source: Sequence[float], field: str) -> None:
    """Reject a source inside a solid object. One on its surface is in the open."""
    for body in geometry.bodies:
        if _covered(geometry, body, [source])[0]:
            raise Invalid(
                f"{field}: {list(source)} is inside the object {body.name!r}, from which no sound gets out; "
                "move one of the two",
                "walled_in",
            )


def check_objects(geometry: Geometry, spec: SimulationSpec, source: Sequence[float] | None) -> Iterator[str]:
    """Reject an object that covers the source, and yield a warning for each other way of being in the way."""
    mesh = geometry.mesh
    if not isinstance(mesh, Furnished):
        return
    if source:
        require_uncovered(geometry, source, "source")
    beyond = (body for body in mesh.bodies if np.abs(body.bounds.clip(*mesh.bounds) - body.bounds).max() > SLACK)
    if names := [body.name for body in beyond]:
        yield f"objects: part of {quoted(names)} is outside the room, {span_of(mesh.bounds)}, and is cut off"
    yield from covering_warnings(geometry, {}, {each.name: each.position for each in spec.receivers if each.position})
    if pairs := _overlapping(geometry.bodies, mesh):
        listed = "; ".join(f"{first!r} and {second!r}" for first, second in pairs[:_PAIRS_SHOWN])
        more = "; and more" * (len(pairs) > _PAIRS_SHOWN)
        yield f"objects: some overlap, so sound meets only their outer parts: {listed}{more}"


def covering_warnings(geometry: Geometry, sources: Places, receivers: Places) -> Iterator[str]:
    """Yield a warning for each solid object that covers some sources, and for each that covers some receivers."""
    kinds = ("sources", sources, "from which no sound gets out"), ("receivers", receivers, "where no sound arrives")
    for (field, places, outcome), body in itertools.product(kinds, geometry.bodies):
        if places and (names := list(itertools.compress(places, _covered(geometry, body, list(places.values()))))):
            yield f"{field}: the object {body.name!r} covers {quoted(names)}, {outcome}"


def _covered(geometry: Geometry, body: Body, positions: ArrayLike) -> NDArray[np.bool_]:
    """Return whether a body contains each position, and all of the room that lies within a hair of it."""
    low, high = geometry.mesh.bounds
    points = np.asarray(positions)[:, None] + SLACK * _CORNERS
    points = np.minimum(np.maximum(points, low + SLACK / 2), high - SLACK / 2)
    return np.asarray(body.contains(points.reshape(-1, 3)).reshape(-1, len(_CORNERS)).all(axis=1))


def _overlapping(bodies: Sequence[Body], mesh: Furnished) -> list[tuple[str, str]]:
    """Return the names of the first few pairs of objects that overlap. Those that only touch do not."""
    if len(bodies) < 2:
        return []
    found: set[tuple[int, int]] = set()
    for first, second in itertools.chain(_nested(bodies), _crossing(bodies), _stacked(bodies, mesh)):
        found.add((min(first, second), max(first, second)))
        if len(found) > _PAIRS_SHOWN:
            break
    return [(bodies[first].name, bodies[second].name) for first, second in sorted(found)]


def _nested(bodies: Sequence[Body]) -> Iterator[tuple[int, int]]:
    """Yield the pairs in which a face of one lies inside the other."""
    each = [_probes(body) for body in bodies]
    probes, owners = np.concatenate(each, axis=1), np.repeat(np.arange(len(bodies)), [it.shape[1] for it in each])
    for number, body in enumerate(bodies):
        if body.is_solid:
            inside = body.contains(probes[0]) & body.contains(probes[1]) & (owners != number)
            yield from ((number, other) for other in np.unique(owners[inside]).tolist())


def _probes(body: Body) -> Float64Array:
    """Return pairs of points by some faces: one on each side of a sheet, or the one inside a solid twice."""
    triangles = body.triangles[:: max(len(body.triangles) // _PROBES, 1)]
    normals = area_vectors(triangles)
    steps = 1.5 * SLACK * normals / (np.linalg.norm(normals, axis=1, keepdims=True) + 1e-300)
    sides = triangles.mean(axis=1) + np.array([steps, -steps])
    if not body.is_solid:
        return np.asarray(sides)
    points = sides.reshape(-1, 3)
    return np.array([points[body.contains(points)]] * 2)


def _crossing(bodies: Sequence[Body]) -> Iterator[tuple[int, int]]:
    """Yield the pairs in which an edge of one passes through a face of the other."""
    triangles, counts = np.concatenate([body.triangles for body in bodies]), [len(body.triangles) for body in bodies]
    owners = np.repeat(np.arange(len(bodies)), counts)
    for a, b in close_pairs(triangles, (np.cumsum(counts) - counts)[owners], 0):
        raise_if_cancelled()
        crosses = pierces(triangles[a], triangles[b]) | pierces(triangles[b], triangles[a])
        yield from zip(owners[a[crosses]].tolist(), owners[b[crosses]].tolist(), strict=True)


def _stacked(bodies: Sequence[Body], mesh: Furnished) -> Iterator[tuple[int, int]]:
    """Yield the pairs of sheets that overlap in one plane."""
    sheets = {body.name: number for number, body in enumerate(bodies) if not body.is_solid}
    if len(sheets) > 1:
        for first, second in mesh.overlaps.stacked_surfaces.T.tolist():
            if mesh.names[first] in sheets and mesh.names[second] in sheets:
                yield sheets[mesh.names[first]], sheets[mesh.names[second]]
