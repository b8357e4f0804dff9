"""Executes FFT plans on data that is already on the GPU."""

import itertools
import math
from collections.abc import Sequence

import cupy
import numpy as np

from ringd_kernels.runtime.device import Device

from ..backend import CudaBackend
from ..clusters import Kernel
from ..compiler import Build, compile_for
from . import cufft
from .launches import Launch
from .plan import Plan
from .tuning import CUFFT

# `Batch` in rows.cuh
_BATCH = np.dtype([("source", "u8"), ("target", "u8"), ("rows", "i8"), ("scale", "f8"), ("inverse", "?")], align=True)


class Executor:
    def __init__(self, backend: CudaBackend, device: Device) -> None:
        self.cufft = cufft.Plans(device)
        self._backend = backend
        self._kernels: dict[tuple[Build, str], Kernel] = {}

    def prepare(self, plan: Plan) -> None:
        """Compile a plan's kernels and load cuFFT if it needs that. Do not call this on the device's thread."""
        for launch in plan.launches:
            compile_for(launch.build, self._backend.gpu.arch)
        if plan.kernel == CUFFT:
            cufft.library()

    def may_block(self, plan: Plan) -> bool:
        """Whether `run` needs the device alone, however small the batch."""
        clustered = any(launch.geometry.cluster_size > 1 for launch in plan.launches)
        return plan.kernel == CUFFT or clustered or not all(map(self.is_loaded, plan.launches))

    def run(self, plan: Plan, items: int, buffers: Sequence[int], stream: cupy.cuda.Stream) -> None:
        """Launch a plan's steps, given an address for each of `plan.buffers`.

        A complex transform may run in place.
        """
        source, target, *scratch = buffers
        addresses = source, *itertools.islice(itertools.cycle(scratch), len(plan.steps) - 1), target
        inverse = plan.spec.inverse
        for step, (start, end) in zip(plan.steps, itertools.pairwise(addresses), strict=True):
            if isinstance(step, Launch):
                scale = plan.spec.scale if step is plan.launches[-1] else 1
                batch = np.array((start, end, items * step.rows, scale, inverse and step.conjugates), _BATCH)
                self.kernel(step).launch(stream, math.ceil(items * step.blocks), batch, *map(np.int64, step.sizes))
            else:
                self.cufft.run(step, items, start, end, inverse, stream)

    def is_loaded(self, launch: Launch, name: str = "run") -> bool:
        return (launch.build, name) in self._kernels

    def kernel(self, launch: Launch, name: str = "run") -> Kernel:
        """Return one of a build's kernels. Unless it `is_loaded`, the calling job must have the device alone."""
        if not self.is_loaded(launch, name):
            function = self._backend.module(launch.build).get_function(name)
            self._kernels[launch.build, name] = Kernel(function, launch.geometry)
        return self._kernels[launch.build, name]
