"""A room as its user described it: the scene that the kernels step, and what steering it needs."""

import itertools
import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from ringd.acoustics.lattice import Lattice, max_frequency
from ringd.errors import Invalid, NotFound, TooLarge
from ringd.geometry.mesh import Mesh
from ringd_client.models import EstimateSpec, ResponseSpec, Section, SimulationSpec, Wall, WallInfo
from ringd_client.models._base import Placed
from ringd_kernels.errors import BadInput, in_bytes
from ringd_kernels.fdtd import dc_drift
from ringd_kernels.fdtd.grid import Triple
from ringd_kernels.fdtd.scene import GridPoint, Scene, Vector
from ringd_kernels.runtime.device import Device

from .connectivity import AirRegions
from .grid import bare_scene
from .voxelizer import Solid
from .walls import FACES, REST, FittedWall, WallFitter, listed, spellings

_LEAST_CELL_BYTES = 9  # two fields and the cut links


@dataclass(frozen=True, eq=False)
class Room:
    """It never changes, so any thread may use it."""

    scene: Scene
    liner: WallFitter
    faces: dict[str, FittedWall]
    surfaces: dict[str, FittedWall]  # by name, with `REST` for those that it lacks
    solid: Solid | None  # a box has none

    @property
    def lattice(self) -> Lattice:
        scene = self.scene
        return Lattice(scene.grid.shape, scene.origin, scene.cell_size, scene.dt, scene.sound_speed)

    @property
    def max_frequency(self) -> float:
        return self.liner.max_frequency

    @property
    def walls(self) -> dict[str, WallInfo]:
        return {name: lining.info for name, lining in self.faces.items()}

    @property
    def materials(self) -> dict[str, WallInfo]:
        return {name: lining.info for name, lining in self.surfaces.items()}

    @property
    def extent(self) -> str:
        """It completes "... needs 3 GiB"."""
        return f"a grid of shape {list(self.scene.grid.shape)}{self._around}"

    def locate(self, place: Placed, prefix: str = "") -> GridPoint:
        """Where a `cell` or `position` is. `prefix` is the path of the field, for the error."""
        if place.position:
            return self.at(place.position, f"{prefix}position")
        try:
            return self.scene.at_cell(place.cell or (0, 0, 0))
        except BadInput as error:
            raise Invalid(f"{prefix}cell: {error}", "outside_grid") from None

    def at(self, position: Vector, field: str) -> GridPoint:
        """Spread a position over those of its eight nearest cells that no wall separates from it."""
        try:
            point = self.scene.at_position(self.solid.snap(position) if self.solid else position)
        except BadInput as error:
            raise Invalid(f"{field}: {error}{self._around}", "outside_grid") from None
        if not self.solid:
            return point
        (x, y, z), (nx, ny, nz) = point.corner, self.scene.grid.shape
        offsets: list[Triple] = list(
            itertools.product(range(min(nx - x, 2)), range(min(ny - y, 2)), range(min(nz - z, 2)))
        )
        seen = list(
            itertools.compress(offsets, self.solid.sees(position, [(x + i, y + j, z + k) for i, j, k in offsets]))
        )
        if not seen:
            raise Invalid(
                f"{field}: walls separate {list(position)} from all the cells around it, which are "
                f"{self.scene.cell_size:.3g} m apart; move it into the open, or use smaller cells",
                "walled_in",
            )
        weights = {at: weight for at, weight in point.weights.items() if at in seen} or dict.fromkeys(seen, 1.0)
        total = sum(weights.values())
        return GridPoint(point.corner, {at: weight / total for at, weight in weights.items()}, position)

    def spread(self, positions: Iterable[Vector]) -> dict[Vector, GridPoint]:
        """`at` for each position but those that are walled in."""
        points = {}
        for position in positions:
            with suppress(Invalid):
                points[position] = self.at(position, "position")
        return points

    def plane(self, axis: int, index: int | None) -> int:
        return self.lattice.plane(axis, index)

    def section(self, axis: int, index: int) -> Section:
        return self.lattice.section(self.solid.mesh if self.solid else None, axis, index)

    def with_wall(self, name: str, wall: Wall, warnings: list[str]) -> "Room":
        """The same room and grid with one face or surface changed. This takes long if a surface opens or closes."""
        names = spellings(self.solid.mesh.names) if self.solid else {}
        if name in names:
            lining = self.liner.line(wall, "wall", warnings)
            room = replace(self, surfaces=self.surfaces | {names[name]: lining})._lined()
            assert self.solid and room.solid
            return room if np.array_equal(room.solid.opaque, self.solid.opaque) else room._cut()
        if name not in FACES:
            known = f"the mesh has {listed(self.solid.mesh.names)}, and its grid" if self.solid else "a box has"
            raise NotFound(f"name: there is no wall {name!r}; {known} {', '.join(FACES)}", "unknown_wall")
        return replace(self, faces=self.faces | {name: self.liner.face(wall, "wall", warnings)})._lined()

    def stops_a_flow(self, before: "Room") -> bool:
        """Whether a wall or an opening has changed that air could have been flowing into."""
        pairs = zip(
            (*before.faces.values(), *before._by_surface), (*self.faces.values(), *self._by_surface), strict=True
        )
        return any(was.info.wall not in ("rigid", now.info.wall) for was, now in pairs)

    def bodies_of_air(self) -> dc_drift.AirRegionLabels | None:
        """None if the grid is too large to keep from drifting."""
        shape = self.scene.grid.shape
        if math.prod(shape) > dc_drift.MAX_CELLS:
            return None
        if self.scene.cuts:
            return AirRegions(shape, self.scene.cuts).bodies
        return dc_drift.AirRegionLabels(np.array([0, math.prod(shape)]), np.zeros(1, np.int32))

    @property
    def _around(self) -> str:
        return f" around {self.solid.mesh.in_metres}" if self.solid else ""

    @property
    def _by_surface(self) -> list[FittedWall]:
        return [self.surfaces.get(name) or self.surfaces[REST] for name in self.solid.mesh.names] if self.solid else []

    def _lined(self) -> "Room":
        """With the scene's walls set from the linings."""
        x0, x1, y0, y1, z0, z1 = (lining.boundary for lining in self.faces.values())
        scene = replace(self.scene, faces=((x0, x1), (y0, y1), (z0, z1)))
        if not self.solid:
            return replace(self, scene=scene)
        linings = self._by_surface
        solid = replace(self.solid, opaque=np.array([not lining.transparent for lining in linings]))
        return replace(self, scene=replace(scene, surfaces=tuple(lining.boundary for lining in linings)), solid=solid)

    def _cut(self) -> "Room":
        assert self.solid
        return replace(self, scene=replace(self.scene, cuts=self.solid.cuts(), reach=None))


