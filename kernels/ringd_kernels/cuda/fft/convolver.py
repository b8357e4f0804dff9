"""Runs convolutions on a GPU. Device buffers are used where they are, and other arrays are copied to the GPU whole."""

import itertools
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import numpy as np

from ringd_kernels.buffers.array import BufferArray, Operand
from ringd_kernels.buffers.storage import DeviceStorage
from ringd_kernels.fft.convolution import MAX_AXES, ConvolutionSpec, Rows
from ringd_kernels.fft.spec import Array, FftSpec, Shape
from ringd_kernels.util.cancellation import raise_if_cancelled
from ringd_kernels.util.intmath import ceil_div, round_up, spans

from ..compiler import compile_for
from ..properties import GpuProperties
from ..staging import LANE_BYTES, Lane, Staging
from . import launches
from .executor import Executor
from .overlap_save import KERNEL, Chunk, OverlapSave, choose_overlap_save
from .plan import Plan, choose
from .transfers import ALIGNMENT, allocated, download, upload

# `Operand` and `Convolution` in convolution.cuh, and `Chunk` in overlap_save.cu
_OPERAND = np.dtype([("data", "u8"), ("length", "i8"), ("strides", "i8", MAX_AXES)])
_CONVOLUTION = np.dtype(
    [
        *((name, _OPERAND) for name in ("signal", "filter")),
        *((name, "i8") for name in ("target", "start", "length", "axes")),
        ("batch", "i8", MAX_AXES),
    ]
)
_CHUNK = np.dtype(
    [
        *((name, "i8") for name in ("spectra", "first_pair", "first_segment")),
        *((name, "i4") for name in ("pairs", "segments", "partitions", "hop")),
    ]
)

_CHUNKS_PER_JOB = 16  # they share a stream, so the host does not wait between them
_WHOLE_ROWS_BYTES = 256 << 20  # of working memory, unless one pair needs more
_PURPOSE = "this convolution"


class Convolver:
    def __init__(self, gpu: GpuProperties, staging: Staging, executor: Executor) -> None:
        self._gpu, self._staging, self._executor = gpu, staging, executor

    def run(self, spec: ConvolutionSpec, signal: Operand, filter: Operand, target: Operand, hint: str | None) -> str:
        period = 1 << (spec.period - 1).bit_length()
        whole = choose(FftSpec((period,), spec.precision, real=True), self._gpu, hint)
        partitioned = None if whole.kernel == hint else choose_overlap_save(spec, self._gpu)
        with self._on_device(signal, filter, target) as addresses:
            convolution = _argument(spec, *addresses)
            if partitioned:
                self._overlap_save(partitioned, convolution, max(signal.nbytes, target.nbytes))
            else:
                self._whole_rows(spec, whole, convolution)
        return KERNEL if partitioned else whole.kernel

    @contextmanager
    def _on_device(self, *arrays: Operand) -> Iterator[list[int]]:
        """Yield the arrays' addresses on the GPU. The last array is the target, which is complete afterwards."""
        own = [_device_address(array) for array in arrays]
        sizes = [0 if address else array.nbytes for array, address in zip(arrays, own, strict=True)]
        with allocated(self._staging, sizes, _PURPOSE) as copies:
            for array, address, copy in zip(arrays[:-1], own, copies, strict=False):
                if not address:
                    upload(self._staging, array, copy)
            yield [address or copy for address, copy in zip(own, copies, strict=True)]
            if not own[-1]:
                download(self._staging, copies[-1], arrays[-1])

    def _overlap_save(self, plan: OverlapSave, convolution: Array, size: int) -> None:
        launch, partitions, hop, target = plan.launch, plan.partitions, plan.hop, int(convolution["target"])
        teams = launch.blocks.denominator  # transforms in a block
        compile_for(launch.build, self._gpu.arch)

        def piece(chunks: Sequence[Chunk], lane: Lane) -> None:
            analyse, synthesise = (self._executor.kernel(launch, name) for name in ("analyse", "synthesise"))
            scratch = lane.scratch(LANE_BYTES)
            for first_pair, first_segment, pairs, segments, borrowed in chunks:
                spectra = scratch if borrowed is None else round_up(target + borrowed, ALIGNMENT)
                chunk = np.array((spectra, first_pair, first_segment, pairs, segments, partitions, hop), _CHUNK)
                analyse.launch(lane.stream, ceil_div(pairs * plan.spectra(segments), teams), convolution, chunk)
                synthesise.launch(lane.stream, ceil_div(pairs * segments, teams), convolution, chunk)

        remaining = plan.chunks(LANE_BYTES)
        while chunks := list(itertools.islice(remaining, _CHUNKS_PER_JOB)):  # one job at a time keeps them in order
            raise_if_cancelled()
            first_use = not self._executor.is_loaded(launch, "synthesise")
            self._staging.run([partial(piece, chunks)], size, alone=first_use)

    def _whole_rows(self, spec: ConvolutionSpec, forward: Plan, convolution: Array) -> None:
        """Pad the rows to one length, and multiply their spectra between two ordinary transforms."""
        executor, launch = self._executor, launches.whole_rows(spec.precision)
        inverse = choose(replace(forward.spec, inverse=True, power=1), self._gpu, forward.kernel)
        (period,), (bins,) = forward.spec.lengths, forward.spec.bins
        compile_for(launch.build, self._gpu.arch)
        executor.prepare(forward)
        executor.prepare(inverse)

        def piece(pairs: slice, buffers: list[int], lane: Lane) -> None:
            def step(name: str, threads: int, *arguments: object) -> None:
                executor.kernel(launch, name).launch(lane.stream, math.ceil(threads * launch.blocks), *arguments)

            count, (rows, spectra, *scratch) = pairs.stop - pairs.start, buffers
            arguments = convolution, *map(np.int64, (rows, period, pairs.start, count))
            step("pad", 2 * count * period, *arguments)
            executor.run(forward, 2 * count, buffers, lane.stream)
            step("multiply", count * bins, np.int64(spectra), np.int64(count * bins))
            executor.run(inverse, count, [spectra, rows, *scratch], lane.stream)
            step("crop", count * spec.length, *arguments)

        at_once = min(max(_WHOLE_ROWS_BYTES // (2 * sum(forward.buffers)), 1), spec.pairs)
        with allocated(self._staging, [2 * at_once * size for size in forward.buffers], _PURPOSE) as buffers:
            for pairs in spans(spec.pairs, at_once):  # one at a time, since they share the buffers
                raise_if_cancelled()
                self._staging.run([partial(piece, pairs, buffers)], 0, alone=True)


def _device_address(array: Operand) -> int | None:
    return array.address if isinstance(array, BufferArray) and isinstance(array.store, DeviceStorage) else None


def _argument(spec: ConvolutionSpec, signal: int, filter: int, target: int) -> Array:
    def padded(values: Shape) -> Shape:
        return values + (0,) * (MAX_AXES - len(values))

    def operand(address: int, rows: Rows) -> tuple[int, int, Shape]:
        return address + rows.first * rows.length * spec.precision.itemsize, rows.length, padded(rows.strides)

    operands = operand(signal, spec.signal), operand(filter, spec.filter)
    return np.array((*operands, target, spec.start, spec.length, len(spec.batch), padded(spec.batch)), _CONVOLUTION)
