"""Which surface shows where faces overlap, against areas worked out by hand and against painted pixels."""

import time

import numpy as np
import pytest

from ringd.errors import TooLarge
from ringd.geometry import coplanar, pieces
from ringd.geometry.mesh import Mesh, area_vectors
from ringd.geometry.model import Geometry
from ringd.geometry.walls import material_of
from tests.service.geometry.shapes import box, mesh_of, panel, turned


def tile(x, y, *, z=0, down=False, split=1):
    """A rectangle that faces up, or `down` with its other diagonal, as `split` × `split` quads."""
    xs, ys = np.linspace(*x, split + 1), np.linspace(*y, split + 1)
    i, j = np.indices((split, split)).reshape(2, -1, 1)
    quads = np.stack(np.broadcast_arrays(xs[i + np.array([0, 1, 1, 0])], ys[j + np.array([0, 0, 1, 1])], z), axis=2)
    return (quads[:, ::-1] if down else quads)[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3, 3)


def join(*parts):
    return np.concatenate(parts)


def faces_of(mesh, transparent=()):
    walls = dict.fromkeys(transparent, "transparent") | {"*": "rigid"}
    return Geometry(mesh, {name: material_of(wall, name) for name, wall in walls.items()}).faces


def seen(surfaces, turn=(0, 0, 0), rounded=lambda corners: corners, transparent=()):
    """The area of each surface that shows from above and from below."""
    mesh = mesh_of({name: rounded(corners) for name, corners in turned(surfaces, turn).items()})
    faces = faces_of(mesh, transparent)
    upward = area_vectors(faces.triangles) @ turned({"": np.array([0, 0, 1.0])}, turn)[""]
    sides = np.where(upward > 0, [faces.front, faces.back], [faces.back, faces.front])
    return [np.bincount(side, np.abs(upward), len(mesh.names)).tolist() for side in sides]


WHOLE, PANEL = ((0, 4), (0, 3)), ((0.2, 3.8), (0.2, 2.8))
CASES = {  # surfaces, and their areas from above and from below
    "a panel whose surface is larger elsewhere": (
        {"ceiling": tile(*WHOLE), "panels": join(tile(*PANEL), tile((5, 8), (0, 3)))},
        [[2.64, 18.36]] * 2,
    ),
    "a panel over an edge": ({"wall": tile(*WHOLE), "panel": tile((3, 5), (1, 2))}, [[11, 2]] * 2),
    "panels on panels": (
        {"small": tile((1, 2), (1, 2)), "wall": tile(*WHOLE, split=7), "large": tile((1.5, 3.5), (0.5, 2.5), split=3)},
        [[1, 7.5, 3.5]] * 2,
    ),
    "two sides": ({"roof": tile(*WHOLE), "tiles": tile(*WHOLE, down=True, split=3)}, [[12, 0], [0, 12]]),
    "two sides that only partly overlap": (
        {"up": tile((0, 2), (0, 1)), "down": tile((1, 3), (0, 1), down=True)},
        [[2, 1], [1, 2]],
    ),
    "a panel on two sides": (
        {"roof": tile(*WHOLE), "tiles": tile(*WHOLE, down=True), "panel": tile((1, 2), (1, 3))},
        [[10, 0, 2], [0, 10, 2]],
    ),
    "equal and wound alike": ({"a": join(tile(*WHOLE), tile((5, 6), (0, 1))), "b": tile(*WHOLE)}, [[1, 12]] * 2),
    "a wall with T-junctions, wound both ways": (
        {
            "wall": join(tile((0, 2), (0, 3), split=2), tile((2, 4), (0, 1), down=True), tile((2, 4), (1, 3), split=3)),
            "panel": tile(*PANEL),
        },
        [[2.64, 9.36]] * 2,
    ),
    "a doubled panel counts once": (
        {"wall": tile(*WHOLE), "panel": join(tile(*PANEL), tile(*PANEL, down=True), tile(*PANEL))},
        [[2.64, 9.36]] * 2,
    ),
    "panels that touch at a corner are two patches": (
        {"rug": tile((1, 3), (1, 4)), "tiles": join(tile((0, 2), (0, 2)), tile((2, 4), (2, 4)))},
        [[3, 8]] * 2,
    ),
    "a panel a hair off its wall": ({"wall": tile(*WHOLE), "panel": tile(*PANEL, z=2e-4)}, [[2.64, 9.36]] * 2),
    "a panel a millimetre off its wall": ({"wall": tile(*WHOLE), "panel": tile(*PANEL, z=1e-3)}, [[12, 9.36]] * 2),
}
ROUNDINGS = {
    "exact": lambda corners: corners,
    "float32": lambda corners: (corners + 200).astype(np.float32).astype(float),
    "four decimals": lambda corners: corners.round(4),
    "unwelded": lambda corners: corners + np.random.default_rng(0).uniform(-1e-5, 1e-5, corners.shape),
}


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("turn", [(0, 0, 0), (45, 0, 0), (17, 52, 111)])
@pytest.mark.parametrize("case", CASES)
def test_the_smaller_patch_shows_and_equal_ones_take_a_side_each(case, turn, rounding):
    surfaces, areas = CASES[case]
    if "millimetre" in case and rounding == "four decimals":
        surfaces = surfaces | {"panel": tile(*PANEL, z=1.2e-3)}  # so that rounding leaves a millimetre
    np.testing.assert_allclose(seen(surfaces, turn, ROUNDINGS[rounding]), areas, atol=3e-3)


