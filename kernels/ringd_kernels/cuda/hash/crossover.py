"""The smallest batches with which the card is done sooner than the host.

The figures are from `benchmarks.hashing.crossovers`, and docs/guides/hashing.md has its table.
"""

HASHES = 128  # nodes or short messages
TWIGS = 16
TREE = 192  # hashes in all

# In the time that the host takes for one short message:
_HOST_BYTES = 500  # it hashes so many bytes of a long one
_THREAD_BYTES = 30  # and one thread of the card so many


def gain(size: int, longest: int) -> int:
    """How far a crossover falls for messages of `size` bytes in all. The card waits for the `longest`."""
    return size // _HOST_BYTES - longest // _THREAD_BYTES
