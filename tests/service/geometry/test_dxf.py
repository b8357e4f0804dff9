"""DXF drawings whose areas and bounds are known."""

import io
import math

import ezdxf
import numpy as np
import pytest
from ezdxf.render import forms

from ringd.geometry.formats.faces import Oversized, Unreadable
from tests.service.geometry.shapes import areas, parse

SQUARE = [(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)]
TAGS = "0 SECTION 2 ENTITIES 0 3DFACE 8 {} 10 0 20 0 30 0 11 2 21 0 31 0 12 0 22 1 32 0 0 ENDSEC 0 EOF "
BARE = TAGS.replace(" ", "\n")


def saved(drawing):
    text = io.StringIO()
    drawing.write(text)
    return drawing.encode(text.getvalue())


def on(layer, **more):
    return {"dxfattribs": {"layer": layer, **more}}


def test_each_kind_of_face_lies_on_its_layer():
    drawing = ezdxf.new()
    space = drawing.modelspace()
    space.add_3dface(SQUARE, **on("Faces"))
    space.add_3dface(SQUARE[:3], **on("FACES"))
    space.add_solid([(0, 0), (2, 0), (0, 1), (2, 1)], **on("slab", thickness=1))
    forms.cube().render_polyface(space, **on("polyface"))
    forms.cube().scale_uniform(2).render_mesh(space, **on("mesh"))
    tube = space.add_polymesh((4, 2), **on("tube"))
    for m, (x, y, _) in enumerate(SQUARE):
        for n in range(2):
            tube.set_mesh_vertex((m, n), (x, y, 3 * n))
    tube.close(m_close=True)
    space.add_line((0, 0), (3, 4), **on("line", thickness=2))
    space.add_lwpolyline([corner[:2] for corner in SQUARE], close=True, **on("outline", thickness=2.5))
    space.add_circle((0, 0), 1, **on("column", thickness=2))
    space.add_line((0, 0), (90, 0))
    space.add_text("Plan")
    drawing.paperspace().add_3dface(SQUARE)
    expected = {"Faces": 1.5, "slab": 10, "polyface": 6, "mesh": 24, "tube": 12, "line": 10, "outline": 10}
    assert areas(parse("dxf", saved(drawing))) == expected | {"column": pytest.approx(6 * math.pi, rel=0.003)}


def test_inserts_place_their_blocks_and_lend_their_layer():
    drawing = ezdxf.new()
    panel = drawing.blocks.new("panel", base_point=(1, 0, 0))
    panel.add_3dface(SQUARE)
    panel.add_3dface(SQUARE[:3], **on("trim"))
    drawing.blocks.new("row").add_blockref("panel", (1, 0, 0)).grid((1, 2), (0, 2))
    drawing.modelspace().add_blockref("row", (10, 0, 5), **on("wood", xscale=-2, yscale=3, rotation=90))
    mesh = parse("dxf", saved(drawing))
    assert areas(mesh) == {"wood": 12, "trim": 6}
    np.testing.assert_allclose(mesh.bounds, [[7, -6, 5], [10, 0, 5]], atol=1e-12)
    a, b, c = mesh.triangles.transpose(1, 0, 2)
    assert (np.cross(b - a, c - a)[:, 2] > 0).all()
    assert parse("dxf", saved(drawing), "object").names == ("panel",)
    with pytest.raises(Oversized):
        parse("dxf", saved(drawing), limit=5)


@pytest.mark.parametrize(("version", "code_page"), [("R12", "gbk"), ("R2000", "cp1252"), ("R2018", "cp1252")])
def test_a_layer_keeps_its_name_in_any_version(version, code_page):
    drawing = ezdxf.new(version)
    drawing.encoding = code_page
    drawing.modelspace().add_3dface(SQUARE, **on("墙壁"))
    assert areas(parse("dxf", saved(drawing))) == {"墙壁": 1}


def test_a_layer_may_be_named_in_escapes_of_an_asian_code_page():
    assert areas(parse("dxf", BARE.format(r"\M+5C7BD\M+5B1DA").encode())) == {"墙壁": 1}


