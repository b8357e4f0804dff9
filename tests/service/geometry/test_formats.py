"""The readers, on files as programs write them and on damaged ones."""

import base64
import contextlib
import io
import random
import struct
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from ringd.geometry.formats.faces import Oversized, Unreadable
from tests.service.geometry.shapes import U_SHAPE, areas, box, glb, obj, parse

FILES = Path(__file__).with_name("samples")
SQUARE = "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\n"
EXPORT = f"""# A comment
mtllib missing.mtl
o Salle de musique
g Mesh1 Étage
usemtl Béton ciré
{SQUARE}vt 0 0
vn 0 0 1
s off
f 1/1/1 2/1/1 3/1/1 4/1/1
l 1 3
g Mesh2
usemtl Material #25
v 0 0 2.0E+000 1 0 0
f\t-1//1  1//1 \\
  2//1 # a wall
f 1 1 2
"""


def polygon_obj(corners):
    vertices = "".join(f"v {x!r} {y!r} {z!r}\n" for x, y, z in corners.tolist())
    return f"{vertices}f {' '.join(str(number + 1) for number in range(len(corners)))}".encode()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_obj_reads_the_same_however_it_was_saved(encoding, newline):
    mesh = parse("obj", EXPORT.replace("\n", newline).encode(encoding))
    assert areas(mesh) == {"Béton ciré": 1, "Material #25": 1}
    assert mesh.bounds.tolist() == [[0, 0, 0], [1, 1, 2]]


@pytest.mark.parametrize(
    ("naming", "names"),
    [
        (None, ("default", "thing", "part", "paint")),
        ("material", ("default", "paint")),
        ("group", ("default", "part")),
        ("object", ("default", "thing")),
    ],
)
def test_a_surface_is_named_for_its_material_else_its_group_else_its_object(naming, names):
    file = SQUARE + "".join(f"{label}\nf 1 2 3\n" for label in ["", "o thing", "g part", "usemtl paint"])
    assert parse("obj", f"{file}usemtl unused".encode(), naming).names == names


@settings(max_examples=60)
@given(st.integers(0, 2**32), st.integers(4, 30))
def test_any_simple_polygon_keeps_its_area(seed, sides):
    rng = np.random.default_rng(seed)
    angles = (np.arange(sides) + rng.uniform(0, 0.9, sides)) * 2 * np.pi / sides
    star = rng.uniform(0.05, 3, sides) * np.exp(1j * angles)
    corners = Rotation.random(None, rng).apply(np.c_[star.real, star.imag, np.zeros(sides)])[:: rng.choice([1, -1])]
    shoelace = (star.conj() * np.roll(star, -1)).imag.sum() / 2
    assert parse("obj", polygon_obj(corners + 100)).areas[0] == pytest.approx(shoelace)


@pytest.mark.parametrize("first", range(4))
def test_a_dart_is_split_inside_itself(first):
    dart = np.roll([(0, 0, 0), (2, 1, 0), (0, 2, 0), (1, 1, 0)], first, axis=0)
    assert areas(parse("obj", polygon_obj(dart))) == {"default": 1}


def test_a_wall_may_run_in_to_its_window_and_out_again():
    outside, window = [(0, 0), (4, 0), (4, 3), (0, 3), (0, 0)], [(1, 1), (1, 2), (2, 2), (2, 1), (1, 1)]
    assert areas(parse("obj", polygon_obj(np.insert(outside + window, 1, 0, axis=1)))) == {"default": 11}


def test_stray_vertices_and_lines_do_not_stretch_the_bounds():
    mesh = parse("obj", f"{SQUARE}v 900 0 0\nv nan 0 0\nf 1 2 5\nf 1 2 3".encode())
    assert mesh.bounds.tolist() == [[0, 0, 0], [1, 1, 0]]


def text_stl(surfaces):
    lines = []
    for name, triangles in surfaces.items():
        lines.append(f"solid {name}")
        for corners in triangles:
            vertices = (f"   vertex {x:e} {y:e} {z:e}" for x, y, z in corners)
            lines += [" facet normal nan nan nan", "  outer loop", *vertices, "  endloop", " endfacet"]
        lines.append(f"endsolid {name}")
    return "\n".join(lines)


