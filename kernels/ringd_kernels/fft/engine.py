"""What a backend provides for FFTs and for scale·x + bias."""

from typing import Protocol

from ringd_kernels.buffers.array import Operand

from .spec import FftSpec


class FftEngine(Protocol):
    """One device's transforms. They block, so call them on neither the event loop nor the device's thread.

    The arrays are contiguous, and a target may be its source. Each method fills the target and
    returns the name of the kernel that did, which is `wish` if that one applies.
    """

    kernels: tuple[str, ...]

    def fourier(self, fourier: FftSpec, source: Operand, target: Operand, wish: str | None) -> str: ...

    def affine(self, scale: float, bias: float, source: Operand, target: Operand) -> str:
        """scale·x + bias on flat float32 arrays, rounded once."""
