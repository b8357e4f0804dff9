"""Chooses the grid for a box or a mesh."""

import math

import numpy as np

from ringd.acoustics.lattice import max_frequency
from ringd.errors import Invalid, TooLarge
from ringd.geometry import model
from ringd.geometry.mesh import Mesh
from ringd_client.models import SimulationSpec
from ringd_kernels.fdtd.grid import Grid, Triple
from ringd_kernels.fdtd.scene import Boundary, Scene, Vector

from .admittance import bank

_COUNTABLE_CELLS = 2**46  # keeps an estimate's count of bytes below 2⁵³, where JSON numbers are exact
_SMALL_COURANT = 0.05
_FEW_CELLS = 4  # fewer along a mesh's longest side get a warning
_RIGID = Boundary(), Boundary()


def bare_scene(spec: SimulationSpec, mesh: Mesh | None, warnings: list[str]) -> Scene:
    """Build a scene that has the spec's grid, rigid faces and no cut links."""
    cell_size = model.cell_size(spec)
    origin: Vector = (0, 0, 0)
    if mesh:
        origin, shape = tuple(mesh.bounds[0].tolist()), _shape_around(mesh, cell_size, warnings)
    else:
        shape = spec.shape or _shape_of(spec, cell_size, warnings)
    if math.prod(shape) > _COUNTABLE_CELLS:
        cells = " × ".join(f"{count:.6g}" for count in shape)
        field, around = ("mesh", f" around {mesh.in_metres}") if mesh else ("shape" if spec.shape else "size", "")
        raise TooLarge(f"{field}: no device could hold {cells} cells{around}")
    if spec.courant < _SMALL_COURANT:
        warnings.append(f"courant: at {spec.courant:g}, float32 rounding shifts the lowest frequencies")
    faces, branches = (_RIGID, _RIGID, _RIGID), bank(max_frequency(spec))
    return Scene(Grid(shape), cell_size, spec.sound_speed, spec.courant, spec.damping, faces, origin, branches)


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


def _shape_around(mesh: Mesh, cell_size: float, warnings: list[str]) -> Triple:
    """Count the cells that cover a mesh.

    They start at its lowest corner, so a shoebox mesh encloses the same cells as a box of its size.
    """
    x, y, z = (max(math.ceil(round(side / cell_size, 9)), 1) for side in np.ptp(mesh.bounds, axis=0).tolist())
    if max(x, y, z) < _FEW_CELLS:
        warnings.append(f"mesh: only {x} × {y} × {z} cells of {cell_size:g} m cover {mesh.in_metres}")
    return x, y, z
