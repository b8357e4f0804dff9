"""`ringd response` with objects and physical walls."""

import json
import math
import re
from pathlib import Path

import pytest

from tests.service.cli.box_runs import table
from tests.service.geometry.shapes import box, obj
from tests.service.rooms.physical import miki, paris, porous

CLOUD = {"name": "cloud", "polygon": [[1, 1, 2.5], [4, 1, 2.5], [4, 3, 2.5], [1, 3, 2.5]], "wall": 0.8}
DESK = {"name": "<desk>", "mesh": "desk.obj", "unit": "cm", "position": [2, 1, 0], "rotation": 30, "wall": "rigid"}


def write(name, document):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(json.dumps(document))
    return name


def sabine(absorption_area, volume=60):
    return 24 * math.log(10) / 343 * volume / absorption_area


def test_named_objects_are_compared_with_the_bare_room(respond, client):
    write("parts/desk.json", {"objects": [DESK]})
    Path("parts/desk.obj").write_bytes(obj(box((100, 100, 100))))
    meshes = client.meshes()
    more = "--objects=parts/desk.json", f"--objects=treated={write('cloud.json', [CLOUD])}", "--lossless-air"
    result = respond(*more, duration=0.6)
    assert result.status == 0 and client.meshes() == meshes, result.err
    times = {row["variant"]: float(row["sabine"]) for row in table() if row["band"] == "1000"}
    assert times == pytest.approx({"bare": sabine(93 * 0.2, 59), "treated": sabine(93 * 0.2 + 12 * 0.8, 59)}, rel=0.02)
    report = Path("out/report.html").read_text("utf-8")
    assert report.count("<td>&lt;desk&gt;</td><td>5.0</td><td>6.0</td>") == 2 and "<desk>" not in report
    assert report.count("<td>cloud</td><td>12.0</td><td>6.0</td>") == report.count("<title>cloud</title>") == 1


@pytest.mark.slow
def test_a_room_with_y_up_has_the_same_plan_as_with_z_up(respond):
    def source_on_plan(size, corner, **places):
        Path("room.obj").write_bytes(obj(box(size, corner)))
        result = respond("room.obj", size=None, unit="m", duration=0.4, **places)
        assert result.status == 0, result.err
        report = Path("out/report.html").read_text("utf-8")
        return re.findall(r'<circle class="source" cx="([\d.]+)" cy="([\d.]+)"', report)

    upright = source_on_plan((5, 4, 3), (0, 0, 0), source="1,1,1.5", receiver="4,2.5,1.2")
    assert upright and upright == source_on_plan((5, 3, 4), (0, 0, -4), source="1,1.5,-1", receiver="4,1.2,-2.5")


@pytest.mark.slow
def test_a_table_of_materials_takes_a_porous_wall(respond):
    materials = write("walls.json", {"ceiling": porous(0.05, 20_000), "*": 0.1})
    assert respond("--lossless-air", materials=materials, duration=0.8).status == 0
    [row] = [row for row in table() if row["band"] == "500"]
    assert float(row["sabine"]) == pytest.approx(sabine(7.4 + 20 * paris(miki(500, 0.05, 20_000))), rel=0.01)


@pytest.mark.parametrize(
    ("document", "words"),
    [
        ({"cloud": CLOUD}, "a JSON list of objects"),
        ([CLOUD | {"colour": "red"}], "colour: is not a known field"),
        ([DESK], "no mesh file"),
        ([DESK | {"mesh": "live.csv", "unit": None}], "which unit"),
        ([{"name": "bed", "box": [[0, 0, 0], [2, 2, 2]], "wall": "carpet"}], "inside the object 'bed'"),
    ],
)
def test_a_fault_in_the_objects_is_named(respond, document, words):
    result = respond(objects=write("objects.json", document))
    assert result.status in (1, 2) and words in result.err


def test_among_several_tables_objects_need_the_name_of_one(respond):
    result = respond("--materials=dead.csv", objects=f"treated={write('cloud.json', [CLOUD])}")
    assert result.status == 2 and "'live', 'dead'" in result.err


@pytest.mark.slow
def test_parameters_are_mapped_for_each_variant_on_one_scale(respond):
    more = "--materials=dead.csv", "--map-parameter=STI,c50", "--map=z=1", "--map-spacing=1.2"
    assert respond(*more, duration=0.6).status == 0
    report = Path("out/report.html").read_text("utf-8")
    scales = re.findall(r'"scale">(\S+)( dB)? <i></i> ([^ <]+)', report)
    assert len(scales) == 4 and scales[0] == scales[1] and scales[2] == scales[3] and scales[2][1] == " dB"
    assert all(float(scales[0][0]) < float(row["sti"]) < float(scales[0][2]) for row in table()[-1:])


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ({"map_parameter": "t20"}, "t30"),
        ({"map_spacing": 1}, "--map-parameter"),
        ({"map_parameter": "g", "method": "wave", "max_frequency": 100}, "rays"),
    ],
)
def test_a_map_that_cannot_be_made_is_rejected(respond, flags, words):
    result = respond(**flags)
    assert result.status == 2 and words in result.err
