"""`fit_grid`, against the closed form of a rectangular room's modes, and the warning about rounded dimensions."""

import itertools

import numpy as np
import pytest

from ringd.daemon.launcher import local_daemon
from ringd.geometry.model import build_geometry
from ringd.rooms.grid import bare_scene
from ringd_client import Client, InvalidRequest
from ringd_client.models import SimulationSpec
from tests.service.geometry.shapes import box, mesh_of, obj, panel, turned

SPEED = 343
RIGID = {"*": "rigid"}
SIZE = np.array([5, 4, 2.6])


def plan(room, source=None, **fields):
    """Return the scene and the warnings for a mesh's surfaces, or for a box's size."""
    mesh = mesh_of(room) if isinstance(room, dict) else None
    shape = {"mesh": "id", "materials": RIGID} if mesh else {"size": tuple(map(float, room))}
    spec, warnings = SimulationSpec(**{"max_frequency": 120, "fit_grid": True} | shape | fields), []
    return bare_scene(spec, build_geometry(spec, mesh), source, warnings), warnings


def solid(size, corner):
    return np.concatenate(list(box(size, corner).values()))


def exact_modes(size, top=70):
    orders = np.indices(np.floor(2 * top * np.array(size) / SPEED).astype(int) + 1).reshape(3, -1).T[1:]
    frequencies = SPEED / 2 * np.linalg.norm(orders / size, axis=1)
    return orders[frequencies < top], frequencies[frequencies < top]


def simulated_length(scene, axis, low, high):
    low, high = np.round((np.array([low, high]) - scene.origin[axis]) / scene.cell_size)
    return (high - low) * scene.cell_size


def test_every_low_mode_of_the_scheme_is_within_one_percent():
    rng = np.random.default_rng(1)
    for _ in range(300):
        size = np.exp(rng.uniform(np.log([2.5, 0.3, 0.05]), np.log([60, 15, 8])))[rng.permutation(3)]
        fields = {"max_frequency": rng.choice([120.0, rng.uniform(120, 400)]), "courant": rng.choice([0.577, 0.2])}
        fields["points_per_wavelength"] = rng.choice([10.5, 10.5, 6.0])
        scene, _ = plan(size, **{name: float(value) for name, value in fields.items()})
        orders, exact = exact_modes(size)
        sines = scene.courant * np.linalg.norm(np.sin(np.pi / 2 * orders / scene.grid.shape), axis=1)
        np.testing.assert_allclose(np.arcsin(sines) / (np.pi * scene.dt), exact, rtol=0.009, err_msg=str(size))
        assert scene.cell_size <= SPEED / (fields["max_frequency"] * fields["points_per_wavelength"])


def test_a_narrow_room_gets_the_points_that_the_face_centred_grid_needs():
    scene, warnings = plan((12, 0.5, 0.4), grid="fcc")
    assert scene.grid.shape[1] * scene.grid.shape[2] > 0.5 / 0.01 and not warnings
    assert plan((1, 1, 0.3), grid="fcc")[0].grid.shape[2] >= 4


def assert_modes(client, size, room, matrix, tolerance=0.01, **fields):
    """Simulate a rigid room, and tell its modes apart by projecting the pressure at many receivers on their shapes."""
    orders, exact = exact_modes(size)
    counts = 2 * orders.max(axis=0) + 2
    shares = (np.array(list(itertools.product(*map(range, counts)))) + 0.5) / counts
    receivers = [{"name": str(number), "position": matrix @ (size * share)} for number, share in enumerate(shares)]
    fields = {"source": matrix @ (0.04 * size), "receivers": receivers, "fit_grid": True} | room | fields
    with client.create_response(**fields) as response:
        samples, info = response.response(sample_rate=1000), response.info()
    assert info.max_frequency == fields["max_frequency"] and not info.warnings
    signals = np.cos(np.pi * orders[:, None] * shares).prod(axis=2) @ samples[:, 50:-50]
    spectra = np.abs(np.fft.rfft(signals * np.hanning(signals.shape[1]), 1 << 17))
    np.testing.assert_allclose(spectra.argmax(axis=1) * 1000 / (1 << 17), exact, rtol=tolerance)


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 12))])
@pytest.mark.parametrize("grid", ["cubic", "fcc"])
def test_responses_have_the_modes_of_the_closed_form(client, grid, seed):
    rng = np.random.default_rng(seed)
    size, room = rng.uniform([3, 2.5, 2.2], [9, 6, 4]) if seed else SIZE, {}
    if seed % 2:
        room = {"size": size}
    else:
        thick = {"walls": np.concatenate([solid(size, (0, 0, 0)), solid(size + 0.66, (-0.33, -0.33, -0.33))])}
        room = {"mesh": client.upload_mesh(obj(thick if seed % 4 else box(size)), format="obj", unit="m").id}
        room["materials"] = RIGID
    assert_modes(client, size, room, np.eye(3), grid=grid, max_frequency=[180, 120, 120][seed % 3], duration=1)


