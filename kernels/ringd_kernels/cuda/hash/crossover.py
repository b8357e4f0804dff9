"""The smallest batches that the GPU finishes sooner than the host.

`benchmarks.hashing.crossovers` measures these figures.
"""

HASHES = 128  # nodes or short messages
TWIGS = 16
TREE = 192  # hashes in all

# Bytes of a long message that are hashed in the time that the host takes for one short message:
_HOST_BYTES = 500  # by the host
_THREAD_BYTES = 30  # by one GPU thread


def gain(size: int, longest: int) -> int:
    """Return how much lower the crossover is for messages of `size` bytes in total.

    More bytes slow the host down, whereas the GPU's time depends on the `longest` message.
    """
    return size // _HOST_BYTES - longest // _THREAD_BYTES
