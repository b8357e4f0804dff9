"""Times our kernel for 65-byte nodes and a textbook SHA-256 on data that is already on the GPU."""

from pathlib import Path

import cupy
import numpy as np

from ringd_kernels.runtime.device import Device

from ..backend import CudaBackend
from ..compiler import SOURCES
from ..hash.kernels import AOS, THREADS, Kernels
from ..staging import Lane
from .timing import median_seconds

COUNT = 1 << 24
LEVEL = 9


def plain_node_seconds(children: int, digests: int) -> float:
    """Return the baseline's time to hash `COUNT` nodes of `LEVEL`, given the input and output addresses."""
    options = "-std=c++17", f"-I{SOURCES}", f"-DBLOCK_THREADS={THREADS}"
    kernel = cupy.RawKernel(Path(__file__).with_name("plain_nodes.cu").read_text(), "baseline", options)
    return median_seconds(lambda: kernel((COUNT // THREADS,), (THREADS,), (children, digests, np.uint32(LEVEL))))


def node_seconds(device: Device) -> tuple[str, float, float]:
    """Return the daemon's kernel, its time for `COUNT` nodes, and the baseline's time."""
    backend = device.backend
    assert isinstance(backend, CudaBackend)
    kernels = Kernels(backend, device)
    kernels.require(AOS)

    def measure() -> tuple[str, float, float]:
        nodes = cupy.asarray(np.random.default_rng(0).bit_generator.random_raw(65 * COUNT // 8))
        digests, lane = cupy.empty(32 * COUNT, np.uint8), Lane(backend)
        with lane.stream:
            ours = median_seconds(lambda: kernels.launch(lane, AOS, COUNT, nodes.data.ptr, digests.data.ptr))
            return AOS, ours, plain_node_seconds(nodes.data.ptr, digests.data.ptr)

    return device.submit(measure, alone=True).result()
