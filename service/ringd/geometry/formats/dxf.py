"""Reads ASCII DXF: the faces in its model space, with blocks placed. A face's layer is its surface.

Lines and annotations have no area, and are ignored. Any other entity that cannot be read as faces is an error, since
it may be a wall.
"""

import io
import itertools
import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from ezdxf.document import Drawing
from ezdxf.lldxf.const import VTX_SPLINE_FRAME_CONTROL_POINT, DXFError
from ezdxf.lldxf.encoding import decode_dxf_unicode, decode_mif_to_unicode
from ezdxf.lldxf.tagger import ascii_tags_loader, tag_compiler
from ezdxf.lldxf.tags import Tags, group_tags
from ezdxf.lldxf.types import DXFVertex
from ezdxf.lldxf.validator import dxf_info
from ezdxf.math import Vec3
from ezdxf.path import make_path
from ezdxf.xclip import XClip

from ringd.isolation import Unreadable
from ringd.text import decode
from ringd_kernels.util.arrays import Float64Array

from .faces import Faces, Integers, Label, require_few

logging.getLogger("ezdxf").setLevel(logging.CRITICAL)

Entity = Any  # ezdxf looks up an entity's attributes at run time
Polygon = Sequence[Vec3]

_INHERIT = "0"  # an entity on this layer takes the layer of the insert that places it
_CURVES = {"LINE", "ARC", "CIRCLE", "LWPOLYLINE", "POLYLINE"}
_NO_AREA = {
    "ACAD_TABLE", "ARC_DIMENSION", "ATTDEF", "ATTRIB", "DGNUNDERLAY", "DIMENSION", "DWFUNDERLAY", "ELLIPSE", "HATCH",
    "HELIX", "IMAGE", "LARGE_RADIAL_DIMENSION", "LEADER", "LIGHT", "MLEADER", "MLINE", "MPOLYGON", "MTEXT",
    "MULTILEADER", "OLE2FRAME", "OLEFRAME", "PDFUNDERLAY", "POINT", "RAY", "SECTIONOBJECT", "SHAPE", "SPLINE", "TEXT",
    "TOLERANCE", "VIEWPORT", "WIPEOUT", "XLINE",
}  # fmt: skip
_ELEVATION = 38  # a group code
_SEGMENTS = 16  # for each quarter of a circle
_KINDS_SHOWN = 5


class Part(NamedTuple):
    """Faces that share a layer and a block."""

    layer: str
    block: str
    points: Float64Array  # the corners of all faces, concatenated
    sizes: Integers

    @property
    def triangles(self) -> int:
        return len(self.points) - 2 * len(self.sizes)

    def transformed(self, matrix: Float64Array) -> "Part":
        """Apply a matrix that multiplies row vectors. A mirrored face keeps its front."""
        order = -1 if np.linalg.det(matrix) < 0 else 1
        return self._replace(points=(self.points @ matrix[:3, :3] + matrix[3, :3])[::order], sizes=self.sizes[::order])


class _NoFaces(Exception):
    """An entity has an area, but cannot be read as faces. The message says what it is."""


