"""Reads fields, slices and maps, with a value for every point of the lattice on either grid.

Each function copies from the device, so only the device's thread may call it. It returns the rest of the work, which
any thread may do.
"""

import math
from collections.abc import Callable
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.util.arrays import Float32Array

from .boundaries import BoundaryTables
from .dft_monitors import DftMonitor
from .interpolation import Layers, layers_around, whole_field
from .memory import FdtdMemory
from .spreading import flattening_gain

T = TypeVar("T")
Copied = Callable[[], T]
Sums = NDArray[np.complex64]


def field(memory: FdtdMemory) -> Copied[tuple[int, Float32Array]]:
    step, cells, boundaries = memory.step, memory.read_field(), memory.plan.boundaries
    grid = boundaries.scene.grid
    return lambda: (step, cells if grid.is_cubic else whole_field(grid, boundaries.lattice_cuts, cells))


def plane(memory: FdtdMemory, axis: int, index: int) -> Copied[tuple[int, Float32Array]]:
    boundaries, grid = memory.plan.boundaries, memory.plan.scene.grid
    around = layers_around(grid, axis, index, 1)
    step, cells = memory.step, memory.read_layers(axis, around)

    def finish() -> tuple[int, Float32Array]:
        if grid.is_cubic:
            return step, cells.squeeze(axis)
        layers = Layers(grid, boundaries.lattice_cuts, axis, around)
        return step, layers.plane(layers.points(cells), index)

    return finish


def map_sums(memory: FdtdMemory, number: int) -> Copied[Sums]:
    sums, boundaries, monitor = memory.read_map(number), memory.plan.boundaries, memory.plan.monitors[number]
    return lambda: sums if boundaries.scene.grid.is_cubic else _interpolated_map(boundaries, monitor, sums)


def _interpolated_map(boundaries: BoundaryTables, monitor: DftMonitor, sums: Sums) -> Sums:
    """Interpolate the sums of an FCC grid's layers onto the monitor's plane, at the level that a receiver would have.

    Each interpolation loses a share of a tone that follows from its wavenumber, and that is made up for.
    """
    scene, axis = boundaries.scene, monitor.axis
    below, share = monitor.place(scene)
    around = layers_around(scene.grid, axis, below, 2)
    layers = Layers(scene.grid, boundaries.lattice_cuts, axis, around)
    shares = np.where(layers.cut_above(below), round(share), share).astype(np.float32)
    planes = []
    for frequency, cells in zip(monitor.frequencies, sums.reshape(-1, len(around), *sums.shape[1:]), strict=True):
        wavenumber = min(math.tau * frequency * scene.cell_size / scene.sound_speed, 1)
        points = layers.points(np.moveaxis(cells, 0, axis), gain=math.exp(wavenumber**2 / 6))
        lower, upper = layers.plane(points, below), layers.plane(points, below + (share > 0))
        gain = flattening_gain(wavenumber) * np.exp(shares * (1 - shares) * wavenumber**2 / 6)
        planes.append(((lower + shares * (upper - lower)) * gain).astype(np.complex64))
    return np.array(planes)
