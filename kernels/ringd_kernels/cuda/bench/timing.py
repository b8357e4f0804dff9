"""Timing on the GPU, with CUDA events."""

import itertools
import statistics
from collections.abc import Callable

import cupy


def median_seconds(launch: Callable[[], object], repeats: int = 15) -> float:
    """Return the median GPU time of a launch on the current stream.

    The launches are queued back to back, so the host's time to make one is not counted.
    """
    events = [cupy.cuda.Event() for _ in range(repeats + 1)]
    launch()
    for event in events:
        launch()
        event.record()
    events[-1].synchronize()
    return float(statistics.median(cupy.cuda.get_elapsed_time(*pair) for pair in itertools.pairwise(events))) / 1e3
