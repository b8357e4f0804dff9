"""Reads Wavefront OBJ: its vertices, its faces and their names. Other statements, such as `mtllib`, are ignored."""

import io
import re
from array import array
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ringd.isolation import Unreadable
from ringd.text import decode

from .faces import Faces, Label, require_few

_LABELS = {"usemtl": "material", "g": "group", "o": "object"}
_NO_NAME = "(null)"  # what Blender and Meshlab write for a face without a material
_MAX_INDEX = 2**62
# A comment or a name may end in a backslash without being continued. Many Shift JIS characters end in that byte.
_ENDS_IN_A_BACKSLASH = re.compile(r"#.*|(usemtl|mtllib|g|o)\s.*[^ \t]\\")


def read(file: bytes, max_triangles: int, encoding: str | None = None) -> Faces:
    vertices, corners, sizes, labelled, lines = array("d"), array("q"), array("q"), array("q"), array("q")
    labels, triangles, curved = [Label()], 0, False
    first_user: str | None = None  # the object of the first face since the latest `usemtl`
    inheriting: dict[str, None] = {}
    for number, keyword, rest in _statements(decode(file, encoding)):
        if keyword == "v":
            vertices.extend(_vertex(rest, number))
        elif keyword == "f":
            face = _face(rest, len(vertices) // 3, number)
            corners.extend(face)
            sizes.append(len(face))
            labelled.append(len(labels) - 1)
            lines.append(number)
            triangles += max(len(face) - 2, 0)
            require_few(triangles, max_triangles)
            if first_user is None:
                first_user = labels[-1].object
            elif labels[-1].material and labels[-1].object != first_user:
                inheriting[labels[-1].object] = None
        elif keyword in _LABELS:
            first_user = None if keyword == "usemtl" else first_user
            labels.append(labels[-1]._replace(**{_LABELS[keyword]: "" if rest == _NO_NAME else rest}))
        elif keyword == "surf":
            curved = True
    if curved:
        raise Unreadable("it holds NURBS surfaces, and only triangles and polygons are read; export it as a mesh")
    faces = Faces(np.reshape(vertices, (-1, 3)), np.array(corners), np.array(sizes), np.array(labelled), labels)
    if (missing := faces.corners >= len(faces.vertices)).any():  # checked last, since a face may precede its vertices
        line = np.repeat(lines, faces.sizes)[missing.argmax()]
        vertex = faces.corners[missing.argmax()] + 1
        raise Unreadable(f"line {line}: the face has vertex {vertex}, but the file has only {len(faces.vertices)}")
    return replace(faces, inheriting=tuple(inheriting))


def _statements(text: str) -> Iterator[tuple[int, str, str]]:
    """Yield each statement's last line number, its keyword and the rest of its text. Continued lines are joined."""
    pending: list[str] = []
    for number, line in enumerate(io.StringIO(text.rstrip("\0\x1a") + "\n\n", newline=None), 1):
        line = line.strip()
        if line.endswith("\\") and not _ENDS_IN_A_BACKSLASH.fullmatch(line):
            pending.append(line[:-1])
            continue
        if pending:
            line, pending = " ".join([*pending, line]).strip(), []
        if line:
            keyword, *rest = line.split(None, 1)
            yield number, keyword.lstrip("\ufeff"), rest[0] if rest else ""


def _vertex(text: str, line: int) -> tuple[float, float, float]:
    """Parse a vertex, and ignore any weight or colour after it. Some exporters write a decimal comma."""
    try:
        x, y, z, *_ = text.partition("#")[0].replace(",", ".").split()
        return float(x), float(y), float(z)
    except ValueError:
        raise Unreadable(f"line {line}: a vertex should be three numbers; got {text[:80]!r}") from None


def _face(text: str, vertices: int, line: int) -> list[int]:
    """Parse a face's vertex indices, counted from 0. The file counts from 1, or back from the latest vertex."""
    try:
        indices = [int(corner.partition("/")[0]) for corner in text.partition("#")[0].split()]
    except ValueError:
        raise Unreadable(f"line {line}: a face should be the numbers of its vertices; got {text[:80]!r}") from None
    if not all(index and -vertices <= index < _MAX_INDEX for index in indices):
        raise Unreadable(f"line {line}: vertices count from 1, or back from -1 to -{vertices}; got {text[:80]!r}")
    return [index - 1 if index > 0 else index + vertices for index in indices]
