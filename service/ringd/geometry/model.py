"""A room's triangles, surfaces and materials as one value, which every solver reads and none owns."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ringd_client.models import SimulationSpec, Walls

from .bodies import Body
from .furnished import Furnished, furnish
from .lazy import lazy
from .mesh import Mesh
from .overlaps import VisibleFaces
from .walls import FACES, REST, SOUND_SPEED, WallMaterial, face_materials, material_of, surface_materials

DEFAULT_CELL_SIZE = 0.05


@dataclass(frozen=True, eq=False)
class Geometry:
    """A room as it was drawn, before any rounding to cells. It is immutable, so any thread may use it."""

    mesh: Mesh  # a box is twelve triangles, and its surfaces are the six `FACES`
    materials: dict[str, WallMaterial]  # by surface name; `REST` covers the surfaces that are not named
    in_box: bool = False  # whether the room is a box, with or without objects
    sound_speed: float = SOUND_SPEED  # on which a porous wall depends

    @property
    def is_box(self) -> bool:
        """Whether it is an empty box, for which a solver may use closed forms in place of the triangles."""
        return self.in_box and not isinstance(self.mesh, Furnished)

    @property
    def bare(self) -> Self:
        """The room without its objects."""
        return replace(self, mesh=self.mesh.room) if isinstance(self.mesh, Furnished) else self

    @property
    def bodies(self) -> list[Body]:
        """The objects that stop sound."""
        bodies = self.mesh.bodies if isinstance(self.mesh, Furnished) else ()
        return [body for body in bodies if not self.materials[body.name].transparent]

    @property
    def named_materials(self) -> dict[str, WallMaterial]:
        """The materials of a mesh's surfaces and of the objects, which are all but those of a box's faces."""
        return {name: each for name, each in self.materials.items() if not (self.in_box and name in FACES)}

    def outer_materials(self, walls: Walls) -> dict[str, WallMaterial]:
        """Return the materials of a box's faces, or else those of the `walls` that stand around a mesh."""
        return (
            {face: self.materials[face] for face in FACES} if self.in_box else face_materials(walls, self.sound_speed)
        )

    @cached_property
    def by_surface(self) -> list[WallMaterial]:
        """The material of each surface, indexed like `mesh.names`."""
        return [self.materials.get(name) or self.materials[REST] for name in self.mesh.names]

    @cached_property
    def opaque(self) -> NDArray[np.bool_]:
        """Whether each surface stops sound, indexed like `mesh.names`."""
        return np.array([not material.transparent for material in self.by_surface])

    @lazy
    def faces(self) -> VisibleFaces:
        """The opaque triangles, with their overlaps resolved."""
        return self.mesh.overlaps.resolve(self.opaque)

    def with_material(self, name: str, material: WallMaterial) -> Self:
        return replace(self, materials=self.materials | {name: material})


def build_geometry(spec: SimulationSpec, mesh: Mesh | None) -> Geometry:
    """Give the spec's materials to its mesh, or its walls to its box, and each object its own.

    `mesh` is what `room_mesh` gives. Around a mesh, `spec.walls` describes the outer faces of the wave solver's grid.
    Those are not part of the room.
    """
    mesh = mesh or box_of(spec)
    assert isinstance(mesh, Furnished) == bool(spec.objects)
    room = mesh.room if isinstance(mesh, Furnished) else mesh
    if spec.mesh:
        materials = surface_materials(room.names, spec.materials or {}, room.other_names, spec.sound_speed)
    else:
        materials = face_materials(spec.walls, spec.sound_speed)
    for number, each in enumerate(spec.objects):
        materials[each.name] = material_of(each.wall, f"objects[{number}].wall", spec.sound_speed)
    return Geometry(mesh, materials, not spec.mesh, spec.sound_speed)


def room_mesh(spec: SimulationSpec, meshes: Mapping[str, Mesh]) -> Mesh | None:
    """Return the triangles of a spec's room and its objects, given its uploaded `meshes`. An empty box needs none."""
    room = meshes[spec.mesh] if spec.mesh else None
    return furnish(room or box_of(spec), spec, meshes) if spec.objects else room


def box_of(spec: SimulationSpec) -> Mesh:
    x, y, z = spec.size or (cells * cell_size(spec) for cells in spec.shape or ())
    return Mesh.box((x, y, z), FACES)


def cell_size(spec: SimulationSpec) -> float:
    """Return the unit of `spec.shape` in metres. The spec gives it either directly or through `max_frequency`.

    `fit_grid` may take smaller cells, so read the size that is simulated from the scene or the lattice.
    """
    if spec.max_frequency:
        return spec.sound_speed / (spec.max_frequency * spec.points_per_wavelength)
    return spec.cell_size or DEFAULT_CELL_SIZE
