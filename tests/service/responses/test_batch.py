"""Many rooms in one request. The truth is the single response of each room."""

import time

import httpx
import numpy as np
import pytest

from ringd.acoustics.bands import Band
from ringd.acoustics.iso3382 import decays_of
from ringd_client import InvalidRequest, NotFound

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
        ({"image_order": 500}, r"rooms\[1\]\.image_order"),
        ({"target_t30": 0.01}, r"rooms\[1\]\.target_t30: .* out of reach"),
        ({"target_t30": 0.2, "walls": "rigid"}, r"rooms\[1\]\.target_t30: .* out of reach"),
        ({"target_t30": 0.2, "walls": "anechoic"}, r"rooms\[1\]\.target_t30: .* out of reach"),
    ],
)
def test_a_bad_room_is_named(client, room, message):
    with pytest.raises(InvalidRequest, match=message):
        client.room_responses([{}, room], 4000, 0.05, rays=500, **ROOM)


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
