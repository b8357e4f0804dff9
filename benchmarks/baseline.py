"""The time a step of `plain.cu` in a CUDA graph, at its best block shape."""

import math
from pathlib import Path

import cupy as cp
import numpy as np

COURANT, ADMITTANCE = 0.577, 0.02
BLOCKS = (32, 4, 2), (64, 2, 2), (32, 4, 4), (128, 2, 1), (32, 8, 1), (64, 4, 1), (32, 4, 1), (64, 4, 2)
SOLID = 4


def plain_step_seconds(shape: tuple[int, int, int]) -> float:
    with cp.cuda.Stream() as stream:
        seconds = _best_of_blocks(shape, stream)
    cp.get_default_memory_pool().free_all_blocks()
    return seconds


def _best_of_blocks(shape: tuple[int, int, int], stream: cp.cuda.Stream) -> float:
    sides = shape[::-1]
    macros = tuple(f"-DN{axis}={side}" for axis, side in zip("XYZ", sides, strict=True))
    kernel = cp.RawKernel(Path(__file__).with_name("plain.cu").read_text(), "plain", macros)
    codes, table = _lossy_box(shape)
    a = (cp.random.random(shape, cp.float32) - 0.5) * (codes != SOLID)
    b = a.copy()
    steps = 400 if math.prod(shape) <= 256**3 else 10

    def timed(block: tuple[int, int, int]) -> float:
        grid = tuple(math.ceil(side / threads) for side, threads in zip(sides, block, strict=True))
        stream.begin_capture()
        for _ in range(steps // 2):
            kernel(grid, block, (a, b, codes, table))
            kernel(grid, block, (b, a, codes, table))
        graph = stream.end_capture()
        graph.launch()
        times = []
        for _ in range(3):
            start = stream.record()
            graph.launch()
            end = stream.record()
            end.synchronize()
            times.append(cp.cuda.get_elapsed_time(start, end) / 1e3)
        return float(np.median(times)) / steps

    kernel.compile()
    return min(map(timed, BLOCKS))


def _lossy_box(shape: tuple[int, int, int]) -> tuple[cp.ndarray, cp.ndarray]:
    """A cell's code is the number of walls that it touches, or SOLID."""
    table = np.zeros((SOLID + 1, 4), np.float32)
    for walls in range(SOLID):
        loss = walls * COURANT * ADMITTANCE / 2
        table[walls, :3] = np.array([2 - (6 - walls) * COURANT**2, COURANT**2, loss - 1]) / (1 + loss)
    x, y, z = (cp.asarray([SOLID, 1, *[0] * (side - 4), 1, SOLID], cp.uint8) for side in shape)
    return cp.minimum(x[:, None, None] + y[:, None] + z, SOLID), cp.asarray(table)
