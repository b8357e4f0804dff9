"""A geometry on the wave solver's grid: the scene that the kernels step, and the ways to place and change things."""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ringd.acoustics.waves.lattice import Lattice, max_frequency
from ringd.errors import Invalid, NotFound, TooLarge
from ringd.geometry.mesh import Mesh
from ringd.geometry.model import Geometry
from ringd.geometry.object_checks import check_objects, require_uncovered
from ringd.geometry.walls import (
    FACES,
    REST,
    WallMaterial,
    face_material,
    material_of,
    quoted,
    spellings,
)
from ringd_client.models import Leak, SimulationSpec, Wall, WallInfo
from ringd_client.models._base import Placed
from ringd_kernels.errors import BadInput, WalledIn, in_bytes
from ringd_kernels.fdtd import dc_drift
from ringd_kernels.fdtd.points import Ball
from ringd_kernels.fdtd.scene import GridPoint, Scene, Vector
from ringd_kernels.fdtd.stencils import FCC
from ringd_kernels.util.arrays import Int64Array
from ringd_kernels.util.cancellation import raise_if_cancelled

from .connectivity import AirRegions, fcc_plugs
from .grid import bare_scene, fits_grid
from .leaks import describe_leaks, find_leaks, is_indoors, typical_indoor_cell
from .sampling import Sampling
from .surfaces import Coverage, box_coverage, mesh_coverage
from .voxelizer import SHIFT, Voxelizer
from .walls import FittedWall, WallFitter

_MIN_CELL_BYTES = 9  # two fields and the cut links


