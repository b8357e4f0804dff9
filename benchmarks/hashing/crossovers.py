"""Where the GPU overtakes the host, from arrays on the host to results on the host, without HTTP.

python -m benchmarks.hashing.crossovers
"""

from collections.abc import Callable
from functools import partial

from ringd_kernels.cuda.device import CudaDevice
from ringd_kernels.cuda.hash.kernels import AOS, FIXED, FOLD, HOST, SOA, TWIGS, WARP
from ringd_kernels.hashing.batches import Fixed, Nodes, Twigs, new_digests
from ringd_kernels.hashing.hasher import Hasher
from ringd_kernels.hashing.merkle import SCHEMES

from .common import median_seconds, random_bytes

Work = Callable[[str | None], str]  # takes a kernel hint, and returns the kernel that ran
COUNTS = 16, 32, 64, 128, 256, 512, 1024


def nodes(hasher: Hasher, count: int) -> Work:
    return partial(hasher.nodes, Nodes.checked(random_bytes(count, 65)), new_digests(count))


def node_parts(hasher: Hasher, count: int) -> Work:
    parts = random_bytes(count), random_bytes(count, 32), random_bytes(count, 32)
    return partial(hasher.nodes, Nodes.checked(*parts), new_digests(count))


def messages(length: int, hasher: Hasher, count: int) -> Work:
    return partial(hasher.messages, Fixed(random_bytes(count, length)), new_digests(count))


def twigs(hasher: Hasher, count: int) -> Work:
    shapes = (4, 32), (32,), (2, 32), (32,), (32,)
    return partial(hasher.twigs, Twigs(*(random_bytes(count, *shape) for shape in shapes)))


def tree(scheme: str, hasher: Hasher, count: int) -> Work:
    leaves = random_bytes(count, 32)
    return lambda hint: SCHEMES[scheme](leaves).build(hasher, [0], hint).kernel


CASES = (
    ("nodes in rows", nodes, (*COUNTS, 65536), (AOS, SOA, WARP)),
    ("nodes in parts", node_parts, (*COUNTS, 65536), (AOS, SOA, WARP)),
    ("64-byte messages", partial(messages, 64), COUNTS, (FIXED,)),
    ("1 KiB messages", partial(messages, 1 << 10), COUNTS, (FIXED,)),
    ("16 KiB messages", partial(messages, 1 << 14), COUNTS[:5], (FIXED,)),
    ("64 KiB messages", partial(messages, 1 << 16), COUNTS[:5], (FIXED,)),
    ("twigs", twigs, (4, 8, *COUNTS[:4]), (TWIGS,)),
    ("rfc6962 leaves", partial(tree, "rfc6962"), (4, 8, *COUNTS), (FOLD,)),
    ("qmdb leaves", partial(tree, "qmdb"), (4, 8, *COUNTS), (FOLD,)),
)


def main() -> None:
    device = CudaDevice(0)
    hasher = device.hasher
    print(f"{device.backend.description.name}; µs a batch, with a star on what runs without a hint")
    for title, prepare, counts, kernels in CASES:
        works = [prepare(hasher, count) for count in counts]
        print(f"\n{title:18}", *(f"{count:7} " for count in counts))
        for kernel in HOST, *kernels:
            times = [median_seconds(partial(work, kernel), 21) * 1e6 for work in works]
            stars = ["*" if work(None) == kernel else " " for work in works]
            print(f"  {kernel:16}", *(f"{time:7.0f}{star}" for time, star in zip(times, stars, strict=True)))
    device.close()


if __name__ == "__main__":
    main()
