"""Runs compiled functions on several cores."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from ringd_kernels.util.intmath import ceil_div, spans

T = TypeVar("T")
R = TypeVar("R")

_SPANS_PER_CORE = 4  # so that a slow span does not leave the other cores idle


def in_parallel(function: Callable[[T], R], items: Iterable[T], cores: int) -> list[R]:
    with ThreadPoolExecutor(cores, "ringd-rays") as pool:
        return list(pool.map(function, items))


def over_spans(function: Callable[[slice], R], count: int, cores: int) -> list[R]:
    """Call a function on slices that together cover `range(count)`, and return the results in order."""
    return in_parallel(function, spans(count, ceil_div(count, cores * _SPANS_PER_CORE)), cores)
