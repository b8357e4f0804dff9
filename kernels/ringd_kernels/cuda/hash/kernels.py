"""Names, loads and launches the hash kernels."""

import threading

import cupy
import numpy as np

from ringd_kernels.hashing.batches import DIGEST, Messages, Rule
from ringd_kernels.hashing.hasher import HOST
from ringd_kernels.hashing.plan import MUTATED, Fold, TwigTops
from ringd_kernels.runtime.device import Device
from ringd_kernels.util.intmath import ceil_div

from ..backend import CudaBackend
from ..compiler import Build, compile_for
from ..staging import LANE_BYTES, Lane

AOS, SOA, WARP = "nodes_aos", "nodes_soa", "nodes_warp"
FIXED, RAGGED = "sha256_fixed", "sha256_ragged"
TWIGS, FOLD, GATHER = "twigs_fused", "merkle_fold", "merkle_gather"
KERNELS = HOST, AOS, SOA, WARP, FIXED, RAGGED, TWIGS, FOLD

THREADS = 256
PIECE_BYTES = LANE_BYTES * 3 // 4  # input and output; large, since each piece takes the GIL from the event loop
LONGEST_MESSAGE = 64 << 10  # on the GPU, where it takes one thread about 2 ms
_MACROS = ("BLOCK_THREADS", THREADS), ("LONGEST_MESSAGE", LONGEST_MESSAGE)
BUILDS = {
    Build("hash/nodes.cu", _MACROS): (AOS, SOA, WARP),
    Build("hash/messages.cu", _MACROS): (FIXED, RAGGED),
    Build("hash/twigs.cu", _MACROS): (TWIGS,),
    Build("hash/tree.cu", _MACROS): (FOLD, GATHER),
}
_NO_WORK = (0,) * 9  # enough arguments for any kernel, with a count of zero

# The nodes that one block covers, and the most levels that it builds. A wide level fills the GPU, so a block stops
# while it still has a warp for each of an SM's schedulers. Higher up, only the latency of serial hashes matters.
_WIDE_LEVEL, _WIDE, _NARROW = 2**19, (8 * THREADS, 4), (2 * THREADS, 9)

_compiling = threading.Lock()  # so that concurrent first requests compile a build only once


class Kernels:
    def __init__(self, backend: CudaBackend, device: Device) -> None:
        self._backend, self._device = backend, device
        self._loaded: dict[str, cupy.RawKernel] = {}

    def require(self, *names: str) -> None:
        """Compile and load kernels, so that they can launch beside an actor. Do not call on the device's thread."""
        missing = set(names) - set(self._loaded)
        if builds := [build for build, held in BUILDS.items() if missing.intersection(held)]:
            with _compiling:
                for build in builds:
                    compile_for(build, self._backend.gpu.arch)
            self._device.submit(lambda: self._load(builds), alone=True).result()

    def launch(self, lane: Lane, name: str, count: int, *arguments: int) -> None:
        """Launch a kernel with enough blocks for `count` items."""
        self._launch(lane, name, ceil_div(count, THREADS // 2 if name == WARP else THREADS), count, *arguments)

    def hash(self, name: str, messages: Messages, rule: Rule, digests: int, lane: Lane) -> None:
        """Upload messages and hash them to the address `digests`. The only supported prefix is one zero byte."""
        layout = messages.data.shape[1] if name == FIXED else lane.upload(messages.offsets.astype(np.int32))
        arguments = lane.upload(messages.data), layout, len(rule.prefix), int(rule.twice), digests
        self.launch(lane, name, len(messages), *arguments)

    def step(self, step: Fold | TwigTops, slots: int, lane: Lane) -> None:
        """Launch one step of a plan whose slots are at the address `slots`."""
        if isinstance(step, TwigTops):
            self.launch(lane, TWIGS, len(step.roots), *(slots + part.start * DIGEST for part in step))
            return
        done = 0
        while left := step.height - done:
            count = len(step.levels[done])
            span, most = _WIDE if count > _WIDE_LEVEL else _NARROW
            height = left if count <= span else min(left, most)
            at = step.levels[done].start, step.pads + done, MUTATED
            shape = span, step.level + done, height, step.join.value, step.odd.value
            self._launch(lane, FOLD, ceil_div(count, span), count, *shape, *(slots + i * DIGEST for i in at))
            done += height

    def _launch(self, lane: Lane, name: str, blocks: int, *arguments: int) -> None:
        self._loaded[name]((blocks,), (THREADS,), arguments, stream=lane.stream)

    def _load(self, builds: list[Build]) -> None:
        for build in builds:
            for name in BUILDS[build]:
                kernel = self._backend.module(build).get_function(name)
                kernel((1,), (THREADS,), _NO_WORK)  # a first launch may wait for an actor too
                self._loaded[name] = kernel
        self._backend.stream.synchronize()
