"""Turns a scene's walls into the tables that a kernel reads.

Every cell has a code, which names its cut links. The code is enough to find the rule of a cell in open air, or at a
face of the grid with a constant admittance. A cell at a mesh or at a frequency-dependent face is a *boundary cell*, and
is listed in a table with its kind. A room has millions of such cells but few kinds. All walls share their branches, so
a cell has one set of branches however many surfaces it touches.
"""

import itertools
import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.util.arrays import Float32Array, Float64Array, Int64Array
from ringd_kernels.util.intmath import ceil_div, spans

from .coefficients import branches_of, loss_of, rules_of
from .grid import QUAD, Grid, Triple
from .scene import Scene
from .structs import GROUP, LINK_MASKS, WALL_CELL, WALL_KIND, Cut

LINKS = 6
SILENT = Cut.ALL.value | Cut.BOUNDARY.value  # the code of a cell that no sound reaches
_AREA_STEPS = 1 << 12  # areas are rounded to this many steps, so that a flat wall's cells share a kind
_CELLS_AT_ONCE = 1 << 24


class BoundaryTables:
    """The rules, codes and boundary cells of a scene. A few million boundary cells take about a second."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self.branches = branches_of(scene)
        faces = list(itertools.chain.from_iterable(reversed(scene.grid.stored(scene.faces))))  # by their bit of `Cut`
        self._walls = [*faces, *scene.surfaces]
        self._reached = _reached(scene)

        masks = np.arange(LINK_MASKS)[:, None] >> np.arange(LINKS) & 1
        by_mask, self._mask_losses = self._kinds_of(np.where(masks, np.arange(LINKS), -1), masks.astype(np.float64))
        self.rules = np.ascontiguousarray(by_mask["rule"])

        self.cells, links = _boundary_cells(scene, self._reached)  # ascending, as `Grid.index` counts
        examples, self._kind_of = _distinct_rows(links)
        walls, areas = np.divmod(links[examples], _AREA_STEPS + 1)
        self.kinds, self._kind_losses = self._kinds_of(walls, areas / _AREA_STEPS)

    @property
    def wall_cells(self) -> NDArray[np.void]:
        table = np.empty(len(self.cells), WALL_CELL.dtype)
        table["quad"], lanes = np.divmod(self.cells, QUAD)
        table["kind"] = self._kind_of * QUAD + lanes
        return table

    def codes(self) -> Iterator[NDArray[np.uint8]]:
        """Yield every cell's code in memory order, some rows at a time. All the links of a padding cell are cut."""
        grid = self.scene.grid
        planes, rows, width = grid.padded
        columns = grid.stored(grid.shape)[2]
        along_row = _ends(np.arange(width), columns, Cut.WEST).astype(np.uint8)
        along_row[columns:] = Cut.ALL.value
        for span in spans(planes * rows, max(_CELLS_AT_ONCE // width, 1)):
            plane, row = np.divmod(np.arange(span.start, span.stop), rows)
            across = _ends(plane, planes, Cut.BELOW) | _ends(row, rows, Cut.SOUTH)
            codes = (across.astype(np.uint8)[:, None] | along_row).ravel()
            first, last = span.start * width, span.stop * width
            if self._reached is not None:
                codes |= ~self._reached[first:last] * np.uint8(SILENT)
            here = slice(*np.searchsorted(self.cells, (first, last)))
            codes[self.cells[here] - first] = self.kinds["cuts"][self._kind_of[here]] | Cut.BOUNDARY.value
            yield codes

    def live_quads(self) -> NDArray[np.bool_]:
        """Return whether sound reaches any cell of each quad, indexed by plane and by quad within the plane."""
        planes, rows, quads = self.scene.grid.extent
        if self._reached is None:
            return np.ones((planes, rows * quads), bool)
        return np.not_equal(self._reached.view(np.uint32), 0).reshape(planes, -1)

    def source_gain(self, cell: Triple) -> float:
        """Return `Scene.source_gain` at a cell, reduced by the loss at its walls."""
        scene = self.scene
        index = scene.grid.index(cell)
        place = int(np.searchsorted(self.cells, index))
        if place < len(self.cells) and self.cells[place] == index:
            loss = self._kind_losses[self._kind_of[place]]
        else:
            loss = self._mask_losses[_face_cuts(scene.grid, np.array(index))]
        return scene.source_gain / (1 + float(loss))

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
        _, ours, theirs = np.intersect1d(self.cells, other.cells, assume_unique=True, return_indices=True)
        weights = self.kinds["weights"][self._kind_of[ours]], other.kinds["weights"][other._kind_of[theirs]]
        return np.asarray(ours[np.equal(*weights).all(axis=1)])

    def _kinds_of(self, walls: Int64Array, areas: Float64Array) -> tuple[NDArray[np.void], Float64Array]:
        """Return a `structs.WALL_KIND` and its loss for each row of six links.

        `walls` holds the wall that cuts each link, or −1 if none does. `areas` holds the area of each cut.
        """
        scene, count, cut = self.scene, len(self.branches), walls >= 0
        areas = np.where(cut, areas, 0)
        pulls = ~cut | np.array([wall.pressure_release for wall in self._walls])[walls]
        constant = np.array([wall.admittance for wall in self._walls])
        banded = np.array([wall.weights if wall.banded else (0.0,) * count for wall in self._walls])
        weights = sum(areas[:, link, None] * banded[walls[:, link]] for link in range(LINKS))
        admittance = (areas * constant[walls]).sum(axis=1) + (weights * 2 * self.branches["pressure"]).sum(axis=1)
        loss = loss_of(scene, admittance)
        kinds = np.zeros(len(walls), WALL_KIND.dtype)
        kinds["rule"] = rules_of(scene, pulls.sum(axis=1), loss)
        kinds["cuts"] = cut @ (1 << np.arange(LINKS))
        kinds["weights"][:, :count] = weights * (scene.damping * scene.courant / (1 + loss))[:, None]
        kinds["storage"] = (1 + loss) / (8 * scene.damping * scene.courant**2)
        return kinds, loss


def _reached(scene: Scene) -> NDArray[np.bool_] | None:
    if scene.reach is None:
        return None
    shape = scene.grid.shape
    return scene.grid.pad(np.unpackbits(scene.reach, count=math.prod(shape)).view(bool).reshape(shape)).ravel()


def _boundary_cells(scene: Scene, reached: NDArray[np.bool_] | None) -> tuple[Int64Array, Int64Array]:
    """Return the boundary cells and a number for each of their six links.

    The number encodes the link's wall and area. It is negative if the link is not cut.
    """
    grid, cuts = scene.grid, scene.cuts
    at_mesh = grid.indices(cuts.cells) if cuts else np.empty(0, np.int64)
    cells, rows = np.unique(np.concatenate([at_mesh, *_banded_faces(scene)]), return_inverse=True)
    on_face = _face_cuts(grid, cells).astype(np.uint8)[:, None] >> np.arange(LINKS, dtype=np.uint8) & 1
    links = np.where(on_face, _link_number(np.arange(LINKS), np.ones(LINKS)), -1)
    if cuts:
        bits = np.array([2 * (2 - grid.axes.index(link // 2)) + link % 2 for link in range(LINKS)])
        links[rows[: len(at_mesh)], bits[cuts.links]] = _link_number(LINKS + cuts.surfaces.astype(np.int64), cuts.areas)
    kept = slice(None) if reached is None else reached[cells]
    return cells[kept], links[kept]


def _link_number(walls: Int64Array, areas: Float32Array | Float64Array) -> Int64Array:
    steps: Int64Array = np.rint(areas.clip(0, 1) * _AREA_STEPS).astype(np.int64)
    return walls * (_AREA_STEPS + 1) + steps


def _banded_faces(scene: Scene) -> Iterator[Int64Array]:
    shape = scene.grid.shape
    for axis, end in itertools.product(range(3), range(2)):
        if scene.faces[axis][end].banded:
            sides = [[end * (count - 1)] if side == axis else range(count) for side, count in enumerate(shape)]
            yield scene.grid.indices(np.ravel_multi_index(np.ix_(*sides), shape).ravel())


def _distinct_rows(links: Int64Array) -> tuple[Int64Array, Int64Array]:
    """Return one example of each distinct row, and the kind of every row.

    `np.unique` with an axis gives the same, but takes ten times as long.
    """
    keys = np.zeros(len(links), np.int64)
    for column in links.T:
        base = int(column.max(initial=0)) + 2
        if int(keys.max(initial=0)) >= 2**62 // base:
            keys = np.unique(keys, return_inverse=True)[1]
        keys = keys * base + column + 1
    _, examples, kinds = np.unique(keys, return_index=True, return_inverse=True)
    return examples, kinds


def _face_cuts(grid: Grid, indices: Int64Array) -> Int64Array:
    """Return the links of these cells that the grid's own faces cut."""
    ends = zip(
        np.unravel_index(indices, grid.padded), grid.stored(grid.shape), (Cut.BELOW, Cut.SOUTH, Cut.WEST), strict=True
    )
    return np.asarray(sum(_ends(*end) for end in ends))


def _ends(index: Int64Array, count: int, low: Cut) -> Int64Array:
    """Return the links that the two faces of one axis cut."""
    return np.where(index == 0, low, 0) + np.where(index == count - 1, low << 1, 0)
