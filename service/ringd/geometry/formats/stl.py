"""Reads binary and text STL. Only text has names: each `solid` is an object."""

import re

import numpy as np

from ringd.isolation import Unreadable
from ringd.text import decode

from .faces import Faces, Label, numbers, require_few

_HEADER = 84
_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("colour", "<u2")])
_SOLID = re.compile(r"(?:\A|[\r\n])[ \t]*solid\b([^\r\n]*)", re.IGNORECASE)
_END = re.compile(r"\bend[ \t]?solid", re.IGNORECASE)
_LOOP = re.compile(r"\bouter\s+loop(.*?)(?:end[ \t]?loop|\Z)", re.DOTALL)


def read(file: bytes, max_triangles: int, encoding: str | None = None) -> Faces:
    """Read either form, telling them apart by the file's length.

    Some binary files also begin with "solid". But text, read as binary, claims far more facets than the file holds.
    """
    # A writer that streams its facets leaves their count at zero.
    count = int.from_bytes(file[_HEADER - 4 : _HEADER], "little") or max(len(file) - _HEADER, 0) // _FACET.itemsize
    spare = len(file) - _HEADER - count * _FACET.itemsize
    utf16 = file.startswith((b"\xff\xfe", b"\xfe\xff"))
    if spare == 0 or (spare > 0 and not utf16):
        require_few(count, max_triangles)
        vertices = np.frombuffer(file, _FACET, count, _HEADER)["corners"].reshape(-1, 3).astype(float)
        return Faces(vertices, np.arange(3 * count), np.full(count, 3), np.zeros(count, np.int64), [Label()])
    if len(file) >= _HEADER and b"\0" in file.rstrip(b"\0") and not utf16:
        raise Unreadable(f"it is cut short, or of another format: its {count} triangles lack {-spare} bytes")
    return _read_text(decode(file, encoding), max_triangles)


def _read_text(text: str, max_triangles: int) -> Faces:
    _, *solids = _SOLID.split(text)
    if not solids:
        raise Unreadable('it has no triangles: it is neither binary STL, nor text with a "solid"')
    vertices, sizes, counts = [], [], []
    for body in solids[1::2]:
        facets, *rest = _END.split(body, maxsplit=1)
        if not rest:
            raise Unreadable('it is cut short: a solid has no "endsolid"')
        loops = _LOOP.findall(facets.lower())
        sizes += [loop.count("vertex") for loop in loops]
        counts.append(len(loops))
        require_few(len(sizes), max_triangles)
        vertices.append(numbers(" ".join(loops).replace("vertex", " "), "a vertex"))
    coordinates = np.concatenate(vertices)
    if len(coordinates) != 3 * sum(sizes):
        raise Unreadable(f"a vertex should be three numbers, but {sum(sizes)} vertices have {len(coordinates)}")
    labels = [Label(object=name.strip()) for name in solids[::2]]
    labelled = np.repeat(np.arange(len(labels)), counts)
    return Faces(coordinates.reshape(-1, 3), np.arange(sum(sizes)), np.array(sizes, np.int64), labelled, labels)