@dataclass(frozen=True, eq=False)
class Room:
    """A geometry with its grid and its fitted walls. It is immutable, so any thread may use it."""

    geometry: Geometry
    scene: Scene
    fitter: WallFitter
    faces: dict[str, FittedWall]  # the grid's outer faces, which are also the walls of a box
    surfaces: dict[str, FittedWall]  # the walls of a mesh and of the objects, keyed like `geometry.named_materials`
    coverage: Coverage  # empty for a mesh that was not voxelised
    source: GridPoint | None = None  # the only place where sound starts, if that is known
    receivers: Sequence[GridPoint] = ()  # where they were at first
    leaks: Sequence[Leak] = ()
    is_fitted: bool = False  # whether `fit_grid` chose its grid

    @property
    def mesh(self) -> Mesh | None:
        """The mesh whose triangles cut the grid's links. An empty box has none, since it fills the grid."""
        return None if self.geometry.is_box else self.geometry.mesh

    @property
    def lattice(self) -> Lattice:
        return Lattice.of(self.scene)

    @property
    def max_frequency(self) -> float:
        return self.fitter.max_frequency

    @property
    def walls(self) -> dict[str, WallInfo]:
        return {name: wall.info for name, wall in self.faces.items()}

    @property
    def materials(self) -> dict[str, WallInfo]:
        return {name: wall.info for name, wall in self.surfaces.items()}

    @property
    def extent(self) -> str:
        """A description of the grid, as the subject of a message such as "... needs 3 GiB"."""
        return f"a grid of shape {list(self.scene.grid.shape)}{self._around}"

    def locate(self, place: Placed, prefix: str = "") -> GridPoint:
        """Find a `cell` or a `position` on the grid. `prefix` is the path of the request's field, for errors."""
        if place.position:
            return self.at(place.position, f"{prefix}position")
        if self.scene.grid.stencil is FCC:
            raise Invalid(
                f"{prefix}cell: only half the points of the `fcc` grid are cells; give a position, or ask for "
                '"grid": "cubic", which is the default except for `hybrid`'
            )
        try:
            return self.scene.at_cell(place.cell or (0, 0, 0))
        except BadInput as error:
            raise Invalid(f"{prefix}cell: {error}", "outside_grid") from None

    def at(self, position: Vector, field: str) -> GridPoint:
        """Spread a position over those of its nearest cells that no wall separates from it."""
        raise_if_cancelled()
        sees = partial(self._voxelizer.sees, position) if self.mesh else None
        try:
            point = self.scene.at_position(self._onto_grid(position), sees)
        except WalledIn as error:
            raise Invalid(f"{field}: {error}", "walled_in") from None
        except BadInput as error:
            raise Invalid(f"{field}: {error}{self._around}", "outside_grid") from None
        return replace(point, position=position) if point.position else point

    def sees(self, position: Vector, cells: Int64Array) -> NDArray[np.bool_]:
        """Return, for each of some cells, whether no wall separates it from a position."""
        return self._voxelizer.sees(position, cells) if self.mesh and len(cells) else np.ones(len(cells), bool)

    def require_uncovered(self, source: Placed) -> None:
        """Reject a place for a source if it is inside an object."""
        if self.geometry.bodies:
            position = source.position or self.scene.position_of(self.locate(source))
            require_uncovered(self.geometry, position, "position" if source.position else "cell")

    def spread(self, points: Iterable[GridPoint]) -> dict[Vector | Ball, GridPoint]:
        """Call `at` for the positions of the points that have no ball, and leave out those that are walled in."""
        spread: dict[Vector | Ball, GridPoint] = {}
        for position in {point.position for point in points if point.position and not point.ball}:
            with suppress(Invalid):
                spread[position] = self.at(position, "position")
        return spread

    def with_wall(self, name: str, wall: Wall, warnings: list[str]) -> "Room":
        """Return the room with one face or surface changed. This is slow if a surface opens or closes."""
        in_box = self.geometry.in_box
        known = list(self.surfaces) if in_box else self.geometry.mesh.names
        names = spellings(known)
        if name in names and not (in_box and name == REST):
            material = material_of(wall, "wall", self.scene.sound_speed)
            geometry = self.geometry.with_material(names[name], material)
            room = replace(self, geometry=geometry)._with_materials({}, {names[name]: material}, warnings)
            if not np.array_equal(geometry.opaque, self.geometry.opaque):
                room, _ = room._with_cuts()
                warnings += [warning for warning in room.coverage.warnings if warning not in self.coverage.warnings]
            return room
        if name not in FACES:
            others = f"the objects are {quoted(known)}, and " if known else ""
            has = f"{others}a box has" if in_box else f"the mesh has {quoted(known)}, and its grid"
            raise NotFound(f"name: there is no wall {name!r}; {has} {', '.join(FACES)}", "unknown_wall")
        material = face_material(wall, "wall", self.scene.sound_speed)
        geometry = self.geometry.with_material(name, material) if in_box else self.geometry
        return replace(self, geometry=geometry)._with_materials({name: material}, {}, warnings)

    def stops_a_flow(self, before: "Room") -> bool:
        """Whether a wall that air could flow into, meaning any but a rigid one, has changed since `before`."""
        pairs = zip(
            (*before.faces.values(), *before._by_surface), (*self.faces.values(), *self._by_surface), strict=True
        )
        is_retuned = self.fitter != before.fitter  # which changes every wall that has branches
        return is_retuned or any(was.info.wall not in ("rigid", now.info.wall) for was, now in pairs)

    def bodies_of_air(self) -> dc_drift.AirRegionLabels | None:
        """Label the connected regions of air for drift correction. None means that the grid is too large for it."""
        shape = self.scene.grid.shape
        if math.prod(shape) > dc_drift.MAX_CELLS:
            return None
        if self.scene.cuts:
            return AirRegions(shape, self.scene.cuts).labels
        return dc_drift.AirRegionLabels(np.array([0, math.prod(shape)]), np.zeros(1, np.int32))

    def _onto_grid(self, position: Vector) -> Vector:
        """Move a position onto the grid, if only rounding has left it outside."""
        if not self.geometry.in_box:
            return self._voxelizer.snap(position)
        if self.is_fitted and (position <= self.geometry.mesh.bounds[1]).all():
            x, y, z = map(min, position, self.scene.size)
            return x, y, z
        return position

    @property
    def _around(self) -> str:
        return "" if self.geometry.in_box else f" around {self.geometry.mesh.in_metres}"

    @property
    def _voxelizer(self) -> Voxelizer:
        return Voxelizer(self.geometry, self.scene.grid.shape, self.scene.origin, self.scene.cell_size)

    @property
    def _by_surface(self) -> list[FittedWall]:
        walls = self.faces | self.surfaces if self.geometry.in_box else self.surfaces
        return [walls.get(name) or walls[REST] for name in self.mesh.names] if self.mesh else []

    def _with_materials(
        self, faces: Mapping[str, WallMaterial], surfaces: Mapping[str, WallMaterial], warnings: list[str]
    ) -> "Room":
        """Fit new materials for some faces and surfaces. If they need other branches, every wall is fitted again."""
        takes_release = self.geometry.is_box or (self.geometry.in_box and self.scene.grid.is_cubic)
        for material in (*(() if takes_release else faces.values()), *surfaces.values()):
            if material.wall == "pressure_release":
                where = "the faces of boxes only, and with objects needs the cubic grid"
                advice = "a large admittance is nearly the same"
                raise Invalid(f'{material.field}: "pressure_release" is for {where}; {advice}')
        groups = (self.faces, faces), (self.surfaces, surfaces)
        kept = [wall.material for old, new in groups for name, wall in old.items() if name not in new]
        fitter = self.fitter.tuned_to([*kept, *faces.values(), *surfaces.values()])
        faces_now, surfaces_now = (
            (old if fitter == self.fitter else fitter.refit(old, warnings, replaced=new))
            | fitter.fit_all(new, warnings)
            for old, new in groups
        )
        return replace(self, fitter=fitter, faces=faces_now, surfaces=surfaces_now)._with_boundaries()

    def _with_boundaries(self) -> "Room":
        """Copy the fitted walls' boundaries into the scene."""
        x0, x1, y0, y1, z0, z1 = (wall.boundary for wall in self.faces.values())
        surfaces = tuple(wall.boundary for wall in self._by_surface)
        faces, branches = ((x0, x1), (y0, y1), (z0, z1)), self.fitter.branches
        return replace(self, scene=replace(self.scene, faces=faces, surfaces=surfaces, branches=branches))

    def _with_cuts(self) -> tuple["Room", AirRegions]:
        """Voxelise the mesh, measure its surfaces and find its leaks."""
        cuts, crossed = self._voxelizer.voxels()
        scene, air = replace(self.scene, cuts=cuts, reach=None), AirRegions(self.scene.grid.shape, cuts)
        leaks = self._find_leaks(air)
        coverage = mesh_coverage(self.geometry, scene, crossed, air, self._sounding(air), leaky=bool(leaks))
        return replace(self, scene=scene, coverage=coverage, leaks=leaks), air

    def _find_leaks(self, air: AirRegions) -> list[Leak]:
        """Find the leaks of the room around the source, or else around the receivers, or else of the main room."""
        points = [self.source] if self.source else self.receivers
        around = [[cell for cell, _ in point.cells()] for point in points]
        if not air.open or not all(air.around(cells) & air.open for cells in around):
            return []
        if around:
            exposed = (cell for cells in around for cell in cells if air.around([cell]) & air.open)
            start = next((cell for cell in exposed if is_indoors(air, cell)), None)
        else:
            start = None if air.holds_a_room else typical_indoor_cell(air)
        return find_leaks(self.scene, air, start) if start else []

    def _sounding(self, air: AirRegions) -> set[int] | None:
        """Return the source's regions of air, or else those of the rooms and the receivers. None stands for all."""
        points = [self.source] if self.source else self.receivers
        cells = [cell for point in points for cell, _ in point.cells()]
        regions = air.around(cells) if cells else set()
        if self.source:
            return regions
        return regions | self._outside_objects(air, air.rooms) if air.holds_a_room else None

    def _outside_objects(self, air: AirRegions, regions: set[int]) -> set[int]:
        """Leave out the regions that are the insides of solid objects."""
        labels = np.array(list(regions), np.int64)
        cells = np.column_stack(np.unravel_index(air.labels.starts[labels], air.shape))
        centres = self.scene.origin + (cells + 0.5 + SHIFT) * self.scene.cell_size
        return regions.difference(*(labels[body.contains(centres)].tolist() for body in self.geometry.bodies))


