"""Measures the scheme's conserved energy and Σp², as `cuda/fdtd/energy.cuh` does."""

from typing import Any

import numpy as np

from ringd_kernels.util.jit import internal

from . import cubic, fcc, walls
from .native import pointer


@internal(fastmath={"reassoc"})  # the sums' order is fixed at compile time
def measure(setup: Any, now: int, first: int, last: int) -> tuple[float, float]:
    """Return the energy and Σp² of the cells from `first` up to `last`."""
    u, before = pointer(setup.fields[now], np.float32), pointer(setup.fields[now ^ 1], np.float32)
    kinetic = squares = 0.0
    for i in range(first, last):
        squares += np.float64(u[i]) ** 2
    volume = 1 if setup.is_cubic else 2
    if not setup.track_energy:
        return np.nan, volume * squares
    for i in range(first, last):
        kinetic += (np.float64(u[i]) - np.float64(before[i])) ** 2
    if setup.is_cubic:
        potential = cubic.potential(setup, now, first, last)
    else:
        potential = (fcc.potential(setup, now, first, last) + walls.fcc_potential(setup, now, first, last)) / 4
    in_air = volume * (kinetic / setup.courant_squared + potential) / 2
    return in_air + walls.stored_energy(setup, first, last), volume * squares
