"""Prints Devito's best time for a step of the same stencil in a cube. It runs in an environment of its own.

The cube has no walls, sources or receivers, which favours Devito.
"""

import statistics
import sys

import numpy as np
from devito import Buffer, Eq, Grid, Operator, TimeFunction, configuration

COURANT_SQUARED = 0.577**2


def step_seconds(side: int, fields: int, steps: int) -> float:
    grid = Grid(shape=(side,) * 3, extent=(side - 1,) * 3, dtype=np.float32)
    u = TimeFunction(name="u", grid=grid, time_order=2, space_order=2, save=Buffer(fields))
    u.data[:] = np.random.default_rng(0).standard_normal(u.shape, np.float32)
    operator = Operator(Eq(u.forward, 2 * u - u.backward + COURANT_SQUARED * u.laplace), subs=grid.spacing_map)
    times = []
    for _ in range(5):  # each tunes its blocks first, and that is not timed
        summary = operator.apply(time_M=steps, autotune=("aggressive", "preemptive"))
        times.append(sum(section.time for section in summary.values()) / steps)
    return statistics.median(times)


if __name__ == "__main__":
    configuration["language"], configuration["log-level"] = "openmp", "ERROR"
    print(min(step_seconds(int(sys.argv[1]), fields, int(sys.argv[2])) for fields in (2, 3)))
