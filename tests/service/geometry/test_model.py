"""A geometry is built from a spec and a mesh, with no device and no grid."""

import pytest

from ringd.geometry.model import build_geometry
from ringd.rooms.room import build_room
from ringd_client.models import Absorption, SimulationSpec
from tests.service.geometry.shapes import areas, mesh_of, two_rooms


@pytest.mark.parametrize("box", [{"size": (4, 3, 2), "cell_size": 0.7}, {"shape": (8, 6, 4), "cell_size": 0.5}])
def test_a_box_is_twelve_triangles_of_the_size_that_was_asked_for(box):
    geometry = build_geometry(SimulationSpec(**box, walls={"z0": {"absorption": 0.3}}), None)
    assert geometry.is_box and len(geometry.mesh.triangles) == 12
    assert areas(geometry.mesh) == {"x0": 6, "x1": 6, "y0": 8, "y1": 8, "z0": 12, "z1": 12}
    assert [material.absorption for material in geometry.by_surface] == [None] * 4 + [0.3, None]


def test_each_surface_has_its_table_as_it_was_given():
    materials = {"door": "transparent", "partition": {"absorption": {500: 1.1, 125: 0.2}}, "*": {"material": "brick"}}
    geometry = build_geometry(SimulationSpec(mesh="id", materials=materials), mesh_of(two_rooms()))
    walls, partition, _ = geometry.by_surface
    assert geometry.opaque.tolist() == [True, True, False]
    assert partition.absorption == ((125, 0.2), (500, 1.1))  # only the wave solver clamps it
    assert (walls.field, walls.absorption[-1]) == ("materials.*", (4000, 0.07))


def test_a_room_and_its_geometry_change_together():
    spec = SimulationSpec(mesh="id", materials={"*": "rigid"}, cell_size=0.1)
    closed = build_room(spec, build_geometry(spec, mesh_of(two_rooms())), 1 << 30, [])
    opened = closed.with_wall("door", "transparent", [])
    assert (closed.geometry.opaque.tolist(), opened.geometry.opaque.tolist()) == ([True] * 3, [True, True, False])
    assert len(closed.scene.cuts.cells) - len(opened.scene.cuts.cells) == 2 * 4 * 10  # both sides of 0.4 × 1 m

    spec = SimulationSpec(size=(1, 1, 1))
    box = build_room(spec, build_geometry(spec, None), 0, []).with_wall("x1", Absorption(absorption=0.4), [])
    assert box.geometry.materials["x1"].absorption == 0.4


def test_a_wall_that_covers_all_six_faces_is_warned_of_once():
    spec, warnings = SimulationSpec(size=(1, 1, 1), walls={"absorption": 1}), []
    build_room(spec, build_geometry(spec, None), 0, warnings)
    assert [warning.partition(",")[0] for warning in warnings] == ["walls: absorption 1 is clamped to 0.95"]