def build_room(
    spec: SimulationSpec,
    geometry: Geometry,
    capacity: int,
    warnings: list[str],
    *,
    source: Vector | None = None,
    estimating: bool = False,
) -> Room:
    """Put a geometry on the spec's grid and fit its walls. This is slow for a large mesh.

    A mesh is voxelised only if its grid could fit in `capacity` bytes. Otherwise it is rejected, or if only
    `estimating`, it gets a room without cut links. `source` is the only place where sound starts, if that is known.
    """
    room = _without_cuts(spec, geometry, source, warnings)
    if geometry.is_box:
        return room
    warnings += check_objects(geometry, spec, source)
    grid = room.scene.grid
    if grid.addressable and _MIN_CELL_BYTES * grid.cells <= capacity:
        receivers = [room.locate(receiver, f"receivers[{number}].") for number, receiver in enumerate(spec.receivers)]
        room, air = replace(room, source=source and room.at(source, "source"), receivers=receivers)._with_cuts()
        room = _check_connectivity(room, air, spec, warnings)
        warnings += room.coverage.warnings
        return room
    if estimating:
        return room
    needs = f"{room.extent} needs at least {in_bytes(_MIN_CELL_BYTES * grid.cells)}"
    raise TooLarge(f"{needs}, and the device can hold {in_bytes(capacity)}")


