"""Reads binary glTF 2.0: the triangles of its scene, placed by its nodes. Images are ignored.

A face's object is its node, and its group that node's parent. trimesh is not used, because it renames nodes that
share a name, loses materials' names unless it decodes their images, and reads sparse or compressed vertices as zeros.
"""

import base64
import json
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ringd.isolation import Unreadable
from ringd_kernels.util.arrays import Float64Array

from .faces import Faces, Integers, Label, require_few

Json = dict[str, Any]

_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_TRIANGLES, _STRIP, _FAN = 4, 5, 6
_REVISITS = 10_000  # glTF gives a node one parent, but some exporters give it more
_COMPRESSIONS = {"KHR_draco_mesh_compression", "EXT_meshopt_compression", "KHR_meshopt_compression"}


def read(file: bytes, max_triangles: int, encoding: str | None = None) -> Faces:
    """Read a file. `encoding` is ignored, since glTF is always in UTF-8."""
    try:
        return _Document(file).faces(max_triangles)
    except KeyError as error:
        raise Unreadable(f"it is damaged: {error!s:.80} is missing or unknown") from None
    except (TypeError, ValueError, AttributeError, IndexError, OverflowError, RecursionError) as error:
        raise Unreadable(f"it is damaged: {error!s:.200}") from None


