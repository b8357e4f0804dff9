"""The kernels for many boxes. The truth is the same room through the solvers of a single response."""

import numpy as np
import pytest

from tests.service.responses.test_batch import MICROPHONES, RATE, ROOM, WALLS, difference, t30_of

THIRDS = {"absorption": {"100": 0.1, "125": 0.3, "160": 0.2, "5000": 0.4}, "scattering": 0.3}
AT_WALLS = [{"name": "corner", "position": [0, 0, 0]}, {"name": "wall", "position": [5, 2, 1]}]
CASES = {
    "bands": ({"walls": WALLS}, RATE, 0.5),
    "thirds": ({"walls": THIRDS, "air": {"humidity": 20}}, 44_100, 0.3),
    "at walls": ({"walls": WALLS, "receivers": AT_WALLS, "source": [1, 0, 3]}, 8000, 0.2137),
    "images": ({"walls": {"absorption": 0.4, "scattering": 0}, "image_order": 9, "air": False}, 48_000, 0.2),
    "no images": ({"walls": WALLS, "image_order": 0, "bandwidth": 3000, "sound_speed": 300}, 22_050, 1.0),
    "free field": ({"walls": "anechoic", "seed": -3}, RATE, 0.05),
    "signs": ({"walls": WALLS | {"z0": "pressure_release"}, "receivers": MICROPHONES[:1]}, RATE, 0.1),
}


@pytest.mark.parametrize(("changes", "rate", "seconds"), CASES.values(), ids=CASES)
def test_the_kernels_give_the_samples_of_the_general_path(client, changes, rate, seconds):
    fast, general = (
        client.room_responses([ROOM | changes], rate, seconds, kernel=kernel) for kernel in ("boxes", "rooms")
    )
    assert (fast.kernel, general.kernel) == ("boxes", "rooms")
    assert difference(fast, general) < -35
    tail = slice(fast.shape[-1] // 2, None)
    assert changes["walls"] == "anechoic" or difference(fast[..., tail], general[..., tail]) < -20


@pytest.mark.slow
def test_a_room_is_the_same_in_any_slice_of_any_batch(client):
    count = 900 if client.devices()[0].backend == "cuda" else 24  # a GPU's slice has hundreds of rooms
    kinds = [{"walls": WALLS}, {"walls": WALLS, "target_t30": 0.3}, {"target_t30": 0.2}, {"walls": THIRDS}]
    rooms = [ROOM | kinds[index // 3 % 4] | {"size": [4 + index / 200, 4, 3], "seed": index} for index in range(count)]
    rooms[5] |= {"image_order": 11}
    together = client.room_responses(rooms, RATE, 0.3)
    assert together.kernel == "boxes+rooms"
    for index in 0, 3, 5, 6, 9, -10, -7, -4, -1:
        np.testing.assert_array_equal(together[index], client.room_responses([rooms[index]], RATE, 0.3)[0])
    with client.create_buffer(together.shape, "float32") as buffer:
        client.room_responses.into(buffer)(rooms, RATE, 0.3)
        np.testing.assert_array_equal(buffer.read(), together)


@pytest.mark.slow
def test_many_targets_are_reached(client):
    targets = np.linspace(0.15, 1.0, 8)
    rooms = [{"target_t30": target, "size": [4 + 4 * target, 4, 3]} for target in targets]
    found = [t30_of(samples) for samples in client.room_responses(rooms, RATE, 1.2, **ROOM)]
    np.testing.assert_allclose(found, targets, rtol=0.1)


@pytest.mark.slow
def test_a_live_simulation_runs_during_a_batch(client):
    rooms = [ROOM | {"walls": WALLS, "rays": 500_000}] * 5000
    with client.create_simulation(shape=(32, 32, 32)) as live:
        job = client.room_responses.submit(rooms, 1000, 1.0)
        for _ in range(20):
            live.run(100)
        assert job.info().state == "running"
        job.cancel()
