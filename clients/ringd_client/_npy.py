"""Encodes and decodes one or several consecutive `.npy` arrays, without copying a contiguous one."""

import io
import math
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import ArrayLike, NDArray

from ._errors import InvalidRequest, ProtocolError

MEDIA_TYPE = "application/x-npy"
_MAX_HEADER_BYTES = 16384


def numbers(value: ArrayLike) -> NDArray[Any]:
    """Convert `value` to an array of numbers, or raise `InvalidRequest`."""
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise InvalidRequest(f"expected an array: {error}") from None
    if array.dtype.kind not in "biufc":
        raise InvalidRequest(f"expected an array of numbers; got one of {array.dtype}")
    return array


def encode(value: ArrayLike) -> list[memoryview]:
    """Return an array's `.npy` header and a view of its data."""
    array = numbers(value)
    header, fields = io.BytesIO(), npy.header_data_from_array_1_0(array)
    npy.write_array_header_1_0(header, fields)
    flat = array.ravel("F" if fields["fortran_order"] else "C")
    return [header.getbuffer(), flat.view(np.uint8).data]


def decode(body: bytearray | memoryview) -> list[NDArray[Any]]:
    """Return the arrays in `body`, as writable views of it."""
    arrays, offset = [], 0
    try:
        while offset < len(body):
            header = io.BytesIO(body[offset : offset + _MAX_HEADER_BYTES])
            read = npy.read_array_header_1_0 if npy.read_magic(header) == (1, 0) else npy.read_array_header_2_0
            shape, fortran_order, dtype = read(header)
            flat = np.frombuffer(body, dtype, math.prod(shape), offset + header.tell())
            arrays.append(flat.reshape(shape, order="F" if fortran_order else "C"))
            offset += header.tell() + flat.nbytes
    except ValueError as error:
        raise ProtocolError(f"the response is not a .npy array: {error}") from None
    return arrays
