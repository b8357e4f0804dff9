"""Computes scale·x + bias on data that is already on the GPU."""

import cupy
import numpy as np

from ringd_kernels.util.intmath import ceil_div

from .backend import CudaBackend
from .compiler import SUBNORMAL_FLAGS, Build

KERNEL = "transform_pipeline"
_THREADS, _TILES = 128, 4  # for each block; a tile has four floats for each thread
BUILD = Build("affine.cu", (("THREADS", _THREADS), ("TILES", _TILES)), flags=SUBNORMAL_FLAGS)


class Affine:
    def __init__(self, backend: CudaBackend) -> None:
        self._backend = backend
        self._kernel: cupy.RawKernel | None = None

    def may_block(self) -> bool:
        """Whether `run` needs the device alone. It does on its first call, which loads the kernel."""
        return self._kernel is None

    def run(self, scale: float, bias: float, source: int, target: int, count: int, stream: cupy.cuda.Stream) -> None:
        """Launch the kernel on `count` floats. `count` must be at least 1."""
        if self._kernel is None:
            self._kernel = self._backend.module(BUILD).get_function("run")
        arguments = np.uint64(source), np.uint64(target), np.int64(count), np.float32(scale), np.float32(bias)
        self._kernel((ceil_div(count, 4 * _THREADS * _TILES),), (_THREADS,), arguments, stream=stream)
