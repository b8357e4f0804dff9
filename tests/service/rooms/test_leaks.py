"""Leaks, against holes whose places and sizes are known."""

import itertools

import numpy as np
import pytest

from ringd.geometry.model import build_geometry
from ringd.rooms.ray_leaks import ray_leaks
from ringd.rooms.room import build_room
from ringd_client.models import SimulationSpec
from tests.service.geometry.shapes import box, mesh_of, obj, turned

SIZE, SOURCE = (4, 3, 2.5), (1, 1, 1.3)


def ceiling(*holes, z=2.5):
    """Return a ceiling with holes, each given as (x0, x1, y0, y1)."""
    xs = sorted({0, 4, *(x for hole in holes for x in hole[:2])})
    ys = sorted({0, 3, *(y for hole in holes for y in hole[2:])})
    tiles = [
        box((x1 - x0, y1 - y0, 1), (x0, y0, z))["floor"]
        for (x0, x1), (y0, y1) in itertools.product(itertools.pairwise(xs), itertools.pairwise(ys))
        if not any(a <= x0 < b and c <= y0 < d for a, b, c, d in holes)
    ]
    return np.concatenate(tiles)


def holed(*holes):
    return box(SIZE) | {"ceiling": ceiling(*holes)}


def leaks_of(surfaces, source=SOURCE, **fields):
    """Return the leaks, and the warning about them."""
    spec, warnings = SimulationSpec(mesh="id", materials={"*": "rigid"}, **fields), []
    room = build_room(spec, build_geometry(spec, mesh_of(surfaces)), 1 << 40, warnings, source=source)
    return room.leaks, " ".join(warning for warning in warnings if "leaks" in warning)


def assert_leak(leak, position, area, within=0.06, rel=0.01):
    assert leak.position == pytest.approx(position, abs=within) and leak.area == pytest.approx(area, rel=rel)


def test_a_closed_room_is_not_searched(monkeypatch):
    monkeypatch.delattr("ringd.rooms.leaks.AirGraph")
    assert leaks_of(box(SIZE)) == leaks_of(box(SIZE), None) == ([], "")


@pytest.mark.parametrize("source", [SOURCE, (2, 1.5, 2.49), (0, 0, 0), None])
def test_a_slit_is_located(source):
    (leak,), warning = leaks_of(holed((1.98, 2.01, 0, 3)), source, max_frequency=500)
    assert_leak(leak, (2, 1.5, 2.5), 3 * 343 / 5250)  # one cell wide
    assert "a gap of 0.196 m² at [1.99, 1.50, 2.48]" in warning


@pytest.mark.parametrize("cell_size", [0.1, 0.05, pytest.param(0.00625, marks=pytest.mark.slow)])
def test_separate_holes_are_listed_largest_first(cell_size):
    holes = (3, 3.6, 2, 2.5), (0.5, 0.8, 2, 2.3), (2, 2.1, 0.4, 0.5)
    leaks, warning = leaks_of(holed(*holes) | {"mast": box((0.2, 0.2, 0.73), (0, 0, 2.5))["west"]}, cell_size=cell_size)
    for leak, (x0, x1, y0, y1) in zip(leaks, holes, strict=True):
        assert_leak(leak, ((x0 + x1) / 2, (y0 + y1) / 2, 2.5), (x1 - x0) * (y1 - y0))
    assert "and 2 more of 0.1 m² in all" in warning


def test_only_the_sixteen_largest_are_listed():
    holes = [(x, x + 0.1, y, y + (0.2 if x < 3 else 0.1)) for x in (0.5, 1, 1.5, 2, 3.5) for y in (0.5, 1, 1.5, 2)]
    leaks, _ = leaks_of(holed(*holes))
    assert [leak.area for leak in leaks] == pytest.approx([0.02] * 16)


def test_the_crack_into_an_open_attic_is_the_leak():
    attic = box((4, 3, 3.7)) | {"ceiling": ceiling((2.5, 2.7, 1, 1.2), z=3.7), "inner": ceiling((2, 2.05, 2, 2.05))}
    (leak,), _ = leaks_of(attic)
    assert_leak(leak, (2.025, 2.025, 2.5), 0.0025)


def test_a_tilted_hole_has_its_true_area():
    turn = 25, 35, 10
    source, middle = turned({"points": np.array([SOURCE, (2.5, 1.5, 2.5)])}, turn)["points"]
    (leak,), _ = leaks_of(turned(holed((2, 3, 1, 2)), turn), tuple(source))
    assert_leak(leak, middle, 1, within=0.15, rel=0.1)


def test_a_crack_a_missing_roof_and_a_source_outside_read_differently():
    (leak,), warning = leaks_of(holed((2, 2.05, 1, 1.05)))
    assert_leak(leak, (2.025, 1.025, 2.5), 0.0025, within=1e-6)
    assert "a crack of 1 link" in warning and "roof" not in warning and "outside" not in warning

    (leak,), warning = leaks_of({name: side for name, side in box(SIZE).items() if name != "ceiling"})
    assert_leak(leak, (2, 1.5, 2.5), 12)
    assert "an opening of 12 m²" in warning and "roof" in warning and "outside" not in warning

    leaks, warning = leaks_of(box(SIZE) | {"ground": box((9, 3, 1))["floor"]}, (6, 1, 1))
    assert not leaks and "outside the room" in warning


def test_leaks_follow_a_window_that_opens(client):
    window = box((0.5, 0.4, 1), (2, 1, 2.5))["floor"]
    mesh = client.upload_mesh(obj(holed((2, 2.5, 1, 1.4)) | {"window": window}), format="obj", unit="m")
    room = {"mesh": mesh.id, "cell_size": 0.1}
    opened = {"materials": {"*": "rigid", "window": "transparent"}, "source": SOURCE, "duration": 0.01}
    (leak,) = client.estimate(**room, **opened).leaks
    assert_leak(leak, (2.25, 1.2, 2.5), 0.2)
    with client.create_response(**room, **opened) as response:
        response.acoustics()
        assert response.info().leaks == [leak]
    with client.create_simulation(**room, materials={"*": "rigid"}) as simulation:
        assert not simulation.info().leaks
        simulation.set_wall("window", "transparent")
        assert simulation.info().leaks == [leak]


@pytest.mark.slow
@pytest.mark.parametrize("source", [SOURCE, None])
def test_a_small_room_on_a_wide_ground_is_searched(source):
    (leak,), _ = leaks_of(
        holed((2, 2.4, 1, 1.4))
        | {"ground": box((150, 150, 1), (-70, -70, 0))["floor"], "mast": box((1, 1, 9), (9, 9, 0))["west"]},
        source,
        cell_size=0.2,
    )
    assert_leak(leak, (2.2, 1.2, 2.5), 0.16, within=0.11)


def leaks_for_rays(surfaces, source=SOURCE):
    return ray_leaks(build_geometry(SimulationSpec(mesh="id", materials={"*": "rigid"}), mesh_of(surfaces)), source)


@pytest.mark.parametrize("source", [SOURCE, (0, 0, 0)])
def test_leaks_are_located_for_rays_too(source):
    hatch, slit = leaks_for_rays(holed((3, 3.6, 2, 2.5), (1.975, 2, 0, 3)), source)
    assert_leak(hatch, (3.3, 2.25, 2.5), 0.3)
    assert_leak(slit, (1.99, 1.5, 2.5), 0.075)


def test_rays_have_no_leaks_from_a_closed_room_or_outdoors():
    assert leaks_for_rays(box(SIZE)) == []
    assert leaks_for_rays({"ground": box((2000, 2000, 1))["floor"]}, (5, 5, 0)) == []
