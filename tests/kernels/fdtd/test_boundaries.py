"""The boundary tables against masks of every cell, however the grid is divided up and laid out in memory."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from ringd_kernels.fdtd import boundaries, slabs
from ringd_kernels.fdtd.boundaries import SILENT, BoundaryTables
from ringd_kernels.fdtd.grid import Grid
from ringd_kernels.fdtd.scene import Cuts
from ringd_kernels.fdtd.stencils import CUBIC, FCC
from tests.kernels.fdtd.random_room import random_scene, runs_of

GRIDS = [
    Grid((14, 9, 12), CUBIC),
    Grid((14, 12, 5), CUBIC),  # rows along y
    Grid((16, 5, 6), CUBIC),  # and along x
    Grid((14, 9, 12), FCC),
    Grid((13, 10, 17), FCC),
]


def caves(grid):
    """Return a scene with walls around random caves, some of which reach the grid's faces, and a mask of those."""
    random = np.random.default_rng(0)
    inside = ndimage.gaussian_filter(random.normal(size=grid.shape), 1) > 0
    beyond = np.pad(inside, 1, "edge")
    sides = [np.roll(beyond, 1 - link % 2 * 2, link // 2)[1:-1, 1:-1, 1:-1] != inside for link in range(6)]
    links, cells = np.nonzero(np.reshape(sides, (6, -1)))
    surfaces, areas = random.integers(4, size=len(cells), dtype=np.int32), random.random(len(cells), np.float32)
    cuts = Cuts(cells.copy(), links.astype(np.uint8), surfaces, areas)
    return replace(random_scene(grid.shape, stencil=grid.stencil), cuts=cuts), inside


def contents(tables):
    kinds = tables.kinds[tables.wall_cells["kind"] // 4]
    return tables.cells, kinds, np.concatenate(list(tables.codes()))


@pytest.mark.parametrize("grid", GRIDS)
def test_a_reach_silences_the_other_cells_and_changes_no_more(grid):
    scene, inside = caves(grid)
    reached = grid.pad(grid.cells_of(inside)).ravel()
    all_cells, all_kinds, all_codes = contents(BoundaryTables(scene))
    tables = BoundaryTables(replace(scene, reach=runs_of(inside)))
    cells, kinds, codes = contents(tables)
    np.testing.assert_array_equal(cells, all_cells[reached[all_cells]])
    np.testing.assert_array_equal(kinds, all_kinds[reached[all_cells]])
    np.testing.assert_array_equal(codes, np.where(reached, all_codes, SILENT))
    np.testing.assert_array_equal(tables.live_quads().ravel(), reached.reshape(-1, 4).any(axis=1))


@pytest.mark.parametrize("grid", GRIDS)
def test_the_tables_do_not_depend_on_how_the_work_is_divided(grid, monkeypatch):
    scene, inside = caves(grid)
    scene = replace(scene, reach=runs_of(inside))
    whole = contents(BoundaryTables(scene))
    monkeypatch.setattr(slabs, "_POINTS_AT_ONCE", 1)
    monkeypatch.setattr(boundaries, "_CELLS_AT_ONCE", 50)
    for ours, theirs in zip(contents(BoundaryTables(scene)), whole, strict=True):
        np.testing.assert_array_equal(ours, theirs)
