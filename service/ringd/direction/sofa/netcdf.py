"""Writes the part of netCDF-4 that a SOFA file needs.

libmysofa has an HDF5 parser of its own, which knows only the layout that the netCDF library gives a file. That means
HDF5 1.8's structures, links in the order of their creation, and text of a fixed length that is written just once.
"""

import io
from collections.abc import Mapping
from typing import Any, NamedTuple

import h5py
import numpy as np
from h5py import h5a, h5s, h5t
from numpy.typing import NDArray

_BARE_DIMENSION = "This is a netCDF dimension but not a netCDF variable.{:10d}"


class Variable(NamedTuple):
    dimensions: str  # a letter for each axis
    values: NDArray[Any]  # numbers, which are written as doubles, or single bytes
    attributes: Mapping[str, str] = {}


def netcdf_bytes(attributes: Mapping[str, str], variables: Mapping[str, Variable]) -> bytes:
    sizes = {
        name: size for each in variables.values() for name, size in zip(each.dimensions, each.values.shape, strict=True)
    }
    contents = io.BytesIO()
    with h5py.File(contents, "w", libver=("v108", "v108"), track_order=True) as file:
        _set_texts(file, attributes)
        for name, size in sizes.items():
            file.create_dataset(name, (size,), ">f4", track_order=True).make_scale(_BARE_DIMENSION.format(size))
        for name, (dimensions, values, texts) in variables.items():
            dtype = values.dtype if values.dtype.kind == "S" else np.float64
            dataset = file.create_dataset(name, values.shape, dtype, track_order=True)
            _set_texts(dataset, texts)
            for axis, dimension in zip(dataset.dims, dimensions, strict=True):
                axis.attach_scale(file[dimension])
        for name, variable in variables.items():  # last, since libmysofa reads no structure past the first 32 MiB
            file[name][...] = variable.values
    return contents.getvalue()


def texts_variable(dimensions: str, texts: list[str]) -> Variable:
    """Return a variable with a row of characters for each text."""
    rows = np.array([text.encode(errors="replace") for text in texts])
    return Variable(dimensions, rows.view("S1").reshape(len(texts), -1), {"_Encoding": "utf-8"})


def _set_texts(target: h5py.HLObject, attributes: Mapping[str, str]) -> None:
    for name, text in attributes.items():
        value = np.array(text.encode(errors="replace"))
        kind = h5t.C_S1.copy()
        kind.set_size(value.itemsize)
        h5a.create(target.id, name.encode(), kind, h5s.create(h5s.SCALAR)).write(value, kind)
