"""The FDTD actor on a card. `actor.cu` is the place to start reading."""

from . import chores, plans
from .program import CudaProgram

KERNELS = *plans.KERNELS, chores.WALLED.name

__all__ = ["KERNELS", "CudaProgram"]
