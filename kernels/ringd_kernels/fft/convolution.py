"""The rules of `scipy.signal.fftconvolve(a, b, mode, axes=-1)`, written once for both backends.

A backend computes only a `ConvolutionSpec`. `resolve_convolution` turns a call into one, or into a case that needs no
transform.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ringd_kernels.buffers.array import Operand
from ringd_kernels.errors import BadInput, TooLarge
from ringd_kernels.util.arrays import Int64Array

from .spec import MAX_POINTS, Array, ArraySpec, Shape, precision_of

MAX_AXES = 32


@dataclass(frozen=True)
class Rows:
    """Says which row of an operand each pair uses. The pair at an index of the batch uses `first` + index·`strides`."""

    length: int
    first: int
    strides: Shape

    def of(self, pairs: slice, batch: Shape) -> Int64Array:
        """Return the row of each of a range of pairs."""
        index = np.unravel_index(np.arange(pairs.start, pairs.stop), batch)
        return np.asarray(self.first + np.dot(self.strides, index), np.int64)


@dataclass(frozen=True)
class ConvolutionSpec:
    """`length` samples, from `start` on, of the full convolution of each pair of rows.

    Convolution commutes, so the `signal` is whichever operand is longer.
    """

    precision: np.dtype[Any]  # float32 or float64
    batch: Shape  # of the pairs; it has at least one axis
    signal: Rows
    filter: Rows
    start: int
    length: int

    @property
    def pairs(self) -> int:
        return math.prod(self.batch)

    @property
    def period(self) -> int:
        """The shortest circular convolution in which nothing wraps around onto the wanted samples."""
        full = self.signal.length + self.filter.length - 1
        return max(full - self.start, self.start + self.length)


@dataclass(frozen=True)
class ConvolutionCall:
    """A convolution of two arrays. It has no `spec` if an array is empty, or if its rows are single numbers."""

    result: ArraySpec
    spec: ConvolutionSpec | None = None

    def copied_bytes(self, *operands: Operand) -> int:
        """Return the host memory that the operands need on their way to the engine, or to `product`."""
        if not self.spec:
            return sum(x.nbytes for x in operands) + self.result.nbytes
        size = self.spec.precision.itemsize
        return sum(x.nbytes + x.size * size for x in operands if not _is_ready(x, self.spec.precision))

    def gather(self, a: Operand, b: Operand) -> tuple[Operand, Operand]:
        """Return the signal and the filter as contiguous rows. They are copied only if necessary."""
        dtype = self.result.dtype
        a, b = (x if _is_ready(x, dtype) else np.require(np.asarray(x), dtype, ("C", "A")) for x in (a, b))
        a, b = (x.reshape(-1, x.shape[-1]) for x in (a, b))
        return (a, b) if a.shape[1] >= b.shape[1] else (b, a)

    def product(self, a: Operand, b: Operand) -> Array:
        """Return the result of a call that has no `spec`."""
        if not (a.size and b.size):
            return np.empty(self.result.shape, self.result.dtype)
        whole = np.broadcast_arrays(np.asarray(a), np.asarray(b))
        firsts = ((size - kept) // 2 for size, kept in zip(whole[0].shape, self.result.shape, strict=True))
        middle = tuple(slice(first, first + kept) for first, kept in zip(firsts, self.result.shape, strict=True))
        with np.errstate(all="ignore"):
            return np.asarray(whole[0][middle] * whole[1][middle])


def resolve_convolution(a: ArraySpec, b: ArraySpec, mode: str = "full") -> ConvolutionCall:
    """Work out what SciPy does to two such arrays. Unlike SciPy, this adds leading axes to the one that has fewer."""
    for name, operand in ("a", a), ("b", b):
        if operand.dtype.kind == "c":
            raise BadInput(f"convolve takes real arrays; {name} is {operand.dtype.name}")
    precision = np.result_type(precision_of(a.dtype), precision_of(b.dtype))
    if not (a.shape or b.shape):
        return ConvolutionCall(ArraySpec((), np.result_type(a.dtype, b.dtype)))
    if not (a.shape and b.shape):
        raise BadInput(f"a and b each need an axis to convolve along; got the shapes {a.shape} and {b.shape}")
    if 0 in a.shape + b.shape:
        return ConvolutionCall(ArraySpec((0,), np.dtype(np.float64)))

    axes = max(len(a.shape), len(b.shape))
    first, second = ((1,) * (axes - len(x.shape)) + x.shape for x in (a, b))
    if any(m != n and 1 not in (m, n) for m, n in zip(first[:-1], second[:-1], strict=True)):
        raise BadInput(
            f"the shapes {a.shape} and {b.shape} do not broadcast; "
            "each axis but the last should have the same size in a and b, or size 1 in one of them"
        )
    # SciPy crops every axis to the middle in this mode, including those along which `a` is broadcast.
    batch = first[:-1] if mode == "same" else tuple(map(max, first[:-1], second[:-1]))
    full = first[-1] + second[-1] - 1
    length = {"full": full, "same": first[-1], "valid": abs(first[-1] - second[-1]) + 1}[mode]
    if math.prod(batch) * length > MAX_POINTS:
        raise TooLarge(f"a result of shape {(*batch, length)} is more than any device could hold")
    if 1 in (first[-1], second[-1]):
        return ConvolutionCall(ArraySpec((*batch, length), np.result_type(a.dtype, b.dtype)))

    signal, filter = sorted((_rows(first, batch), _rows(second, batch)), key=lambda rows: -rows.length)
    varying = tuple(size for size in batch if size > 1) or (1,)
    spec = ConvolutionSpec(precision, varying, signal, filter, (full - length) // 2, length)
    return ConvolutionCall(ArraySpec((*batch, length), precision), spec)


def _rows(shape: Shape, batch: Shape) -> Rows:
    """Broadcast an operand to the batch, whose axes of size 1 are dropped. Along those it gives its middle row."""
    first, strides = 0, []
    for axis, size in enumerate(batch):
        stride = math.prod(shape[axis + 1 : -1])
        if size == 1:
            first += (shape[axis] - 1) // 2 * stride
        else:
            strides.append(stride if shape[axis] > 1 else 0)
    return Rows(shape[-1], first, tuple(strides) or (0,))


def _is_ready(x: Operand, precision: np.dtype[Any]) -> bool:
    return x.dtype == precision and (not isinstance(x, np.ndarray) or (x.flags.c_contiguous and x.flags.aligned))
