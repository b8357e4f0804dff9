"""A room cut at random, with walls of every kind, and its scheme in float64 as Bilbao and Hamilton write it."""

import numpy as np

from ringd_kernels.fdtd.grid import Grid
from ringd_kernels.fdtd.scene import Boundary, Branch, Cuts, Scene

BRANCHES = tuple(Branch(2**0.5 / omega, 1, 2**0.5 * omega) for omega in 2 * np.pi * np.array([125, 500, 2000]))
SURFACES = Boundary(), Boundary(0.2), Boundary(weights=(0.1, 0, 0.6)), Boundary(0.05, weights=(0.3, 0.2, 0.1))
FACES = (SURFACES[2], SURFACES[0]), (SURFACES[1], SURFACES[3]), (SURFACES[3], SURFACES[1])


def along(axis, part):
    return (slice(None),) * axis + (part,)


def random_scene(shape, share=0.1, seed=0):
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
    cuts = Cuts(cells, links, surfaces, areas)
    return Scene(Grid(shape), 0.05, 343, 0.577, 1, FACES, branches=BRANCHES, surfaces=SURFACES, cuts=cuts)


class ReferenceRoom:
    def __init__(self, scene, now, before):
        shape, self.lam, self.h = scene.grid.shape, scene.courant, scene.cell_size
        self.now, self.before = now.astype(float), before.astype(float)
        self.open = np.ones((6, *shape))
        self.constant, self.weights = np.zeros(shape), np.zeros((*shape, len(BRANCHES)))
        for link in range(6):
            self._cut(link, along(link // 2, -(link % 2)), scene.faces[link // 2][link % 2], 1)
        cuts = scene.cuts
        for cell, link, surface, area in zip(cuts.cells, cuts.links, cuts.surfaces, cuts.areas, strict=True):
            self._cut(link, np.unravel_index(cell, shape), scene.surfaces[surface], area)
        mass, self.e, stiffness = np.transpose(BRANCHES)
        self.d, self.f = mass / scene.dt, stiffness * scene.dt
        self.v, self.g = np.zeros((2, *self.weights.shape))

    def _cut(self, link, cells, wall, area):
        self.open[link][cells] = 0
        self.constant[cells] += area * wall.admittance
        self.weights[cells] += area * np.array(wall.weights or 0.0)

    def step(self, pushed=0):
        """`pushed` is each cell's share of a source, times its signal."""
        lam, d, e, f = self.lam, self.d, self.e, self.f
        pulls = sum(self.open[link] * (np.roll(self.now, 1 - link % 2 * 2, link // 2) - self.now) for link in range(6))
        star = 2 * self.now - self.before + lam**2 * pulls + 4 * np.pi * lam**2 / self.h * pushed
        b = 1 / (2 * d + e + f / 2)
        loss = lam / 2 * (self.constant + self.weights @ b)
        flows = (self.weights * b * (2 * d * self.v - f * self.g)).sum(axis=-1)
        fresh = (star + loss * self.before - lam * flows) / (1 + loss)
        v = b * ((fresh - self.before)[..., None] + (2 * d - e - f / 2) * self.v - 2 * f * self.g)
        self.now, self.before, self.v, self.g = fresh, self.now, v, self.g + (v + self.v) / 2
