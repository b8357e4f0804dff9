"""The interface through which a backend provides FFTs, convolutions and scale·x + bias."""

from typing import Protocol

from ringd_kernels.buffers.array import Operand

from .convolution import ConvolutionCall, ConvolutionSpec
from .spec import FftSpec


class FftEngine(Protocol):
    """Runs transforms on one device.

    Each method fills `target` and returns the name of the kernel that ran. That is `hint`, if it applies. The arrays
    are contiguous, and `target` may be `source`. The methods block, so do not call them on the event loop or on the
    device's thread.
    """

    kernels: tuple[str, ...]

    def execute(self, spec: FftSpec, source: Operand, target: Operand, hint: str | None) -> str: ...

    def convolve(
        self, spec: ConvolutionSpec, signal: Operand, filter: Operand, target: Operand, hint: str | None
    ) -> str:
        """Convolve rows of the spec's precision. Here `target`, which has a row for each pair, may not be an input."""

    def affine(self, scale: float, bias: float, source: Operand, target: Operand) -> str:
        """Compute scale·x + bias on flat float32 arrays, with a single rounding."""


def convolve_into(
    target: Operand, engine: FftEngine, call: ConvolutionCall, a: Operand, b: Operand, hint: str | None = None
) -> str:
    """Fill `target` with a call's result, and return the name of the kernel. It is "none" if nothing is transformed."""
    if not call.spec:
        target[...] = call.product(a, b)
        return "none"
    return engine.convolve(call.spec, *call.gather(a, b), target.reshape(-1, call.spec.length), hint)
