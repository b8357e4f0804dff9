"""Cut links and regions of air, against closed forms and against a flood through every cell."""

import itertools

import numpy as np
import pytest
from scipy.ndimage import label
from scipy.spatial import ConvexHull

from ringd.geometry.model import Geometry
from ringd.geometry.walls import material_of
from ringd.rooms.connectivity import AirRegions
from ringd.rooms.voxelizer import Voxelizer
from ringd_kernels.fdtd.scene import Cuts
from tests.service.geometry.shapes import box, mesh_of, panel, turned

TURNS = [
    (0, 0, 0),
    (0, 0, 45),
    (45, 0, 45),
    (0, 0, 1e-7),
    (90, 90, 0),
    *np.random.default_rng(1).uniform(0, 90, (5, 3)),
]


def voxelizer_of(surfaces, cell_size, origin=None):
    """Put rigid surfaces on a grid that has cells to spare on all sides."""
    mesh = mesh_of(surfaces)
    origin = mesh.bounds[0] - 2 * cell_size if origin is None else np.array(origin)
    shape = tuple(int(cells) + 3 for cells in (mesh.bounds[1] - origin) / cell_size)
    return Voxelizer(Geometry(mesh, {"*": material_of("rigid", "materials.*")}), shape, tuple(origin), cell_size)


def flooded(shape, cuts):
    """Label each cell's region of air by a flood fill, on a grid twice as fine. The outside has label 1."""
    places = np.zeros([2 * count + 3 for count in shape], bool)
    for axis in range(3):
        places[tuple(slice(None) if other == axis else slice(2, -2, 2) for other in range(3))] = True
    places[[0, -1]] = places[:, [0, -1]] = places[:, :, [0, -1]] = True
    steps = np.kron(np.eye(3, dtype=int), [-1, 1])[:, cuts.links]
    places[tuple(2 * np.array(np.unravel_index(cuts.cells, shape)) + 2 + steps)] = False
    return label(places)[0][2:-2:2, 2:-2:2, 2:-2:2]


def enclosed(voxelizer):
    return flooded(voxelizer.shape, voxelizer.cuts()) != 1


@pytest.mark.parametrize("turn", TURNS)
def test_a_turned_box_keeps_its_volume_and_the_area_of_each_wall(turn):
    voxelizer = voxelizer_of(turned(box((2, 1.5, 1)), turn), 0.025)
    cuts, inside = voxelizer.cuts(), enclosed(voxelizer)
    assert inside.sum() * 0.025**3 == pytest.approx(3, rel=0.02)
    for side in inside, ~inside:
        areas = np.bincount(cuts.surfaces, cuts.areas * side.ravel()[cuts.cells]) * 0.025**2
        np.testing.assert_allclose(areas, [1.5, 1.5, 2, 2, 3, 3], rtol=0.05)  # two cells in forty
        assert areas.sum() == pytest.approx(13, rel=0.02)


@pytest.mark.parametrize("seed", range(12))
def test_a_hull_is_tight_when_its_corners_edges_and_faces_pass_through_centres(seed):
    rng = np.random.default_rng(seed)
    hull = ConvexHull(rng.integers(0, 6, (12, 3)) * 3.0)
    voxelizer = voxelizer_of({"hull": hull.points[hull.simplices]}, 1.0, origin=[-2.5] * 3)
    centres = np.moveaxis(np.indices(voxelizer.shape), 0, -1) - 2
    heights = (centres @ hull.equations[:, :3].T + hull.equations[:, 3]).max(axis=-1)
    inside = enclosed(voxelizer)
    assert inside[heights < -0.02].all() and not inside[heights > 0.02].any()


def test_a_mesh_of_many_small_triangles_with_rounded_corners_is_tight():
    rng = np.random.default_rng(2)
    points = rng.normal(size=(20_000, 3))
    hull = ConvexHull(points / np.linalg.norm(points, axis=1, keepdims=True))
    cracked = hull.points[hull.simplices] + rng.uniform(-1e-5, 1e-5, (len(hull.simplices), 3, 3))
    voxelizer = voxelizer_of({"ball": cracked}, 0.04)
    assert enclosed(voxelizer).sum() * 0.04**3 == pytest.approx(hull.volume, rel=0.01)
    assert voxelizer.cuts().areas.sum() * 0.04**2 == pytest.approx(2 * hull.area, rel=0.01)


def test_each_side_of_a_panel_thinner_than_a_cell_has_its_own_surface():
    cuts = voxelizer_of({"front": panel(0), "back": panel(0.002)}, 0.1).cuts()
    assert sorted(zip(cuts.links, cuts.surfaces, strict=True)) == [(0, 1)] * 100 + [(1, 0)] * 100


