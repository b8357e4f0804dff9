"""Streams the binary body of a batch into arrays. Their memory is reserved before it is allocated."""

import itertools
import math
from collections.abc import AsyncIterator
from typing import Any, Self

import numpy as np
from fastapi import Request
from numpy.typing import NDArray

from ringd.batches.executor import MemoryReservation
from ringd.errors import Invalid, Malformed, TooLarge
from ringd_kernels.util.intmath import ceil_div

from .npy import Header, NpyReader

PIECE_BYTES = 8 << 20
_MAX_AXES, _MAX_ELEMENTS = 32, 2**53  # NumPy has limits even for an empty array


class Binary:
    """A binary body in which the next array's header has been read, but not its data."""

    def __init__(self, reader: NpyReader, first: Header, reservation: MemoryReservation) -> None:
        self._reader, self._next, self._reservation = reader, _plausible(first), reservation

    @classmethod
    async def npy(cls, request: Request, reservation: MemoryReservation) -> Self:
        reader = NpyReader(request)
        if await reader.at_end():
            raise Malformed("the body is empty, and should be a .npy array")
        return cls(reader, await reader.header(), reservation)

    @staticmethod
    def raw(request: Request, reservation: MemoryReservation, width: int) -> "Binary":
        """Open a body that consists of rows of `width` bytes, without a header."""
        if declared := request.headers.get("content-length"):
            return Binary(NpyReader(request), _rows(int(declared), width), reservation)
        return Unmeasured(NpyReader(request), _rows(0, width), reservation)

    async def measure(self) -> None:
        """Make sure that `outline` has the right number of rows."""

    @property
    def outline(self) -> NDArray[Any]:
        """A placeholder with the next array's shape and dtype, which takes no memory. Check it before reading."""
        return np.broadcast_to(np.zeros((), self._next.dtype), self._next.shape)

    async def take(self, expected: str) -> NDArray[Any]:
        """Read the next array, which another must follow. `expected` describes a valid body, for the error."""
        array = await self._read()
        if await self._reader.at_end():
            raise Invalid(f"the body should be {expected}; it ends after {array.dtype} {array.shape}")
        self._next = _plausible(await self._reader.header())
        return array

    async def arrays(self, *counts: int, expected: str) -> list[NDArray[Any]]:
        """Read all the remaining arrays. Their number must be one of `counts`."""
        arrays = [await self._read()]
        while len(arrays) < max(counts) and not await self._reader.at_end():
            self._next = _plausible(await self._reader.header())
            arrays.append(await self._read())
        more = not await self._reader.at_end()
        if more or len(arrays) not in counts:
            got = ", ".join(f"{array.dtype} {array.shape}" for array in arrays) + " and more" * more
            raise Invalid(f"the body should be {expected}; got {got}")
        return arrays

    async def pieces(self) -> AsyncIterator[tuple[slice, NDArray[Any]]]:
        """Yield the last array as it arrives, in pieces of about equal rows.

        The pieces alternate between two buffers.
        """
        header = self._next
        if header.fortran_order or header.nbytes <= PIECE_BYTES:
            yield slice(None), await self._read()
        else:
            count, *row = header.shape
            step = ceil_div(count, ceil_div(header.nbytes, PIECE_BYTES))
            self._reservation.add(min(2 * step, count) * header.nbytes // count, _purpose(header))
            self._reader.require_whole(header)
            buffers = itertools.cycle(np.empty((step, *row), header.dtype) for _ in range(2))
            for start, buffer in zip(range(0, count, step), buffers, strict=False):
                rows = buffer[: count - start]
                await self._reader.read_into(rows.ravel().view(np.uint8).data)
                yield slice(start, start + step), rows
        await self._reader.require_end()

    async def _read(self) -> NDArray[Any]:
        self._reservation.add(self._next.nbytes, _purpose(self._next))
        return await self._reader.array(self._next)


class Unmeasured(Binary):
    """A body of raw rows without a `Content-Length`. Its `outline` has no rows until `measure` is called."""

    _whole: NDArray[Any] | None = None

    async def measure(self) -> None:
        """Read the whole body, into memory that grows in place and then becomes the array."""
        data = bytearray()
        while chunk := await self._reader.read_up_to(PIECE_BYTES):
            self._reservation.add(len(chunk), "its body")
            data += chunk
        self._next = _rows(len(data), self._next.shape[1])
        self._whole = np.frombuffer(data, np.uint8).reshape(self._next.shape)

    async def pieces(self) -> AsyncIterator[tuple[slice, NDArray[Any]]]:
        """Yield the rows in pieces as they arrive. Each piece is new memory, and at most two are in use at once."""
        width, start, data = self._next.shape[1], 0, bytearray()
        size, reserved = max(PIECE_BYTES // width, 1) * width, 0
        while chunk := await self._reader.read_up_to(size - len(data)):
            if reserved < 2 * size:
                self._reservation.add(len(chunk), "its body")
                reserved += len(chunk)
            data += chunk
            if len(data) == size:
                yield slice(start, start := start + size // width), np.frombuffer(data, np.uint8).reshape(-1, width)
                data = bytearray()
        count = _rows(start * width + len(data), width).shape[0]
        if data or not start:
            yield slice(start, count), np.frombuffer(data, np.uint8).reshape(-1, width)

    async def _read(self) -> NDArray[Any]:
        assert self._whole is not None
        return self._whole


def _rows(size: int, width: int) -> Header:
    if size % width:
        raise Invalid(f"the body should be whole rows of {width} bytes; got {size} bytes")
    return Header((size // width, width), np.dtype(np.uint8), False)


def _purpose(header: Header) -> str:
    return f"an array of shape {header.shape}"


def _plausible(header: Header) -> Header:
    if len(header.shape) > _MAX_AXES:
        raise Invalid(f"an array should have at most {_MAX_AXES} axes; got {len(header.shape)}")
    if math.prod(filter(None, header.shape)) > _MAX_ELEMENTS:
        raise TooLarge(f"an array of shape {str(header.shape)[:200]} is more than any device could hold")
    return header
