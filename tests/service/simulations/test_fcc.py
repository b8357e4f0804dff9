"""The face-centred grid through the API: its fields, its errors, and that it behaves as the cubic grid does."""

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