def _without_cuts(spec: SimulationSpec, geometry: Geometry, source: Vector | None, warnings: list[str]) -> Room:
    scene = bare_scene(spec, geometry.bare, source, warnings)
    fitter = WallFitter(Sampling(max_frequency(spec), scene.dt, scene.courant))
    coverage = box_coverage(geometry, scene) if geometry.is_box else Coverage({}, [])
    room = Room(geometry, scene, fitter, {}, {}, coverage, is_fitted=fits_grid(spec))
    return room._with_materials(geometry.outer_materials(spec.walls), geometry.named_materials, warnings)


def _check_connectivity(room: Room, air: AirRegions, spec: SimulationSpec, warnings: list[str]) -> Room:
    """Warn of leaks, and of receivers that sound cannot reach.

    Given the only `source`, the room that is returned also marks the cells that the source can reach. The solver
    skips the others.
    """

    def around(point: GridPoint) -> set[int]:
        return air.around(cell for cell, _ in point.cells())

    source = room.source
    points = {receiver.name: point for receiver, point in zip(spec.receivers, room.receivers, strict=True)}
    receivers = {name: around(point) for name, point in points.items()}
    if source:
        subject, regions, point = "the source", around(source), source
    elif receivers:
        name = min(receivers, key=lambda name: bool(receivers[name] & air.open))  # the first that is indoors
        subject, regions, point = f"receiver {name!r}", receivers[name], points[name]
    else:
        if not air.holds_a_room:
            how = f" {describe_leaks(room.scene, room.leaks)}" if room.leaks else "; look for gaps in it"
            warnings.append(f"mesh: it encloses no room, so sound leaks to the grid's faces{how}")
        return room

    if regions & air.open:
        if room.leaks:
            how = f" {describe_leaks(room.scene, room.leaks)}"
        else:
            how = "; it may lie outside the room" + ("" if air.holds_a_room else ", or most of the walls are missing")
        warnings.append(f"mesh: the air around {subject} is not closed, and sound leaks to the grid's faces{how}")
    start = "the source" if source else f"sound near {subject}"
    if unreached := [name for name in receivers if not receivers[name] & regions]:
        warnings.append(f"receivers: {start} cannot reach {quoted(unreached)}, since walls close every way there")
    if plugged := _plugged(room.scene, point, {name: points[name] for name in points if receivers[name] & regions}):
        warnings.append(
            f"receivers: {start} cannot reach {quoted(plugged)}, since the `fcc` grid closes a passage that is one "
            'point wide and high; use smaller cells, or "grid": "cubic"'
        )
    if source:
        return replace(room, scene=replace(room.scene, reach=air.runs(regions)))
    return room


def _plugged(scene: Scene, start: GridPoint, ends: Mapping[str, GridPoint]) -> list[str]:
    """Name the `ends` that `start` cannot reach on the FCC grid, although the cubic lattice joins them."""
    if scene.grid.is_cubic or not scene.cuts or not ends:
        return []
    plugs = fcc_plugs(scene.grid.shape, scene.cuts)
    if not any(map(len, plugs)):
        return []
    air = AirRegions(scene.grid.shape, scene.cuts, plugs)
    regions = air.around(cell for cell, _ in start.cells())
    return [name for name, end in ends.items() if not regions & air.around(cell for cell, _ in end.cells())]
