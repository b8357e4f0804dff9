"""The FDTD actor on a card. `actor.cu` is the place to start reading."""

from . import plans, work_list
from .program import CudaProgram

KERNELS = *plans.KERNELS, work_list.WALLED.name

__all__ = ["KERNELS", "CudaProgram"]