class _Document:
    def __init__(self, file: bytes) -> None:
        if not file.startswith(b"glTF\2\0\0\0"):
            raise Unreadable("it does not begin like binary glTF 2.0; export it as .glb")
        chunks = dict(_chunks(memoryview(file)))
        self._json: Json = json.loads(bytes(chunks[b"JSON"]).rstrip(b"\0"))
        if packed := _COMPRESSIONS.intersection(self._json.get("extensionsRequired", ())):
            raise Unreadable(f"it is compressed with {min(packed)}; export it without compression")
        self._buffers: dict[int, bytes | memoryview] = {0: chunks[b"BIN\0"]} if b"BIN\0" in chunks else {}

    def faces(self, max_triangles: int) -> Faces:
        parts, labels, count = [], [], 0
        for node, placements, label in self._placed():
            for primitive in self._item("meshes", node["mesh"])["primitives"]:
                if primitive.get("mode", _TRIANGLES) < _TRIANGLES or "POSITION" not in primitive["attributes"]:
                    continue  # points and lines, such as SketchUp's edges
                triangles = self._triangles(primitive)
                count += len(triangles) * len(placements)
                require_few(count, max_triangles)
                placed = triangles.reshape(-1, 3) @ placements[:, :3, :3].mT + placements[:, None, :3, 3]
                placed = placed.reshape(len(placements), len(triangles), 3, 3)
                mirrored = np.linalg.det(placements) < 0
                placed[mirrored] = placed[mirrored, :, ::-1]  # so that each face keeps its front
                parts.append(placed.reshape(-1, 3))
                labels.append(label._replace(material=self._material(primitive)))
        labelled = np.repeat(np.arange(len(parts)), np.array([len(part) // 3 for part in parts], int))
        vertices = np.concatenate([np.empty((0, 3)), *parts])
        return Faces(vertices, np.arange(3 * count), np.full(count, 3), labelled, labels)

    def _placed(self) -> Iterator[tuple[Json, Float64Array, Label]]:
        """Yield each node that has a mesh, with a matrix for each copy of it."""
        nodes = self._json.get("nodes", [])
        if self._json.get("scenes"):
            roots = self._item("scenes", self._json.get("scene", 0)).get("nodes", [])
        else:
            roots = sorted(set(range(len(nodes))).difference(*(node.get("children", ()) for node in nodes)))
        pending, visits = [(root, np.eye(4), "") for root in reversed(roots)], 0
        while pending:
            index, outer, group = pending.pop()
            if (visits := visits + 1) > len(nodes) + _REVISITS:
                raise Unreadable(f"it is damaged: node {index} lies inside itself, or inside too many others")
            node = self._item("nodes", index)
            matrix = outer @ _matrix(node)
            if "mesh" in node:
                name = _name(node) or _name(self._item("meshes", node["mesh"]))
                yield node, matrix @ self._copies(node), Label(group=group, object=name)
            pending += [(child, matrix, _name(node) or group) for child in node.get("children", [])[::-1]]

    def _copies(self, node: Json) -> Float64Array:
        given = node.get("extensions", {}).get("EXT_mesh_gpu_instancing", {}).get("attributes", {})
        widths = {"TRANSLATION": 3, "ROTATION": 4, "SCALE": 3}
        columns = {key.lower(): self._accessor(given[key], width) for key, width in widths.items() if key in given}
        copies = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        return np.array([_matrix(copy) for copy in copies or [{}]])

    def _material(self, primitive: Json) -> str:
        if "material" not in primitive:
            return ""
        return _name(self._item("materials", primitive["material"]))

    def _triangles(self, primitive: Json) -> Float64Array:
        vertices = self._accessor(primitive["attributes"]["POSITION"], 3)
        indices = self._accessor(primitive["indices"], 1)[:, 0] if "indices" in primitive else np.arange(len(vertices))
        return np.asarray(vertices[_corners(indices, primitive.get("mode", _TRIANGLES))], float)

    def _accessor(self, index: int, width: int) -> NDArray[Any]:
        accessor = self._item("accessors", index)
        count, type = accessor["count"], np.dtype(_COMPONENTS[accessor["componentType"]])
        if "bufferView" in accessor:
            values = self._array(accessor, count, width, type)
        else:
            values = np.zeros((count, width), type)
        if sparse := accessor.get("sparse"):
            index_type = np.dtype(_COMPONENTS[sparse["indices"]["componentType"]])
            rows = self._array(sparse["indices"], sparse["count"], 1, index_type)[:, 0]
            values = values.copy()
            values[rows] = self._array(sparse["values"], sparse["count"], width, type)
        return np.maximum(values / np.iinfo(type).max, -1) if accessor.get("normalized") else values

    def _array(self, place: Json, count: int, width: int, type: np.dtype[Any]) -> NDArray[Any]:
        view = self._item("bufferViews", place["bufferView"])
        data = self._buffer(view["buffer"])[view.get("byteOffset", 0) :][: view["byteLength"]]
        start, stride = place.get("byteOffset", 0), view.get("byteStride") or width * type.itemsize
        if min(start, stride, count) < 0 or start + (count - 1) * stride + width * type.itemsize > len(data):
            raise Unreadable(f"it is damaged: buffer view {place['bufferView']} does not hold {count} values")
        return np.ndarray((count, width), type, data, start, (stride, type.itemsize))

    def _buffer(self, index: int) -> memoryview:
        if index not in self._buffers:
            uri = self._item("buffers", index)["uri"]
            if not uri.startswith("data:"):
                raise Unreadable(f"its triangles are in another file, {uri!r:.80}; export it as one .glb")
            self._buffers[index] = base64.b64decode(uri.partition(",")[2])
        return memoryview(self._buffers[index])

    def _item(self, kind: str, index: int) -> Json:
        if not 0 <= index < len(self._json.get(kind, ())):
            raise Unreadable(f"it is damaged: there is no {kind}[{index}]")
        item: Json = self._json[kind][index]
        return item


def _chunks(file: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    end, offset = int.from_bytes(file[8:12], "little"), 12
    if end > len(file):
        raise Unreadable(f"it is cut short: it should have {end} bytes, and has {len(file)}")
    while offset + 8 <= end:
        length, kind = struct.unpack_from("<I4s", file, offset)
        yield kind, file[offset + 8 : offset + 8 + length]
        offset += 8 + length


def _name(item: Json) -> str:
    return str(item.get("name") or "").strip()


def _matrix(node: Json) -> Float64Array:
    if "matrix" in node:
        return np.array(node["matrix"], float).reshape(4, 4).T
    quaternion = np.array(node.get("rotation", (0, 0, 0, 1)), float)
    x, y, z, w = quaternion / np.linalg.norm(quaternion)
    turn = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    matrix = np.eye(4)
    matrix[:3, :3] = (np.eye(3) + 2 * w * turn + 2 * turn @ turn) * np.array(node.get("scale", 1), float)
    matrix[:3, 3] = node.get("translation", 0)
    return matrix


def _corners(indices: Integers, mode: int) -> Integers:
    if mode == _STRIP:
        corners = np.column_stack([indices[:-2], indices[1:-1], indices[2:]])
        corners[1::2] = corners[1::2, ::-1]  # every second triangle is stored the other way round
        return corners
    if mode == _FAN:
        return np.column_stack([indices[:1].repeat(len(indices[2:])), indices[1:-1], indices[2:]])
    return indices.reshape(-1, 3)
