"""`BufferArray`, an array in device memory or in a shared file, which the host must not access directly.

It slices and reshapes like a contiguous NumPy array, so a batch is split the same way wherever its arrays are. A GPU
copies a slice directly from its `address`. Host code reads a copy with `np.asarray` and writes by assignment. Both
block, so do not use them on the event loop.
"""

import math
from dataclasses import dataclass, replace
from types import EllipsisType
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ringd_kernels.util.arrays import Bytes


class Storage(Protocol):
    """The memory that holds a `BufferArray`."""

    address: int | None  # for the device's copies, or `None` if only the host can copy it

    def read(self, offset: int, target: Bytes) -> None: ...

    def write(self, offset: int, source: Bytes) -> None: ...

    def check(self) -> None:
        """Raise `SharedFileChanged` if a client has resized or removed the memory."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class BufferArray:
    store: Storage
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    offset: int = 0

    @property
    def address(self) -> int | None:
        return None if self.store.address is None else self.store.address + self.offset

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: int | slice | EllipsisType) -> "BufferArray":
        """Select one row, a range of rows, or everything."""
        if isinstance(rows, EllipsisType):
            return self
        chosen, row = range(len(self))[rows], self.shape[1:]
        first, shape = (chosen.start, (len(chosen), *row)) if isinstance(chosen, range) else (chosen, row)
        return BufferArray(self.store, shape, self.dtype, self.offset + first * math.prod(row) * self.dtype.itemsize)

    def __setitem__(self, rows: int | slice | EllipsisType, values: "ArrayLike | BufferArray") -> None:
        part = self[rows]
        array = np.ascontiguousarray(np.broadcast_to(np.asarray(values, self.dtype), part.shape))
        self.store.write(part.offset, array.reshape(-1).view(np.uint8))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        array = np.empty(self.shape, self.dtype)
        self.store.read(self.offset, array.reshape(-1).view(np.uint8))
        return np.asarray(array, dtype)

    def reshape(self, *shape: int) -> "BufferArray":
        return replace(self, shape=np.broadcast_to(np.False_, self.shape).reshape(shape).shape)

    def view(self, dtype: DTypeLike) -> "BufferArray":
        """Reinterpret a flat array's bytes as another dtype."""
        return replace(self, shape=(self.nbytes // np.dtype(dtype).itemsize,), dtype=np.dtype(dtype))


Operand = NDArray[Any] | BufferArray
