"""A triangle mesh in metres, in which each triangle belongs to a named surface."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ringd_client.models import MeshInfo, Outline, Section, Surface
from ringd_kernels.util.arrays import Float64Array

_BLOCK = 64  # triangles that share a bounding box


@dataclass(frozen=True, eq=False)
class Mesh:
    """Triangles and their surfaces, without materials. The store keeps exactly these three fields."""

    triangles: Float64Array  # (triangle, corner, axis)
    surfaces: NDArray[np.int32]  # of each triangle, as an index into `names`
    names: tuple[str, ...]

    @classmethod
    def box(cls, size: tuple[float, float, float], names: tuple[str, ...]) -> Self:
        """Build a box with a corner at the origin. `names` are for its low and high face along x, then y, then z."""
        halves = (0, 0), (1, 0), (1, 1), (0, 0), (1, 1), (0, 1)
        corners = [np.insert(halves, axis, end, axis=1) for axis in range(3) for end in range(2)]
        return cls(np.reshape(corners, (12, 3, 3)) * np.array(size, float), np.arange(12, dtype=np.int32) // 2, names)

    @cached_property
    def bounds(self) -> Float64Array:
        """The lowest corner and the highest."""
        lows, highs = self._boxes
        return np.array([lows.min(axis=0), highs.max(axis=0)])

    @cached_property
    def projected_areas(self) -> Float64Array:
        """Each triangle's area as seen along x, y and z."""
        a, b, c = self.triangles.transpose(1, 0, 2)
        return np.abs(np.cross(b - a, c - a)) / 2

    @cached_property
    def areas(self) -> Float64Array:
        """The area of each surface, in square metres."""
        return np.asarray(
            np.bincount(self.surfaces, np.linalg.norm(self.projected_areas, axis=1), len(self.names)), float
        )

    @property
    def in_metres(self) -> str:
        """The mesh's size in words, with a hint about its unit, for a message about an unlikely grid."""
        sides = " × ".join(f"{side:.6g}" for side in np.ptp(self.bounds, axis=0))
        return f"a mesh of {sides} m (if that is not its size, upload it again with the right unit)"

    def describe(self, id: str) -> MeshInfo:
        surfaces = [Surface(name=name, area=area) for name, area in zip(self.names, self.areas.tolist(), strict=True)]
        return MeshInfo(id=id, bounds=self.bounds.tolist(), triangles=len(self.triangles), surfaces=surfaces)

    def near(self, point: Float64Array, distance: Float64Array) -> NDArray[np.int64]:
        """Find the triangles whose bounding boxes are within `distance` of `point`. Each axis has its own distance."""
        blocks = np.flatnonzero(_close(*self._boxes, point, distance))
        triangles = (blocks[:, None] * _BLOCK + np.arange(_BLOCK)).ravel()
        triangles = triangles[triangles < len(self.triangles)]
        return np.asarray(triangles[_close(*bounds_of(self.triangles[triangles]), point, distance)])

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

    @cached_property
    def _boxes(self) -> tuple[Float64Array, Float64Array]:
        """Bounding boxes around runs of consecutive triangles, which lie close together in most files."""
        corners = self.triangles.reshape(-1, 3)
        starts = np.arange(0, len(corners), 3 * _BLOCK)
        return np.minimum.reduceat(corners, starts), np.maximum.reduceat(corners, starts)


def bounds_of(triangles: Float64Array) -> tuple[Float64Array, Float64Array]:
    """Return each triangle's lowest and highest coordinates. `min(axis=1)` is much slower on so short an axis."""
    a, b, c = triangles.swapaxes(0, 1)
    return np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)


def _close(lows: Float64Array, highs: Float64Array, point: Float64Array, distance: Float64Array) -> NDArray[np.bool_]:
    return np.asarray(((lows <= point + distance) & (highs >= point - distance)).all(axis=1))
