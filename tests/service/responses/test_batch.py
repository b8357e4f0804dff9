"""Many rooms in one request. The truth is the single response of each room."""

import json
import time
from itertools import product

import httpx
import numpy as np
import pytest

from ringd.acoustics.bands import Band
from ringd.acoustics.measures.iso3382 import decays_of
from ringd.errors import Invalid
from ringd.responses.batch import target
from ringd.responses.batch.room_warnings import RoomWarnings
from ringd_client import InvalidRequest, NotFound, TooLarge
from tests.wire import wait_for

RATE, SECONDS = 16_000, 0.3
MICROPHONES = [{"name": "a", "position": [3.1, 2.2, 1.2]}, {"name": "b", "position": [1.2, 1.1, 1.5]}]
ROOM = {"size": [5, 4, 3], "source": [1, 1, 1.5], "receivers": MICROPHONES, "method": "geometric"}
WALLS = {
    "x0": {"material": "carpet"},
    "x1": {"absorption": {"125": 0.1, "500": 0.3, "4000": 0.5}, "scattering": {"125": 0.1, "2000": 0.6}},
    "y0": {"admittance": 0.05},
    "y1": {"absorption": 0.4, "scattering": 0.5},
    "z1": {"absorption": 0.3},
}
TABLE = {"name": "table", "box": [[2, 1, 0.7], [3, 2, 0.8]], "wall": {"absorption": 0.1}}
CUBE = "\n".join(
    [f"v {5 * x} {4 * y} {3 * z}" for x in (0, 1) for y in (0, 1) for z in (0, 1)]
    + ["f 1 2 4 3", "f 5 7 8 6", "f 1 5 6 2", "f 3 4 8 7", "f 1 3 7 5", "f 2 6 8 4", ""]
)


def single(client, room, rate=RATE, duration=SECONDS):
    return client.create_response(**room, duration=duration).response(rate)


def difference(found, expected):
    """Return the error's energy over the response's, in dB, in the worst channel."""
    return 10 * np.log10((np.square(found - expected).sum(axis=-1) / np.square(expected).sum(axis=-1)).max() + 1e-30)


def t30_of(samples, rate=RATE):
    bands = [Band(500), Band(1000)]
    return np.mean([decay.times["t30"] for row in samples for decay in decays_of(row[None], rate, bands, 0)])


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"method": "hybrid", "max_frequency": 125},
        pytest.param({"method": "wave", "max_frequency": 125, "rays": None}, marks=pytest.mark.slow),
        pytest.param({"objects": [TABLE]}, marks=pytest.mark.slow),
        pytest.param({"receivers": [MICROPHONES[0] | {"type": "binaural"}]}, marks=pytest.mark.slow),
        pytest.param({"source": {"position": [1, 1, 1.5], "directivity": "cardioid"}}, marks=pytest.mark.slow),
    ],
    ids=["geometric", "hybrid", "wave", "objects", "binaural", "cardioid"],
)
def test_a_room_has_the_samples_of_its_single_response(client, changes):
    room = ROOM | {"walls": WALLS, "rays": 4000, "seed": 5} | changes
    [found] = client.room_responses([room], RATE, SECONDS)
    assert found.dtype == np.float32 and found.shape == (2, 4800)
    assert difference(found, single(client, room)) < -35


@pytest.mark.slow
def test_a_mesh_reaches_its_target_with_even_walls(client):
    mesh = client.upload_mesh(CUBE.encode(), format="obj", unit="m")
    room = ROOM | {"size": None, "mesh": mesh.id, "target_t30": 0.35, "rays": 8000}
    [samples] = client.room_responses([room], RATE, 0.5)
    client.delete_mesh(mesh.id)
    assert t30_of(samples) == pytest.approx(0.35, rel=0.1)
    with pytest.raises(NotFound, match=r"rooms\[0\]"):
        client.room_responses([room], RATE, 0.5)


def test_a_room_depends_only_on_its_own_fields_and_seed(client):
    shared = ROOM | {"walls": {"absorption": 0.3}, "rays": 2000}
    other = {"size": [6, 3, 2.5], "walls": WALLS, "air": False}
    three = client.room_responses([{}, other, {}], RATE, 0.1, seed=10, **shared)
    alone = client.room_responses([shared | {"seed": 12}], RATE, 0.1)
    np.testing.assert_array_equal(three[2], alone[0])
    assert not np.array_equal(three[0], three[2])


def test_targets_are_reached(client):
    rooms = [{"target_t30": 0.25}, {"target_t30": 0.5, "walls": WALLS}]
    for room, samples in zip(rooms, client.room_responses(rooms, RATE, 0.6, **ROOM), strict=True):
        assert t30_of(samples) == pytest.approx(room["target_t30"], rel=0.1)


