"""Reads binary and text PLY: its vertices and faces, which have no names.

trimesh is not used, because it cannot read a binary file whose faces differ in size, as Blender's do, and it
triangulates concave faces wrongly.
"""

import re
from array import array
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ringd.text import decode

from .faces import Faces, Integers, Label, Unreadable, numbers, require_few

_BODY = re.compile(rb"[\r\n][ \t]*end_header[ \t]*")
_ORDERS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}
_TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"}
_TYPES |= {"float": "f4", "double": "f8"}
_TYPES |= {np.dtype(code).name: code for code in [*_TYPES.values(), "i8", "u8"]}


class Property(NamedTuple):
    name: str
    type: np.dtype[Any]
    length_type: np.dtype[Any] | None = None  # if it is a list


class Column(NamedTuple):
    """Where a property's values start in each record, and how many there are."""

    type: np.dtype[Any]
    offsets: Integers
    lengths: Integers


@dataclass(frozen=True)
class Element:
    name: str
    count: int
    properties: list[Property] = field(default_factory=list)


def read(file: bytes, max_triangles: int) -> Faces:
    if file.startswith((b"\xff\xfe", b"\xfe\xff")):
        file = decode(file).encode()
    end = _BODY.search(file)
    if not end or not file.removeprefix(b"\xef\xbb\xbf").lstrip().lower().startswith(b"ply"):
        raise Unreadable('it should begin with a header, from "ply" to "end_header"')
    elements, binary = _header(decode(file[: end.start()]))
    require_few(sum(element.count for element in elements if element.name == "face"), max_triangles)
    body = file[end.end() :]
    if binary:
        body = body[2 if body.startswith(b"\r\n") and b"\r\n" in file[: end.end()] else 1 :]
    else:  # once parsed, the text is read like a binary file of doubles
        body = numbers(decode(body), "its data").tobytes()

    columns, offset = dict[tuple[str, str], Column](), 0
    for element in elements:
        found, offset = _locate(element, body, offset)
        columns |= {(element.name, name): column for name, column in found.items()}
    faces = columns.get(("face", "vertex_indices")) or columns.get(("face", "vertex_index"))
    if not faces:
        raise Unreadable("it has no triangles, since it has no faces; a cloud of points must be meshed first")
    if any(("vertex", axis) not in columns or (columns["vertex", axis].lengths != 1).any() for axis in "xyz"):
        raise Unreadable("its vertices should have one x, y and z each")
    require_few(int(np.maximum(faces.lengths - 2, 0).sum()), max_triangles)
    vertices = np.column_stack([_values(columns["vertex", axis], body) for axis in "xyz"]).astype(float)
    corners = _values(faces, body).astype(np.int64)
    return Faces(vertices, corners, faces.lengths, np.zeros(len(faces.lengths), np.int64), [Label()])


def _header(text: str) -> tuple[list[Element], bool]:
    """Parse the header. Return the elements, and whether they are binary."""
    elements: list[Element] = []
    order = ""

    def stored(name: str) -> np.dtype[Any]:
        return np.dtype(order + _TYPES[name] if order else "f8")

    for number, line in enumerate(text.splitlines(), 1):
        match line.lower().split():
            case ["format", name, *_] if name in _ORDERS:
                order = _ORDERS[name]
            case ["element", name, count] if count.isdecimal() and len(count) < 16:
                elements.append(Element(name, int(count)))
            case ["property", "list", length, type, name] if elements and {length, type} <= _TYPES.keys():
                elements[-1].properties.append(Property(name, stored(type), stored(length)))
            case ["property", type, name] if elements and type in _TYPES:
                elements[-1].properties.append(Property(name, stored(type)))
            case ["format" | "element" | "property", *_]:
                raise Unreadable(f"line {number} of the header is malformed: {line[:80]!r}")
    return elements, bool(order)


def _locate(element: Element, body: bytes, start: int) -> tuple[dict[str, Column], int]:
    """Find an element's columns in the body, and the offset at which it ends."""
    if not (element.count and element.properties):
        return {}, start
    cut_short = Unreadable(f"it is cut short or damaged: its data does not hold {element.count} of {element.name!r}")

    def walk(records: int) -> tuple[Integers, Integers, int]:
        offsets, lengths, offset = array("q"), array("q"), start
        for _ in range(records):
            for _, type, length_type in element.properties:
                length = 1
                if length_type:
                    fits = offset + length_type.itemsize <= len(body)
                    length = np.frombuffer(body, length_type, 1, offset).item() if fits else -1
                    offset += length_type.itemsize
                if not 0 <= length * type.itemsize <= len(body) - offset:
                    raise cut_short
                offsets.append(offset)
                lengths.append(int(length))
                offset += lengths[-1] * type.itemsize
        return np.reshape(offsets, (records, -1)).T, np.reshape(lengths, (records, -1)).T, offset

    # Most often all records are laid out like the first.
    offsets, lengths, end = walk(1)
    size = end - start
    end = start + size * element.count
    if end <= len(body) and all(
        (np.ndarray(element.count, type, body, int(offset) - type.itemsize, (size,)) == length).all()
        for (_, _, type), (offset,), (length,) in zip(element.properties, offsets, lengths, strict=True)
        if type
    ):
        offsets = offsets + size * np.arange(element.count)
        lengths = np.broadcast_to(lengths, offsets.shape)
    elif any(property.length_type for property in element.properties):
        offsets, lengths, end = walk(element.count)
    else:
        raise cut_short
    columns = zip(element.properties, offsets, lengths, strict=True)
    return {name: Column(type, offset, length) for (name, type, _), offset, length in columns}, end


def _values(column: Column, body: bytes) -> NDArray[Any]:
    """Read a column's values from all records, concatenated."""
    size, lengths = column.type.itemsize, column.lengths
    at_each_byte: NDArray[Any] = np.ndarray(max(len(body) - size + 1, 0), column.type, body, strides=(1,))
    firsts = column.offsets - size * (np.cumsum(lengths) - lengths)
    return np.asarray(at_each_byte[np.repeat(firsts, lengths) + size * np.arange(lengths.sum())])
