"""Chooses the grid for a box or a mesh."""

import math

import numpy as np

from ringd.errors import Invalid, TooLarge
from ringd.geometry import model
from ringd.geometry.mesh import Mesh
from ringd.geometry.model import Geometry
from ringd_client.models import SimulationSpec
from ringd_kernels.fdtd.grid import Grid, Triple
from ringd_kernels.fdtd.scene import Boundary, Scene, Vector
from ringd_kernels.fdtd.stencils import STENCILS
from ringd_kernels.util.arrays import Float64Array

from .dimensions import Dimension, Dimensions, measure
from .grid_fit import SCHEMES, cells_across, fitted_cell_size
from .voxelizer import SHIFT

_COUNTABLE_CELLS = 2**46  # keeps an estimate's count of bytes below 2⁵³, where JSON numbers are exact
_SMALL_COURANT = 0.05
_FEW_CELLS = 4  # fewer along a mesh's longest side get a warning
_NOTICEABLE = 0.01  # a dimension that changes by more gets a warning
_RIGID = Boundary(), Boundary()


def fits_grid(spec: SimulationSpec) -> bool:
    """Whether the grid is fitted to the room. A box that is given by its `shape` fits as it is."""
    return bool(spec.fit_grid) and not spec.shape


def bare_scene(spec: SimulationSpec, geometry: Geometry, source: Vector | None, warnings: list[str]) -> Scene:
    """Build a scene that has the spec's grid, rigid faces and no cut links.

    The grid depends only on the arguments, so a restart plans the same one.
    """
    if geometry.is_box:
        return box_scene(spec, warnings)
    mesh, cell_size = geometry.mesh, model.cell_size(spec)
    dimensions = measure(geometry, source or next((each.position for each in spec.receivers if each.position), None))
    if fits_grid(spec):
        x, y, z = np.ptp(mesh.bounds, axis=0).tolist()
        cell_size = fitted_cell_size(spec, dimensions, (x, y, z))
    origin = _origin_of(mesh, dimensions.principal if fits_grid(spec) else {}, cell_size)
    shape = _shape_around(mesh, origin, cell_size, warnings)
    _check_dimensions(spec, dimensions, origin, cell_size, warnings)
    _check_shape(spec, shape, mesh)
    return _scene(spec, shape, cell_size, origin, warnings)


def box_scene(spec: SimulationSpec, warnings: list[str]) -> Scene:
    """Build the `bare_scene` of a box, which needs no geometry."""
    cell_size = model.cell_size(spec)
    if spec.size and fits_grid(spec):
        dimensions = Dimensions([Dimension(axis, 0, side, 1) for axis, side in enumerate(spec.size)])
        cell_size = fitted_cell_size(spec, dimensions, spec.size)
    shape = spec.shape or _shape_of(spec, cell_size, warnings)
    _check_shape(spec, shape, None)
    return _scene(spec, shape, cell_size, (0, 0, 0), warnings)


def _scene(spec: SimulationSpec, shape: Triple, cell_size: float, origin: Vector, warnings: list[str]) -> Scene:
    if spec.courant < _SMALL_COURANT:
        warnings.append(f"courant: at {spec.courant:g}, float32 rounding shifts the lowest frequencies")
    grid, faces = Grid(shape, STENCILS[spec.grid]), (_RIGID, _RIGID, _RIGID)
    return Scene(grid, cell_size, spec.sound_speed, spec.courant, spec.damping, faces, origin)


def _check_shape(spec: SimulationSpec, shape: Triple, mesh: Mesh | None) -> None:
    counts = " × ".join(f"{count:.6g}" for count in shape)
    field, around = ("mesh", f" around {mesh.in_metres}") if mesh else ("shape" if spec.shape else "size", "")
    if math.prod(shape) > _COUNTABLE_CELLS:
        raise TooLarge(f"{field}: no device could hold {counts} cells{around}")
    if min(shape) < (fewest := SCHEMES[spec.grid].min_points):
        raise Invalid(
            f"{field}: the `{spec.grid}` grid needs at least {fewest} points along each axis, and would have "
            f'{counts}{around}; use more and smaller cells, or "grid": "cubic"'
        )


def _shape_of(spec: SimulationSpec, cell_size: float, warnings: list[str]) -> Triple:
    assert spec.size
    counts = []
    for axis, metres in zip("xyz", spec.size, strict=True):
        count = math.floor(metres / cell_size + 0.5)
        if fits_grid(spec):
            count = max(count, 1)
        if not count:
            raise Invalid(f"size: {metres:g} m along {axis} is less than half a cell of {cell_size:g} m")
        if abs(count * cell_size - metres) > _NOTICEABLE * metres:
            rounded = f"{metres:g} m along {axis} is rounded to {count * cell_size:g} m, or {count} cells"
            warnings.append(f"size: {rounded}; {_advice(spec)}")
        counts.append(count)
    return counts[0], counts[1], counts[2]


def _origin_of(mesh: Mesh, anchors: dict[int, Dimension], cell_size: float) -> Vector:
    """Return the grid's lowest corner, which is the mesh's own unless an anchor's lower wall must lie between cells.

    So a shoebox mesh encloses the same cells as a box of its size.
    """
    corner = mesh.bounds[0].tolist()
    for axis, anchor in anchors.items():
        if cells := math.ceil(round((anchor.low - corner[axis]) / cell_size, 6)):
            corner[axis] = min(anchor.low - cells * cell_size, corner[axis])
    return corner[0], corner[1], corner[2]


def shape_covering(size: Float64Array, cell_size: float) -> Triple:
    """Return the fewest cells along each axis that cover a size."""
    x, y, z = (max(math.ceil(round(side / cell_size, 9)), 1) for side in size.tolist())
    return x, y, z


def _shape_around(mesh: Mesh, origin: Vector, cell_size: float, warnings: list[str]) -> Triple:
    x, y, z = shape_covering(mesh.bounds[1] - origin, cell_size)
    if max(x, y, z) < _FEW_CELLS:
        warnings.append(f"mesh: only {x} × {y} × {z} cells of {cell_size:g} m cover {mesh.in_metres}")
    return x, y, z


def _check_dimensions(
    spec: SimulationSpec, dimensions: Dimensions, origin: Vector, cell_size: float, warnings: list[str]
) -> None:
    changes = []
    for dimension in sorted(dimensions.main):
        low, high = dimension.low - origin[dimension.axis], dimension.high - origin[dimension.axis]
        length = cells_across(low, high, SHIFT[dimension.axis], cell_size) * cell_size
        if abs(change := length / dimension.length - 1) > _NOTICEABLE:
            changes.append(f"{dimension.length:.4g} m along {'xyz'[dimension.axis]} to {length:.4g} m ({change:+.1%})")
    if changes:
        rounded = ", ".join(dict.fromkeys(changes))
        warnings.append(f"mesh: the grid rounds the room's {rounded}, which shifts its modes; {_advice(spec)}")
    scheme = SCHEMES[spec.grid]
    if fits_grid(spec) and (error := scheme.staircase * cell_size / dimensions.turned_width) > scheme.turned_error:
        warnings.append(
            f"mesh: the room is turned against the grid, which may lower its modes by {error:.1%}; "
            "export it with its walls along the axes, or raise max_frequency"
        )


def _advice(spec: SimulationSpec) -> str:
    if fits_grid(spec):
        return "fit_grid found no closer fit within its budget of cells, so raise max_frequency"
    return "to fit the cells to the room, " + (
        "set fit_grid" if spec.max_frequency else "give max_frequency and fit_grid"
    )
