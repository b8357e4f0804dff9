"""The CUDA backend's `FftEngine`. It moves arrays and buffers through the GPU in pieces that fit a staging lane."""

from functools import partial

from ringd_kernels.buffers.array import Operand
from ringd_kernels.fft.convolution import ConvolutionSpec
from ringd_kernels.fft.spec import FftSpec
from ringd_kernels.runtime.device import Device
from ringd_kernels.util.intmath import spans

from .. import affine
from ..backend import CudaBackend
from ..compiler import compile_for
from ..staging import LANE_BYTES, Lane, Staging
from . import overlap_save, tuning
from .convolver import Convolver
from .executor import Executor
from .plan import Plan, choose
from .transfers import ALIGNMENT, COPY_BYTES, allocated, download, upload

_PIECE_CAPACITY = LANE_BYTES - 4 * ALIGNMENT  # for all the buffers of a piece


class CudaFftEngine:
    kernels: tuple[str, ...] = (*tuning.KERNELS, overlap_save.KERNEL, affine.KERNEL)

    def __init__(self, backend: CudaBackend, device: Device, staging: Staging) -> None:
        self._backend, self._staging = backend, staging
        self._executor, self._affine = Executor(backend, device), affine.Affine(backend)
        self._convolver = Convolver(backend.gpu, staging, self._executor)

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
        return self._convolver.run(spec, signal, filter, target, hint)

    def affine(self, scale: float, bias: float, source: Operand, target: Operand) -> str:
        def piece(span: slice, lane: Lane) -> None:
            address = lane.upload(source[span])
            self._affine.run(scale, bias, address, address, len(source[span]), lane.stream)
            lane.download(address, target[span])

        compile_for(affine.BUILD, self._backend.gpu.arch)
        pieces = (partial(piece, span) for span in spans(len(source), COPY_BYTES // source.dtype.itemsize))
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
        staging = self._staging
        with allocated(staging, plan.buffers, "this transform") as buffers:
            for item in range(len(source)):
                upload(staging, source[item], buffers[0])
                staging.run([lambda lane: self._executor.run(plan, 1, buffers, lane.stream)], 0, alone=True)
                download(staging, buffers[1], target[item])
