"""Maps of parameters: their values against receivers and closed forms, their extent, and their errors."""

import io
from contextlib import suppress

import numpy as np
import pytest
from PIL import Image

from tests.service.geometry.shapes import box, upload
from tests.service.responses.test_full_band import finished, read
from tests.service.store.lives import Lives
from tests.service.store.scripts import Response
from tests.service.store.test_traced import lasting
from tests.wire import assert_problem, ok, wait_for

PARAMETERS = ["g", "sti", "t30", "edt", "c50", "c80", "d50"]
WALLS = {"absorption": {"125": 0.15, "500": 0.25, "1000": 0.35}, "scattering": 0.5}
ROOM = {"method": "geometric", "size": [5, 4, 3], "walls": WALLS, "source": [1.2, 1.3, 1.5], "duration": 0.5}
ROOM |= {"rays": 4000}
FREE_FIELD = ROOM | {"walls": "anechoic", "air": False, "duration": 0.1}


def plane(parameters=("g",), spacing=1, axis="z", position=1.2):
    return {"axis": axis, "position": position, "parameters": list(parameters), "spacing": spacing}


def get(response, number=0, headers=None, **params):
    return response.http.get(f"{response.path}/maps/{number}", params={"wait": True, **params}, headers=headers)


def values(response, number=0, **params):
    return np.load(io.BytesIO(get(response, number, **params).raise_for_status().content))


def test_a_point_has_the_figures_of_a_receiver_there(http, client):
    source = {"position": ROOM["source"], "directivity": "talker", "facing": [1, 1, 0]}
    seats = [{"name": "seat", "position": [3.5, 1.5, 1.2]}]
    response = finished(http, **ROOM | {"source": source}, receivers=seats, maps=[plane(PARAMETERS)])
    mapped, acoustics = values(response), read(response, "acoustics")
    assert mapped.shape == (7, 5, 4) and mapped.dtype == np.float32 and np.isfinite(mapped).all()
    [seat], mid = acoustics["items"], slice(acoustics["bands"].index(500), acoustics["bands"].index(2000))
    wanted = [seat[name] if name == "sti" else np.mean(seat[name][mid]) for name in PARAMETERS]
    np.testing.assert_allclose(mapped[:, 3, 1], wanted, rtol=1e-5)

    handle, noisy = client.simulation(response.created["id"]), {"speech": 55, "noise": [50, 48, 45, 42, 40, 35, 30]}
    assert handle.map(**noisy)[1, 3, 1] == pytest.approx(handle.acoustics(**noisy).items[0].sti, rel=1e-5)
    assert (handle.map(**noisy)[1] < mapped[1] - 0.05).all()
    np.testing.assert_array_equal(values(response, parameter="t30"), mapped[2:3])
    assert Image.open(io.BytesIO(handle.map_png(parameter="sti"))).size == (5, 4)
    assert not response.info()["warnings"][1:]


@pytest.mark.parametrize(
    ("axis", "spacing", "shape"),
    [("x", 0.9, (4, 3)), ("y", 2, (2, 1)), pytest.param("z", 0.125, (40, 32), marks=pytest.mark.slow)],
)
def test_in_a_free_field_g_follows_the_distance(http, axis, spacing, shape):
    [strength] = values(finished(http, **FREE_FIELD, maps=[plane(["g"], spacing, axis, 1)]))
    points = np.insert((np.indices(shape) + 0.5) * spacing, "xyz".index(axis), 1, axis=0)
    distances = np.linalg.norm(points.T - ROOM["source"], axis=2).T
    np.testing.assert_allclose(strength, 20 * np.log10(10 / distances), atol=0.01)


def test_a_point_at_the_source_moves_aside_and_a_missing_figure_is_explained(http):
    response = finished(http, **FREE_FIELD | {"source": [1.5, 1.5, 1.2]}, maps=[plane(["g", "t30"])])
    assert values(response)[0, 1, 1] == pytest.approx(20 * np.log10(10 / 0.25)) and np.isnan(values(response)[1]).all()
    assert "maps[0]: of its 20 points in the room, it lacks t30 at 20" in " ".join(response.info()["warnings"])


