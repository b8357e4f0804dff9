"""SciPy's rules for the arguments, dtypes and edge cases of an FFT, written once for both backends.

A backend computes only an `FftSpec`: the same transform over the trailing axes of each item of a batch. `resolve` turns
a call into an `FftCall`, which holds that spec and rearranges the caller's input and result to suit it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.buffers.array import BufferArray, Operand
from ringd_kernels.errors import BadInput, TooLarge

Array = NDArray[Any]
Shape = tuple[int, ...]

# The power of the number of points that each norm divides by: forward, and inverse.
_NORMS = {"backward": (0, 1), "ortho": (0.5, 0.5), "forward": (1, 0), "unscaled": (0, 0)}
MAX_POINTS = 2**53  # NumPy has limits even for an empty array


@dataclass(frozen=True)
class ArraySpec:
    """The shape and dtype of an array."""

    shape: Shape
    dtype: np.dtype[Any]

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


@dataclass(frozen=True)
class FftSpec:
    """A transform of `lengths` points. If it is `real`, its spectrum keeps only half of the last axis."""

    lengths: Shape
    precision: np.dtype[Any]  # float32 or float64
    inverse: bool = False
    real: bool = False
    planar: bool = False  # complex rows are real, of shape (2, N); only with one length
    power: float = 0  # the result is divided by this power of the number of points
    factor: float = 1  # and is multiplied by this

    @property
    def scale(self) -> float:
        return self.factor * math.pow(math.prod(self.lengths), -self.power)

    @property
    def bins(self) -> Shape:
        return (*self.lengths[:-1], self.lengths[-1] // 2 + 1) if self.real else self.lengths

    @property
    def source(self) -> ArraySpec:
        return self._spectrum if self.inverse else self._signal

    @property
    def target(self) -> ArraySpec:
        return self._signal if self.inverse else self._spectrum

    @property
    def _signal(self) -> ArraySpec:
        return ArraySpec(self.lengths, self.precision) if self.real else self._spectrum

    @property
    def _spectrum(self) -> ArraySpec:
        if self.planar:
            return ArraySpec((2, *self.bins), self.precision)
        return ArraySpec(self.bins, np.result_type(self.precision, np.complex64))


@dataclass(frozen=True)
class FftCall:
    """A transform, and the axes of the caller's array that it applies to."""

    spec: FftSpec
    axes: Shape
    batch: Shape  # the sizes of the other axes
    planar: bool

    @property
    def items(self) -> int:
        return math.prod(self.batch)

    @property
    def shape(self) -> Shape:
        """The result's shape, without the extra axis of the planar layout."""
        sizes = self.spec.lengths if self.spec.inverse else self.spec.bins
        transformed, others = dict(zip(self.axes, sizes, strict=True)), iter(self.batch)
        return tuple(transformed.get(axis) or next(others) for axis in range(len(self.axes + self.batch)))

    @property
    def result(self) -> ArraySpec:
        *leading, last = self.shape
        if self.planar and not (self.spec.real and self.spec.inverse):
            return ArraySpec((*leading, 2, last), self.spec.precision)
        return ArraySpec(self.shape, self.spec.target.dtype)

    @property
    def in_order(self) -> bool:
        """Whether the batch has the same memory layout as the caller's array, so that no rearranging is needed."""
        trailing = tuple(range(len(self.batch), len(self.batch + self.axes)))
        return self.axes == trailing and self.planar == self.spec.planar

    def reads_directly(self, x: Operand) -> bool:
        """Whether `x` is a buffer that the engine can read without a copy."""
        source = self.spec.source
        return (
            isinstance(x, BufferArray)
            and self.in_order
            and (x.shape, x.dtype) == ((*self.batch, *source.shape), source.dtype)
        )

    def gather(self, x: Operand) -> Operand:
        """Return `x` as a contiguous batch, truncated or padded to length. It is copied only if necessary."""
        spec, source = self.spec, self.spec.source
        if self.reads_directly(x):
            return x.reshape(self.items, *source.shape)
        x, shape = np.asarray(x), (*self.batch, *source.shape)
        split = self.planar and source.dtype.kind == "c"  # planes that the transform takes as pairs
        parts = [x[..., 0, :], x[..., 1, :]] if split else [x]
        if not spec.planar:
            parts = [np.moveaxis(part, self.axes, range(-len(self.axes), 0)) for part in parts]
        if not split and parts[0].shape == shape:
            batch = np.require(parts[0], source.dtype, ("C", "A"))
        else:
            batch, kept = np.zeros(shape, source.dtype), tuple(map(slice, map(min, parts[0].shape, shape)))
            for place, part in zip((batch.real, batch.imag) if split else (batch,), parts, strict=True):
                place[kept] = part[kept]
        return batch.reshape(self.items, *source.shape)

    def scatter(self, batch: Array) -> Array:
        """Rearrange the transformed batch into the caller's layout. The result is usually a view."""
        y = batch.reshape(*self.batch, *self.spec.target.shape)
        if self.spec.planar:
            return y
        y = np.moveaxis(y, range(-len(self.axes), 0), self.axes)
        return to_planes(y) if self.planar and y.dtype.kind == "c" else y


