"""The FDTD actor on the CPU."""

from .program import KERNEL, CpuProgram

__all__ = ["KERNEL", "CpuProgram"]