def read(file: bytes, max_triangles: int, encoding: str | None = None) -> Faces:
    if file.startswith(b"AutoCAD Binary DXF"):
        raise Unreadable("it is binary DXF; save it as ASCII DXF")
    if file.startswith(b"AC10"):
        raise Unreadable("it is a DWG file; save it as ASCII DXF")
    try:
        text = io.StringIO(decode(file, encoding, legacy=_code_page(file)).lstrip(), newline=None)
        entities = map(_elevated, group_tags(tag_compiler(ascii_tags_loader(text))))
        return _Reader(Drawing.from_tags(itertools.chain.from_iterable(entities)), max_triangles).faces()
    except UnicodeError:
        raise
    except (DXFError, ArithmeticError, AssertionError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise Unreadable(f"it is cut short or damaged: {str(error).strip():.200}") from None
    except StopIteration:
        raise Unreadable("it is cut short") from None
    except RecursionError:
        raise Unreadable("a block lies inside itself, or inside too many others") from None


def _code_page(file: bytes) -> str:
    """Return the encoding that the header declares, which files from before 2007 use instead of UTF-8."""
    return dxf_info(io.StringIO(decode(file).lstrip(), newline=None)).encoding


def _elevated(tags: Tags) -> Tags:
    """Move a line's elevation into its points, which ezdxf does only for other entities.

    Files from before R12 give points in two dimensions, and their height under a group code of its own.
    """
    if tags.dxftype() in ("LINE", "POLYLINE") and (height := tags.get_first_value(_ELEVATION, 0)):
        for code in (10, 11) if tags.dxftype() == "LINE" else (10,):
            x, y, z = Vec3(tags.get_first_value(code, (0, 0)))
            tags.set_first(DXFVertex(code, (x, y, z or height)))
    return tags


class _Reader:
    def __init__(self, drawing: Drawing, max_triangles: int) -> None:
        self._drawing, self._max_triangles = drawing, max_triangles
        self._spellings = {layer.dxf.name.lower(): layer.dxf.name for layer in drawing.layers}
        self._blocks: dict[str, list[Part]] = {}
        self._unread: Counter[tuple[str, str]] = Counter()  # by kind and layer

    def faces(self) -> Faces:
        parts = self._parts(self._drawing.modelspace(), "")
        if self._unread:
            kinds = self._unread.most_common(_KINDS_SHOWN)
            found = ", ".join(f"{count} {kind:.80} on layer {self._name(at)!r:.80}" for (kind, at), count in kinds)
            raise Unreadable(
                f"it holds entities that are not faces: {found}; convert them to meshes without smoothing, or delete "
                "them, or export the model as OBJ or STL"
            )
        if not parts:
            raise Unreadable("it has no triangles: its model space holds no faces, meshes or lines with a thickness")
        names = [self._name(part.layer) for part in parts]
        labels = [Label(name, name, _unescaped(part.block)) for name, part in zip(names, parts, strict=True)]
        whole = _joined(parts)
        labelled = np.repeat(np.arange(len(parts)), [len(part.sizes) for part in parts])
        return Faces(whole.points, np.arange(len(whole.points)), whole.sizes, labelled, labels)

    def _name(self, layer: str) -> str:
        """Return one spelling for each layer, since DXF ignores the case of its name."""
        return _unescaped(self._spellings.setdefault(layer.lower(), layer)).strip()

    def _parts(self, entities: Entity, block: str) -> list[Part]:
        """Read the model space or a block, in its own coordinates."""
        groups, triangles = defaultdict[tuple[str, str], list[Part]](list), 0
        for entity in entities:
            try:
                for part in self._parts_of(entity, block):
                    groups[part.layer, part.block].append(part)
                    triangles += part.triangles
                    require_few(triangles, self._max_triangles)
            except _NoFaces as kind:
                self._unread[str(kind), _layer(entity)] += 1
        return [_joined(parts) for parts in groups.values()]

    def _parts_of(self, entity: Entity, block: str) -> Iterator[Part]:
        if entity.dxf.is_supported("invisible") and entity.dxf.invisible:  # such as a dynamic block's other states
            return
        if entity.dxftype() == "INSERT":
            yield from self._placed(entity)
            return
        for layer, polygon in _layered_polygons(entity):
            if len(polygon) > 2:
                yield Part(layer, block, np.array([corner.xyz for corner in polygon]), np.array([len(polygon)]))

    def _placed(self, insert: Entity) -> Iterator[Part]:
        name, definition = insert.dxf.name, insert.block()
        if definition is None or definition.block.is_xref:
            raise _NoFaces(f"INSERT of the missing or external block {name!r}")
        if name not in self._blocks:
            self._blocks[name] = self._parts(definition, name)
        if not (parts := self._blocks[name]):
            return
        if XClip(insert).is_clipping_enabled:
            raise _NoFaces("clipped INSERT")
        require_few(insert.mcount * sum(part.triangles for part in parts), self._max_triangles)
        for copy in insert.multi_insert() if insert.mcount > 1 else [insert]:
            matrix = np.array(list(copy.matrix44().rows()))
            for part in parts:
                layer = insert.dxf.layer if part.layer == _INHERIT else part.layer
                yield part.transformed(matrix)._replace(layer=layer)


def _unescaped(name: str) -> str:
    """Decode the escapes that stand for characters outside the file's code page."""
    return decode_mif_to_unicode(decode_dxf_unicode(name))


def _joined(parts: list[Part]) -> Part:
    points, sizes = np.concatenate([part.points for part in parts]), np.concatenate([part.sizes for part in parts])
    return parts[0]._replace(points=points, sizes=sizes)


def _layer(entity: Entity) -> str:
    return str(entity.dxf.layer if entity.dxf.is_supported("layer") else entity.graphic_properties().get("layer", ""))


def _layered_polygons(entity: Entity) -> Iterator[tuple[str, Polygon]]:
    """Yield an entity's faces with their layers. Each face of a polyface mesh may have a layer of its own."""
    layer = _layer(entity)
    if entity.dxftype() == "POLYLINE" and entity.is_poly_face_mesh:
        for face in entity.indexed_faces()[1]:
            own = face.face_record.dxf.layer
            yield layer if own == _INHERIT else own, list(face.points())
    else:
        yield from ((layer, polygon) for polygon in _polygons(entity))


def _polygons(entity: Entity) -> list[Polygon]:
    match kind := entity.dxftype():
        case "3DFACE":
            return [entity.wcs_vertices()]
        case "SOLID" | "TRACE":
            entity.dxf.vtx3 = entity.dxf.get("vtx3", entity.dxf.vtx2)  # a triangle may leave it out
            return _prism(entity.wcs_vertices(), _extrusion(entity))
        case "MESH":
            if entity.dxf.subdivision_levels:
                raise _NoFaces("smoothed MESH")
            vertices = Vec3.list(entity.vertices)
            return [[vertices[index] for index in face] for face in entity.faces]
        case "POLYLINE" if entity.is_polygon_mesh:
            return _grid(entity)
    if kind in _CURVES:
        return _extruded(entity)
    if kind in _NO_AREA:
        return []
    raise _NoFaces(kind)


def _grid(mesh: Entity) -> list[Polygon]:
    """Return the quads of a polygon mesh, which may be closed in either direction."""
    m, n, points = mesh.dxf.m_count, mesh.dxf.n_count, list(mesh.points())
    if len(points) != m * n:
        raise _NoFaces("smoothed or incomplete polygon mesh")
    rows = itertools.pairwise([*range(m), 0] if mesh.is_m_closed else range(m))
    columns = itertools.pairwise([*range(n), 0] if mesh.is_n_closed else range(n))
    return [
        [points[a * n + c], points[a * n + d], points[b * n + d], points[b * n + c]]
        for (a, b), (c, d) in itertools.product(rows, columns)
    ]


def _extruded(curve: Entity) -> list[Polygon]:
    """Return the wall that a curve with a thickness stands for. A circle makes a closed cylinder, as CAD draws it."""
    if not curve.dxf.thickness:
        return []
    if getattr(curve, "has_width", False):
        raise _NoFaces(f"{curve.dxftype()} with both a width and a thickness")
    if curve.dxftype() == "POLYLINE":  # one that is fitted to a spline also lists the spline's frame
        curve.vertices[:] = [each for each in curve.vertices if not each.dxf.flags & VTX_SPLINE_FRAME_CONTROL_POINT]
    points = list(make_path(curve).flattening(distance=np.inf, segments=_SEGMENTS))
    return _prism(points[:-1], _extrusion(curve)) if curve.dxftype() == "CIRCLE" else _sides(points, _extrusion(curve))


def _extrusion(entity: Entity) -> Vec3:
    return Vec3(entity.dxf.extrusion).normalize() * float(entity.dxf.thickness)


def _sides(points: Polygon, up: Vec3) -> list[Polygon]:
    return [[a, b, b + up, a + up] for a, b in itertools.pairwise(points)]


def _prism(base: Polygon, up: Vec3) -> list[Polygon]:
    if up.is_null:
        return [base]
    return [base[::-1], [corner + up for corner in base], *_sides([*base, base[0]], up)]
