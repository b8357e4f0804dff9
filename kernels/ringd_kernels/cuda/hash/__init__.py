"""SHA-256 and Merkle trees on a card."""

from .hasher import CudaHasher
from .kernels import KERNELS

__all__ = ["KERNELS", "CudaHasher"]
