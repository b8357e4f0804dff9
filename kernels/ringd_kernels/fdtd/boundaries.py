"""Turns a scene's walls into the tables that a kernel reads.

Every cell has a code, which is zero in open air. On the cubic grid it names the cell's cut links, and is enough to find
the rule of a cell at a face of the grid with a constant admittance. Any other cell at a wall is a *boundary cell*, and
is listed in a table with its kind. A room has millions of such cells but far fewer kinds. All walls share their
branches, so a cell has one set of branches however many surfaces it touches. It also has states for every wall's own
network, but steps only those of the walls that it touches.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.util.arrays import Float32Array, Float64Array, Int64Array
from ringd_kernels.util.intmath import ceil_div, spans

from . import cubic_walls, fcc_walls
from .coefficients import branches_of, heads_of, loss_of, rules_of
from .cubic_walls import end_cuts, face_cuts
from .grid import QUAD
from .lattice_cuts import LatticeCuts
from .runs import Runs
from .scene import NO_CUTS, Scene
from .structs import GROUP, LINK_MASKS, WALL_CELL, WALL_KIND, Cut
from .wall_shapes import WallShapes

SILENT = Cut.ALL.value | Cut.BOUNDARY.value  # the code of a cell that no sound reaches
_CELLS_AT_ONCE = 1 << 22


class BoundaryTables:
    """The rules, codes and boundary cells of a scene."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self.branches = branches_of(scene)
        if scene.grid.is_cubic:
            self.cells, shape_of, shapes = cubic_walls.boundary_cells(scene)
            by_code = cubic_walls.face_shapes(scene)
        else:
            self.cells, shape_of, shapes = fcc_walls.boundary_cells(scene)
            by_code = fcc_walls.OPEN_AIR
        # The first kinds are those of the cells that are not boundary cells, by code.
        kinds, losses = zip(*map(self._kinds_of, (by_code, shapes)), strict=True)
        self.kinds, self._losses = np.concatenate(kinds, dtype=WALL_KIND.dtype), np.concatenate(losses)
        self.rules = np.ascontiguousarray(self.kinds["rule"][:LINK_MASKS])
        self._kind_of = LINK_MASKS + shape_of
        self._reached = _reached(scene)

    @cached_property
    def lattice_cuts(self) -> LatticeCuts:
        return LatticeCuts(self.scene)

    @property
    def wall_cells(self) -> NDArray[np.void]:
        table = np.empty(len(self.cells), WALL_CELL.dtype)
        np.floor_divide(self.cells, QUAD, out=table["quad"], casting="unsafe")
        table["kind"] = self._kind_of * QUAD + (self.cells.astype(np.uint8) & QUAD - 1)
        return table

    def codes(self) -> Iterator[NDArray[np.uint8]]:
        """Yield every cell's code in memory order, some rows at a time. All the links of a padding cell are cut."""
        planes, rows, width = self.scene.grid.padded
        silent = self._reached and self._reached.gaps(self.scene.grid.cells)
        by_kind = (self.kinds["cuts"] | Cut.BOUNDARY.value).astype(np.uint8)
        for span in spans(planes * rows, max(_CELLS_AT_ONCE // width, 1)):
            codes = self._codes_without_mesh(*np.divmod(np.arange(span.start, span.stop), rows)).ravel()
            first, last = span.start * width, span.stop * width
            if silent:
                silent.fill(codes, SILENT, first)
            here = slice(*np.searchsorted(self.cells, (first, last)))
            codes[self.cells[here] - first] = by_kind.take(self._kind_of[here])
            yield codes

    def live_quads(self) -> NDArray[np.bool_]:
        """Return whether sound reaches any cell of each quad, indexed by plane and by quad within the plane."""
        planes, rows, quads = self.scene.grid.extent
        if self._reached is None:
            return np.ones((planes, rows * quads), bool)
        live, (starts, stops) = np.zeros((planes, rows * quads), bool), self._reached
        Runs(starts // QUAD, -(-stops // QUAD)).fill(live.view(np.uint8).ravel(), 1)
        return live

    def source_gains(self, indices: Int64Array) -> Float64Array:
        """Return `Scene.source_gain` at some cells in memory, reduced by the loss at their walls."""
        losses = self._losses[face_cuts(self.scene.grid, indices)]
        at_walls = np.searchsorted(self.cells, indices, side="right") > (places := np.searchsorted(self.cells, indices))
        losses[at_walls] = self._losses[self._kind_of[places[at_walls]]]
        return np.asarray(self.scene.source_gain / (1 + losses))

    @property
    def states_shape(self) -> tuple[int, int, int, int]:
        """The shape of `Setup.wall_states`."""
        return ceil_div(len(self.cells), GROUP), len(self.branches), 2, GROUP

    def by_cell(self, states: Float32Array) -> Float32Array:
        """Rearrange `Setup.wall_states` as `(cells, branches, 2)`."""
        return states.transpose(0, 3, 1, 2).reshape(len(states) * GROUP, len(self.branches), 2)[: len(self.cells)]

    def states_from(self, cells: Int64Array, by_cell: Float32Array) -> Float32Array:
        """Build `Setup.wall_states` from the states of some cells. The other cells start at rest."""
        states = np.zeros(self.states_shape, np.float32)
        if states.size and by_cell.shape[1] == len(self.branches):
            _, ours, theirs = np.intersect1d(self.cells, cells, assume_unique=True, return_indices=True)
            states[ours // GROUP, :, :, ours % GROUP] = by_cell[theirs]
        return states

    def shared_with(self, other: "BoundaryTables") -> Int64Array:
        """Return the indices of the boundary cells that have the same walls in both tables.

        Only these can keep their branch states when the walls change. The others could gain energy.
        """
        if not np.array_equal(self.branches, other.branches):
            return np.empty(0, np.int64)
        _, ours, theirs = np.intersect1d(self.cells, other.cells, assume_unique=True, return_indices=True)
        weights = self.kinds["weights"][self._kind_of[ours]], other.kinds["weights"][other._kind_of[theirs]]
        return np.asarray(ours[np.equal(*weights).all(axis=1)])

    def _codes_without_mesh(self, plane: Int64Array, row: Int64Array) -> NDArray[np.uint8]:
        """Return the codes of some rows in a bare box, but for those of its boundary cells."""
        grid = self.scene.grid
        (planes, rows, width), columns = grid.padded, grid.stored(grid.shape)[2]
        if not grid.is_cubic:
            by_parity = np.where(2 * np.arange(width) + [[0], [1]] < columns, 0, SILENT).astype(np.uint8)
            return by_parity[(plane + row) % 2]
        along_row = end_cuts(np.arange(width), columns, Cut.WEST).astype(np.uint8)
        along_row[columns:] = Cut.ALL.value
        across = end_cuts(plane, planes, Cut.BELOW) | end_cuts(row, rows, Cut.SOUTH)
        return np.asarray(across.astype(np.uint8)[:, None] | along_row)

    def _kinds_of(self, shapes: WallShapes) -> tuple[NDArray[np.void], Float64Array]:
        """Return a `structs.WALL_KIND` and its loss for each shape."""
        scene, (walls, areas, degree, links) = self.scene, shapes
        unused, networks = (0.0,) * len(scene.live_branches), scene.networks
        count, heads = len(unused) + len(networks), self.branches[heads_of(self.branches)]
        constant = np.array([wall.admittance for wall in scene.walls])
        banded = np.array([
            [*(wall.weights if any(wall.weights) else unused), *(wall.network == each for each in networks)]
            for wall in scene.walls
        ])  # fmt: skip
        weights = np.zeros((len(walls), count))
        for wall, area in zip(walls.T, areas.T, strict=True):
            weights += area[:, None] * banded[wall]
        at_once = 2 * np.bincount(heads["weight"], heads["pressure"], count)  # the admittance within one step
        admittance = (areas * constant[walls]).sum(axis=1) + (weights * at_once).sum(axis=1)
        loss = loss_of(scene, admittance)
        kinds = np.zeros(len(walls), WALL_KIND.dtype)
        for field, values in links.items():
            kinds[field] = values
        kinds["rule"] = rules_of(scene, degree, loss)
        kinds["weights"][:, :count] = weights * (scene.damping * scene.courant / (1 + loss))[:, None]
        kinds["storage"] = scene.grid.stencil.volume * (1 + loss) / (8 * scene.damping * scene.courant**2)
        return kinds, loss


def _reached(scene: Scene) -> Runs | None:
    """Return the cells that sound reaches, as `Grid.index` counts them."""
    grid, reach = scene.grid, scene.reach
    if reach is None:
        return None
    if (axis := grid.axes[2]) != 2:  # rows in memory cross the runs, so find the walls at which their own runs end
        ends = []
        for link in 2 * axis, 2 * axis + 1:
            points = np.union1d((scene.cuts or NO_CUTS).by_link[link], grid.face(link))
            ends.append(np.sort(grid.indices(points[reach.hold(points)])))
        return Runs(ends[0], ends[1] + 1)
    (_, rows, columns), volume = grid.shape, grid.stencil.volume
    row = reach.starts // columns
    plane = row // rows
    first = row * columns + (row - plane * (rows - 1) & volume - 1)  # the point of the row's first cell
    cells = Runs(*(row * grid.padded[2] - (first - points) // volume for points in reach))
    return cells.take(cells.starts < cells.stops)
