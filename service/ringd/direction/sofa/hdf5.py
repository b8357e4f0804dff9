"""Reads the attributes and variables of an HDF5 file that nobody vouches for.

HDF5 lets a file keep its data in other files, and name a plugin to decode it. Such a variable is rejected before any of
it is read.
"""

import io
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import h5py
import numpy as np
from h5py import h5d, h5l, h5z
from numpy.typing import DTypeLike, NDArray

from ringd.isolation import Oversized, Unreadable

_BUILT_IN_FILTERS = {
    h5z.FILTER_DEFLATE,
    h5z.FILTER_SHUFFLE,
    h5z.FILTER_FLETCHER32,
    h5z.FILTER_SZIP,
    h5z.FILTER_NBIT,
    h5z.FILTER_SCALEOFFSET,
    h5z.FILTER_LZF,
}
_LARGEST = 1e12  # far above any real value, and far below netCDF's mark for a missing one


class Hdf5File:
    """Every method raises `Unreadable` for a file that is not as it should be."""

    def __init__(self, file: bytes, max_values: int) -> None:
        """Open a file in memory, none of whose variables may have more than `max_values`."""
        self._max_values = max_values
        if b"\x89HDF\r\n\x1a\n" not in file[: 1 << 16]:
            raise Unreadable("it is not an HDF5 (netCDF-4) file, as every SOFA file is")
        with _reading("it"):
            self._root = h5py.File(io.BytesIO(file), "r")

    def has(self, variable: str) -> bool:
        with _reading(variable):
            return bool(self._root.id.links.exists(variable.encode()))

    def text(self, attribute: str, of: str | None = None) -> str:
        """Return an attribute of the file, or `of` a variable. A missing one is empty."""
        with _reading(attribute):
            value = (self._dataset(of) if of else self._root).attrs.get(attribute, "")
        if isinstance(value, np.ndarray) and value.size == 1:
            value = value.item()
        if isinstance(value, str):
            value = value.encode(errors="replace")
        return value.decode(errors="replace").strip("\0 ") if isinstance(value, bytes) else ""

    def numbers(self, variable: str, dtype: DTypeLike = np.float64) -> NDArray[Any]:
        """Return a variable's values, of which there is at least one. All of them are finite."""
        with _reading(variable):
            dataset = self._dataset(variable)
            if dataset.dtype.kind not in "fiu":
                raise Unreadable(f"{variable} should hold numbers")
            count = 0 if dataset.shape is None else math.prod(dataset.shape)
            if not count:
                raise Unreadable(f"{variable} is empty")
            if count > self._max_values:
                raise Oversized(f"{variable} has {count:,} values, and the limit is {self._max_values:,}")
            values = np.empty(dataset.shape, dtype)
            dataset.read_direct(values)
        if not max(values.max(), -values.min()) < _LARGEST:
            raise Unreadable(f"{variable} has values that are missing, not finite or over {_LARGEST:g}")
        return values

    def _dataset(self, variable: str) -> h5py.Dataset:
        if not self.has(variable):
            raise Unreadable(f"it has no variable {variable}")
        elsewhere = "but a SOFA file must hold all of its own data"
        if self._root.id.links.get_info(variable.encode()).type != h5l.TYPE_HARD:
            raise Unreadable(f"{variable} is a link, {elsewhere}")
        identifier = h5d.open(self._root.id, variable.encode())
        storage = identifier.get_create_plist()  # first, since even asking for a virtual dataset's shape opens files
        if storage.get_layout() == h5d.VIRTUAL or storage.get_external_count():
            raise Unreadable(f"{variable} is stored in other files, {elsewhere}")
        for index in range(storage.get_nfilters()):
            if (number := storage.get_filter(index)[0]) not in _BUILT_IN_FILTERS:
                raise Unreadable(f"{variable} needs the HDF5 filter plugin {number}; save it with deflate (gzip)")
        return h5py.Dataset(identifier)


@contextmanager
def _reading(what: str) -> Iterator[None]:
    try:
        yield
    except (Unreadable, MemoryError):
        raise
    except Exception as error:  # h5py raises half a dozen kinds
        raise Unreadable(f"{what} is damaged or cut short: {error!s:.200}") from None
