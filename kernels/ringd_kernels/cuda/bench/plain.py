"""Times one step of the baseline `plain.cu` in a CUDA graph, at its best block shape."""

import math
from pathlib import Path

import cupy as cp
import numpy as np

from ringd_kernels.fdtd.grid import Triple

from .timing import median_seconds

COURANT = 0.577
BLOCKS = (32, 4, 2), (64, 2, 2), (32, 4, 4), (128, 2, 1), (32, 8, 1), (64, 4, 1), (32, 4, 1), (64, 4, 2)
SOLID = 4


def plain_step_seconds(shape: Triple, admittance: float, gpu: int = 0) -> float:
    with cp.cuda.Device(gpu), cp.cuda.Stream() as stream:
        seconds = _best_of_blocks(shape, admittance, stream)
        cp.get_default_memory_pool().free_all_blocks()
    return seconds


def _best_of_blocks(shape: Triple, admittance: float, stream: cp.cuda.Stream) -> float:
    sides = shape[::-1]
    macros = tuple(f"-DN{axis}={side}" for axis, side in zip("XYZ", sides, strict=True))
    kernel = cp.RawKernel(Path(__file__).with_name("plain.cu").read_text(), "plain", macros)
    codes, table = _lossy_box(shape, admittance)
    plane = cp.asarray(np.random.default_rng(0).random(shape[1:], np.float32) - 0.5)
    a = plane * cp.asarray(np.random.default_rng(1).random((shape[0], 1, 1), np.float32) + 0.5)
    a *= codes != SOLID
    b = a.copy()
    steps = 400 if math.prod(shape) <= 256**3 else 10

    def timed(block: Triple) -> float:
        grid = tuple(math.ceil(side / threads) for side, threads in zip(sides, block, strict=True))
        stream.begin_capture()
        for _ in range(steps // 2):
            kernel(grid, block, (a, b, codes, table))
            kernel(grid, block, (b, a, codes, table))
        return median_seconds(stream.end_capture().launch, 3) / steps

    kernel.compile()
    return min(map(timed, BLOCKS))


def _lossy_box(shape: Triple, admittance: float) -> tuple[cp.ndarray, cp.ndarray]:
    """Return a box's codes and their coefficients. A cell's code is the number of walls it touches, or SOLID."""
    table = np.zeros((SOLID + 1, 4), np.float32)
    for walls in range(SOLID):
        loss = walls * COURANT * admittance / 2
        table[walls, :3] = np.array([2 - (6 - walls) * COURANT**2, COURANT**2, loss - 1]) / (1 + loss)
    x, y, z = (cp.asarray([SOLID, 1, *[0] * (side - 4), 1, SOLID], cp.uint8) for side in shape)
    return cp.minimum(x[:, None, None] + y[:, None] + z, SOLID), cp.asarray(table)
