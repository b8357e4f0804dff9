"""Converts between arrays and nested JSON lists.

Both directions work in chunks, because one NumPy or `to_json` call on the largest body holds the GIL, and so stalls the
event loop, for 0.3 to 0.4 s.
"""

import itertools
import math
import reprlib
from collections.abc import Iterator
from types import NoneType
from typing import Any

import numpy as np

from ringd.errors import Invalid
from ringd_client.models import JsonArray
from ringd_kernels.fft.spec import Array, Shape

_MAX_LEVELS = 32
_CHUNK_NUMBERS = 1 << 14
_NUMBERS = {int, float, NoneType}  # null reads as NaN, so that a response can be sent back


def read_array(given: JsonArray) -> Array:
    real = read_numbers("real", given.real)
    if given.imag is None:
        return real
    imag = read_numbers("imag", given.imag)
    if imag.shape != real.shape:
        raise Invalid(f"imag should have the shape of real, {real.shape}; got {imag.shape}")
    array = real.astype(np.complex128)
    array.imag = imag
    return array


def write_array(array: Array) -> dict[str, object]:
    """Return an array as a JSON document. Its lists are lazy, so it can be serialized only once."""
    parts = {"real": array.real, "imag": array.imag} if array.dtype.kind == "c" else {"real": array}
    return {name: _write(part) for name, part in parts.items()}


def least_json_bytes(shape: Shape, dtype: np.dtype[Any]) -> int:
    """Return a lower bound on an array's size in JSON, in which no entry is shorter than `[],`."""
    return 3 * _innermost(shape) * (2 if dtype.kind == "c" else 1)


def read_numbers(name: str, value: Any) -> Array:
    shape: Shape = ()
    level = [value]
    while level and isinstance(level[0], list):
        if len(shape) == _MAX_LEVELS:
            raise Invalid(f"{name} should have at most {_MAX_LEVELS} levels of lists; got more")
        size, below = len(level[0]), []
        for i, entry in enumerate(level):
            if not isinstance(entry, list) or len(entry) != size:
                got = f"a list of {len(entry)}" if isinstance(entry, list) else reprlib.repr(entry)
                raise Invalid(f"{_path(name, i, shape)} should be a list of {size}, as the first is; got {got}")
            below += entry
        shape, level = (*shape, size), below

    numbers = np.empty(len(level))
    for start in range(0, len(level), _CHUNK_NUMBERS):
        chunk = level[start : start + _CHUNK_NUMBERS]
        if not set(map(type, chunk)) <= _NUMBERS:
            i = next(i for i, entry in enumerate(chunk, start) if type(entry) not in _NUMBERS)
            raise Invalid(f"{_path(name, i, shape)} should be a number; got {reprlib.repr(level[i])}")
        try:
            numbers[start : start + _CHUNK_NUMBERS] = chunk
        except OverflowError:
            raise Invalid(f"{name} should hold numbers of double precision; got an integer beyond its range") from None
    return numbers.reshape(shape)


def _path(name: str, position: int, shape: Shape) -> str:
    return name + "".join(f"[{index}]" for index in np.unravel_index(position, shape))


def _innermost(shape: Shape) -> int:
    """Count an array's numbers or, if it has none, its empty lists."""
    return math.prod(itertools.takewhile(bool, shape))


def _write(array: Array) -> object:
    return array.astype(np.float64).tolist() if _innermost(array.shape) <= _CHUNK_NUMBERS else _entries(array)


def _entries(array: Array) -> Iterator[object]:
    step = _CHUNK_NUMBERS // _innermost(array.shape[1:])
    if not step:
        yield from map(_entries, array)
        return
    for start in range(0, len(array), step):
        yield from array[start : start + step].astype(np.float64).tolist()
