"""Meshes whose measures are known, and files that hold them."""

import importlib
import json
import struct

import numpy as np
from scipy.spatial.transform import Rotation

from ringd.geometry.mesh import Mesh
from tests.wire import ok

SIDES = "west", "east", "south", "north", "floor", "ceiling"
# A polygon of area 5. A fan from its first corner would cover more.
U_SHAPE = np.array([(0, 0, 0), (3, 0, 0), (3, 2, 0), (2, 2, 0), (2, 1, 0), (1, 1, 0), (1, 2, 0), (0, 2, 0)], float)


def box(size, corner=(0, 0, 0)):
    """Triangles by the name of their side."""
    return dict(zip(SIDES, Mesh.box(size, SIDES).triangles.reshape(6, 2, 3, 3) + corner, strict=True))


def panel(x, y=(0, 1), z=(0, 1)):
    return box((1, y[1] - y[0], z[1] - z[0]), (x, y[0], z[0]))["west"]


def two_rooms():
    """Two rooms, each 1 m wide, 1 m deep and 1 m high, with a door between them."""
    walls = np.concatenate(list(box((2, 1, 1)).values()))
    return {"walls": walls, "partition": panel(1, y=(0, 0.6)), "door": panel(1, y=(0.6, 1))}


def turned(surfaces, degrees):
    matrix = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix()
    return {name: triangles @ matrix.T for name, triangles in surfaces.items()}


def mesh_of(surfaces):
    counts = [len(triangles) for triangles in surfaces.values()]
    numbers = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
    return Mesh(np.concatenate(list(surfaces.values())), numbers, tuple(surfaces))


def obj(surfaces):
    lines = []
    for name, triangles in surfaces.items():
        lines.append(f"usemtl {name}")
        for corners in triangles.tolist():
            lines += [*(f"v {x!r} {y!r} {z!r}" for x, y, z in corners), "f -3 -2 -1"]
    return "\n".join(lines).encode()


def dxf(surfaces):
    tags = [0, "SECTION", 2, "ENTITIES"]
    for name, triangles in surfaces.items():
        for corners in triangles:
            tags += [0, "3DFACE", 8, name]
            for (corner, axis), value in np.ndenumerate(corners):
                tags += [10 * (axis + 1) + corner, float(value)]
    return "".join(f"{tag}\n" for tag in [*tags, 0, "ENDSEC", 0, "EOF"]).encode()


def glb(document, binary=b""):
    text = json.dumps({"asset": {"version": "2.0"}, **document}).encode()
    chunks = [(b"JSON", text + b" " * (-len(text) % 4)), (b"BIN\0", binary)][: 1 + bool(binary)]
    body = b"".join(struct.pack("<I4s", len(data), kind) + data for kind, data in chunks)
    return struct.pack("<4sII", b"glTF", 2, 12 + len(body)) + body


def parse(format, file, naming=None, limit=10_000, encoding=None):
    """Parse a file as the daemon does, but in this process."""
    reader = importlib.import_module(f"ringd.geometry.formats.{format}")
    with np.errstate(all="ignore"):
        triangles, surfaces, names = reader.read(file, limit, encoding).triangles(naming)
    return Mesh(triangles, surfaces, tuple(names))


def areas(mesh):
    return dict(zip(mesh.names, mesh.areas.round(5).tolist(), strict=True))


def upload(http, surfaces, unit="m"):
    return ok(http.post("/v1/meshes", params={"format": "obj", "unit": unit}, content=obj(surfaces)), 201)["id"]
