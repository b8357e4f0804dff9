"""The start of a `.npy` file, for an array whose data is written after it in pieces."""

import io
from typing import Any

import numpy as np
from numpy.lib import format as npy


def npy_header(shape: tuple[int, ...], dtype: np.dtype[Any]) -> bytes:
    """Return the header of an array in C order."""
    header = io.BytesIO()
    npy.write_array_header_1_0(header, {"descr": npy.dtype_to_descr(dtype), "fortran_order": False, "shape": shape})
    return header.getvalue()
