"""FFTs and convolutions with `scipy.fft`, and scale·x + bias with Numba. Both release the GIL."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import scipy.fft

from ringd_kernels.buffers.array import Operand
from ringd_kernels.fft.convolution import ConvolutionSpec
from ringd_kernels.fft.spec import Array, FftSpec, from_planes, to_planes
from ringd_kernels.runtime.device import Device
from ringd_kernels.util.arrays import Int64Array
from ringd_kernels.util.cancellation import raise_if_cancelled
from ringd_kernels.util.intmath import spans
from ringd_kernels.util.jit import compiled

from .fdtd.native import fma

SCIPY, FMA = "scipy", "transform_fma"
_PIECE_BYTES = 16 << 20  # SciPy returns a new array, so a batch goes through in pieces
_WORKING_COPIES = 3  # of a row, at most, counting its twiddle factors
_BLUESTEIN_COPIES = 12  # for a length with a large factor: that algorithm pads the row, and keeps several
_CACHED_PLANS = 16  # that SciPy keeps of each kind, however large
_CACHED_ROW_BYTES = 12 << 20  # of working memory; the plan of a row that needs more is evicted after use
_WINDOW_FILTERS, _MIN_WINDOW = 6, 1 << 15  # the size of a convolution's transforms: in filter lengths, and in samples
_WINDOW_COPIES = 8  # that a pair needs, at most, for its padded rows and their spectra


class CpuFftEngine:
    kernels: tuple[str, ...] = (SCIPY, FMA)

    def __init__(self, device: Device, cores: int) -> None:
        self._device, self._cores = device, cores

    def execute(self, spec: FftSpec, source: Operand, target: Operand, hint: str | None) -> str:
        if not len(source):
            return SCIPY
        items = max(_PIECE_BYTES // spec.source.nbytes, 1)
        row_bytes = max(_working_bytes(length, spec.precision) for length in spec.lengths)
        with self._working_memory(3 * target[:items].nbytes, row_bytes, spec.precision, "this transform"):
            for span in spans(len(source), items):
                target[span] = self._transform(spec, np.asarray(source[span]))
        return SCIPY

    def convolve(
        self, spec: ConvolutionSpec, signal: Operand, filter: Operand, target: Operand, hint: str | None
    ) -> str:
        wanted = max(_WINDOW_FILTERS * spec.filter.length, _MIN_WINDOW)
        window = scipy.fft.next_fast_len(min(wanted, spec.length + spec.filter.length - 1), real=True)
        longest, itemsize = max(window, spec.signal.length, spec.length), spec.precision.itemsize
        pairs = min(max(_PIECE_BYTES // (longest * itemsize), 1), spec.pairs)
        size = pairs * itemsize * (spec.signal.length * 2 + spec.length + _WINDOW_COPIES * window)
        row_bytes = _working_bytes(window, spec.precision)
        with self._working_memory(size, row_bytes, spec.precision, "this convolution"), np.errstate(all="ignore"):
            for span in spans(spec.pairs, pairs):
                target[span] = self._overlap_save(spec, signal, filter, span, window)
        return SCIPY

    def affine(self, scale: float, bias: float, source: Operand, target: Operand) -> str:
        for span in spans(len(source), _PIECE_BYTES // source.dtype.itemsize):
            target[span] = _affine(np.float32(scale), np.float32(bias), np.asarray(source[span]))
        return FMA

    @contextmanager
    def _working_memory(self, size: int, row_bytes: int, precision: np.dtype[Any], purpose: str) -> Iterator[None]:
        """Reserve `size` bytes for arrays, and `row_bytes` for SciPy to transform a row in."""
        self._device.reserve(size + row_bytes, purpose)
        try:
            yield
        finally:
            if row_bytes > _CACHED_ROW_BYTES:
                _evict_plans(precision)
            self._device.release(size + row_bytes)

    def _overlap_save(
        self, spec: ConvolutionSpec, signal: Operand, filter: Operand, pairs: slice, window: int
    ) -> Array:
        """Convolve a range of pairs, one window at a time. A row that several pairs share is transformed once."""
        signals, signal_of = _read_rows(signal, spec.signal.of(pairs, spec.batch))
        filters, filter_of = _read_rows(filter, spec.filter.of(pairs, spec.batch))
        gains = scipy.fft.rfft(filters, window, workers=self._cores)[filter_of]
        result, overlap = np.empty((len(gains), spec.length), spec.precision), spec.filter.length - 1
        for span in spans(spec.length, window - overlap):
            raise_if_cancelled()
            start, stop = spec.start + span.start, spec.start + span.stop
            first = max(start - overlap, 0)
            spectra = scipy.fft.rfft(signals[:, first:stop], window, workers=self._cores)[signal_of]
            spectra *= gains
            result[:, span] = scipy.fft.irfft(spectra, window, workers=self._cores)[:, start - first : stop - first]
        return result

    def _transform(self, spec: FftSpec, x: Array) -> Array:
        if spec.planar and (spec.inverse or not spec.real):
            x = from_planes(x, np.result_type(x, np.complex64))
        function = getattr(scipy.fft, "i" * spec.inverse + "r" * spec.real + "fftn")
        scaled = spec.power == 1
        norm = "ortho" if spec.power == 0.5 else "backward" if scaled == spec.inverse else "forward"
        y: Array = function(x, spec.lengths, norm=norm, workers=self._cores)
        if spec.factor != 1:
            with np.errstate(all="ignore"):
                y *= spec.factor
        return to_planes(y) if spec.planar and y.dtype.kind == "c" else y


def _read_rows(array: Operand, rows: Int64Array) -> tuple[Array, Int64Array]:
    """Return the distinct ones among some rows of an array, and the place of each of `rows` among them."""
    distinct, places = np.unique(rows, return_inverse=True)
    runs = np.split(distinct, np.flatnonzero(np.diff(distinct) > 1) + 1)
    return np.concatenate([np.asarray(array[run[0] : run[-1] + 1]) for run in runs]), places


def _working_bytes(length: int, precision: np.dtype[Any]) -> int:
    """Return an upper bound on the memory that SciPy needs to transform one row."""
    copies = _WORKING_COPIES if scipy.fft.next_fast_len(length) == length else _BLUESTEIN_COPIES
    return copies * 2 * length * precision.itemsize


def _evict_plans(precision: np.dtype[Any]) -> None:
    """Evict SciPy's cached plans by filling its caches with tiny ones. It has no call to clear them."""
    for length in range(1, _CACHED_PLANS + 1):
        scipy.fft.ifft(scipy.fft.rfft(np.zeros(length, precision)), length)


@compiled
def _affine(scale: Any, bias: Any, source: Array) -> Array:
    target = np.empty_like(source)
    for i in range(len(source)):
        target[i] = fma(scale, source[i], bias)
    return target
