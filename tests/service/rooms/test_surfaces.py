"""The simulated area of each surface, the warnings of lost ones, and the hints about a file's names."""

import numpy as np
import pytest

from tests.service.geometry.shapes import box, panel, two_rooms, upload
from tests.wire import assert_problem, ok

ROOM = box((4, 3, 2.5))
SOURCE = [1, 1, 1.3]


def solid(size, corner):
    return np.concatenate(list(box(size, corner).values()))


def estimate(http, surfaces, **spec):
    body = {"mesh": upload(http, surfaces), "cell_size": 0.1, "materials": {"*": "rigid"}, "source": SOURCE} | spec
    return ok(http.post("/v1/simulations/estimate", json=body))


def areas(body):
    return {name: pytest.approx(surface["area"], abs=1e-3) for name, surface in body["surfaces"].items()}


def test_a_box_gives_the_areas_of_its_rounded_faces(http):
    surfaces = ok(http.post("/v1/simulations/estimate", json={"size": [4, 3, 2.2], "cell_size": 0.5}))["surfaces"]
    assert surfaces["x1"] == pytest.approx({"area": 6, "drawn_area": 6.6})
    assert surfaces["z0"] == {"area": 12, "drawn_area": 12} and len(surfaces) == 6


def test_the_outside_of_a_room_that_leaks_does_not_count(http):
    ajar = box((3.8, 3, 2.5))["ceiling"]
    body = estimate(http, ROOM | {"ceiling": ajar, "mast": solid((0.1, 0.1, 4), (5, 4, 0))})
    assert body["leaks"][0]["area"] == pytest.approx(0.6, abs=0.01)
    assert areas(body) == {"west": 7.5, "east": 7.5, "south": 10, "north": 10, "floor": 12, "ceiling": 11.4, "mast": 0}


def test_panels_show_on_a_ceiling_that_is_smaller_than_all_of_them(http):
    panels = np.concatenate([box((3.6, 2.6, 2.5), (0.2, 0.2, 0))["ceiling"], box((3, 1, 1.5), (0.5, 0, 0.5))["south"]])
    body = estimate(http, ROOM | {"panels": panels})
    assert areas(body) == {
        "west": 7.5,
        "east": 7.5,
        "south": 5.5,
        "north": 10,
        "floor": 12,
        "ceiling": 2.64,
        "panels": 13.86,
    }
    assert body["surfaces"]["ceiling"]["drawn_area"] == 12 and not body["warnings"]


@pytest.mark.parametrize("side", ROOM)
def test_the_side_that_faces_the_room_acts_in_it(http, side):
    a, b, c = ROOM[side][0]
    inward = ROOM[side] if np.cross(b - a, c - a) @ (SOURCE - a) > 0 else ROOM[side][:, ::-1]
    body = estimate(http, ROOM | {side: inward[:, ::-1], "lining": inward})
    assert areas(body)[side] == 0 and areas(body)["lining"] == body["surfaces"]["lining"]["drawn_area"]
    assert [f"{side!r} is hidden" in warning for warning in body["warnings"]] == [True]


@pytest.mark.parametrize("source", [SOURCE, None])
def test_a_screen_counts_twice_and_the_inside_of_furniture_not_at_all(http, source):
    things = {"screen": panel(3, y=(1, 2)), "chest": solid((1, 1, 0.5), (1.5, 1.5, 0))}
    body = estimate(http, ROOM | things | {"absorber": solid((0.03, 1, 1), (0, 1, 1))}, source=source)
    assert [areas(body)[name] for name in ("screen", "chest", "floor", "absorber")] == [2, 3, 11, 1]
    assert not body["warnings"]


