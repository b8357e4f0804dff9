"""Measures how much of each surface is simulated, and warns of those that are hidden or lost between the cells."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ringd.geometry.mesh import area_vectors
from ringd.geometry.model import Geometry
from ringd.geometry.walls import quoted
from ringd_client.models import SurfaceArea
from ringd_kernels.fdtd.scene import Scene
from ringd_kernels.util.arrays import Float32Array, Float64Array, Int32Array, Int64Array
from ringd_kernels.util.cancellation import on_threads
from ringd_kernels.util.intmath import spans
from ringd_kernels.util.jit import loop

from .connectivity import AirRegions
from .leaks import are_indoors

_CUTS_AT_ONCE = 1 << 18
_TRACE = 0.01  # a surface is gone if no more than this share of it is left
_CROSSED = 0.5  # it is largely lost if links pass through less than this share of it,
_EXPOSED = 0.2  # or if less than this share borders on any cell,
_NOTICEABLE = 0.02  # provided that the missing area is at least this share of the room's


class Coverage(NamedTuple):
    """What the grid has made of a room's surfaces."""

    areas: dict[str, SurfaceArea]
    warnings: list[str]


def box_coverage(geometry: Geometry, scene: Scene) -> Coverage:
    """Measure the six faces of a box, whose sides were rounded to whole cells."""
    x, y, z = scene.size
    return Coverage(_by_name(geometry, np.repeat([y * z, z * x, x * y], 2)), [])


def mesh_coverage(
    geometry: Geometry,
    scene: Scene,
    crossed: Float64Array,
    air: AirRegions,
    regions: Collection[int] | None,
    *,
    leaky: bool,
) -> Coverage:
    """Measure the area of each surface that these `regions` of air meet, or that any air meets if they are None.

    `crossed` is `Voxels.crossed`. The air of a `leaky` room goes on outside it, where it does not count.
    """
    cuts, count = scene.cuts, len(geometry.mesh.names)
    assert cuts
    runs = None if regions is None else air.runs(regions)

    def counts(cells: Int64Array) -> NDArray[np.bool_]:
        within = runs.hold(cells) if runs else np.ones(len(cells), bool)
        if leaky:
            within &= are_indoors(air, np.column_stack(np.unravel_index(cells, air.shape)))
        return within

    parts = [cells[span] for cells in cuts.by_link for span in spans(len(cells), _CUTS_AT_ONCE)]
    within = np.concatenate([np.empty(0, bool), *on_threads(counts, parts)])
    exposed, met = np.zeros((2, count))
    _add_areas(cuts.surfaces, cuts.areas, scene.cell_size**2, within, exposed, met)
    return Coverage(_by_name(geometry, met), list(_warnings(geometry, scene.cell_size, crossed, exposed, met)))


@loop
def _add_areas(
    surfaces: Int32Array,
    areas: Float32Array,
    unit: float,
    within: NDArray[np.bool_],
    exposed: Float64Array,
    met: Float64Array,
) -> None:
    """Add the area of each cut to its surface in `exposed`, and in `met` too if it is `within` the air that counts."""
    for cut in range(len(surfaces)):
        exposed[surfaces[cut]] += areas[cut] * unit
        met[surfaces[cut]] += areas[cut] * unit * within[cut]


def _by_name(geometry: Geometry, areas: Float64Array) -> dict[str, SurfaceArea]:
    rows = zip(geometry.mesh.names, areas.tolist(), geometry.mesh.areas.tolist(), strict=True)
    return {name: SurfaceArea(area=area, drawn_area=drawn) for name, area, drawn in rows}


def _under_sheets(geometry: Geometry) -> NDArray[np.bool_]:
    """Return whether an object lies on each surface."""
    names, sheets = geometry.mesh.names, [body.name for body in geometry.bodies if not body.is_solid]
    under = np.zeros(len(names), bool)
    if sheets:
        first, second = geometry.mesh.overlaps.stacked_surfaces
        under[first[np.isin(names, sheets)[second]]] = True
    return under


def _warnings(
    geometry: Geometry, cell_size: float, crossed: Float64Array, exposed: Float64Array, met: Float64Array
) -> Iterator[str]:
    """Yield a warning for each cause of loss. A surface is named under the first cause that fits it."""
    names, drawn, faces = geometry.mesh.names, geometry.mesh.areas, geometry.faces
    visible = faces.by_surface(np.linalg.norm(area_vectors(faces.triangles), axis=1), len(names))
    noticeable = visible - met >= _NOTICEABLE * met.sum()
    causes: dict[str, NDArray[np.bool_]] = {
        "covered by objects": (visible <= _TRACE * drawn) & _under_sheets(geometry),
        "hidden by other faces in the same plane, where the smaller patch shows; remove the face that should not be "
        "there": visible <= _TRACE * drawn,
        f"lost between cells of {cell_size:.3g} m; use smaller cells, or draw fine detail as one flat panel": (
            (crossed <= _TRACE * visible) | ((crossed < _CROSSED * visible) & noticeable)
        ),
        "hidden from the room's air by other faces; look for one in front, a shut door, or a two-sided face that is "
        "wound the wrong way": (met <= _TRACE * visible) | ((exposed < _EXPOSED * visible) & noticeable),
    }
    unexplained = geometry.opaque & (drawn > 0)
    for cause, fits in causes.items():
        found = np.flatnonzero(unexplained & fits)
        unexplained &= ~fits
        if len(found):
            largest_first = [names[surface] for surface in found[np.argsort(-drawn[found], kind="stable")]]
            subject = f"{quoted(largest_first)} {'is' if len(found) == 1 else 'are'}"
            amount = f"{met[found].sum():.4g} of {drawn[found].sum():.4g} m² simulated"
            yield f"surfaces: {subject} {'largely ' * bool(met[found].any())}{cause} ({amount})"
