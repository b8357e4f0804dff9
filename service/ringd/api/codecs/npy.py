"""Reads `.npy` arrays from a request as it streams in, and writes them to a response without copying them whole."""

import asyncio
import io
import math
import mmap
import warnings
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from fastapi import Request, Response
from fastapi.responses import StreamingResponse
from numpy.lib import format as npy
from numpy.typing import NDArray
from starlette.types import Receive, Scope, Send

from ringd.errors import Invalid, Malformed
from ringd.export.npy import npy_header

from ..state import state_of
from .negotiation import NPY, RAW

BINARY = {"schema": {"type": "string", "format": "binary"}}  # for the OpenAPI schema
_MAX_HEADER = 10_000
_PIECE_BYTES = 1 << 20
_WINDOW = 16 << 20


@dataclass(frozen=True)
class Header:
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    fortran_order: bool

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


class NpyReader:
    """Reads consecutive `.npy` arrays. The caller can check a header before any memory is allocated for its array."""

    def __init__(self, request: Request) -> None:
        self._request, self._chunks = request, request.stream()
        self._unread = memoryview(b"")
        self._to_come = float(request.headers.get("content-length", math.inf))  # bytes beyond `_unread`

    async def at_end(self) -> bool:
        async with unless_stalled(self._request):
            return not await self._fetch()

    async def require_end(self) -> None:
        if not await self.at_end():
            raise Malformed("the body goes on after its last array")

    def require_whole(self, header: Header) -> None:
        """Reject a header that declares more data than the rest of the body can hold."""
        if (missing := header.nbytes - len(self._unread) - self._to_come) > 0:
            raise _short_by(int(missing))

    async def read_up_to(self, count: int) -> memoryview:
        """Return at most `count` of the next bytes, without a copy. The result is empty at the body's end."""
        await self.at_end()
        data, self._unread = self._unread[:count], self._unread[count:]
        return data

    async def read_into(self, target: memoryview) -> None:
        """Fill a flat view of bytes."""
        async with unless_stalled(self._request) as progress:
            while target:
                if not await self._fetch():
                    raise _short_by(len(target))
                progress()
                count = min(len(target), len(self._unread))
                target[:count] = self._unread[:count]
                target, self._unread = target[count:], self._unread[count:]

    async def header(self) -> Header:
        magic = await self._read(npy.MAGIC_LEN)
        if not magic.startswith(npy.MAGIC_PREFIX) or magic[-2] not in (1, 2, 3):
            raise Malformed(f"the body is not a .npy array, as numpy.save writes: it starts with {magic!r}")
        prefix = await self._read(2 if magic[-2] == 1 else 4)
        length = int.from_bytes(prefix, "little")
        if length > _MAX_HEADER:
            raise Malformed(f"the .npy header is {length} bytes long, and the limit is {_MAX_HEADER}")
        text = io.BytesIO(prefix + await self._read(length))
        parse = npy.read_array_header_1_0 if magic[-2] == 1 else npy.read_array_header_2_0
        try:
            with warnings.catch_warnings(action="ignore"):
                shape, fortran_order, dtype = parse(text)
        except Exception as error:  # NumPy does not catch the errors of Python's parser
            raise Malformed(f"the .npy header cannot be read: {str(error)[:200]}") from None
        if any(side < 0 or isinstance(side, bool) for side in shape):
            raise Malformed(f"the .npy header has the shape {str(shape)[:200]}")
        if dtype.kind not in "biufc":
            raise Invalid(f"the array's dtype is {str(dtype)[:80]}, and should be a number type")
        return Header(shape, dtype, fortran_order)

    async def array(self, header: Header) -> NDArray[Any]:
        """Read the array of a header that the caller has accepted. It keeps its byte order and memory order."""
        self.require_whole(header)
        data = np.empty(header.nbytes, np.uint8)
        for start in range(0, len(data), _WINDOW):
            window, ahead = data[start : start + _WINDOW].data, data[start + _WINDOW :][:_WINDOW]
            if start and ahead.size:  # in a long body, another thread takes the next window's page faults
                await asyncio.gather(self.read_into(window), asyncio.to_thread(ahead[:: mmap.PAGESIZE].fill, 0))
            else:
                await self.read_into(window)
        return data.view(header.dtype).reshape(header.shape, order="F" if header.fortran_order else "C")

    async def _read(self, count: int) -> bytes:
        data = bytearray(count)
        await self.read_into(memoryview(data))
        return bytes(data)

    async def _fetch(self) -> bool:
        """Wait until there are unread bytes. Return false if the body has ended."""
        while not self._unread:
            chunk = await anext(self._chunks, None)
            if chunk is None:
                return False
            self._unread = memoryview(chunk)
            self._to_come -= len(chunk)
        return True


def _short_by(count: int) -> Malformed:
    return Malformed(f"the body ends {count} bytes short of a whole .npy array")


@asynccontextmanager
async def unless_stalled(request: Request) -> AsyncIterator[Callable[[], None]]:
    """Reject a request whose body stops arriving, since it holds memory and a place in a queue.

    Call the yielded function whenever a chunk arrives.
    """
    now, seconds = asyncio.get_running_loop().time, state_of(request).limits.stall_seconds

    def progress() -> None:
        if now() + seconds > (timeout.when() or 0):  # seldom, because a timer for each chunk would be slow
            timeout.reschedule(now() + delay)

    delay = 1.02 * seconds
    try:
        async with asyncio.timeout(delay) as timeout:
            yield progress
    except TimeoutError:
        raise Malformed(f"nothing more of the body came for {seconds} seconds", "stalled") from None


def npy_response(*arrays: NDArray[Any], headers: Mapping[str, str]) -> Response:
    """Return a response that holds the arrays as consecutive `.npy` files, in C order whatever their strides."""
    return _response([(npy_header(array.shape, array.dtype), array) for array in arrays], headers, NPY)


def raw_response(*arrays: NDArray[Any], headers: Mapping[str, str]) -> Response:
    """Return a response that holds the arrays' data in C order, without headers."""
    return _response([(b"", array) for array in arrays], headers, RAW)


def _response(parts: list[tuple[bytes, NDArray[Any]]], headers: Mapping[str, str], media_type: str) -> Response:
    length = sum(len(header) + array.nbytes for header, array in parts)
    if length <= _PIECE_BYTES:
        return Response(b"".join(header + array.tobytes() for header, array in parts), 200, headers, media_type)
    return _UncancelledResponse(_pieces(parts), 200, {**headers, "Content-Length": str(length)}, media_type)


class _UncancelledResponse(StreamingResponse):
    """Runs to its end even if the client leaves, after which the server drops each piece at once.

    Starlette would cancel it, and leave a cycle of references that holds the arrays until a full garbage collection.
    """

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self.stream_response(send)


async def _pieces(parts: list[tuple[bytes, NDArray[Any]]]) -> AsyncIterator[bytes | memoryview]:
    """Yield the response's bytes in pieces. A contiguous array is not copied."""
    for header, array in parts:
        yield header
        blocks = np.lib.Arrayterator(np.atleast_1d(array), _PIECE_BYTES // array.itemsize)
        for block in blocks if array.size else ():
            flat = block.ravel() if block.flags.c_contiguous else await asyncio.to_thread(block.ravel)
            yield flat.view(np.uint8).data
            await asyncio.sleep(0)  # a fast reader never makes the writer wait
