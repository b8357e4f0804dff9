"""A triangle mesh in metres, in which each triangle belongs to a named surface."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ringd_client.models import MeshInfo, Outline, Section, Surface
from ringd_kernels.util.arrays import Float64Array

from .boxes import BoxIndex
from .lazy import lazy
from .overlaps import Overlaps
from .walls import inheritance_warnings


@dataclass(frozen=True, eq=False)
class Mesh:
    """Triangles and their surfaces, without materials. The store keeps exactly these fields."""

    triangles: Float64Array  # (triangle, corner, axis)
    surfaces: NDArray[np.int32]  # of each triangle, as an index into `names`
    names: tuple[str, ...]
    other_names: dict[str, list[str]] = field(default_factory=dict)  # for hints; see `Faces.other_names`

    @classmethod
    def box(cls, size: tuple[float, float, float], names: tuple[str, ...]) -> Self:
        """Build a box with a corner at the origin. `names` are for its low and high face along x, then y, then z."""
        halves = (0, 0), (1, 0), (1, 1), (0, 0), (1, 1), (0, 1)
        corners = [np.insert(halves, axis, end, axis=1) for axis in range(3) for end in range(2)]
        return cls(np.reshape(corners, (12, 3, 3)) * np.array(size, float), np.arange(12, dtype=np.int32) // 2, names)

    @cached_property
    def bounds(self) -> Float64Array:
        """The lowest corner and the highest."""
        coordinates = self.triangles.reshape(-1, 3).T
        return np.array([[along.min() for along in coordinates], [along.max() for along in coordinates]])

    @cached_property
    def areas(self) -> Float64Array:
        """The area of each surface, in square metres."""
        areas = np.linalg.norm(area_vectors(self.triangles), axis=1)
        return np.asarray(np.bincount(self.surfaces, areas, len(self.names)), float)

    @lazy
    def overlaps(self) -> Overlaps:
        return Overlaps(self.triangles, self.surfaces, self.areas, self.bounds)

    @lazy
    def index(self) -> BoxIndex:
        return BoxIndex(self.triangles)

    @property
    def in_metres(self) -> str:
        """The mesh's size in words, with a hint about its unit, for a message about an unlikely grid."""
        sides = " × ".join(f"{side:.6g}" for side in np.ptp(self.bounds, axis=0))
        return f"a mesh of {sides} m (if that is not its size, upload it again with the right unit)"

    def describe(self, id: str) -> MeshInfo:
        surfaces = [Surface(name=name, area=area) for name, area in zip(self.names, self.areas.tolist(), strict=True)]
        bounds, warnings = self.bounds.tolist(), inheritance_warnings(self.other_names)
        return MeshInfo(id=id, bounds=bounds, triangles=len(self.triangles), surfaces=surfaces, warnings=warnings)

    def section(self, axis: int, position: float) -> Section:
        """Cut the mesh with a plane. One that lies in a floor or a ceiling shows the walls that meet it."""
        heights = self.triangles[:, :, axis] - position
        above = heights > 0 if position < self.bounds[1, axis] else heights >= 0
        # A triangle that the plane cuts has two edges that pass through it.
        triangle, start = np.nonzero(above != np.roll(above, -1, axis=1))
        end = (start + 1) % 3
        share = heights[triangle, start] / (heights[triangle, start] - heights[triangle, end])
        a, b = self.triangles[triangle, start], self.triangles[triangle, end]
        segments = np.delete(a + share[:, None] * (b - a), axis, axis=1).reshape(-1, 4).round(6)
        long = (segments[:, :2] != segments[:, 2:]).any(axis=1)
        segments, surfaces = segments[long], self.surfaces[triangle[::2]][long]
        outlines = [
            Outline(surface=self.names[surface], segments=segments[surfaces == surface].tolist())
            for surface in np.unique(surfaces)
        ]
        first, second = (name for name in "xyz" if name != "xyz"[axis])
        return Section(axes=(first, second), items=outlines)


def area_vectors(triangles: Float64Array) -> Float64Array:
    """Return each triangle's right-hand normal, with its area as the length."""
    a, b, c = triangles.swapaxes(0, 1)
    return np.cross(b - a, c - a) / 2