@pytest.mark.slow
def test_a_turned_room_has_the_modes_of_the_closed_form(client):
    size, matrix = np.array([5, 4, 1.2]), turned({"axes": np.eye(3)}, (0, 0, 30))["axes"].T
    mesh = client.upload_mesh(obj(turned(box(size), (0, 0, 30))), format="obj", unit="m")
    assert_modes(client, size, {"mesh": mesh.id, "materials": RIGID}, matrix, max_frequency=120, duration=0.4)


@pytest.mark.slow
@pytest.mark.parametrize("degrees", [(0, 0, 45), (31, 24, 17)])
def test_a_turned_room_on_the_face_centred_grid_is_within_two_percent(client, degrees):
    matrix = turned({"axes": np.eye(3)}, degrees)["axes"].T
    room = {"mesh": client.upload_mesh(obj(turned(box(SIZE), degrees)), format="obj", unit="m").id, "materials": RIGID}
    assert_modes(client, SIZE, room, matrix, 0.02, grid="fcc", max_frequency=120, duration=0.4)


SURROUNDINGS = {
    "thick walls": {"outside": solid(SIZE + 1.34, (-0.67, -0.67, -0.67))},
    "very thick walls": {"outside": solid(SIZE + 3.1, (-1.55, -1.55, -1.55))},
    "furniture": {"bed": solid((2, 1.8, 0.55), (2.9, 2.1, 0)), "wardrobe": solid((0.6, 2.1, 2.1), (0, 1.9, 0))},
    "ground and a fence": {"ground": solid((61, 47, 0.2), (-23.1, -17.7, -0.2)), "fence": panel(-4.4, (-9, 9), (0, 2))},
    "a larger neighbour": {"hall": solid((19.3, 14.1, 7.7), (5.37, -3.3, -0.45))},
}


@pytest.mark.parametrize("name", SURROUNDINGS)
def test_the_walls_that_the_air_meets_are_fitted(name):
    scene, warnings = plan(box(SIZE) | SURROUNDINGS[name], source=(1, 1, 1.3))
    assert not warnings
    for axis, side in enumerate(SIZE):
        assert simulated_length(scene, axis, 0, side) == pytest.approx(side, rel=0.008)
        assert (cells := scene.origin[axis] / scene.cell_size) == pytest.approx(round(cells), abs=1e-6)


def test_both_wings_of_an_l_shaped_room_are_fitted():
    scene, warnings = plan(box((7.3, 6.1, 2.7)) | {"corner": solid((3.15, 2.63, 2.7), (4.15, 3.47, 0))}, (1, 1, 1))
    assert not warnings and scene.grid.cells < 1 << 20
    for axis, length in (0, 7.3), (0, 4.15), (1, 6.1), (1, 3.47), (2, 2.7):
        assert simulated_length(scene, axis, 0, length) == pytest.approx(length, rel=0.008)


def test_a_fine_grid_costs_no_more():
    size = 5.03, 4.11, 2.67
    assert plan(size, max_frequency=1000)[0].cell_size == pytest.approx(SPEED / 10_500, rel=0.005)


def test_rounded_dimensions_get_a_warning_that_names_the_fix():
    scene, (warning,) = plan(box(SIZE, (1, 2, 3)), max_frequency=180, fit_grid=None)
    assert (scene.grid.shape, scene.origin, scene.cell_size) == ((28, 23, 15), (1, 2, 3), SPEED / (180 * 10.5))
    assert "5 m along x to 5.081 m" in warning and "2.6 m along z to 2.541 m" in warning and "along y" not in warning
    assert "fit_grid" in warning and all("fit_grid" in each for each in plan(SIZE, fit_grid=False)[1])
    assert not plan(box(SIZE), max_frequency=None, fit_grid=None, cell_size=0.2)[1]


def test_a_dimension_that_is_too_costly_to_fit_gets_a_warning():
    scene, (warning,) = plan((300, 200, 0.01))
    assert scene.grid.shape[2] == 1 and "raise max_frequency" in warning


def test_the_far_corner_of_a_fitted_box_is_inside_it(client):
    size = 5.03, 4.11, 2.67
    estimate = client.estimate(size=size, max_frequency=120, fit_grid=True, source=size)
    assert (np.array(estimate.size) < size).any()


def test_it_needs_max_frequency(client):
    with pytest.raises(InvalidRequest, match="needs max_frequency"):
        client.estimate(size=SIZE, cell_size=0.1, fit_grid=True)


@pytest.mark.slow
def test_a_restart_plans_the_same_grid():
    with local_daemon() as daemon, Client(daemon.url, retry_for=150) as client:
        mesh = client.upload_mesh(obj(box(SIZE) | SURROUNDINGS["thick walls"]), format="obj", unit="m")
        room = client.create_simulation(mesh=mesh.id, materials=RIGID, max_frequency=120, fit_grid=True)
        room.inject(position=(1, 1, 1), amplitude=1)
        room.run(50)
        field, grid = room.field(), room.info().model_dump(include={"shape", "origin", "cell_size", "dt"})
        daemon.kill_server()
        assert room.info().model_dump(include=set(grid)) == grid and grid["cell_size"] < SPEED / 1260
        np.testing.assert_array_equal(room.field(), field)