@pytest.mark.parametrize(
    "t30_at",
    [lambda scale: np.minimum(1.15, 30 / scale), lambda scale: (3 / scale) ** 2, lambda scale: (scale / 5) ** -0.1],
    ids=["level", "steep", "shallow"],
)
def test_the_search_finds_a_target_that_does_not_follow_eyrings_formula(t30_at):
    search = target.Search([1.0], [1.0])
    search.run(lambda _, scales: t30_at(scales))
    assert t30_at(search.scales) == pytest.approx(1, rel=0.021)


@pytest.mark.parametrize(
    ("t30_at", "cause"),
    [
        (lambda scale: np.where(scale < 3, 1.3, 0.7), "jumps past"),
        (lambda scale: 1.3 + 1 / scale, "rings too long"),
        (lambda scale: 0.7 / (1 + scale), "rings too briefly"),
    ],
)
def test_the_search_says_why_a_target_is_out_of_reach(t30_at, cause):
    search = target.Search([1.0], [1.0])
    search.run(lambda _, scales: t30_at(scales))
    with pytest.raises(Invalid, match=cause):
        search.require_reached(0)


@pytest.mark.slow
@pytest.mark.parametrize(
    "aimed",
    [
        {"source": {"position": [1, 1, 1.5], "directivity": {"piston": 0.5}, "facing": [0, 1, 0]}},
        {"receivers": [MICROPHONES[0] | {"type": "figure8", "facing": [0, 0, 1]}]},
    ],
    ids=["source", "receiver"],
)
def test_a_target_is_reached_in_the_directions_that_are_played_and_heard(client, aimed):
    hard, soft = ({"absorption": absorption, "scattering": 0.02} for absorption in (0.1, 0.3))
    walls = dict.fromkeys(["y0", "y1", "z0", "z1"], soft) | {"x0": hard, "x1": hard}
    [samples] = client.room_responses([ROOM | aimed], 4000, 0.8, walls=walls, rays=30_000, target_t30=0.5)
    assert t30_of(samples, 4000) == pytest.approx(0.5, rel=0.1)


@pytest.mark.parametrize(
    ("room", "message"),
    [
        ({"source": [9, 1, 1]}, r"rooms\[1\]\.source: .* outside the room"),
        ({"source": "here"}, r"rooms\[1\]\.source"),
        ({"source": [3.1, 2.2, 1.2]}, r"rooms\[1\]\.receivers\[0\]\.position: .* at the source"),
        ({"receivers": MICROPHONES[:1]}, r"rooms\[1\]\.receivers: they have 1 channels"),
        ({"walls": {"x0": {"material": "cheese"}}}, r"rooms\[1\]\.walls\.x0\.material"),
        ({"colour": 1}, r"rooms\[1\]\.colour is not a known field"),
        ({"duration": 1}, r"rooms\[1\]\.duration"),
        ({"history": 1}, r"rooms\[1\]\.history"),
        ({"maps": [{"axis": "z", "position": 1, "frequencies": [50]}]}, r"rooms\[1\]\.maps"),
        ({"keep_field": True}, r"rooms\[1\]\.keep_field"),
        ({"progress_interval": 5}, r"rooms\[1\]\.progress_interval"),
        ({"image_order": 500}, r"rooms\[1\]\.image_order"),
        ({"target_t30": 0.01}, r"rooms\[1\]\.target_t30: .* out of reach"),
        ({"target_t30": 0.2, "walls": "rigid"}, r"rooms\[1\]\.target_t30: .* out of reach"),
        ({"target_t30": 0.2, "walls": "anechoic"}, r"rooms\[1\]\.target_t30: .* out of reach"),
    ],
)
def test_a_bad_room_is_named(client, room, message):
    with pytest.raises(InvalidRequest, match=message):
        client.room_responses([{}, room], 4000, 0.05, rays=500, **ROOM)


def test_a_result_past_the_limit_is_rejected_before_the_rooms_are_checked(client):
    with pytest.raises(TooLarge, match="its response"):
        client.room_responses([{}] * 9999 + [{"colour": 1}], 1_000_000, 60, **ROOM)


