"""The face-centred grid through the API: its fields, its errors, and that it behaves as the cubic grid does."""

import numpy as np
import pytest

from tests.wire import assert_problem, ok

BOX = {"grid": "fcc", "shape": [9, 10, 11], "receivers": [{"name": "ear", "position": [0.1, 0.2, 0.3]}]}
ESTIMATE = "/v1/simulations/estimate"


@pytest.mark.parametrize(
    ("fields", "grid", "points", "courant"),
    [
        ({}, "cubic", 10.5, 0.577),
        ({"grid": "fcc"}, "fcc", 7.7, 0.999),
        ({"grid": "fcc", "points_per_wavelength": 10.5, "courant": 0.577}, "fcc", 10.5, 0.577),
        ({"grid": "fcc", "courant": 1}, "fcc", 7.7, 1),
        ({"method": "hybrid", "fit_grid": False}, "fcc", 7.7, 0.999),
        ({"method": "hybrid", "fit_grid": False, "grid": "cubic"}, "cubic", 10.5, 0.577),
    ],
)
def test_each_grid_has_its_own_defaults(client, fields, grid, points, courant):
    estimate = client.estimate(size=(5, 4, 3), max_frequency=200, **fields)
    assert estimate.grid == grid
    assert estimate.cell_size == pytest.approx(343 / 200 / points)
    assert estimate.dt == pytest.approx(courant * estimate.cell_size / 343)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"grid": "bcc"}, "grid: should be 'cubic' or 'fcc'"),
        ({"courant": 1.001}, "courant: should be at most 1 on the fcc grid"),
        ({"grid": "cubic", "courant": 0.9}, "courant: should be at most 1/sqrt(3)"),
        ({"shape": [9, 3, 11]}, "shape: the `fcc` grid needs at least 4 points"),
        ({"shape": None, "size": [1, 1, 0.16]}, "size: the `fcc` grid needs at least 4 points"),
        ({"receivers": [{"name": "ear", "cell": [2, 2, 2]}]}, "receivers[0].cell: only half the points"),
    ],
)
@pytest.mark.parametrize("path", ["/v1/simulations", ESTIMATE])
def test_a_bad_body_names_its_cause(http, path, change, words):
    assert_problem(http.post(path, json=BOX | change), 422, words)


def test_cells_and_new_fields_are_rejected(create):
    sim, cell = create(**BOX), {"cell": [2, 2, 2]}
    sim.do("set_source", name="tone", position=[0.2, 0.2, 0.2], signal={"type": "sine", "frequency": 100})
    for reply in (
        sim.post("inject", **cell, amplitude=1),
        sim.post("move_source", name="tone", **cell),
        sim.post("move_receiver", name="ear", **cell),
    ):
        assert_problem(reply, 422, "give a position")
    assert_problem(sim.put(sim.field()), 422, '"grid": "cubic"')
    assert ok(sim.http.get(sim.path))["grid"] == "fcc"


def on_both_grids(create, **fields):
    """Make a room on each grid, with the same points and the same time step."""
    room = {"shape": [24, 21, 17], "courant": 0.5, "receivers": [{"name": "ear", "position": [0.93, 0.21, 0.66]}]}
    return [create(**room | fields, grid=grid) for grid in ("cubic", "fcc")]


def assert_alike(found, wanted, share):
    assert found.shape == wanted.shape
    assert np.linalg.norm(found - wanted) < share * np.linalg.norm(wanted)


@pytest.mark.parametrize("walls", ["rigid", {"absorption": 0.2}, {"material": "mineral_wool"}])
def test_a_source_gives_the_cubic_grids_samples_field_and_energy(create, walls):
    cubic, fcc = rooms = on_both_grids(create, walls=walls)
    for sim in rooms:
        sim.do("set_source", name="clap", position=[0.31, 0.42, 0.33], signal={"type": "ricker", "frequency": 150})
    before, after = (sim.run(220) for sim in rooms)
    assert_alike(fcc.receivers(), cubic.receivers(), 0.05)
    assert_alike(fcc.field(), cubic.field(), 0.08)
    assert after["energy"] == pytest.approx(before["energy"], rel=0.05)
    assert after["sum_squares"] == pytest.approx(before["sum_squares"], rel=0.05)


@pytest.mark.parametrize("mode", ["rest", "kick"])
def test_an_impulse_is_as_loud_as_on_the_cubic_grid(create, mode):
    heard = []
    for sim in on_both_grids(create, walls={"absorption": 0.3}):
        sim.do("inject", position=[0.31, 0.42, 0.33], amplitude=1, mode=mode)
        sim.run(200)
        heard.append(np.convolve(sim.receivers()[0], np.kaiser(60, 8))[:200])
    assert_alike(*heard, 0.05)


def test_streams_give_the_fields_plane_and_the_receivers_samples(create):
    sim = create(**BOX, walls={"material": "carpet"})
    sim.do("inject", position=[0.2, 0.3, 0.2], amplitude=1)
    sim.run(50)
    with sim.socket() as socket:
        socket.send("subscribe", slice={"axis": "y", "index": 3})
        np.testing.assert_array_equal(socket.until("slice")[-1]["array"], sim.field()[:, 3])
        socket.send("subscribe", receivers={"start": 0})
        np.testing.assert_array_equal(socket.until("samples")[-1]["array"], sim.receivers())
    assert sim.field().shape == (9, 10, 11) and sim.field().all()


@pytest.mark.parametrize("axis", range(3))
@pytest.mark.parametrize(("grid", "width", "carries"), [("fcc", 0.1, False), ("fcc", 0.2, True), ("cubic", 0.1, True)])
def test_a_receiver_behind_a_duct_hears_sound_or_gets_a_warning(create, axis, grid, width, carries):
    def turned(*xyz):
        return np.roll(xyz, axis).tolist()

    around = (0, 0.3, 0, 0.8), (0.3 + width, 0.8, 0, 0.8), (0.3, 0.3 + width, 0, 0.4), (0.3, 0.3 + width, 0.5, 0.8)
    blocks = [
        {"name": f"block {number}", "box": [turned(0.6, y0, z0), turned(1, y1, z1)], "wall": "rigid"}
        for number, (y0, y1, z0, z1) in enumerate(around)
    ]
    ears = [{"name": "near", "position": turned(0.2, 0.4, 0.4)}, {"name": "far", "position": turned(1.4, 0.4, 0.4)}]
    sim = create(size=turned(1.6, 0.8, 0.8), cell_size=0.1, grid=grid, objects=blocks, receivers=ears)
    sim.do("inject", position=ears[0]["position"], amplitude=1)
    sim.run(60)
    assert sim.receivers()[1].any() == carries
    assert any("cannot reach 'far', since the `fcc` grid" in text for text in sim.created["warnings"]) != carries
