"""Works on several receivers and channels at once. NumPy and SciPy release the GIL for the heavy parts."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from itertools import chain
from typing import TypeVar

from ringd_kernels.util.arrays import Float32Array
from ringd_kernels.util.cancellation import raise_if_cancelled
from ringd_kernels.util.host import cores

T = TypeVar("T")

_MAX_THREADS = 8  # more would only wait for the GIL
_MAX_SAMPLES = 2**21  # in the work of all the threads together, unless one receiver alone has more


def count_threads(samples: float) -> int:
    """Choose how many receivers to work on at once, when each takes this many samples."""
    return max(min(cores(), _MAX_THREADS, int(_MAX_SAMPLES / max(samples, 1))), 1)


def each_receiver(work: Callable[[int], T], count: int, samples: float) -> Iterator[T]:
    """Yield `work(0)`, `work(1)` and so on, running only a little ahead of the caller."""
    return in_order((partial(work, number) for number in range(count)), count_threads(samples))


def each_channel(
    prepare: Callable[[int], Sequence[Callable[[], Float32Array]]], count: int, samples: float
) -> Iterator[Float32Array]:
    """Yield the rows of each receiver's channels.

    `prepare` does the work that a receiver's channels share. It returns functions that each make a few of them.
    """
    jobs = chain.from_iterable(each_receiver(prepare, count, samples))
    return chain.from_iterable(in_order(jobs, count_threads(samples)))


def in_order(jobs: Iterable[Callable[[], T]], threads: int) -> Iterator[T]:
    """Yield the results of some jobs, running only a little ahead of the caller."""
    with ThreadPoolExecutor(threads, "ringd-acoustics") as pool:
        running: deque[Future[T]] = deque()
        for job in jobs:
            raise_if_cancelled()
            running.append(pool.submit(copy_context().run, job))
            if len(running) > threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
