"""What the hash benchmarks share."""

import math
import statistics
import time
from collections.abc import Callable

import numpy as np


def random_bytes(*shape: int) -> np.ndarray:
    size = math.prod(shape)
    words = np.random.default_rng(size).bit_generator.random_raw(size // 8 + 1)
    return words.view(np.uint8)[:size].reshape(shape)


def median_seconds(call: Callable[[], object], repeats: int) -> float:
    """Return the median wall-clock time of a call, after one call to warm up."""
    call()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)
