"""Runs compiled functions on several cores."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from ringd_kernels.util.intmath import ceil_div

T = TypeVar("T")
R = TypeVar("R")

_SPANS_PER_CORE = 4  # so that a slow span does not leave the other cores idle


def in_parallel(function: Callable[[T], R], items: Iterable[T], cores: int) -> list[R]:
    with ThreadPoolExecutor(cores, "ringd-rays") as pool:
        return list(pool.map(function, items))


def over_spans(function: Callable[[slice], object], whole: slice, cores: int) -> None:
    """Call a function on several slices that together cover `whole`."""
    step = ceil_div(whole.stop - whole.start, cores * _SPANS_PER_CORE)
    starts = range(whole.start, whole.stop, step)
    in_parallel(function, [slice(start, min(start + step, whole.stop)) for start in starts], cores)
