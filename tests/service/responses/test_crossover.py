"""The crossover that a hybrid response gets by default."""

import math

import numpy as np
import pytest

from ringd.acoustics.measures.reverberation import Enclosure
from ringd.responses.rays.crossover import choose_crossover
from ringd_client.models import ResponseSpec


def choose(size, absorption, backend="cuda", **fields):
    spec = ResponseSpec(method="hybrid", size=size, source=(0.5, 0.5, 0.5), **{"duration": 2} | fields)
    volume = math.prod(size)
    areas = np.array([sum(2 * volume / side for side in size)])
    room = Enclosure(volume, areas, np.array([500.0]), np.array([[absorption]]), spec.sound_speed, None)
    return choose_crossover(spec, room, volume, backend)


def crossover_of(*room, **fields):
    return choose(*room, **fields).frequency


@pytest.mark.parametrize(
    ("absorption", "expected"),
    [(0.3, 89.1), (0.11, 89.1), (0.08, 178), (0.03, 178), (0.02, 355)],  # Schroeder: 90, 157, 186, 307 and 377 Hz
)
def test_it_is_the_highest_octave_edge_below_schroeders_frequency(absorption, expected):
    assert crossover_of((9, 7, 3), absorption) == expected


def test_waves_give_a_halls_lowest_octave():
    assert crossover_of((40, 25, 12), 0.2) == 89.1


def test_it_rises_until_the_grid_can_show_a_small_room():
    assert crossover_of((2, 1.5, 2), 0.9) == 355


def test_it_rises_for_a_short_response_and_for_a_receiver_near_the_source():
    assert crossover_of((9, 7, 3), 0.3, duration=0.03) == 355
    assert crossover_of((9, 7, 3), 0.3, receivers=[{"name": "near", "position": (1.1, 0.5, 0.5)}]) == 178


def test_it_falls_until_the_backend_can_afford_the_grid():
    arena = (100, 80, 25)
    assert [crossover_of(arena, 0.2, backend, grid="cubic") for backend in ("cuda", "cpu")] == [89.1, 44.7]
    assert [crossover_of(arena, 0.2, "cpu", duration=seconds) for seconds in (2, 12)] == [89.1, 44.7]


def test_the_face_centred_grid_takes_finer_cells_before_a_higher_crossover():
    free_path = 4 * 189 / 222
    assert choose((40, 25, 12), 0.2) == (89.1, 7.7)
    assert choose((9, 7, 3), 0.3) == (89.1, pytest.approx(343 / 89.1 / (free_path / 8)))
    assert choose((9, 7, 3), 0.3, max_frequency=89.1) == choose((9, 7, 3), 0.3)
    assert choose((9, 7, 3), 0.3, grid="cubic") == (89.1, 10.5)
    assert choose((9, 7, 3), 0.3, points_per_wavelength=7.7) == choose((9, 7, 3), 0.3, fit_grid=False) == (178, 7.7)


def test_it_stays_an_octave_below_the_bandwidth():
    assert crossover_of((9, 7, 3), 0.02, bandwidth=400) == 178