@pytest.mark.slow
def test_it_is_nan_outside_a_leaky_mesh_and_inside_what_is_closed(http):
    corner = np.array([10, -20, 5])
    room = box((4, 4, 3), corner) | {"ground": box((6, 4, 1), corner)["floor"]}
    room["east"][0, 0, 2] += 0.3  # which leaves a slit
    room["cupboard"] = np.concatenate(list(box((0.8, 0.8, 2), np.add(corner, [0.1, 3.1, 0.1])).values()))
    sofa = {"name": "sofa", "box": np.add(corner, [[2, 0, 0], [4, 1, 2]]).tolist(), "wall": WALLS}
    fields = {"size": None, "walls": "anechoic", "source": (corner + ROOM["source"]).tolist(), "objects": [sofa]}
    response = finished(
        http, **ROOM | fields, mesh=upload(http, room), materials={"*": WALLS}, maps=[plane(position=6)]
    )
    wanted = np.ones((6, 4), bool)
    wanted[4:] = wanted[0, 3] = wanted[2:4, 0] = False
    np.testing.assert_array_equal(np.isfinite(values(response)[0]), wanted)


@pytest.mark.slow
def test_a_hybrid_response_has_both_kinds_in_the_order_given(http):
    tones = {"axis": "z", "position": 1.2, "frequencies": [50, 100]}
    hybrid = ROOM | {"method": "hybrid", "max_frequency": 120}
    both, alone = (finished(http, **hybrid, maps=maps) for maps in ([plane(), tones], [tones]))
    np.testing.assert_array_equal(values(both, 1), values(alone))
    np.testing.assert_array_equal(values(both), values(finished(http, **ROOM, maps=[plane()])))
    assert_problem(get(both, 0, frequency=50), 422, "frequency")
    assert_problem(get(both, 0, parameter="t30"), 422, "parameter", "g")
    assert_problem(get(both, 0, speech=60), 422, "speech", "sti")
    assert_problem(get(both, 1, parameter="g"), 422, "parameter")
    assert_problem(get(both, 2), 404)


def test_an_estimate_counts_the_points(http):
    bare, mapped = (
        ok(http.post("/v1/simulations/estimate", json=ROOM | {"maps": it})) for it in ([], [plane(spacing=0.1)])
    )
    assert mapped["seconds"] > 2 * bare["seconds"] and mapped["memory_bytes"] > bare["memory_bytes"]


@pytest.mark.parametrize(
    ("fields", "status", "words"),
    [
        ({"method": "wave", "max_frequency": 100, "maps": [plane()]}, 422, '"hybrid"'),
        ({"maps": [plane(["t20"])]}, 422, "maps[0].parameters[0]"),
        ({"maps": [plane() | {"frequencies": [100]}]}, 422, "maps[0].frequencies"),
        ({"maps": [{"axis": "z", "position": 1, "parameters": ["g"]}]}, 422, "maps[0].spacing"),
        ({"maps": [plane(), plane(position=3.5)]}, 422, "maps[1].position"),
        ({"maps": [plane(["g", "sti"])], "bandwidth": 4000}, 422, "sti needs the octave of 8000 Hz"),
        ({"maps": [plane(spacing=0.01)]}, 413, "spacing"),
    ],
)
def test_a_map_that_cannot_be_made_is_rejected(http, fields, status, words):
    assert_problem(http.post("/v1/responses", json=ROOM | fields), status, words)


@pytest.mark.slow
def test_a_map_is_the_same_after_a_crash_between_its_parts(tmp_path):
    def has_saved_figures():
        with suppress(FileNotFoundError), np.load(lives.files(response) / "rays.npz") as checkpoint:
            return "map_figures" in checkpoint

    maps = [plane(["sti", "t30"], position=height) for height in (0.5, 1, 2, 2.5)]
    with Lives(tmp_path, "--max-replay-seconds", "1") as lives:
        body = lasting(lives.http, 2, method="geometric", maps=maps)
        response = Response(lives.http, **body)
        wait_for(has_saved_figures, 120)
        lives.crash()
        steady = Response(lives.http, **body)
        for number in range(len(maps)):
            np.testing.assert_array_equal(values(response, number), values(steady, number))
