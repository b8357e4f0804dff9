"""The scheme in NumPy float64, written from its equations and sharing nothing with the product."""

import itertools

import numpy as np

FACES = "x0", "x1", "y0", "y1", "z0", "z1"


class Room:
    def __init__(self, shape, walls="rigid", courant=0.577, damping=1.0, cell_size=0.05):
        self.shape, self.lam, self.damping, self.h = tuple(shape), courant, damping, cell_size
        self.now, self.before = np.zeros(shape), np.zeros(shape)
        self.links, self.loss, self.soft = np.full(shape, 6.0), np.zeros(shape), np.zeros(shape)
        per_face = isinstance(walls, dict) and "admittance" not in walls
        for number, face in enumerate(FACES):
            wall = walls.get(face, "rigid") if per_face else walls
            cells = (slice(None),) * (number // 2) + (-(number % 2),)
            if wall == "pressure_release":
                self.soft[cells] += 1
            else:
                self.links[cells] -= 1
                admittance = wall["admittance"] if isinstance(wall, dict) else {"rigid": 0, "anechoic": 1}[wall]
                self.loss[cells] += courant * admittance / 2

    def step(self, sources=()):
        """`sources` are pairs of `weights` and a signal's value."""
        padded = np.pad(self.now, 1)
        around = sum(np.roll(padded, shift, axis) for axis in range(3) for shift in (-1, 1))[1:-1, 1:-1, 1:-1]
        star = (2 - self.links * self.lam**2) * self.now + self.lam**2 * around - self.before
        pushed = sum(4 * np.pi * self.lam**2 / self.h * weights * value for weights, value in sources)
        fresh = (self.damping * (star + self.loss * self.before) + pushed) / (1 + self.loss)
        self.now, self.before = fresh, self.now

    def weights(self, position):
        """Trilinear, over those of the eight nearest cells that are in the room."""
        weights = np.zeros(self.shape)
        centre = np.array(position) / self.h - 0.5
        for offset in itertools.product((0, 1), repeat=3):
            cell = np.floor(centre).astype(int) + offset
            if (cell >= 0).all() and (cell < self.shape).all():
                weights[tuple(cell)] = np.prod(1 - abs(centre - cell))
        return weights / weights.sum()

    def energy(self):
        links = sum((np.diff(self.now, axis=axis) * np.diff(self.before, axis=axis)).sum() for axis in range(3))
        links += (self.soft * self.now * self.before).sum()
        return (((self.now - self.before) ** 2).sum() / self.lam**2 + links) / 2


def noise(shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def assert_close(actual, expected, tolerance=1e-4):
    """Relative to the largest value, since a field passes through zero."""
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * np.abs(expected).max())
