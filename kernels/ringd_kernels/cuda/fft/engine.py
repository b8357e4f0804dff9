"""The CUDA backend's `FftEngine`. It moves arrays and buffers through the GPU in pieces that fit a staging lane."""

import itertools
from collections.abc import Callable
from functools import partial

import numpy as np

from ringd_kernels.buffers.array import Operand
from ringd_kernels.errors import DeviceFailed
from ringd_kernels.fft.convolution import ConvolutionSpec
from ringd_kernels.fft.spec import FftSpec
from ringd_kernels.runtime.device import Device
from ringd_kernels.util.intmath import round_up, spans

from .. import affine
from ..backend import CudaBackend
from ..compiler import compile_for
from ..staging import LANE_BYTES, Lane, Staging
from . import tuning
from .executor import Executor
from .plan import Plan, choose

_ALIGNMENT = 256
_PIECE_CAPACITY = LANE_BYTES - 4 * _ALIGNMENT  # for all the buffers of a piece
_COPY_BYTES = LANE_BYTES // 4


class CudaFftEngine:
    kernels: tuple[str, ...] = (*tuning.KERNELS, affine.KERNEL)

    def __init__(self, backend: CudaBackend, device: Device, staging: Staging) -> None:
        self._backend, self._staging = backend, staging
        self._executor, self._affine = Executor(backend, device), affine.Affine(backend)

    def execute(self, spec: FftSpec, source: Operand, target: Operand, hint: str | None) -> str:
        plan = choose(spec, self._backend.gpu, hint)
        if not len(source):
            return plan.kernel
        self._executor.prepare(plan)
        if sum(plan.buffers) <= _PIECE_CAPACITY:
            self._through_lanes(plan, source, target)
        else:
            self._one_by_one(plan, source, target)
        return plan.kernel

    def convolve(
        self, spec: ConvolutionSpec, signal: Operand, filter: Operand, target: Operand, hint: str | None
    ) -> str:
        raise DeviceFailed("convolution does not run on a GPU yet; start the daemon with --backend cpu")

    def affine(self, scale: float, bias: float, source: Operand, target: Operand) -> str:
        def piece(span: slice, lane: Lane) -> None:
            address = lane.upload(source[span])
            self._affine.run(scale, bias, address, address, len(source[span]), lane.stream)
            lane.download(address, target[span])

        compile_for(affine.BUILD, self._backend.gpu.arch)
        pieces = (partial(piece, span) for span in spans(len(source), _COPY_BYTES // source.dtype.itemsize))
        self._staging.run(pieces, source.nbytes, alone=self._affine.may_block())
        return affine.KERNEL

    def _through_lanes(self, plan: Plan, source: Operand, target: Operand) -> None:
        # A cuFFT plan is for one count of items. Every piece runs a power of two, so that few plans serve all
        # batches; the items past a batch's end are whatever the lane held.
        most = 1 << (_PIECE_CAPACITY // sum(plan.buffers)).bit_length() - 1
        items = min(1 << (len(source) - 1).bit_length(), most)

        def piece(span: slice, lane: Lane) -> None:
            count = items if plan.kernel == tuning.CUFFT else len(source[span])
            buffers = [lane.scratch(count * size) for size in plan.buffers]
            lane.upload(source[span], buffers[0])
            self._executor.run(plan, count, buffers, lane.stream)
            lane.download(buffers[1], target[span])

        pieces = (partial(piece, span) for span in spans(len(source), items))
        self._staging.run(pieces, max(source.nbytes, target.nbytes), alone=self._executor.may_block(plan))

    def _one_by_one(self, plan: Plan, source: Operand, target: Operand) -> None:
        """Transform items that are too large for a lane, one at a time, in a separate allocation."""
        *offsets, size = itertools.accumulate((round_up(size, _ALIGNMENT) for size in plan.buffers), initial=0)
        with self._staging.memory(size, "this transform") as start:
            buffers = [start + offset for offset in offsets]
            for item in range(len(source)):
                self._copy(source[item], buffers[0], lambda lane, address, part: lane.upload(part, address))
                self._staging.run([lambda lane: self._executor.run(plan, 1, buffers, lane.stream)], size, alone=True)
                self._copy(target[item], buffers[1], Lane.download)

    def _copy(self, array: Operand, address: int, move: Callable[[Lane, int, Operand], object]) -> None:
        flat = array.reshape(-1).view(np.uint8)

        def piece(span: slice, lane: Lane) -> None:
            move(lane, address + span.start, flat[span])

        self._staging.run((partial(piece, span) for span in spans(len(flat), _COPY_BYTES)), 0)  # copies need no SM
