"""A box room: its grid and its walls."""

import math

from ringd_client.models import Faces, SimulationSpec, Walls
from ringd_kernels.grid import Grid, Triple
from ringd_kernels.scene import Boundary, Scene

from ..errors import Invalid, TooLarge
from .walls import boundary

DEFAULT_CELL_SIZE = 0.05
_COUNTABLE_CELLS = 2**46  # so that even an estimate of their bytes stays below 2⁵³
_SMALL_COURANT = 0.05


def build_scene(spec: SimulationSpec, warnings: list[str]) -> Scene:
    cell_size = spec.cell_size or DEFAULT_CELL_SIZE
    if spec.max_frequency:
        cell_size = spec.sound_speed / (spec.max_frequency * spec.points_per_wavelength)
    shape = spec.shape or _shape_of(spec, cell_size, warnings)
    if math.prod(shape) > _COUNTABLE_CELLS:
        cells = " × ".join(f"{count:.6g}" for count in shape)
        raise TooLarge(f"{'shape' if spec.shape else 'size'}: no device could hold {cells} cells")
    if spec.courant < _SMALL_COURANT:
        warnings.append(f"courant: at {spec.courant:g}, float32 rounding shifts the lowest frequencies")
    x0, x1, y0, y1, z0, z1 = _boundaries(spec.walls, warnings)
    faces = (x0, x1), (y0, y1), (z0, z1)
    return Scene(Grid(shape), cell_size, spec.sound_speed, spec.courant, spec.damping, faces)


def _shape_of(spec: SimulationSpec, cell_size: float, warnings: list[str]) -> Triple:
    assert spec.size
    counts = []
    for axis, metres in zip("xyz", spec.size, strict=True):
        count = math.floor(metres / cell_size + 0.5)
        if not count:
            raise Invalid(f"size: {metres:g} m along {axis} is less than half a cell of {cell_size:g} m")
        if abs(count * cell_size - metres) > 0.01 * metres:
            warnings.append(f"size: {metres:g} m along {axis} is rounded to {count * cell_size:g} m, or {count} cells")
        counts.append(count)
    return counts[0], counts[1], counts[2]


def _boundaries(walls: Walls, warnings: list[str]) -> list[Boundary]:
    if isinstance(walls, Faces):
        return [boundary(wall, f"walls.{face}", warnings) for face, wall in walls]
    return [boundary(walls, "walls", warnings)] * 6
