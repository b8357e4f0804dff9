"""The FDTD actor on a card. `actor.cu` is the place to start reading."""

from .plans import KERNELS
from .program import CudaProgram

__all__ = ["KERNELS", "CudaProgram"]
