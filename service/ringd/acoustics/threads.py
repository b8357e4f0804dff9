"""Works on several receivers at once. NumPy and SciPy release the GIL for the heavy parts."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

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
    threads = count_threads(samples)
    with ThreadPoolExecutor(threads, "ringd-acoustics") as pool:
        running: deque[Future[T]] = deque()
        for number in range(count):
            raise_if_cancelled()
            running.append(pool.submit(copy_context().run, work, number))
            if len(running) > threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
