"""A handle on one buffer: an array that the daemon keeps, for batches to read and write."""

import mmap
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _npy
from ._call import Body, Call, HttpResponse, as_nothing, segment
from ._errors import NotMappable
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
        self._nbytes = info.bytes
        self._mapped: NDArray[Any] | None = None

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id}: {self.location}, {self.dtype} of shape {self.shape}>"

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the mapping, which would be unpickled as a private copy of the memory."""
        return vars(self) | {"_mapped": None}

    @property
    def array(self) -> NDArray[Any]:
        """A writable view of a shared buffer's memory. It is not synchronized with jobs, so wait for them first."""
        if self._mapped is None:
            self._mapped = np.ndarray(self.shape, self.dtype, self._map())
        return self._mapped

    @operation
    def read(self) -> Call[NDArray[Any]]:
        """Download a copy of the contents."""
        return Call("GET", f"{self._route}/data", HttpResponse.array, accept=_npy.MEDIA_TYPE, waits=True)

    @operation
    def write(self, array: ArrayLike) -> Call[None]:
        """Replace the contents with an array of the same shape and dtype."""
        return self._write(array)

    @operation
    def delete(self) -> Call[None]:
        """Free the buffer, once the batches that use it are done."""
        return self._delete()

    def _write(self, array: ArrayLike) -> Call[None]:
        return Call("PUT", f"{self._route}/data", as_nothing, body=Body.arrays(array), waits=True)

    def _delete(self) -> Call[None]:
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


class Buffer(BaseBuffer, Blocking, Scoped):
    """A buffer, from a `Client`. Leaving a `with` block deletes it."""


class AsyncBuffer(BaseBuffer, Awaiting, AsyncScoped):
    """A buffer, from an `AsyncClient`. Leaving an `async with` block deletes it."""