def resolve(
    function: str,
    shape: Shape,
    dtype: np.dtype[Any],
    lengths: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: str | None = None,
    planar: bool = False,
    scale: float = 1,
) -> FftCall | None:
    """Work out what `scipy.fft`'s `function` does to such an array. `None` means that it transforms no axis.

    For a one-axis function, pass its `n` and `axis` as `lengths` and `axes` of one entry each. `scale` is a further
    factor, which SciPy lacks.
    """
    inverse, real, many = function.startswith("i"), "rfft" in function, function.endswith("n")
    precision = precision_of(dtype)
    if real and not inverse:
        if dtype.kind == "c":
            raise BadInput(f"{function} takes a real array; got {dtype.name}")
    elif planar:
        shape = _without_planes(shape, dtype)

    chosen = _axes(len(shape), axes, lengths, "axes" if many else "axis")
    if not chosen:
        if real:
            raise BadInput(f"{function} needs at least one axis to transform, and axes holds none")
        return None
    if lengths is None:
        points = _own_lengths(shape, chosen, from_half=real and inverse, many=many)
    elif function == "irfft" and lengths[0] == 0:
        points = (1,)  # SciPy allows this here, and rejects it in every other function
    else:
        points = _given_lengths(shape, chosen, lengths, many=many)

    batch = tuple(size for axis, size in enumerate(shape) if axis not in chosen)
    if math.prod(filter(None, batch + points)) > MAX_POINTS:
        raise TooLarge(f"transforms of {points} points, in a batch of shape {batch}, are more than a device holds")
    spec = FftSpec(
        points,
        precision,
        inverse,
        real,
        planar and chosen == (len(shape) - 1,),
        _NORMS[norm or "backward"][inverse],
        scale,
    )
    return FftCall(spec, chosen, batch, planar)


def from_planes(planes: Array, dtype: np.dtype[Any]) -> Array:
    pairs = np.empty((*planes.shape[:-2], planes.shape[-1]), dtype)
    pairs.real, pairs.imag = planes[..., 0, :], planes[..., 1, :]
    return pairs


def to_planes(pairs: Array) -> Array:
    planes = np.empty((*pairs.shape[:-1], 2, pairs.shape[-1]), pairs.real.dtype)
    planes[..., 0, :], planes[..., 1, :] = pairs.real, pairs.imag
    return planes


def precision_of(dtype: np.dtype[Any]) -> np.dtype[Any]:
    if dtype.kind in "biu" or dtype.char in "dD":
        return np.dtype(np.float64)
    if dtype.char in "efF":
        return np.dtype(np.float32)
    raise BadInput(f"the array's dtype is {dtype}; send numbers of at most double precision")


def _without_planes(shape: Shape, dtype: np.dtype[Any]) -> Shape:
    if dtype.kind == "c" or len(shape) < 2 or shape[-2] != 2:
        raise BadInput(f"layout=planar takes a real array of shape (..., 2, N); got {dtype.name} {shape}")
    return (*shape[:-2], shape[-1])


def _axes(dimensions: int, axes: Sequence[int] | None, lengths: Sequence[int] | None, name: str) -> Shape:
    if axes is None:
        count = dimensions if lengths is None else len(lengths)
        if count > dimensions:
            raise BadInput(f"s has {count} entries, and the array only {dimensions} dimensions")
        return tuple(range(dimensions - count, dimensions))
    for axis in axes:
        if not -dimensions <= axis < dimensions:
            accepted = f"use {-dimensions} to {dimensions - 1}" if dimensions else "send at least one"
            raise BadInput(f"{name}: {axis} is out of range for an array of {dimensions} dimensions; {accepted}")
    chosen = tuple(axis % dimensions for axis in axes)
    if len(set(chosen)) < len(chosen):
        raise BadInput(f"axes is {list(axes)}; name each axis at most once")
    if chosen and lengths is not None and len(lengths) != len(chosen):
        raise BadInput(f"s has {len(lengths)} entries and axes {len(chosen)}; give one length for each axis")
    return chosen


def _own_lengths(shape: Shape, axes: Shape, *, from_half: bool, many: bool) -> Shape:
    points = [shape[axis] for axis in axes]
    if from_half and not (many and points[-1] == 1):  # one bin gives one point in irfftn, and an error in irfft
        points[-1] = 2 * (points[-1] - 1)
    for axis, length in zip(axes, points, strict=True):
        if length < 1:
            raise BadInput(
                f"axis {axis} has size {shape[axis]}, which leaves no points to transform; "
                f"send more, or give {'s' if many else 'n'}"
            )
    return tuple(points)


def _given_lengths(shape: Shape, axes: Shape, lengths: Sequence[int], *, many: bool) -> Shape:
    points = tuple(shape[axis] if many and n == -1 else n for axis, n in zip(axes, lengths, strict=True))
    if min(points) >= 1:
        return points
    if many:
        raise BadInput(f"s is {list(lengths)}; each must be at least 1, or -1 for an axis that is not empty")
    raise BadInput(f"n is {lengths[0]}; it must be at least 1")
