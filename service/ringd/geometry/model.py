"""A room's triangles, surfaces and materials as one value, which every solver reads and none owns."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ringd_client.models import SimulationSpec

from .lazy import lazy
from .mesh import Mesh
from .overlaps import VisibleFaces
from .walls import FACES, REST, SOUND_SPEED, WallMaterial, face_materials, surface_materials

DEFAULT_CELL_SIZE = 0.05


@dataclass(frozen=True, eq=False)
class Geometry:
    """A room as it was drawn, before any rounding to cells. It is immutable, so any thread may use it."""

    mesh: Mesh  # a box is twelve triangles, and its surfaces are the six `FACES`
    materials: dict[str, WallMaterial]  # by surface name; `REST` covers the surfaces that are not named
    is_box: bool = False  # which lets a solver use closed forms in place of the triangles
    sound_speed: float = SOUND_SPEED  # on which a porous wall depends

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
    """Give the spec's materials to its mesh, or its walls to its box.

    Around a mesh, `spec.walls` describes the outer faces of the wave solver's grid. Those are not part of the room.
    """
    if mesh:
        materials = surface_materials(mesh.names, spec.materials or {}, mesh.other_names, spec.sound_speed)
        return Geometry(mesh, materials, sound_speed=spec.sound_speed)
    x, y, z = spec.size or (cells * cell_size(spec) for cells in spec.shape or ())
    materials = face_materials(spec.walls, spec.sound_speed)
    return Geometry(Mesh.box((x, y, z), FACES), materials, is_box=True, sound_speed=spec.sound_speed)


def cell_size(spec: SimulationSpec) -> float:
    """Return the unit of `spec.shape` in metres. The spec gives it either directly or through `max_frequency`.

    `fit_grid` may take smaller cells, so read the size that is simulated from the scene or the lattice.
    """
    if spec.max_frequency:
        return spec.sound_speed / (spec.max_frequency * spec.points_per_wavelength)
    return spec.cell_size or DEFAULT_CELL_SIZE