def binary_stl(header=b""):
    triangles = np.concatenate(list(box((1, 2, 3)).values()))
    facets = b"".join(struct.pack("<12x9f2x", *corners.ravel()) for corners in triangles)
    return struct.pack("<80sI", header, len(triangles)) + facets


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_each_solid_of_a_text_stl_is_a_surface(encoding, newline):
    sides = box((1, 2, 3))
    text = text_stl({"Solid façade": sides["west"], "": sides["floor"], "empty": [], "vertex": sides["south"]})
    mesh = parse("stl", text.replace("\n", newline).encode(encoding))
    assert areas(mesh) == {"Solid façade": 6, "default": 2, "vertex": 3}


def test_a_text_stl_may_have_capitals_and_decimal_commas():
    assert parse("stl", text_stl(box((1, 2, 3))).upper().replace(".", ",").encode()).areas.sum() == 22


@pytest.mark.parametrize(
    "file",
    [binary_stl(), binary_stl(b"solid by Revit\n"), binary_stl() + b"\0\0", bytes(84) + binary_stl()[84:]],
    ids=range(4),
)
def test_a_binary_stl_may_begin_like_text_be_padded_or_lack_its_count(file):
    assert areas(parse("stl", file)) == {"default": 22}


def ply(format, faces, newline="\n"):
    header = f"""ply
format {format} 1.0
comment TextureFile bois é.png
element vertex {len(U_SHAPE)}
property float x
property float32 y
property double z
property uchar red
element face {len(faces)}
property short flags
property list uchar uint vertex_indices
element edge 1
property int vertex1
property int vertex2
end_header
"""
    records = [("ffdB", (*vertex, 10)) for vertex in U_SHAPE.tolist()]
    records += [*((f"hB{len(face)}I", (7, len(face), *face)) for face in faces), ("ii", (0, 1))]
    if format == "ascii":
        body = newline.join(" ".join(map(str, values)) for _, values in records).encode()
    else:
        body = b"".join(struct.pack("<>"["big" in format] + code, *values) for code, values in records)
    return header.replace("\n", newline).encode() + body


@pytest.mark.parametrize("format", ["ascii", "binary_little_endian", "binary_big_endian"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("faces", "area"), [([range(8)] * 2, 10), ([(0, 1, 2), range(8), (0, 1, 2, 7)], 14), ([range(8), (0, 1, 2)], 8)]
)
def test_ply_faces_may_be_concave_and_differ_in_size(format, newline, faces, area):
    assert areas(parse("ply", ply(format, faces, newline))) == {"default": area}


LAYERS = (FILES / "layers.ply").read_bytes()


@pytest.mark.parametrize(
    "file",
    [
        LAYERS,
        LAYERS.replace(b"\n", b"\r\n"),
        LAYERS.replace(b" 1\n", b" 1 255 0 0\n"),
        LAYERS.replace(b" 2.5\n", b" 2.5 0 0 1\n\n"),
        LAYERS.replace(b" 1\n", b"\n1\n"),
    ],
    ids=["plain", "CRLF", "undeclared colours", "undeclared normals", "wrapped"],
)
def test_ply_layers_are_surfaces(file):
    assert areas(parse("ply", file)) == {"floor": 12, "walls": 47}


def test_a_binary_ply_header_may_end_in_crlf_alone():
    assert areas(parse("ply", (FILES / "crlf-last-line.ply").read_bytes())) == {"default": 59}


@pytest.mark.parametrize(
    ("file", "words"),
    [
        (LAYERS.replace(b"4 4 5 6 7 1", b"4 4 5 6"), "line 22 is cut short"),
        (ply("ascii", [(0, 1, 2)] * 3).replace(b"face 3", b"face 2"), "more data than its header"),
        (ply("binary_big_endian", [(0, 1, 2)] * 3).replace(b"face 3", b"face 2"), "more data than its header"),
    ],
    ids=range(3),
)
def test_a_ply_that_would_lose_faces_is_rejected(file, words):
    with pytest.raises(Unreadable, match=words):
        parse("ply", file)


def test_a_name_that_ends_in_a_backslash_does_not_swallow_a_vertex():
    file = (FILES / "shift-jis.obj").read_bytes()
    assert areas(parse("obj", file, encoding="shift_jis")) == {"壁表": 59}
    assert parse("obj", file).areas.tolist() == [59]


@pytest.mark.parametrize("way", [1, -1])
def test_a_polygon_keeps_its_front(way):
    a, b, c = parse("obj", polygon_obj(U_SHAPE[::way])).triangles.transpose(1, 0, 2)
    assert (np.cross(b - a, c - a)[:, 2] * way > 0).all()


@pytest.mark.parametrize("scale", [1, -1])
def test_a_glb_strip_keeps_its_front_when_mirrored(scale):
    a, b, c = parse("glb", scene(nodes=[{"mesh": 0, "scale": [scale, 1, 1]}])).triangles.transpose(1, 0, 2)
    assert (np.cross(b - a, c - a)[:, 2] > 0).all()


CORNERS = np.array([(0, 0, 0), (1, 0, 0), (0, 1, 0), (1, 1, 0)], "<f4")


def scene(primitive=(), accessor=(), binary=None, **parts):
    """A unit square as a strip, unless `parts` replace some of it."""
    binary = CORNERS.tobytes() if binary is None else binary
    document = {
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "mode": 5, **dict(primitive)}]}],
        "accessors": [{"bufferView": 0, "componentType": 5126, "count": 4, "type": "VEC3", **dict(accessor)}],
        "bufferViews": [{"buffer": 0, "byteLength": 48}],
        "buffers": [{"byteLength": len(binary)}],
    }
    return glb(document | parts, binary)


