"""A handle on one buffer: an array that the daemon keeps, for batches to read and write."""

import copy
import mmap
import operator
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _npy
from ._call import Body, Call, HttpResponse, as_nothing, segment
from ._errors import InvalidRequest, NotMappable
from ._operation import Awaiting, Blocking, operation
from ._scoped import AsyncScoped, Scoped
from .models import BufferInfo


class BaseBuffer:
    """What both kinds of buffer handle share. Uses of a buffer run in order of arrival, so a method may wait."""

    def __init__(self, transport: Any, info: BufferInfo) -> None:
        self.id = info.id
        self.shape = tuple(info.shape)
        self.dtype = np.dtype(info.dtype)
        self.location = info.location
        self.device = info.device
        self.path = None if info.path is None else Path(info.path)
        self._transport = transport
        self._route = f"/v1/buffers/{segment(info.id)}"
        self._nbytes, self._whole_shape = info.bytes, self.shape
        self._rows: range | None = None
        self._mapped: NDArray[Any] | None = None

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._name}: {self.location}, {self.dtype} of shape {self.shape}>"

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the mapping, which would be unpickled as a private copy of the memory."""
        return vars(self) | {"_mapped": None}

    def __getitem__(self, rows: slice) -> Self:
        """Return a handle on consecutive rows. Unlike a list's slice, it may not reach past either end."""
        if not isinstance(rows, slice) or rows.step not in (None, 1):
            raise InvalidRequest(f"rows: should be a slice with no step, as in buffer[0:100]; got {rows!r:.80}")
        if not self.shape:
            raise InvalidRequest(f"rows: buffer {self.id} holds a single number, and so has no rows")
        count, first = self.shape[0], 0 if self._rows is None else self._rows.start
        start, stop = _row(rows.start, count, 0), _row(rows.stop, count, count)
        if not 0 <= start <= stop <= count:
            given = f"{rows.start or 0}:{count if rows.stop is None else rows.stop}"
            raise InvalidRequest(f"rows: should be a range within the {count} rows of buffer {self._name}; got {given}")
        part = copy.copy(self)
        part._rows, part.shape = range(first + start, first + stop), (stop - start, *self.shape[1:])
        part._mapped = self._mapped
        return part

    @property
    def array(self) -> NDArray[Any]:
        """A writable view of a shared buffer's memory. It is not synchronized with jobs, so wait for them first."""
        if self._mapped is None:
            self._mapped = np.ndarray(self._whole_shape, self.dtype, self._map())
        return self._mapped if self._rows is None else self._mapped[self._rows.start : self._rows.stop]

    @operation
    def read(self) -> Call[NDArray[Any]]:
        """Download a copy of the contents."""
        return Call("GET", f"{self._route}/data", HttpResponse.array, self._query, accept=_npy.MEDIA_TYPE, waits=True)

    @operation
    def write(self, array: ArrayLike) -> Call[None]:
        """Replace the contents with an array of the same shape and dtype."""
        return self._write(array)

    @operation
    def delete(self) -> Call[None]:
        """Free the buffer, once the batches that use it are done."""
        return self._delete()

    @property
    def _query(self) -> dict[str, str]:
        return {} if self._rows is None else {"rows": f"{self._rows.start}:{self._rows.stop}"}

    @property
    def _name(self) -> str:
        """How a batch's `input` or `output` names it."""
        return ":".join([self.id, *self._query.values()])

    def _write(self, array: ArrayLike) -> Call[None]:
        return Call("PUT", f"{self._route}/data", as_nothing, self._query, Body.arrays(array), waits=True)

    def _delete(self) -> Call[None]:
        if self._rows is not None:
            raise InvalidRequest(f"{self._name} is a range of rows; only the whole buffer can be deleted")
        self._mapped = None  # a mapping keeps its memory in use
        return Call("DELETE", self._route, as_nothing, waits=True)

    def _map(self) -> mmap.mmap | bytearray:
        if self.path is None:
            raise NotMappable(f'buffer {self.id} is on a device: use read() and write(), or location="shared"')
        try:
            with self.path.open("r+b") as file:
                return mmap.mmap(file.fileno(), self._nbytes) if self._nbytes else bytearray()
        except ValueError:
            raise NotMappable(f"{self.path} was cut short: buffer {self.id} needs {self._nbytes} bytes") from None
        except OSError as error:
            raise NotMappable(
                f"cannot map {self.path}: {error.strerror}. Unless the buffer was deleted, this process lacks the "
                f"daemon's {self.path.parent}, or its user and group: use read() and write()"
            ) from None


def _row(bound: Any, count: int, default: int) -> int:
    """Convert a slice's bound to a row's number. A negative one counts from the end."""
    row = default if bound is None else operator.index(bound)
    return row + count if row < 0 else row


class Buffer(BaseBuffer, Blocking, Scoped):
    """A buffer, from a `Client`. Leaving a `with` block deletes it."""


class AsyncBuffer(BaseBuffer, Awaiting, AsyncScoped):
    """A buffer, from an `AsyncClient`. Leaving an `async with` block deletes it."""
