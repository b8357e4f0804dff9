"""FFTs with `scipy.fft`, and scale·x + bias with Numba. Both release the GIL."""

from typing import Any

import numpy as np
import scipy.fft

from ringd_kernels.buffers.array import Operand
from ringd_kernels.fft.spec import Array, FftSpec, from_planes, to_planes
from ringd_kernels.runtime.device import Device
from ringd_kernels.util.intmath import spans
from ringd_kernels.util.jit import compiled

from .fdtd.native import fma

SCIPY, FMA = "scipy", "transform_fma"
_PIECE_BYTES = 16 << 20  # SciPy returns a new array, so a batch goes through in pieces
_WORKING_COPIES = 3  # of a row, at most, counting its twiddle factors
_BLUESTEIN_COPIES = 12  # for a length with a large factor: that algorithm pads the row, and keeps several
_CACHED_PLANS = 16  # that SciPy keeps of each kind, however large
_CACHED_ROW_BYTES = 12 << 20  # of working memory; the plan of a row that needs more is evicted after use


class CpuFftEngine:
    kernels: tuple[str, ...] = (SCIPY, FMA)

    def __init__(self, device: Device, cores: int) -> None:
        self._device, self._cores = device, cores

    def execute(self, spec: FftSpec, source: Operand, target: Operand, hint: str | None) -> str:
        if not len(source):
            return SCIPY
        items = max(_PIECE_BYTES // spec.source.nbytes, 1)
        row_bytes = max(_working_bytes(length, spec) for length in spec.lengths)
        working_bytes = 3 * target[:items].nbytes + row_bytes
        self._device.reserve(working_bytes, "this transform")
        try:
            for span in spans(len(source), items):
                target[span] = self._transform(spec, np.asarray(source[span]))
        finally:
            if row_bytes > _CACHED_ROW_BYTES:
                _evict_plans(spec.precision)
            self._device.release(working_bytes)
        return SCIPY

    def affine(self, scale: float, bias: float, source: Operand, target: Operand) -> str:
        for span in spans(len(source), _PIECE_BYTES // source.dtype.itemsize):
            target[span] = _affine(np.float32(scale), np.float32(bias), np.asarray(source[span]))
        return FMA

    def _transform(self, spec: FftSpec, x: Array) -> Array:
        if spec.planar and (spec.inverse or not spec.real):
            x = from_planes(x, np.result_type(x, np.complex64))
        function = getattr(scipy.fft, "i" * spec.inverse + "r" * spec.real + "fftn")
        scaled = spec.power == 1
        norm = "ortho" if spec.power == 0.5 else "backward" if scaled == spec.inverse else "forward"
        y: Array = function(x, spec.lengths, norm=norm, workers=self._cores)
        return to_planes(y) if spec.planar and y.dtype.kind == "c" else y


def _working_bytes(length: int, spec: FftSpec) -> int:
    """Return an upper bound on the memory that SciPy needs to transform one row."""
    copies = _WORKING_COPIES if scipy.fft.next_fast_len(length) == length else _BLUESTEIN_COPIES
    return copies * 2 * length * spec.precision.itemsize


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