@pytest.mark.parametrize("seed", range(6))
def test_random_rectangles_show_as_if_painted_from_the_largest_down(seed):
    rng, picture, surfaces = np.random.default_rng(seed), np.full((24, 24), -1), {}
    sides = {(x1 - x0) * (y1 - y0): (x0, x1, y0, y1) for (x0, x1), (y0, y1) in np.sort(rng.integers(0, 25, (12, 2, 2)))}
    for number, area in enumerate(sorted(sides.keys() - {0}, reverse=True)):
        x0, x1, y0, y1 = sides[area]
        picture[x0:x1, y0:y1] = number
        surfaces[str(number)] = tile((x0, x1), (y0, y1), down=rng.random() < 0.5, split=rng.integers(1, 5))
    painted = np.bincount(picture[picture >= 0], minlength=len(surfaces))
    np.testing.assert_allclose(seen(surfaces, rng.uniform(0, 90, 3)), [painted] * 2, atol=1e-4)


def test_a_transparent_face_hides_nothing_and_cuts_no_hole():
    surfaces = {"wall": tile(*WHOLE), "door": tile((1, 2), (0, 2))}
    np.testing.assert_array_equal(faces_of(mesh_of(surfaces), ["door"]).triangles, surfaces["wall"])
    np.testing.assert_allclose(seen(surfaces, transparent=["wall"]), [[0, 2]] * 2)
    np.testing.assert_allclose(seen(CASES["two sides"][0], transparent=["tiles"]), [[12, 0]] * 2)


@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_faces_that_only_meet_are_left_as_they_were_drawn(rounding):
    surfaces = box((4, 3, 2)) | {"floor": tile((0, 1), (0, 3), split=3), "rug": tile((1, 4), (0, 3), split=4)}
    mesh = mesh_of({name: ROUNDINGS[rounding](corners) for name, corners in turned(surfaces, (10, 20, 30)).items()})
    faces = faces_of(mesh)
    np.testing.assert_array_equal(faces.triangles, mesh.triangles)
    np.testing.assert_array_equal([faces.front, faces.back], [mesh.surfaces] * 2)


@pytest.mark.parametrize(
    ("module", "limit", "words"),
    [(coplanar, "_MAX_PAIRS", "more than 10 pairs .* simplify it"), (pieces, "_MAX_CUT", "limit is 10; weld")],
)
def test_too_many_overlaps_are_rejected_with_a_fix(monkeypatch, module, limit, words):
    monkeypatch.setattr(module, limit, 10)
    with pytest.raises(TooLarge, match=words):
        faces_of(mesh_of({"wall": tile(*WHOLE, split=10), "panel": tile(*PANEL)}))
    assert len(faces_of(mesh_of({"wall": tile(*WHOLE, split=100)})).triangles) == 20_000


def test_faces_that_cover_each_other_whole_do_not_count_towards_the_limit_on_cuts(monkeypatch):
    monkeypatch.setattr(pieces, "_MAX_CUT", 0)
    sides = {"roof": tile(*WHOLE, split=20), "tiles": tile(*WHOLE, down=True, split=13)}
    np.testing.assert_allclose(seen(sides), [[12, 0], [0, 12]])


def test_the_triangles_near_a_point_are_found_in_any_order():
    triangles = np.random.default_rng(1).permutation(tile(*WHOLE, split=40))
    point, distance = np.array([1.03, 2.01, 0.05]), np.array([0.2, 0.3, 0.1])
    close = ((triangles.min(axis=1) <= point + distance) & (triangles.max(axis=1) >= point - distance)).all(axis=1)
    assert sorted(mesh_of({"floor": triangles}).index.near(point, distance)) == np.flatnonzero(close).tolist() != []


@pytest.mark.slow
def test_a_million_shuffled_triangles_are_resolved_and_searched_quickly():
    floor = np.random.default_rng(2).permutation(tile(*WHOLE, split=707))
    mesh = mesh_of({"floor": floor, "rug": tile((1, 2), (1, 2.5))})
    faces = faces_of(mesh)
    np.testing.assert_allclose(faces.by_surface(np.abs(area_vectors(faces.triangles)[:, 2]), 2), [10.5, 1.5], atol=5e-3)

    def seconds(mesh):
        index, began = mesh.index, time.thread_time()
        for x in np.linspace(0.5, 3.5, 50):
            index.near(np.array([x, 1, 0]), np.full(3, 0.05))
        return time.thread_time() - began

    in_order = Mesh(tile(*WHOLE, split=707), np.zeros(len(floor), np.int32), ("floor",))
    assert seconds(mesh) < 5 * seconds(in_order)


def test_a_pile_of_crossing_faces_is_rejected(monkeypatch):
    monkeypatch.setattr(pieces, "_MAX_LAYERS", 1000)
    pile = {str(angle): turned({"": panel(0, (-1, 1), (-1, 1))}, (angle, 0, 0))[""] for angle in range(0, 90, 10)}
    with pytest.raises(TooLarge, match="across each other"):
        mesh_of(pile).overlaps.resolve(np.ones(len(pile), bool))


@pytest.mark.parametrize(("count", "words"), [(45, "outlines cross"), (120, "48 deep")])
def test_a_large_pile_is_rejected_before_any_face_is_cut(monkeypatch, count, words):
    monkeypatch.delattr(pieces, "_cut")
    angles = np.linspace(0, 90, count, endpoint=False)
    pile = {str(angle): turned({"": panel(0, (-1, 1), (-1, 1))}, (angle, 0, 0))[""] for angle in angles}
    with pytest.raises(TooLarge, match=words):
        mesh_of(pile).overlaps.resolve(np.ones(count, bool))


def test_edges_that_only_run_along_each_other_do_not_count_as_crossing(monkeypatch):
    monkeypatch.setattr(pieces, "_MAX_CROSSINGS", 0)
    copies = {str(number): tile(*WHOLE) for number in range(20)}
    assert np.sum(seen(copies, (10, 20, 30)), axis=1) == pytest.approx([12, 12])