def test_a_triangular_solid_needs_no_fourth_corner():
    assert areas(parse("dxf", BARE.replace("3DFACE", "SOLID").format("slab").encode())) == {"slab": 1}


def test_a_wall_follows_a_fitted_spline_and_not_its_frame():
    drawing = ezdxf.new()
    wall = drawing.modelspace().add_polyline2d([], **on("apse", thickness=2, flags=4))
    wall.append_vertices([(0, 0), (3, 9), (6, 0)], dxfattribs={"flags": 16})
    wall.append_vertices([(0, 0), (3, 4), (6, 0)], dxfattribs={"flags": 8})
    assert areas(parse("dxf", saved(drawing))) == {"apse": 20}


@pytest.mark.parametrize(
    "entity",
    [
        "LINE 8 wall 38 3 39 2 10 0 20 0 11 4 21 0",
        "LINE 8 wall 38 7 39 2 10 0 20 0 30 3 11 4 21 0 31 3",
        "POLYLINE 8 wall 38 3 39 2 66 1 0 VERTEX 8 wall 38 3 10 0 20 0 0 VERTEX 8 wall 38 3 10 4 20 0 0 SEQEND",
        "POLYLINE 8 wall 38 3 39 2 66 1 10 0 20 0 0 VERTEX 10 0 20 0 0 VERTEX 10 4 20 0 0 SEQEND",
        "ARC 8 wall 38 3 39 2 10 0 20 0 40 1 50 0 51 90",
    ],
)
def test_a_wall_in_an_old_file_stands_at_its_elevation(entity):
    mesh = parse("dxf", f"0 SECTION 2 ENTITIES 0 {entity} 0 ENDSEC 0 EOF ".replace(" ", "\n").encode())
    assert set(mesh.triangles[..., 2].ravel().tolist()) == {3, 5}


def test_a_file_may_hold_only_entities():
    assert areas(parse("dxf", BARE.format("стена").encode("cp1251"), encoding="cp1251")) == {"стена": 1}


@pytest.mark.parametrize(
    ("draw", "words"),
    [
        (lambda block: forms.cube().render_3dsolid(block, **on("walls")), "1 3DSOLID on layer 'walls'"),
        (lambda block: block.add_blockref("gone", (0, 0)), "missing or external block 'gone'"),
        (lambda block: block.add_blockref("part", (0, 0)), "inside itself"),
        (lambda block: forms.cube().render_mesh(block, **on("a", subdivision_levels=2)), "smoothed MESH"),
        (lambda block: block.add_lwpolyline([(0, 0), (1, 0)], **on("a", thickness=2, const_width=0.2)), "a width"),
    ],
)
def test_nothing_that_may_be_a_wall_is_dropped(draw, words):
    drawing = ezdxf.new("R2010")
    draw(drawing.blocks.new("part"))
    drawing.modelspace().add_3dface(SQUARE)
    drawing.modelspace().add_blockref("part", (0, 0))
    with pytest.raises(Unreadable, match=words):
        parse("dxf", saved(drawing))


@pytest.mark.parametrize(
    ("file", "words"),
    [
        (b"AutoCAD Binary DXF\r\n\x1a\0", "save it as ASCII DXF"),
        (b"AC1032\0\0", "DWG"),
        (b"v 0 0 0\n", "damaged"),
        (BARE.encode()[:60], "cut short"),
        (BARE.replace("3DFACE", "AEC_WALL\n100\nAcDbEntity").format("walls").encode(), "1 AEC_WALL on layer 'walls'"),
        (BARE.replace("3DFACE", "LINE").encode(), "no triangles"),
    ],
)
def test_another_file_is_rejected_with_the_cause(file, words):
    with pytest.raises(Unreadable, match=words):
        parse("dxf", file)


def test_the_client_uploads_a_drawing(client, tmp_path):
    (tmp_path / "room.DXF").write_text(BARE.format("floor"))
    (surface,) = client.upload_mesh(tmp_path / "room.DXF", unit="cm").surfaces
    assert (surface.name, surface.area) == ("floor", pytest.approx(1e-4))
