"""A geometry as the ray tracer reads it: triangles, and each material's coefficients at a few frequencies."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ringd.geometry.mesh import Mesh
from ringd.geometry.model import Geometry
from ringd.geometry.walls import FACES, Table, WallMaterial
from ringd_client.models import Admittance, Walls
from ringd_client.models.walls import BANDS
from ringd_kernels.raytracing.scene import RayScene
from ringd_kernels.util.arrays import Float64Array

from .admittance import random_incidence_absorption

_OCTAVES = tuple(map(float, BANDS))
_ANY_FREQUENCY = 1000.0  # which is traced when no material depends on frequency
_CLEARANCE = 1e-3  # metres between a mesh and the walls around it, so that the two never overlap


@dataclass(frozen=True, eq=False)
class RayRoom:
    """A geometry, with the `walls` that stand around it if it is a mesh."""

    geometry: Geometry
    walls: Walls

    @cached_property
    def faces(self) -> dict[str, WallMaterial]:
        """The six faces of a box, or of the bounding box of a mesh."""
        return self.geometry.outer_materials(self.walls)

    @cached_property
    def materials(self) -> list[WallMaterial]:
        """The materials that a scene's triangles refer to: the geometry's surfaces, then any faces around them."""
        return [*self.geometry.by_surface, *(() if self.geometry.in_box else self.faces.values())]

    def frequencies(self, highest: float) -> list[float]:
        return traced_frequencies(self.materials, highest)

    def scene(self, frequencies: Sequence[float]) -> RayScene:
        visible, bounds = self.geometry.faces, self.geometry.mesh.bounds
        triangles, front, back = visible.triangles, visible.front, visible.back
        if not self.geometry.in_box:
            box = Mesh.box(tuple(np.ptp(bounds, axis=0) + 2 * _CLEARANCE), FACES)
            closed = np.array([face.wall != "anechoic" for face in self.faces.values()])[box.surfaces]
            numbers = box.surfaces[closed] + len(self.geometry.mesh.names)
            triangles = np.concatenate([triangles, box.triangles[closed] + bounds[0] - _CLEARANCE])
            front, back = np.concatenate([front, numbers]), np.concatenate([back, numbers])
        return RayScene(
            triangles,
            front,
            back,
            reflectance=1 - absorption_of(self.materials, frequencies),
            scattering=np.array([coefficients_at(material.scattering, frequencies) for material in self.materials]),
            sign=np.array([-1 if material.wall == "pressure_release" else 1 for material in self.materials]),
            box=tuple(bounds[1].tolist()) if self.geometry.is_box else None,
        )


def traced_frequencies(materials: Iterable[WallMaterial], highest: float) -> list[float]:
    """Choose the bands to trace, so that every coefficient up to a frequency can be interpolated."""
    tables = [each for it in materials for each in (it.absorption, it.scattering) if isinstance(each, tuple)]
    given = {frequency for table in tables for frequency, _ in table} or {_ANY_FREQUENCY}
    bands = sorted(given.union(_OCTAVES[bisect_left(_OCTAVES, min(given)) : bisect_left(_OCTAVES, max(given))]))
    return bands[: bisect_left(bands, highest) + 1]


def absorption_of(materials: Iterable[WallMaterial], frequencies: Sequence[float]) -> Float64Array:
    """Return the share of a ray's energy that each material absorbs at each frequency."""
    return np.array([coefficients_at(absorption_given(material), frequencies) for material in materials])


def absorption_given(material: WallMaterial) -> float | Table:
    if material.absorption is not None:
        return material.absorption
    if isinstance(material.wall, Admittance):
        return random_incidence_absorption(material.wall.admittance)
    return float(material.wall == "anechoic")


def coefficients_at(coefficient: float | Table, frequencies: Sequence[float]) -> Sequence[float]:
    """Interpolate a coefficient over log frequency. It is constant beyond a table's ends, and at most 1."""
    if not isinstance(coefficient, tuple):
        return [min(coefficient, 1.0)] * len(frequencies)
    known, values = zip(*coefficient, strict=True)
    if known == frequencies and max(values) <= 1:  # as for most tables of a batch, where NumPy would take too long
        return values
    return list(np.interp(np.log(frequencies), np.log(known), np.minimum(values, 1)))