def test_glb_nodes_place_their_meshes():
    quarter_turn = [0, 0, 0.5**0.5, 0.5**0.5]
    nodes = [
        {
            "name": "Floor 1",
            "translation": [10, 0, 0],
            "rotation": quarter_turn,
            "scale": [2, 3, 1],
            "children": [1, 2],
        },
        {"name": "Slab", "mesh": 0},
        {"name": "Slab", "mesh": 0, "matrix": [-1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 5, 1]},
        {"name": "In no scene", "mesh": 0},
    ]
    textured = {"name": "Chêne", "pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}}
    file = scene({"material": 0}, nodes=nodes, materials=[textured], images=[{"uri": "oak.png"}])
    np.testing.assert_allclose(parse("glb", file).bounds, [[7, -2, 0], [10, 2, 5]], atol=1e-12)
    for naming, name in (None, "Chêne"), ("group", "Floor 1"), ("object", "Slab"):
        assert areas(parse("glb", file, naming)) == {name: 12}


def views(*lengths):
    return [{"buffer": 0, "byteOffset": sum(lengths[:n]), "byteLength": length} for n, length in enumerate(lengths)]


GLB_FORMS = {
    "interleaved": scene(
        accessor={"byteOffset": 12},
        binary=np.hstack([CORNERS + 9, CORNERS]).tobytes(),
        bufferViews=[{"buffer": 0, "byteLength": 96, "byteStride": 24}],
    ),
    "quantised": scene(
        accessor={"componentType": 5121, "normalized": True}, binary=(CORNERS * 255).astype("u1").tobytes()
    ),
    "fan": scene({"mode": 6}, binary=CORNERS[[0, 1, 3, 2]].tobytes()),
    "sparse": scene(
        accessor={
            "sparse": {"count": 1, "indices": {"bufferView": 2, "componentType": 5125}, "values": {"bufferView": 1}}
        },
        binary=np.insert(CORNERS, 3, 9, axis=0).tobytes() + struct.pack("<I", 3),
        bufferViews=views(48, 12, 4),
    ),
    "data": scene(binary=b"", buffers=[{"uri": f"data:;base64,{base64.b64encode(CORNERS).decode()}"}]),
    "no scene": scene(scenes=[], nodes=[{"mesh": 0}, {"children": [0]}]),
    "edges": scene(meshes=[{"primitives": [{"attributes": {"POSITION": 0}, "mode": mode} for mode in (1, 5)]}]),
}


@pytest.mark.parametrize("form", GLB_FORMS)
def test_glb_has_many_ways_to_store_a_square(form):
    mesh = parse("glb", GLB_FORMS[form])
    assert areas(mesh) == {"default": 1} and mesh.bounds.tolist() == [[0, 0, 0], [1, 1, 0]]


def test_glb_instances_are_all_placed():
    node = {"mesh": 0, "extensions": {"EXT_mesh_gpu_instancing": {"attributes": {"TRANSLATION": 0}}}}
    mesh = parse("glb", scene(nodes=[node]))
    assert areas(mesh) == {"default": 4} and mesh.bounds.tolist() == [[0, 0, 0], [2, 2, 0]]


def test_glb_never_opens_another_file(tmp_path):
    (tmp_path / "square.bin").write_bytes(CORNERS.tobytes())
    for uri in str(tmp_path / "square.bin"), (tmp_path / "square.bin").as_uri():
        with pytest.raises(Unreadable, match="in another file"):
            parse("glb", scene(binary=b"", buffers=[{"uri": uri}]))


@pytest.mark.parametrize("format", ["obj", "stl", "ply", "glb"])
def test_what_trimesh_writes_is_read_back(format):
    trimesh = pytest.importorskip("trimesh")
    ball, file = trimesh.creation.icosphere(2), io.BytesIO()
    ball.export(file, format)
    np.testing.assert_allclose(parse(format, file.getvalue()).triangles, ball.triangles, atol=1e-6)


@pytest.mark.parametrize(
    ("format", "file", "words"),
    [
        ("obj", SQUARE.encode(), "no triangles"),
        ("obj", f"{SQUARE}f 1 1 2".encode(), "no triangles with any area"),
        ("obj", f"{SQUARE}f 1 2 9".encode(), "line 5: the face has vertex 9"),
        ("obj", f"{SQUARE}f 0 1 2".encode(), "line 5: vertices count from 1"),
        ("obj", b"v 1 2", "line 1: a vertex should be three numbers"),
        ("obj", f"{SQUARE}v 0 0 inf\nf 1 2 5".encode(), "should be finite"),
        ("obj", b"surf 0 1 0 1 1 2 3 4", "NURBS"),
        ("stl", bytes(84), "no triangles"),
        ("stl", b"solid\nendsolid\n", "no triangles"),
        ("stl", binary_stl(b"solid")[:-10], "cut short"),
        ("stl", text_stl(box((1, 1, 1))).encode()[:-200], "cut short"),
        ("stl", obj(box((1, 1, 1))), "neither binary STL"),
        ("ply", ply("ascii", []), "cloud of points"),
        ("ply", ply("binary_little_endian", [range(8)])[:-20], "cut short"),
        ("ply", ply("ascii", [(0, 1, 8)]), "not among the file's 8"),
        ("glb", b'{"asset": {}}', "export it as .glb"),
        ("glb", scene()[:-4], "cut short"),
        ("glb", scene(extensionsRequired=["KHR_draco_mesh_compression"]), "without compression"),
        ("glb", scene(nodes=[{"children": [0]}]), "inside itself"),
        ("glb", scene(accessor={"count": 5}), "does not hold 5 values"),
        ("glb", scene(nodes=[{}]), "no triangles"),
    ],
    ids=lambda value: "file" if isinstance(value, bytes) else None,
)
def test_a_bad_file_is_rejected_with_its_cause(format, file, words):
    with pytest.raises(Unreadable, match=words):
        parse(format, file)


SAMPLES = [
    ("obj", EXPORT.encode()),
    ("obj", polygon_obj(U_SHAPE)),
    ("stl", text_stl(box((1, 2, 3))).encode()),
    ("stl", binary_stl()),
    ("ply", ply("ascii", [range(8), (0, 1, 2)])),
    ("ply", ply("binary_little_endian", [range(8), (0, 1, 2)])),
    ("glb", GLB_FORMS["sparse"]),
]
each_sample = pytest.mark.parametrize(("format", "file"), SAMPLES, ids=[format for format, _ in SAMPLES])


@each_sample
def test_too_many_triangles_are_rejected(format, file):
    count = len(parse(format, file).triangles)
    assert len(parse(format, file, limit=count).triangles) == count
    with pytest.raises(Oversized):
        parse(format, file, limit=count - 1)


@pytest.mark.slow
@each_sample
def test_a_mangled_file_gives_a_valid_mesh_or_a_reason(format, file):
    rng, read = random.Random(7), 0
    splinters = [
        b"",
        *b"- 0 9 . / \\ # nan 1e999 99999999999999999999 \0 \xff \xef\xbb\xbf".split(),
        b" ",
        b"\n",
        b"\nf ",
    ]
    for _ in range(1500):
        mangled = bytearray(file)
        for _ in range(rng.randint(1, 3)):
            start, other = rng.randrange(len(file)), rng.randrange(len(file))
            piece = rng.choice([*splinters, rng.randbytes(2), file[other : other + 12]])
            mangled[start : start + rng.choice([len(piece), len(piece), 0, 5])] = piece
        with contextlib.suppress(Unreadable):
            mesh = parse(format, bytes(mangled))
            assert np.isfinite(mesh.triangles).all() and mesh.areas.sum() > 0
            assert mesh.describe("id").model_dump_json() and all(mesh.names)
            read += 1
    assert 0 < read < 1500
