"""Operations that create, list and find buffers."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, Generic, TypedDict, TypeVar, Unpack

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from pydantic import TypeAdapter

from . import _npy
from ._arguments import Cells, Integer, Number
from ._buffer import BaseBuffer
from ._call import Body, Call, HttpResponse, listing, segment
from ._errors import InvalidRequest, RingdError
from ._operation import Steps, operation
from .models import BufferInfo, BufferSpec
from .models.buffers import Location

BufferHandle = TypeVar("BufferHandle", bound=BaseBuffer)

_SPEC = TypeAdapter(BufferSpec)


class BufferPlacement(TypedDict, total=False):
    location: Location  # "device" by default
    device: str | None  # the least busy by default


class BuffersOperations(Generic[BufferHandle]):
    _transport: Any
    _buffer_handle: Callable[[Any, BufferInfo], BufferHandle]

    @operation
    def create_buffer(
        self, shape: Integer | Cells, dtype: DTypeLike, *, fill: Number = 0, **where: Unpack[BufferPlacement]
    ) -> Call[BufferHandle]:
        """Create a buffer with `fill` in every element."""
        lengths = [shape] if isinstance(shape, int | np.integer) else shape
        return self._create_buffer(shape=lengths, dtype=_name_of(dtype), fill=fill, **where)

    @operation
    def upload(self, array: ArrayLike, **where: Unpack[BufferPlacement]) -> Steps[BufferHandle]:
        """Create a buffer that holds a copy of `array`."""
        array = _npy.numbers(array)
        buffer: BufferHandle = yield self._create_buffer(shape=array.shape, dtype=array.dtype.name, **where)
        try:
            yield buffer._write(array)
        except RingdError:
            with suppress(RingdError):
                yield buffer._delete()
            raise
        return buffer

    @operation
    def buffers(self, *, limit: Integer | None = None, after: str | None = None) -> Call[list[BufferInfo]]:
        """List the buffers, oldest first: at most `limit` of them, starting `after` an id."""
        return listing("/v1/buffers", BufferInfo, limit, after)

    @operation
    def buffer(self, id: str) -> Call[BufferHandle]:
        """Get a handle on an existing buffer."""
        return Call("GET", f"/v1/buffers/{segment(id)}", self._as_buffer)

    def _create_buffer(self, **fields: object) -> Call[BufferHandle]:
        body = Body.json(fields, _SPEC)
        return Call("POST", "/v1/buffers", self._as_buffer, body=body, waits=True)  # a large one waits for the device

    def _as_buffer(self, response: HttpResponse) -> BufferHandle:
        return self._buffer_handle(self._transport, response.model(BufferInfo))


def _name_of(dtype: DTypeLike) -> str:
    try:
        return np.dtype(dtype).name
    except (TypeError, ValueError):
        raise InvalidRequest(f"dtype: should be one of NumPy's; got {dtype!r:.80}") from None
