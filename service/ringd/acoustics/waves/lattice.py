"""The numbers that describe a wave solver's grid, without its walls or its memory layout."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from ringd.errors import Invalid
from ringd.geometry.mesh import Mesh
from ringd.geometry.model import cell_size
from ringd.geometry.walls import FACES
from ringd_client.models import Section, SimulationSpec
from ringd_kernels.fdtd.scene import Scene
from ringd_kernels.util.arrays import Float64Array


@dataclass(frozen=True)
class Lattice:
    """Where and when a field is sampled. With the spec, this is all that is needed to interpret a recording."""

    shape: tuple[int, int, int]  # points along x, y and z
    origin: tuple[float, float, float]  # the lowest corner, in metres
    cell_size: float  # metres
    dt: float  # seconds per step
    sound_speed: float  # metres per second
    grid: str = "cubic"  # or "fcc", on which only half the points are cells

    @classmethod
    def of(cls, scene: Scene) -> Self:
        grid = scene.grid
        return cls(grid.shape, scene.origin, scene.cell_size, scene.dt, scene.sound_speed, grid.stencil.name)

    @property
    def size(self) -> tuple[float, float, float]:
        x, y, z = (cells * self.cell_size for cells in self.shape)
        return x, y, z

    def centre(self, axis: int, index: int) -> float:
        """Return the coordinate, in metres, of the centres of a plane of cells."""
        return self.origin[axis] + (index + 0.5) * self.cell_size

    def plane(self, axis: int, index: int | None) -> int:
        """Check the index of a plane of cells and return it. None means the middle plane."""
        count = self.shape[axis]
        if index is not None and index >= count:
            span = f"along {'xyz'[axis]} it runs from 0 to {count - 1}"
            raise Invalid(f"index: {index} is outside the grid; {span}", "outside_grid")
        return count // 2 if index is None else index

    def phase_lag(self, path: Float64Array, frequencies: Float64Array) -> Float64Array:
        """Return the radians by which dispersion delays sound along a straight path in metres, to second order.

        Several paths, one in each row, are broadcast against the frequencies.
        """
        distance = np.linalg.norm(path, axis=-1)
        along_axes = np.sum(path**4, axis=-1) / (distance**4 + 1e-300)  # 1 along an axis, and 1/3 along a diagonal
        anisotropy = (3 - along_axes) / 2 if self.grid == "fcc" else along_axes
        spread = anisotropy * self.cell_size**2 - (self.sound_speed * self.dt) ** 2
        return np.asarray((math.tau * frequencies / self.sound_speed) ** 3 * distance * spread / 24)

    def section(self, mesh: Mesh | None, axis: int, index: int) -> Section:
        """Cut the mesh at a plane of cells. Without a mesh, the walls are the faces of the grid."""
        walls = mesh or Mesh.box(self.size, FACES)
        return walls.section(axis, self.centre(axis, index))


def max_frequency(spec: SimulationSpec) -> float:
    """Return the highest frequency that the spec's grid resolves, in hertz."""
    return spec.max_frequency or spec.sound_speed / (cell_size(spec) * spec.points_per_wavelength)