def test_a_rug_shows_on_its_floor_and_a_doubled_face_counts_once():
    rug, floor = panel(0, y=(0.2, 0.5)), np.concatenate([panel(0), panel(0)[:, ::-1]])
    for surfaces in {"rug": rug, "floor": floor}, {"floor": floor, "rug": rug}:
        cuts = voxelizer_of(surfaces, 0.1).cuts()
        assert dict(zip(surfaces, np.bincount(cuts.surfaces, cuts.areas), strict=True)) == {"rug": 60, "floor": 140}


def test_a_position_sees_the_cells_on_its_side_of_a_wall():
    surfaces = turned(box((1, 1, 1)), (20, 30, 40))
    voxelizer, rng = voxelizer_of(surfaces, 0.1), np.random.default_rng(3)
    inside = enclosed(voxelizer)
    for depth in rng.uniform(-0.05, 0.05, 100):
        position = turned({"": np.array([depth, *rng.uniform(0.3, 0.7, 2)])}, (20, 30, 40))[""]
        corner = np.floor((position - voxelizer.origin) / 0.1 - 0.5).astype(int)
        cells = [tuple(corner + offset) for offset in itertools.product((0, 1), repeat=3)]
        assert voxelizer.sees(position, cells).tolist() == [inside[cell] == (depth > 0) for cell in cells]


@pytest.mark.parametrize("error", [0, 2e-5, -2e-5])
@pytest.mark.parametrize("turn", [(0, 0, 0), (0, 0, 180), (0, 0, 30)])
def test_a_position_on_a_wall_is_in_the_room_wherever_the_middle_of_the_mesh_lies(turn, error):
    parts = {"room": box((3, 3, 3)), "shed": box((1, 1, 1), (9, 9, 9)), "desk": box((1, 1, 0.7), (1, 1, 0))}
    surfaces = turned({name: np.concatenate(list(part.values())) for name, part in parts.items()}, turn)
    voxelizer = voxelizer_of(surfaces, 0.13)
    bodies = flooded(voxelizer.shape, voxelizer.cuts())

    def cells_around(position):
        corner = np.floor((position - voxelizer.origin) / 0.13 - 0.5).astype(int)
        return [tuple(corner + offset) for offset in itertools.product((0, 1), repeat=3)]

    places = np.array([(1.5, 1.5, 2), (3, 1.4, 2), (1.2, 3, 1.5), (2, 2, 3), (1.5, 1.5, 0.7), (2, 1.5, 0.3)])
    middle, *on_walls = turned({"": places + error}, turn)[""]
    for position in on_walls:
        cells = cells_around(position)
        assert voxelizer.sees(position, cells).tolist() == [
            bodies[cell] == bodies[cells_around(middle)[0]] for cell in cells
        ]


def test_a_position_on_the_inner_edge_of_an_l_shaped_room_is_indoors():
    nook, hall = box((3, 2, 3), (3, 0, 0)), box((3, 4, 3))
    del nook["west"]
    hall["east"] = panel(3, y=(2, 4), z=(0, 3))
    voxelizer = voxelizer_of({"walls": np.concatenate([*nook.values(), *hall.values()])}, 0.2)
    cells = [(16 + i, 11 + j, 9) for i, j in itertools.product((0, 1), repeat=2)]
    seen = voxelizer.sees((3, 2, 1.5), cells)
    assert seen.any() and not seen[-1]


@pytest.mark.parametrize("shape", [(5, 6, 7), (1, 9, 8), (7, 1, 3), (6, 5, 1), (1, 1, 1)])
@pytest.mark.parametrize("share", [0, 0.6, 0.8, 1])
def test_the_regions_of_air_are_those_of_a_flood(shape, share):
    rng, cells = np.random.default_rng(4), []
    for axis in range(3):
        cut = rng.random(np.add(shape, np.eye(3, dtype=int)[axis])) < share
        cells += [np.flatnonzero(np.delete(cut, end, axis)) for end in (-1, 0)]
    links = np.repeat(np.arange(6, dtype=np.uint8), [len(part) for part in cells])
    cuts = Cuts(np.concatenate(cells), links, None, None)
    air, bodies = AirRegions(shape, cuts), flooded(shape, cuts)
    for cell in np.ndindex(shape):
        found = air.open if air.around([cell]) <= air.open else air.around([cell])
        assert (found is air.open) == (bodies[cell] == 1)
        np.testing.assert_array_equal(air.runs(found).hold(np.arange(bodies.size)), bodies.ravel() == bodies[cell])
