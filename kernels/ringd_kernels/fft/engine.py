"""The interface through which a backend provides FFTs and scale·x + bias."""

from typing import Protocol

from ringd_kernels.buffers.array import Operand

from .spec import FftSpec


class FftEngine(Protocol):
    """Runs transforms on one device.

    Each method fills `target` and returns the name of the kernel that ran. That is `hint`, if it applies. The arrays
    are contiguous, and `target` may be `source`. The methods block, so do not call them on the event loop or on the
    device's thread.
    """

    kernels: tuple[str, ...]

    def execute(self, spec: FftSpec, source: Operand, target: Operand, hint: str | None) -> str: ...

    def affine(self, scale: float, bias: float, source: Operand, target: Operand) -> str:
        """Compute scale·x + bias on flat float32 arrays, with a single rounding."""