def build_room(spec: SimulationSpec, mesh: Mesh | None, device: Device, warnings: list[str]) -> Room:
    """This may take long. A grid that `device` could never hold is refused, or for an estimate left without cuts."""
    room = _uncut(spec, mesh, warnings)
    if not mesh:
        return room
    grid, capacity = room.scene.grid, device.backend.description.capacity
    if grid.addressable and _LEAST_CELL_BYTES * grid.cells <= capacity:
        return _surveyed(room._cut(), spec, warnings)
    if isinstance(spec, EstimateSpec):
        return room
    needs = f"{room.extent} needs at least {in_bytes(_LEAST_CELL_BYTES * grid.cells)}"
    raise TooLarge(f"{needs}, and device {device.id} can hold {in_bytes(capacity)}")


def _uncut(spec: SimulationSpec, mesh: Mesh | None, warnings: list[str]) -> Room:
    scene, liner = bare_scene(spec, mesh, warnings), WallFitter(max_frequency(spec), meshed=bool(mesh))
    faces = liner.faces(spec.walls, warnings)
    if not mesh:
        return Room(scene, liner, faces, {}, None)._lined()
    surfaces = liner.surfaces(mesh.names, spec.materials or {}, warnings)
    solid = Solid(mesh, np.ones(len(mesh.names), bool), scene.grid.shape, scene.origin, scene.cell_size)
    return Room(scene, liner, faces, surfaces, solid)._lined()


def _surveyed(room: Room, spec: SimulationSpec, warnings: list[str]) -> Room:
    """Warn of leaks and of receivers that can hear nothing. A response learns which cells it need not step."""
    assert room.scene.cuts
    air = AirRegions(room.scene.grid.shape, room.scene.cuts)

    def around(point: GridPoint) -> set[int]:
        return air.around(cell for cell, _ in point.cells())

    source = spec.source if isinstance(spec, EstimateSpec | ResponseSpec) else None
    heard = {
        receiver.name: around(room.locate(receiver, f"receivers[{number}]."))
        for number, receiver in enumerate(spec.receivers)
    }
    if source:
        subject, bodies = "the source", around(room.at(source, "source"))
    elif heard:
        name = min(heard, key=lambda name: bool(heard[name] & air.open))  # the first that is indoors
        subject, bodies = f"receiver {name!r}", heard[name]
    else:
        if not air.holds_a_room:
            warnings.append("mesh: it encloses no room, so sound leaks to the grid's faces; look for gaps in it")
        return room

    if bodies & air.open:
        cause = "it may lie outside the room" if air.holds_a_room else "look for gaps in the mesh"
        warnings.append(f"mesh: the air around {subject} is not closed, and sound leaks to the grid's faces; {cause}")
    if deaf := [name for name in heard if not heard[name] & bodies]:
        start = "the source" if source else f"sound near {subject}"
        warnings.append(f"receivers: {start} cannot reach {listed(deaf)}, since walls close every way there")
    if isinstance(spec, ResponseSpec):
        return replace(room, scene=replace(room.scene, reach=air.bits(bodies)))
    return room
