"""The polygons that a reader finds in a file, and their conversion to named triangles."""

import re
from dataclasses import dataclass
from typing import NamedTuple

import mapbox_earcut
import numpy as np
from numpy.typing import NDArray

from ringd.isolation import Oversized, Unreadable
from ringd_kernels.util.arrays import Float64Array

Integers = NDArray[np.int64]

UNNAMED = "default"
_NAME_LENGTH = 256
_FARTHEST = 1e12  # in the file's unit
_SLIVER = 1e-12  # a triangle's height over its length, below which it is a line


class Label(NamedTuple):
    """The names that a file gives a face. A name that it does not give is empty."""

    material: str = ""
    group: str = ""
    object: str = ""

    def name(self, naming: str | None) -> str:
        name: str = getattr(self, naming) if naming else self.material or self.group or self.object
        return name.encode(errors="replace").decode()[:_NAME_LENGTH] or UNNAMED


@dataclass(frozen=True)
class Faces:
    vertices: Float64Array  # (vertex, axis)
    corners: Integers  # the vertex indices of all faces, concatenated
    sizes: Integers  # the number of corners of each face
    labelled: Integers  # each face's index into `labels`
    labels: list[Label]
    inheriting: tuple[str, ...] = ()  # the objects that set no material, and so keep that of an earlier object

    def other_names(self, naming: str | None) -> dict[str, list[str]]:
        """Return the surfaces' names under each other `naming`, and the objects that `naming` merges by inheritance."""
        used = [self.labels[label] for label in np.unique(self.labelled)]
        names = {kind: list(dict.fromkeys(label.name(kind) for label in used)) for kind in Label._fields}
        names["inheriting"] = [] if naming else [Label(object=name).name("object") for name in self.inheriting]
        return {kind: found for kind, found in names.items() if kind != naming and found not in ([], [UNNAMED])}

    def triangles(self, naming: str | None) -> tuple[Float64Array, NDArray[np.int32], list[str]]:
        """Return the faces as triangles in the file's order, the surface of each, and the surfaces' names."""
        if len(self.corners) and not 0 <= self.corners.min() <= self.corners.max() < len(self.vertices):
            raise Unreadable(f"a face has a vertex that is not among the file's {len(self.vertices)}")
        points = self.vertices[self.corners]
        if not (valid := np.abs(points) < _FARTHEST).all():
            vertex = points[valid.all(axis=1).argmin()].tolist()
            raise Unreadable(f"a vertex lies at {vertex}, and should be finite and within {_FARTHEST:g} of the origin")
        corners, faces = _triangulate(points, self.sizes)
        triangles = points[corners]
        a, b = triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]
        real = np.linalg.norm(np.cross(a, b), axis=1) > _SLIVER * ((a * a + b * b).sum(axis=1) + _SLIVER)
        if not real.any():
            raise Unreadable("it has no triangles" + (" with any area" if len(real) else ""))
        # A degenerate triangle still counts, but is moved onto a neighbour so that it cannot stretch the bounds.
        neighbours = np.maximum.accumulate(np.where(real, np.arange(len(real)), real.argmax()))
        triangles[~real] = triangles[neighbours[~real], :1]
        labelled = self.labelled[faces]
        names, surfaces = dict[str, int](), np.zeros(len(self.labels), np.int32)
        for label in np.unique(labelled):
            surfaces[label] = names.setdefault(self.labels[label].name(naming), len(names))
        return triangles, surfaces[labelled], list(names)


def require_few(triangles: int, limit: int) -> None:
    if triangles > limit:
        raise Oversized(f"it has more than {limit} triangles, the limit; export it without furniture and fine detail")


def numbers(text: str, subject: str) -> Float64Array:
    """Parse all the numbers in `text`. Some exporters write their locale's decimal comma."""
    words = re.finditer(r"[^\s\0\x1a]+", text.replace(",", "."))
    try:
        return np.fromiter((float(word[0]) for word in words), float)
    except ValueError as error:
        raise Unreadable(f"{subject} should be numbers: {error!s:.120}") from None


def _triangulate(points: Float64Array, sizes: Integers) -> tuple[Integers, Integers]:
    """Return each triangle's corners as indices into `points`, and the face that it came from."""
    starts = np.cumsum(sizes) - sizes
    threes, fours = np.flatnonzero(sizes == 3), np.flatnonzero(sizes == 4)
    corners = [starts[threes, None] + np.arange(3), _split_quads(points, starts[fours, None] + np.arange(4))]
    faces = [threes, np.repeat(fours, 2)]
    for face in np.flatnonzero(sizes > 4):
        corners.append(starts[face] + clip_ears(points[starts[face] : starts[face] + sizes[face]]))
        faces.append(np.full(len(corners[-1]), face))
    order = np.argsort(np.concatenate(faces), kind="stable")
    return np.concatenate(corners)[order], np.concatenate(faces)[order]


def _split_quads(points: Float64Array, quads: Integers) -> Integers:
    """Split each quad along its first diagonal, or along the other if the first lies outside a concave quad."""
    a, b, c, d = points[quads].transpose(1, 0, 2)
    folded = (np.cross(b - a, c - a) * np.cross(c - a, d - a)).sum(axis=1) <= 0
    return np.where(folded[:, None], quads[:, [1, 2, 3, 1, 3, 0]], quads[:, [0, 1, 2, 0, 2, 3]]).reshape(-1, 3)


def clip_ears(polygon: Float64Array) -> Integers:
    """Split a polygon into triangles that face the same way as it does."""
    polygon = polygon - polygon[0]
    normal = np.cross(polygon[:-1], polygon[1:]).sum(axis=0)
    flat = np.ascontiguousarray(np.delete(polygon, np.abs(normal).argmax(), axis=1))
    ears = mapbox_earcut.triangulate_float64(flat, np.array([len(flat)], np.uint32)).astype(np.int64).reshape(-1, 3)
    a, b, c = polygon[ears].transpose(1, 0, 2)
    return ears if np.cross(b - a, c - a).sum(axis=0) @ normal >= 0 else ears[:, ::-1]
