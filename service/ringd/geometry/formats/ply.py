"""Reads binary and text PLY: its vertices, its faces, and the layers that I-Simpa puts them on.

trimesh is not used, because it cannot read a binary file whose faces differ in size, as Blender's do, and it
triangulates concave faces wrongly.
"""

import re
from array import array
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ringd.isolation import Unreadable
from ringd.text import decode

from .faces import Faces, Integers, Label, numbers, require_few

_BODY = re.compile(rb"[\r\n][ \t]*end_header[ \t]*")
_PADDING = b"\0\x1a\r\n\t "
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


Columns = dict[tuple[str, str], Column]  # by the names of the element and the property


@dataclass(frozen=True)
class Element:
    name: str
    count: int
    properties: list[Property] = field(default_factory=list)


def read(file: bytes, max_triangles: int, encoding: str | None = None) -> Faces:
    if file.startswith((b"\xff\xfe", b"\xfe\xff")):
        file, encoding = decode(file).encode(), None
    end = _BODY.search(file)
    if not end or not file.removeprefix(b"\xef\xbb\xbf").lstrip().lower().startswith(b"ply"):
        raise Unreadable('it should begin with a header, from "ply" to "end_header"')
    elements, binary = _header(decode(file[: end.start()]))
    require_few(sum(element.count for element in elements if element.name == "face"), max_triangles)
    header, body = file[: end.end()], file[end.end() :]
    elements = [element for element in elements if element.count and element.properties]
    if binary:
        body = body[2 if body.startswith(b"\r\n") and b"\n" in header else 1 :]
        columns = _locate_in_sequence(elements, body, _PADDING)
    else:  # once parsed, the text is read like a binary file of doubles
        text = re.sub("[\0\x1a]", " ", decode(body))
        body = numbers(text, "its data").tobytes()
        widths = np.array([len(line.split()) for line in text.splitlines()], np.int64)
        if np.count_nonzero(widths) == sum(element.count for element in elements):
            columns = _locate_by_line(elements, body, widths, first_line=len(header.splitlines()))
        else:
            columns = _locate_in_sequence(elements, body, b"")

    faces = columns.get(("face", "vertex_indices")) or columns.get(("face", "vertex_index"))
    if not faces:
        raise Unreadable("it has no triangles, since it has no faces; a cloud of points must be meshed first")
    if any(("vertex", axis) not in columns or (columns["vertex", axis].lengths != 1).any() for axis in "xyz"):
        raise Unreadable("its vertices should have one x, y and z each")
    require_few(int(np.maximum(faces.lengths - 2, 0).sum()), max_triangles)
    vertices = np.column_stack([_values(columns["vertex", axis], body) for axis in "xyz"]).astype(float)
    corners = _values(faces, body).astype(np.int64)
    return Faces(vertices, corners, faces.lengths, *_layers(columns, body, len(faces.lengths), encoding))


def _layers(columns: Columns, body: bytes, faces: int, encoding: str | None) -> tuple[Integers, list[Label]]:
    """Return each face's index into the labels, and the labels. A layer without a name is named for its number."""
    layer_ids = columns.get(("face", "layer_id"))
    if not layer_ids:
        return np.zeros(faces, np.int64), [Label()]
    if len(layer_ids.lengths) != faces or (layer_ids.lengths != 1).any():
        raise Unreadable("its faces should have one layer_id each")
    names: dict[int, str] = {}
    if spelled := columns.get(("layer", "layer_name")):
        letters = _values(spelled, body).astype(np.int64).astype(np.uint8)  # a signed char wraps around
        each = np.split(letters, np.cumsum(spelled.lengths)[:-1])
        names = {id: decode(name.tobytes().rstrip(b"\0"), encoding).strip() for id, name in enumerate(each)}
    ids, labelled = np.unique(_values(layer_ids, body).astype(np.int64), return_inverse=True)
    used = [names.get(id) or f"layer {id}" for id in ids.tolist()]
    return labelled, [Label(name, name) for name in used]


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


def _locate_by_line(elements: list[Element], body: bytes, widths: Integers, first_line: int) -> Columns:
    """Find the columns of text that has one record a line, given the number of values on each line.

    Values that the header does not declare, such as a face's colour, are left at the end of their line.
    """
    values, lines, ends = np.frombuffer(body), np.flatnonzero(widths), np.cumsum(widths)
    columns = Columns()
    for element in elements:
        own, lines = lines[: element.count], lines[element.count :]
        at, end = ends[own] - widths[own], ends[own]
        for name, type, length_type in element.properties:
            lengths = np.ones(len(own))
            if length_type:
                lengths, at = values[np.minimum(at, end - 1)], at + 1
            if not (fits := (lengths >= 0) & (at + lengths <= end)).all():
                line = first_line + own[fits.argmin()]
                raise Unreadable(f"line {line} is cut short or damaged: the {element.name!r:.80} lacks {name!r:.80}")
            columns[element.name, name] = Column(type, at * type.itemsize, lengths.astype(np.int64))
            at = at + lengths.astype(np.int64)
    return columns


def _locate_in_sequence(elements: list[Element], body: bytes, padding: bytes) -> Columns:
    """Find the columns of records that follow one another directly. Only `padding` may follow the last."""
    columns, offset = Columns(), 0
    for element in elements:
        found, offset = _locate(element, body, offset)
        columns |= {(element.name, name): column for name, column in found.items()}
    if body[offset:].strip(padding):
        raise Unreadable("it holds more data than its header declares, so faces would be lost; export it again")
    return columns


def _locate(element: Element, body: bytes, start: int) -> tuple[dict[str, Column], int]:
    """Find an element's columns in the body, and the offset at which it ends."""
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