@pytest.mark.parametrize(
    ("extra", "words"),
    [
        ([solid((0.03, 2, 0.03), (x + 0.01, 0.5, 2.21)) for x in (1, 2, 3)], "is lost between cells of 0.1 m"),
        ([solid((0.03, 2, 0.07), (x, 0.5, 2.26)) for x in np.r_[0.54, 0.61:3.5:0.2]], "is largely lost between"),
        ([ROOM["floor"], ROOM["ceiling"]], "is hidden by other faces in the same plane"),
        ([panel(4.02, y=(1, 2))], "is hidden from the room's air"),
    ],
)
def test_a_surface_that_is_not_simulated_is_named(http, extra, words):
    surfaces = ROOM | {"extra": np.concatenate(extra)}
    (warning,) = estimate(http, surfaces)["warnings"]
    assert warning.startswith(f"surfaces: 'extra' {words}")
    assert not estimate(http, surfaces, materials={"*": "rigid", "extra": "transparent"})["warnings"]


def test_the_source_s_air_stops_at_a_shut_door(http):
    shut = estimate(http, two_rooms(), source=[0.5, 0.5, 0.5])
    opened = estimate(http, two_rooms(), source=[0.5, 0.5, 0.5], materials={"*": "rigid", "door": "transparent"})
    assert areas(shut) == {"walls": 5, "partition": 0.6, "door": 0.4}
    assert areas(opened) == {"walls": 10, "partition": 1.2, "door": 0}


def test_areas_and_warnings_follow_set_wall(http, create):
    mesh = upload(http, {"carpet": ROOM["floor"]} | ROOM)
    sim = create(mesh=mesh, cell_size=0.25, materials={"*": "rigid"})
    for wall, carpet, warnings in ("transparent", 0, 0), ("anechoic", 12, 1), ("transparent", 0, 0):
        sim.do("set_wall", name="carpet", wall=wall)
        info = sim.info()
        assert (areas(info)["carpet"], areas(info)["floor"]) == (carpet, 12 - carpet)
        assert sum("'floor' is hidden" in warning for warning in info["warnings"]) == warnings


CORNERS = "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\n"


@pytest.mark.parametrize(
    ("text", "query", "naming"),
    [
        ("usemtl Default\ng Floor\nf 1 2 3\ng Walls\nf 1 2 4", "", "group"),
        ("usemtl Default\no Walls\nf 1 2 4\no Floor\nf 1 2 3", "", "object"),
        ("g All\nusemtl Floor\nf 1 2 3", "&names=group", "material"),
        ("usemtl Default\ng Walls\nf 1 2 3", "", None),
    ],
)
def test_an_unknown_surface_points_to_the_names_that_have_it(http, text, query, naming):
    mesh = ok(http.post(f"/v1/meshes?format=obj&unit=m{query}", content=CORNERS + text), 201)
    reply = http.post("/v1/simulations/estimate", json={"mesh": mesh["id"], "materials": {"Floor": "rigid"}})
    assert_problem(reply, 422, "no surface")
    hint = reply.json()["detail"].partition("upload it with ")[2]
    assert hint == (f"names={naming} (--names {naming} on the command line)" if naming else "")


@pytest.mark.parametrize(
    ("text", "query", "warned"),
    [
        ("o Room\nusemtl Brick\nf 1 2 3\no Sofa\nf 1 2 4", "", True),
        ("o Room\nusemtl Brick\nf 1 2 3\no Sofa\nf 1 2 4", "&names=object", False),
        ("o Room\nusemtl Brick\nf 1 2 3\no Sofa\nusemtl Brick\nf 1 2 4", "", False),
        ("usemtl Brick\no Room\nf 1 2 3\nusemtl Cloth\no Sofa\nf 1 2 4", "", False),
    ],
)
def test_an_object_that_inherits_its_material_is_pointed_out(http, text, query, warned):
    mesh = ok(http.post(f"/v1/meshes?format=obj&unit=m{query}", content=CORNERS + text), 201)
    assert ["'Sofa'" in warning and "names=object" in warning for warning in mesh["warnings"]] == [True] * warned