SUSPECT = {
    "source on a wall": {"source": [0.01, 1, 1]},
    "receiver on the ceiling": {"receivers": [MICROPHONES[0], {"name": "küche\n", "position": [2, 2, 3]}]},
    "source on an opening": {"source": [0.01, 1, 1], "walls": {"x0": "anechoic", "x1": {"absorption": 0.5}}},
    "too short": {"size": [50, 4, 3], "source": [49, 1, 1], "rays": 20_000},
    "wrong unit": {"walls": {"impedance": {"frequencies": [100, 1000], "real": [900, 900], "imag": [0, 0]}}},
    "shut in": {"objects": [{"name": "safe", "box": [[2.5, 2, 1], [3.5, 2.5, 2]], "wall": "rigid"}]},
    "coarse waves": {"method": "wave", "max_frequency": 100, "points_per_wavelength": 5, "size": [4.8, 4.1, 3]},
    "damped waves": {"method": "hybrid", "max_frequency": 100, "damping": 0.999},
    "waves in the open": {"method": "hybrid", "max_frequency": 100, "walls": "anechoic"},
    "sharp table": {"method": "hybrid", "max_frequency": 150, "walls": {"absorption": {100: 0.1, 125: 0.9, 160: 0.1}}},
    "clamped waves": {"method": "hybrid", "max_frequency": 100, "points_per_wavelength": 5, "walls": {"absorption": 1}},
}


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (number > 2)) for number, name in enumerate(SUSPECT)]
)
def test_a_room_has_the_warnings_of_its_single_response(client, name):
    def without_rays(warnings):  # since a batch has its own default
        return {warning for warning in warnings if "rays: " not in warning or name == "coarse waves"}

    room = ROOM | {"walls": {"absorption": 0.5}, "rays": 4000} | SUSPECT[name]
    response = client.create_response(**room, duration=0.05)
    response.response(4000)
    expected = {f"rooms[0].{warning}" for warning in without_rays(response.info().warnings)}
    assert bool(expected) == (name != "source on an opening")
    assert without_rays(client.room_responses([room], 4000, 0.05).warnings) == expected


def test_like_warnings_are_given_once_however_the_result_comes(client):
    rooms = [ROOM] + [ROOM | {"rays": rays} for rays in range(100, 108)]
    expected = [
        "rooms[1].rays: 100 are too few for this room, so the `seed` sways its figures; it needs 9800 "
        "(likewise rooms[2], rooms[3], rooms[4], rooms[5], rooms[6] and 2 more)"
    ]
    assert client.room_responses(rooms[:1], 4000, 0.05).warnings == []
    samples = client.room_responses(rooms, 4000, 0.05)
    assert samples.warnings == expected
    assert client.room_responses.submit(rooms, 4000, 0.05).wait_into(samples).warnings == expected
    with client.create_buffer(samples.shape, "float32") as buffer:
        assert client.room_responses.into(buffer)(rooms, 4000, 0.05).warnings == expected


def test_many_kinds_of_warning_fit_into_a_header():
    warnings = RoomWarnings()
    for index, word in enumerate(map("".join, product("abcdef", repeat=2))):
        warnings.add(index, [f"walls: {word} {'語' * 20 * index}"])
    *shown, rest = warnings.summary()
    assert len(json.dumps([*shown, rest])) < 3200 and f"{36 - len(shown)} more kinds" in rest


@pytest.mark.slow
def test_a_job_keeps_its_mesh_and_then_lets_it_go(client, tmp_path_factory):
    mesh = client.upload_mesh(CUBE.encode(), format="obj", unit="m")
    room = ROOM | {"size": None, "mesh": mesh.id, "materials": {"*": {"absorption": 0.3}}, "rays": 2000, "seed": 1}
    [expected] = client.room_responses([room], 4000, 0.1)
    file = next(tmp_path_factory.getbasetemp().glob(f"daemon*/meshes/{mesh.id}.npz"))
    job = client.room_responses.submit([room] * 20, 4000, 0.1)
    client.delete_mesh(mesh.id)
    np.testing.assert_array_equal(job.wait()[-1], expected)
    wait_for(lambda: not file.exists())


def test_a_job_and_a_buffer_get_the_same_samples_and_nothing_is_stored(client):
    arguments = [ROOM | {"rays": 500}] * 2, 8000, 0.05
    expected = client.room_responses(*arguments)
    np.testing.assert_array_equal(client.room_responses.submit(*arguments).wait(), expected)
    with client.create_buffer(expected.shape, "float32") as buffer:
        client.room_responses.into(buffer)(*arguments)
        np.testing.assert_array_equal(buffer.read(), expected)
    assert client.responses(methods="geometric") == []


@pytest.mark.slow
@pytest.mark.parametrize("changes", [{"rays": 1_000_000}, {"method": "wave", "max_frequency": 2000}])
def test_a_batch_stops_when_its_client_leaves(client, http, changes):
    body = ROOM | changes | {"rooms": [{}] * 20_000, "sample_rate": 1000, "duration": 1}
    for _ in range(2):  # which would fill the device's queue
        with pytest.raises(httpx.ReadTimeout):
            http.post("/v1/responses/batch", json=body, timeout=4)
    began = time.monotonic()
    client.room_responses([ROOM | {"rays": 500}], 48_000, 0.3)
    assert time.monotonic() - began < 20
