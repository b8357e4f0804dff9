"""FFTs, with the arguments of `scipy.fft`, convolution, and scale·x + bias."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias, Unpack

import numpy as np

from ._arguments import Cells, Integer, Number
from ._batch import Input, Placement, batch, batch_call
from ._call import Call, HttpResponse, plain
from .models import ConvolveMode, Layout, Norm

Integers: TypeAlias = Integer | Cells | None


class Transformed(np.ndarray[Any, np.dtype[Any]]):
    """An ordinary array, whose `kernel` names what computed it. Arithmetic on it gives plain arrays."""

    kernel = ""
    warnings: Sequence[str] = ()  # which only `room_responses` gives

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False, /) -> Any:
        return array[()] if return_scalar else array


class FftKeywords(Placement, total=False):
    norm: Norm | None  # SciPy's three, or "unscaled" for no factor in either direction
    layout: Layout  # with "planar", complex rows are real arrays of shape (..., 2, N)
    scale: Number  # a further factor, besides that of `norm`


class FftOperations:
    @batch
    def fft(
        self, x: Input, n: Integer | None = None, axis: Integer = -1, **more: Unpack[FftKeywords]
    ) -> Call[Transformed]:
        """Compute the discrete Fourier transform along `axis`, truncated or padded to `n` points."""
        return _call("fft/fft", x, {"n": n, "axis": axis, **more})

    @batch
    def ifft(
        self, x: Input, n: Integer | None = None, axis: Integer = -1, **more: Unpack[FftKeywords]
    ) -> Call[Transformed]:
        """Compute the inverse of `fft`."""
        return _call("fft/ifft", x, {"n": n, "axis": axis, **more})

    @batch
    def rfft(
        self, x: Input, n: Integer | None = None, axis: Integer = -1, **more: Unpack[FftKeywords]
    ) -> Call[Transformed]:
        """Compute the first n // 2 + 1 bins of a real array's `fft`."""
        return _call("fft/rfft", x, {"n": n, "axis": axis, **more})

    @batch
    def irfft(
        self, x: Input, n: Integer | None = None, axis: Integer = -1, **more: Unpack[FftKeywords]
    ) -> Call[Transformed]:
        """Compute the inverse of `rfft`. `n` is the number of real points, and must be given if it is odd."""
        return _call("fft/irfft", x, {"n": n, "axis": axis, **more})

    @batch
    def fftn(
        self, x: Input, s: Integers = None, axes: Integers = None, **more: Unpack[FftKeywords]
    ) -> Call[Transformed]:
        """Compute `fft` along each of `axes`, by default all, truncated or padded to the shape `s`."""
        return _call("fft/fftn", x, {"s": s, "axes": axes, **more})

    @batch
    def ifftn(
        self, x: Input, s: Integers = None, axes: Integers = None, **more: Unpack[FftKeywords]
    ) -> Call[Transformed]:
        """Compute the inverse of `fftn`."""
        return _call("fft/ifftn", x, {"s": s, "axes": axes, **more})

    @batch
    def rfftn(
        self, x: Input, s: Integers = None, axes: Integers = None, **more: Unpack[FftKeywords]
    ) -> Call[Transformed]:
        """Compute a real array's `fftn`, halved along the last of `axes`."""
        return _call("fft/rfftn", x, {"s": s, "axes": axes, **more})

    @batch
    def irfftn(
        self, x: Input, s: Integers = None, axes: Integers = None, **more: Unpack[FftKeywords]
    ) -> Call[Transformed]:
        """Compute the inverse of `rfftn`."""
        return _call("fft/irfftn", x, {"s": s, "axes": axes, **more})

    @batch
    def convolve(
        self, a: Input, b: Input, mode: ConvolveMode = "full", **placement: Unpack[Placement]
    ) -> Call[Transformed]:
        """Compute `scipy.signal.fftconvolve(a, b, mode, axes=-1)` of real arrays, whose other axes are broadcast."""
        return batch_call("/v1/convolve", [a, b], as_transformed, plain({"mode": mode, **placement}))

    @batch
    def transform(
        self, x: Input, scale: Number = 1, bias: Number = 0, **placement: Unpack[Placement]
    ) -> Call[Transformed]:
        """Compute scale·x + bias on a float32 array, with a single rounding."""
        return _call("transform", x, {"scale": scale, "bias": bias, **placement})


def _call(route: str, x: Input, options: Mapping[str, object]) -> Call[Transformed]:
    # httpx would leave an empty list out of the query.
    query = {name: "" if value == [] else value for name, value in plain(options).items()}
    return batch_call(f"/v1/{route}", [x], as_transformed, query)


def as_transformed(response: HttpResponse) -> Transformed:
    array = response.array().view(Transformed)
    array.kernel, array.warnings = response.kernel, response.warnings
    return array
