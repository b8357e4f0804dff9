"""scale·x + bias on data that is already on the card."""

import cupy
import numpy as np

from ringd_kernels.util.intmath import ceil_div

from .backend import CudaBackend
from .compiler import SUBNORMAL_FLAGS, Build

KERNEL = "transform_pipeline"
_THREADS, _TILES = 128, 4  # a block takes so many tiles, each of four floats a thread
BUILD = Build("affine.cu", (("THREADS", _THREADS), ("TILES", _TILES)), flags=SUBNORMAL_FLAGS)


class Affine:
    def __init__(self, backend: CudaBackend) -> None:
        self._backend = backend
        self._kernel: cupy.RawKernel | None = None

    def may_block(self) -> bool:
        """Whether `run` needs the device alone, as it does the first time."""
        return self._kernel is None

    def run(self, scale: float, bias: float, source: int, target: int, count: int, stream: cupy.cuda.Stream) -> None:
        """Queue the work on `count` floats, at least one."""
        if self._kernel is None:
            self._kernel = self._backend.module(BUILD).get_function("run")
        arguments = np.uint64(source), np.uint64(target), np.int64(count), np.float32(scale), np.float32(bias)
        self._kernel((ceil_div(count, 4 * _THREADS * _TILES),), (_THREADS,), arguments, stream=stream)
