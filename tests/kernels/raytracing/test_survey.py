"""The volume and the areas of a source's air, against rooms whose figures are known."""

import numpy as np
import pytest
import trimesh

from ringd_kernels.raytracing.survey import survey
from tests.kernels.raytracing.scenes import SIZE, SOURCE, block, quad, room, scene_of


def with_parts(*parts):
    """The shoebox as material 0, and each part as a further material."""
    parts = block(SIZE), *parts
    return scene_of(np.vstack(parts), np.repeat(range(len(parts)), [len(part) for part in parts]), 0.1)


def assert_air(scene, volume, areas, source=SOURCE):
    air = survey(scene, source)
    assert air.enclosed
    assert air.volume == pytest.approx(volume, rel=0.01)
    np.testing.assert_allclose(air.areas, areas, rtol=0.02)
    assert air.mean_free_path == pytest.approx(4 * volume / np.sum(areas), rel=0.01)
    return air


@pytest.mark.parametrize("kind", ["box", "mesh"])
@pytest.mark.parametrize("source", [SOURCE, (0, 0, 0), (3, 4, 1)])
def test_a_shoebox_is_exact(kind, source):
    air = survey(room(kind, 0.1), source)
    np.testing.assert_allclose([air.volume, *air.areas], [72, 12, 12, 18, 18, 24, 24])
    assert air.enclosed
    assert not air.escaping


def test_a_sheet_counts_twice_and_takes_no_volume():
    assert_air(with_parts(quad((2, 1, 2.5), (3, 0, 0), (0, 2, 0))), 72, [108, 12])


def test_furniture_hides_what_it_covers():
    cupboard, half_in_the_wall = block((1, 2, 2), (5, 2, 0)), block((2, 1, 1), (-1, 2.5, 1))
    assert_air(with_parts(cupboard, half_in_the_wall), 72 - 4 - 1, [108 - 2 - 4 - 2 - 1, 8, 5])


def test_a_second_room_counts_only_through_a_door():
    wall, beside_the_door = quad((4, 0, 0), (0, 4, 0), (0, 0, 3)), quad((4, 0, 0), (0, 3, 0), (0, 0, 3))
    assert_air(with_parts(wall), 48, [68, 12])
    assert_air(with_parts(beside_the_door), 72, [108, 18])


def test_faces_that_are_drawn_twice_count_once():
    assert_air(scene_of(np.vstack([block(SIZE), block(SIZE)[:, ::-1]]), 0, 0.1), 72, [108])


def test_a_small_leak_changes_little():
    short_ceiling = quad((0, 0, 3), (5.9, 0, 0), (0, 4, 0))
    air = assert_air(scene_of(np.vstack([block(SIZE)[:10], short_ceiling]), 0, 0.1), 72, [107.6])
    assert 0 < air.escaping < 0.01


def test_a_finely_divided_sphere_far_from_the_origin():
    sphere, centre = trimesh.creation.icosphere(5, 4.0), np.array([451_000, 5_411_000, 300])
    assert_air(scene_of(sphere.triangles + centre, 0, 0.1), sphere.volume, [sphere.area], centre + 1)


@pytest.mark.parametrize("scene", [room("box", 0.1), room("mesh", 0.1), scene_of(np.zeros((0, 3, 3)), 0, 0.1)])
def test_a_source_outside_is_not_enclosed(scene):
    air = survey(scene, (7, 2, 1))
    assert not air.enclosed
    assert air.escaping > 0.5
    assert air.volume > 0
