"""FFTs, convolution and the transform. Options go beside the data in JSON, and in the query of a binary request."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from ._base import MAX_INTEGER, Real, Request

__all__ = [
    "ConvolveBatch",
    "ConvolveMode",
    "ConvolveOptions",
    "FftBatch",
    "FftOptions",
    "FftnBatch",
    "FftnOptions",
    "JsonArray",
    "Layout",
    "Norm",
    "TransformBatch",
    "TransformOptions",
]

Norm = Literal["backward", "ortho", "forward", "unscaled"]
Layout = Literal["interleaved", "planar"]
ConvolveMode = Literal["full", "same", "valid"]
Signed = Annotated[int, Field(strict=True, ge=-MAX_INTEGER, le=MAX_INTEGER)]
PerAxis = Annotated[
    list[Signed], Field(max_length=64), BeforeValidator(lambda given: [given] if isinstance(given, int) else given)
]


class JsonArray(Request):
    """Nested lists of numbers, in double precision. An answer has `null` for each one that is not finite."""

    real: Any
    imag: Any = Field(None, description="Of the same shape; absent if the array is real.")


class _FftOptions(Request):
    norm: Norm | None = Field(None, description="As in SciPy; `unscaled` scales neither direction.")
    layout: Layout = Field("interleaved", description="`planar`: complex rows are real, of shape (..., 2, N).")
    scale: Real = Field(1, description="A further factor, besides that of `norm`.")


class FftOptions(_FftOptions):
    """For `fft`, `ifft`, `rfft` and `irfft`."""

    n: Signed | None = Field(None, description="The points to cut or pad to.")
    axis: Signed = -1


class FftnOptions(_FftOptions):
    """For `fftn`, `ifftn`, `rfftn` and `irfftn`."""

    s: PerAxis | None = Field(None, description="The points to cut or pad each axis to; -1 keeps its size.")
    axes: PerAxis | None = Field(None, description="By default the last of them that `s` covers, or all.")


class TransformOptions(Request):
    """Both are rounded to float32 first."""

    scale: Real = 1
    bias: Real = 0


class FftBatch(FftOptions, JsonArray):
    """An array to transform along one axis."""


class FftnBatch(FftnOptions, JsonArray):
    """An array to transform along several axes."""


class TransformBatch(TransformOptions, JsonArray):
    """A real array to scale and shift."""


class ConvolveOptions(Request):
    mode: ConvolveMode = Field(
        "full", description="As in SciPy: all of the result, its middle, or the part without padding."
    )


class ConvolveBatch(ConvolveOptions):
    """Two real arrays to convolve along their last axes."""

    a: Any = Field(description="Nested lists of numbers.")
    b: Any = Field(description="The same. Each axis but the last has the size that it has in `a`, or one of them is 1.")
