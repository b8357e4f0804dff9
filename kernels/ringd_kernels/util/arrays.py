"""Names for NumPy's array types, and a view of memory that NumPy does not own."""

import ctypes

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Float32Array = NDArray[np.float32]
Float64Array = NDArray[np.float64]
Int32Array = NDArray[np.int32]
Int64Array = NDArray[np.int64]


def bytes_at(address: int, size: int) -> Bytes:
    """Return a view of host memory that something else owns."""
    return np.frombuffer(memoryview((ctypes.c_uint8 * size).from_address(address)), np.uint8)
