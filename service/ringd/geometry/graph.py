"""The connected components of a graph."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.util.cancellation import raise_if_cancelled

Node = TypeVar("Node", np.int32, np.int64)


def components(count: int, pairs: NDArray[Node]) -> NDArray[Node]:
    """Label each node of a graph with the lowest node of its component. SciPy's routine would hold the GIL."""
    lowest, (a, b) = np.arange(count, dtype=pairs.dtype), pairs
    while len(a):
        raise_if_cancelled()
        np.minimum.at(lowest, np.maximum(a, b), np.minimum(a, b))
        while not np.array_equal(lowest, further := lowest.take(lowest)):
            lowest = further
        a, b = lowest.take(a), lowest.take(b)
        a, b = a[a != b], b[a != b]
    return lowest
