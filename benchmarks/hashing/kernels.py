"""The hash kernels with their data on the GPU, beside a plain kernel and `hashlib`.

python -m benchmarks.hashing.kernels
"""

import hashlib
import statistics
from collections.abc import Callable
from functools import partial

import cupy

from ringd_kernels.cuda.bench.nodes import COUNT, LEVEL, plain_node_seconds
from ringd_kernels.cuda.device import CudaDevice
from ringd_kernels.cuda.hash.kernels import AOS, FIXED, SOA, TWIGS, WARP, Kernels
from ringd_kernels.cuda.hash.tree import GpuTree
from ringd_kernels.cuda.staging import Lane
from ringd_kernels.hashing.batches import new_digests
from ringd_kernels.hashing.merkle import SCHEMES

from .common import median_seconds, random_bytes


class Bench:
    def __init__(self, device: CudaDevice) -> None:
        self.device, self.backend = device, device.backend
        self.kernels = Kernels(self.backend, device)
        self.kernels.require(AOS, FIXED, TWIGS)
        self.lane = self.on_gpu(Lane, self.backend)
        self.input = random_bytes(65 * COUNT)
        self.source = self.on_gpu(self.backend.allocate, self.input.nbytes)
        self.target = self.on_gpu(self.backend.allocate, 32 * COUNT)
        self.on_gpu(self.backend.upload, self.source, self.input)

    def on_gpu(self, work: Callable, *arguments: object):
        return self.device.submit(partial(work, *arguments), alone=True).result()

    def seconds(self, launch: Callable[[], object]) -> float:
        def once() -> float:
            start, end = cupy.cuda.Event(), cupy.cuda.Event()
            start.record(self.lane.stream)
            launch()
            end.record(self.lane.stream)
            self.lane.finish()
            return cupy.cuda.get_elapsed_time(start, end) / 1e3

        return statistics.median([self.on_gpu(once) for _ in range(16)][1:])

    def kernel(self, name: str, count: int, *arguments: int) -> float:
        return self.seconds(lambda: self.kernels.launch(self.lane, name, count, *arguments))

    def check(self, index: int, message: bytes) -> None:
        digest = new_digests()
        self.on_gpu(self.backend.download, self.target + 32 * index, digest)
        assert digest.tobytes() == hashlib.sha256(message).digest()

    def baseline(self) -> float:
        seconds = self.on_gpu(plain_node_seconds, self.source, self.target)
        self.check(COUNT - 1, bytes([LEVEL]) + self.input[: 64 * COUNT][-64:].tobytes())
        return seconds

    def nodes(self, name: str, count: int) -> float:
        starts, widths = ((0, COUNT, 33 * COUNT), (1, 32, 32)) if name == SOA else ((0,), (65,))
        seconds = self.kernel(name, count, *(self.source + start for start in starts), self.target)
        last = [self.input[start:][: width * count][-width:] for start, width in zip(starts, widths, strict=True)]
        self.check(count - 1, b"".join(last))
        return seconds

    def messages(self, length: int) -> float:
        """Return the bytes hashed a second, for messages of this length."""
        count = 32 * COUNT // length
        seconds = self.kernel(FIXED, count, self.source, length, 0, 0, self.target)
        self.check(count - 1, self.input[: count * length][-length:].tobytes())
        return count * length / seconds

    def twigs(self) -> float:
        count = COUNT // 4
        given = self.source, self.source + 128 * count
        return self.kernel(TWIGS, count, *given, *(self.target + at * count for at in (0, 64, 96)))

    def tree(self, scheme: str) -> float:
        """Return the seconds from leaves on the GPU to the root on the host."""
        plan = SCHEMES[scheme](self.input[: 32 * COUNT].reshape(-1, 32)).plan
        tree = GpuTree(self.kernels, plan, [plan.steps[-1].top[0]], new_digests(1))
        tree.prepare()
        with self.device.staging.memory(plan.size, "the tree") as slots:
            self.device.staging.run(tree.fill(slots), plan.size)
            return self.seconds(lambda: tree.build_levels(slots, self.lane))


def main() -> None:
    bench = Bench(CudaDevice(0))
    print(f"{bench.backend.description.name}; 2^24 hashes\n")
    rows = [row.tobytes() for row in random_bytes(100_000, 65)]
    host = median_seconds(lambda: [hashlib.sha256(row).digest() for row in rows], 3) / len(rows)
    print(f"{'hashlib, one core':20} {1e-9 / host:7.4f} G/s")
    baseline = bench.baseline()
    print(f"{'baseline':20} {COUNT / baseline / 1e9:7.2f} G/s")
    nodes = {name: bench.nodes(name, COUNT) for name in (AOS, SOA, WARP)}
    for name, seconds in {**nodes, TWIGS: bench.twigs()}.items():
        print(f"{name:20} {COUNT / seconds / 1e9:7.2f} G/s  {baseline / seconds:.2f} x the baseline")
    for scheme in SCHEMES:
        seconds = bench.tree(scheme)
        ratio = seconds / min(nodes.values())
        print(f"{scheme + ' root':20} {seconds * 1e3:7.2f} ms   {ratio:.2f} x the time of as many nodes")
    for length in (32, 256, 1024, 16384):
        print(f"{f'{length}-byte messages':20} {bench.messages(length) / 1e9:7.0f} GB/s")
    print("\nOne launch, in µs")
    for count in (32, 1024, 16384, 65536):
        print(f"{count:6} nodes ", *(f" {name} {bench.nodes(name, count) * 1e6:5.1f}" for name in nodes))
    bench.device.close()


if __name__ == "__main__":
    main()
