"""Host memory for the daemon's own copies of a simulation, which belong to no request."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from ringd_kernels.errors import OutOfMemory, in_bytes
from ringd_kernels.util.host import MemoryBudget

from .handle import Reserve


@contextmanager
def borrowing(budget: MemoryBudget) -> Iterator[Reserve]:
    """Yield a function that takes memory from the budget. All of it is given back at the end of the block."""
    with ExitStack() as taken:

        def reserve(size: int, purpose: str) -> None:
            if not budget.take(size):
                raise OutOfMemory(f"{purpose} needs {in_bytes(size)} of the host's memory, and too little is free now")
            taken.callback(budget.give, size)

        yield reserve
