"""The kernels for many boxes. The truth is a sum of images, or the same room through a single response's solvers."""

from itertools import product

import numpy as np
import pytest

from ringd.responses.batch.ray_counts import flutter_factors
from ringd_client import InvalidRequest
from tests.service.responses.test_batch import MICROPHONES, RATE, ROOM, WALLS, difference, t30_of

FACES = "x0", "x1", "y0", "y1", "z0", "z1"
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


def test_the_early_sound_is_the_sum_of_the_images(client):
    size, source, absorption = np.array(ROOM["size"]), np.array(ROOM["source"]), np.arange(1, 7) / 10
    faces = zip(FACES, absorption, strict=True)
    walls = {face: {"absorption": share, "scattering": 0} for face, share in faces}
    room = ROOM | {"walls": walls, "receivers": AT_WALLS + MICROPHONES[:1], "air": False, "image_order": 10}
    [found] = client.room_responses([room], 8000, 0.03)

    cells, frequencies = np.array(list(product(range(-4, 5), repeat=3))), np.fft.rfftfreq(480, 1 / 8000)
    images = cells * size + np.where(cells % 2, size - source, source)
    gains = ((1 - absorption[::2]) ** abs(cells // 2) * (1 - absorption[1::2]) ** abs((cells + 1) // 2)).prod(axis=1)
    taper = np.cos(np.pi / 2 * np.minimum(frequencies / 3000, 1)) ** 2
    for receiver, samples in zip(room["receivers"], found, strict=True):
        distances = np.linalg.norm(images - receiver["position"], axis=1)
        amplitudes = np.sqrt(gains) / distances * (distances < 343 * 0.03)
        expected = amplitudes @ np.exp(-2j * np.pi * np.outer(distances / 343, frequencies))
        early = (np.fft.irfft(spectrum * taper)[:200] for spectrum in (np.fft.rfft(samples, 480), expected))
        assert difference(*early) < -50


@pytest.mark.parametrize("count", [1, 3, 9])
def test_a_room_is_the_same_whichever_channels_share_its_vector(client, count):
    receivers = [{"name": str(number), "position": [4 - number / 3, 3, 1]} for number in range(count)]
    kinds = [{"absorption": 0.99}, {"absorption": 0}, {"absorption": 0.3}] * 3
    rooms = [ROOM | {"receivers": receivers, "walls": walls, "rays": 500, "seed": 1} for walls in kinds]
    together = client.room_responses(rooms, 4000, 0.05)
    np.testing.assert_array_equal(together[3:], together[:-3])
    np.testing.assert_array_equal(together[2], client.room_responses(rooms[2:3], 4000, 0.05)[0])


@pytest.mark.slow
def test_a_flutter_echo_gets_rays_enough_for_its_t30(client):
    materials = "plaster", "glass_window", "plasterboard", "brick", "carpet", "mineral_wool"
    walls = {face: {"material": name} for face, name in zip(FACES, materials, strict=True)}
    room = ROOM | {"size": [8, 6, 3], "walls": walls, "bandwidth": 1500}
    fast = client.room_responses([room] * 6, 4000, 1.5)
    times = [t30_of(samples, 4000) for samples in fast]
    assert np.std(times) < 0.04 * np.mean(times)
    assert difference(fast[0], client.room_responses([room], 4000, 1.5, kernel="rooms")[0]) < -25


def test_a_corridor_gets_more_rays_and_a_living_room_does_not():
    sizes = np.array([[8, 3, 2.5], [2, 25, 2.6]])
    assert flutter_factors(sizes, np.full((2, 1, 6), 0.3), np.full((2, 1, 6), 0.4)).tolist() == [1, 32]


HYBRID = ROOM | {"method": "hybrid", "max_frequency": 178, "walls": WALLS, "rays": 2000}
CORNERS = [{"name": str(x), "position": [x, 4, 3]} for x in (0, 4.97, 5)]
HYBRID_CASES = {
    "bands": ({"size": [3.3, 4.6, 2.7]}, RATE, 0.35),
    "at walls": ({"receivers": AT_WALLS + CORNERS, "source": [1, 0, 3], "max_frequency": None}, 8000, 0.2137),
    "tall": ({"size": [3.2, 2.3, 6], "walls": THIRDS, "max_frequency": 355, "air": {"humidity": 20}}, 44_100, 0.3),
    "brief, and steady": ({"walls": "anechoic", "air": False}, RATE, 0.1),
    "brief, and drifting": ({"walls": "rigid", "sound_speed": 300}, RATE, 0.1),
    "cells": ({"max_frequency": None, "cell_size": 0.31, "courant": 0.8, "damping": 0.999}, RATE, 0.3),
    "four points wide": ({"size": [9, 2.3, 2], "max_frequency": 80, "fit_grid": False}, 2000, 0.6),
    "target": ({"target_t30": 0.3, "max_frequency": None, "bandwidth": 2000}, RATE, 0.4),
}


@pytest.mark.parametrize("case", ["bands", *(pytest.param(it, marks=pytest.mark.slow) for it in [*HYBRID_CASES][1:])])
def test_the_kernels_give_the_wave_band_of_the_general_path(client, case):
    changes, rate, seconds = HYBRID_CASES[case]
    fast, general = (
        client.room_responses([HYBRID | changes], rate, seconds, kernel=kernel) for kernel in ("boxes", "rooms")
    )
    assert (fast.kernel, general.kernel) == ("boxes", "rooms")
    bins = slice(round(20 * seconds), round(80 * seconds))
    low = [np.fft.rfft(each)[..., bins].view(np.float32) for each in (fast, general)]
    most = -25 if "target_t30" in changes else -50  # the two paths' searches stop at slightly different scales
    assert difference(fast, general) < max(most, -35) and difference(*low) < most


@pytest.mark.slow
@pytest.mark.parametrize(
    "changes",
    [{"grid": "cubic"}, {"walls": {"porous": {"thickness": 0.1, "flow_resistivity": 1e4}}}, {"bandwidth": 200}],
    ids=["cubic", "porous", "narrow"],
)
def test_a_hybrid_box_that_the_kernels_lack_takes_the_general_path(client, changes):
    assert client.room_responses([HYBRID, HYBRID | changes], 2000, 0.1).kernel == "boxes+rooms"


def test_a_hybrid_box_whose_grid_is_impossible_is_named(client):
    with pytest.raises(InvalidRequest, match=r"rooms\[1\].size: the `fcc` grid needs at least 4 points"):
        client.room_responses([HYBRID, HYBRID | {"max_frequency": 30, "fit_grid": False}], RATE, 0.1)


@pytest.mark.slow
def test_a_hybrid_room_is_the_same_in_any_batch(client):
    count = 600 if client.devices()[0].backend == "cuda" else 8
    kinds = [{}, {"walls": {"absorption": 0.3}}, {"max_frequency": 250}, {"target_t30": 0.3}]
    rooms = [
        HYBRID | kinds[index % 4] | {"size": [4 + 8 * index / count, 4, 3], "seed": index} for index in range(count)
    ]
    together = client.room_responses(rooms, 4000, 0.3)
    assert together.kernel == "boxes"
    for index in 0, 1, 2, 3, -4, -3, -2, -1:
        np.testing.assert_array_equal(together[index], client.room_responses([rooms[index]], 4000, 0.3)[0])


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
