"""A room cut at random, with walls of every kind, and its scheme in float64 as Bilbao and Hamilton write it."""

import itertools

import numpy as np
from scipy import sparse

from ringd_kernels.fdtd.grid import Grid
from ringd_kernels.fdtd.runs import Runs
from ringd_kernels.fdtd.scene import Boundary, Branch, Cuts, Scene
from ringd_kernels.fdtd.stencils import CUBIC, FCC

BRANCHES = tuple(Branch(2**0.5 / omega, 1, 2**0.5 * omega) for omega in 2 * np.pi * np.array([125, 500, 2000]))
SURFACES = Boundary(), Boundary(0.2), Boundary(weights=(0.1, 0, 0.6)), Boundary(0.05, weights=(0.3, 0.2, 0.1))
FACES = (SURFACES[2], SURFACES[0]), (SURFACES[1], SURFACES[3]), (SURFACES[3], SURFACES[1])


COURANT = {CUBIC: 0.577, FCC: 0.999}
STEPS = [way * axis for axis in np.eye(3, dtype=int) for way in (-1, 1)]


def along(axis, part):
    return (slice(None),) * axis + (part,)


def runs_of(inside):
    """Return the points of a mask as `Scene.reach` has them."""
    edges = np.diff(inside.astype(int), prepend=0, append=0)
    return Runs(np.flatnonzero(edges[..., :-1] > 0), np.flatnonzero(edges[..., 1:] < 0) + 1)


def random_scene(shape, share=0.1, seed=0, stencil=CUBIC):
    """Return a scene in which that share of the links is cut."""
    random, numbers = np.random.default_rng(seed), np.arange(np.prod(shape)).reshape(shape)
    cells, links = [], []
    for axis in range(3):
        lower, upper = numbers[along(axis, slice(-1))], numbers[along(axis, slice(1, None))]
        cut = random.random(lower.shape) < share
        cells += [lower[cut], upper[cut]]
        links += [np.full(cut.sum(), 2 * axis + 1), np.full(cut.sum(), 2 * axis)]
    cells, links = np.concatenate(cells), np.concatenate(links).astype(np.uint8)
    surfaces = random.integers(len(SURFACES), size=len(cells), dtype=np.int32)
    areas = random.integers(1, 5, len(cells)).astype(np.float32) / 4
    order = np.argsort(links, kind="stable")
    cuts = Cuts(cells[order], links[order], surfaces[order], areas[order])
    grid = Grid(shape, stencil)
    return Scene(grid, 0.05, 343, COURANT[stencil], 1, FACES, branches=BRANCHES, surfaces=SURFACES, cuts=cuts)


class ReferenceRoom:
    """Its fields have every point of the lattice. On the FCC grid, those that are not cells stay zero."""

    def __init__(self, scene, now, before):
        shape, self.lam, self.h = scene.grid.shape, scene.courant, scene.cell_size
        self.volume = scene.grid.stencil.volume
        self.is_cell = np.indices(shape).sum(axis=0) % self.volume == 0
        self.now, self.before = now * self.is_cell.astype(float), before * self.is_cell.astype(float)
        self.open = np.ones((6, *shape))
        self.constant, self.weights = np.zeros((6, *shape)), np.zeros((6, *shape, len(BRANCHES)))
        for link in range(6):
            self._cut(link, along(link // 2, -(link % 2)), scene.faces[link // 2][link % 2], 1)
        cuts = scene.cuts
        for cell, link, surface, area in zip(cuts.cells, cuts.links, cuts.surfaces, cuts.areas, strict=True):
            self._cut(link, np.unravel_index(cell, shape), scene.surfaces[surface], area)
        self.constant, self.weights = self._at_cells(self.constant), self._at_cells(self.weights)
        if not scene.grid.is_cubic:
            self.couplings = self._diagonals()
        mass, self.e, stiffness = np.transpose(BRANCHES)
        self.d, self.f = mass / scene.dt, stiffness * scene.dt
        self.v, self.g = np.zeros((2, *self.weights.shape))

    def _cut(self, link, cells, wall, area):
        self.open[link][cells] = 0
        self.constant[link][cells] = area * wall.admittance
        self.weights[link][cells] = area * np.array(wall.weights or 0.0)

    def _at_cells(self, by_link):
        """Sum what lies behind the cut links. A point that is no cell shares its part among those along its wall."""
        total = by_link.sum(axis=0)
        for link, *point in np.argwhere((self.open == 0) & ~self.is_cell):
            beside = [point + STEPS[way] for way in range(6) if way // 2 != link // 2 and self.open[way, *point]]
            for cell in beside:
                total[*cell] += by_link[link, *point] / len(beside)
        total[~self.is_cell] = 0
        return total / self.volume

    def _diagonals(self):
        """Return the weight of the link between each two FCC cells, summed over the cubes of the lattice."""
        shape, number = self.is_cell.shape, np.arange(self.is_cell.size).reshape(self.is_cell.shape)
        linked = {
            (tuple(cell), tuple(cell + STEPS[first] + STEPS[second]))
            for cell in np.argwhere(self.is_cell)
            for first, second in itertools.permutations(range(6), 2)
            if first // 2 != second // 2 and self.open[first, *cell] and self.open[second, *cell + STEPS[first]]
        }
        couplings = sparse.dok_array((number.size, number.size))
        for low in itertools.product(*(range(-1, count) for count in shape)):
            cube = [corner for corner in itertools.product(*((at, at + 1) for at in low)) if sum(corner) % 2 == 0]
            for a, b in linked.intersection(itertools.permutations(cube, 2)):
                joined = sum((a, other) in linked or (b, other) in linked for other in cube)
                couplings[number[a], number[b]] += 2 * 1024 // joined / 1024
        return couplings.tocsr()

    def pulls(self, u):
        if self.volume == 1:
            return sum(self.open[link] * (np.roll(u, 1 - link % 2 * 2, link // 2) - u) for link in range(6))
        return (self.couplings @ u.ravel() - self.couplings.sum(axis=1) * u.ravel()).reshape(u.shape) / 4

    def step(self, pushed=0):
        """`pushed` is each cell's share of a source, times its signal."""
        lam, d, e, f = self.lam, self.d, self.e, self.f
        source = 4 * np.pi * lam**2 / (self.volume * self.h) * pushed
        star = 2 * self.now - self.before + lam**2 * self.pulls(self.now) + source
        b = 1 / (2 * d + e + f / 2)
        loss = lam / 2 * (self.constant + self.weights @ b)
        flows = (self.weights * b * (2 * d * self.v - f * self.g)).sum(axis=-1)
        fresh = (star + loss * self.before - lam * flows) / (1 + loss)
        v = b * ((fresh - self.before)[..., None] + (2 * d - e - f / 2) * self.v - 2 * f * self.g)
        self.now, self.before, self.v, self.g = fresh, self.now, v, self.g + (v + self.v) / 2
