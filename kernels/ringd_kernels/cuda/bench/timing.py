"""Timing on the card, with CUDA events."""

import itertools
import statistics
from collections.abc import Callable

import cupy


def median_seconds(launch: Callable[[], object], repeats: int = 15) -> float:
    """Of work on the current stream. Launches follow without a pause, so the host's time to make one is not counted."""
    events = [cupy.cuda.Event() for _ in range(repeats + 1)]
    launch()
    for event in events:
        launch()
        event.record()
    events[-1].synchronize()
    return float(statistics.median(cupy.cuda.get_elapsed_time(*pair) for pair in itertools.pairwise(events))) / 1e3
