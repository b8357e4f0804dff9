"""Encodes and decodes one or several consecutive `.npy` arrays, without copying a contiguous one."""

import io
import math
import re
from typing import IO, Any, Literal, NamedTuple

import numpy as np
from numpy.lib import format as npy
from numpy.typing import ArrayLike, NDArray

from ._errors import InvalidRequest, ProtocolError

MEDIA_TYPE = "application/x-npy"
_MAX_HEADER_BYTES = 16384
_HEADER = re.compile(rb"{'descr': '([<>|][biufc]\d+)', 'fortran_order': (True|False), 'shape': \(([\d, ]*)\), }\s*")


class Header(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    order: Literal["C", "F"]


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
            shape, dtype, order = read_header(header)
            flat = np.frombuffer(body, dtype, math.prod(shape), offset + header.tell())
            arrays.append(flat.reshape(shape, order=order))
            offset += header.tell() + flat.nbytes
    except (TypeError, ValueError) as error:
        raise ProtocolError(f"the response is not a .npy array: {error}") from None
    return arrays


def read_header(file: IO[bytes]) -> Header:
    """Read the header that NumPy writes for an array of numbers.

    NumPy's own reader calls `ast.literal_eval`, which now and then fails on two threads at once in Python 3.11.
    """
    major, _ = npy.read_magic(file)
    length = int.from_bytes(file.read(2 if major == 1 else 4), "little")
    text = file.read(length)
    if len(text) < length or not (header := _HEADER.fullmatch(text)):
        raise ValueError("an array's header cannot be read")
    dtype, fortran_order, shape = map(bytes.decode, header.groups())
    return Header(tuple(map(int, re.findall(r"\d+", shape))), np.dtype(dtype), "F" if fortran_order == "True" else "C")
