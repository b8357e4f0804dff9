"""The join of a real wave response to an echogram."""

from dataclasses import replace

import numpy as np
import pytest

from ringd.acoustics.analysis import analyse
from ringd.acoustics.hybrid import HybridResponse
from ringd.acoustics.waves.impulse_response import ImpulseResponse
from ringd.acoustics.waves.lattice import Lattice
from ringd_client.models import ResponseSpec
from tests.service.acoustics.echograms import SIZE, SOURCE, SPEED, box, decibels, dft, free_field, respond, seats

CROSSOVER = 300
OFFSETS = np.array([(0.3, 0, 0), (0, -1, 0), (0.6, 0.6, 0.6), (0, 1.2, -1.2)])


def waves(lab, positions, crossover=CROSSOVER, **fields):
    receivers = [{"name": f"r{row}", "position": list(position)} for row, position in enumerate(positions)]
    fields |= {"receivers": receivers, "max_frequency": crossover}
    with lab.create_response(**fields) as response:
        response.acoustics()
        info, recording = response.info(), response.receivers()
    lattice = Lattice(info.shape, info.origin, info.cell_size, info.dt, info.sound_speed)
    return ImpulseResponse(ResponseSpec(**fields), lattice, recording, range(len(receivers)))


@pytest.fixture(scope="module")
def open_air(lab):
    """It ends before any wall has been heard from."""
    source = np.array([6.01, 5.97, 6.02])
    return waves(lab, source + OFFSETS, size=(12, 12, 12), source=tuple(source), duration=0.028)


@pytest.fixture(scope="module")
def room(lab):
    fields = {"size": tuple(SIZE), "source": tuple(SOURCE), "walls": {"absorption": 0.2}, "duration": 0.7}
    geometric = respond([box(seat, 0.2, 0.7) for seat in seats(12)], 0.7)
    return HybridResponse(waves(lab, seats(12), **fields), geometric, CROSSOVER)


@pytest.mark.parametrize(("rate", "bandwidth"), [(48_000, 20_000), (8000, 20_000), (48_000, 600), (1000, 20_000)])
def test_the_free_field_is_flat_across_the_crossover(open_air, rate, bandwidth):
    distances, frequencies = np.linalg.norm(OFFSETS, axis=1), np.geomspace(20, min(bandwidth, 0.45 * rate), 200)
    geometric = respond(list(map(free_field, distances)), open_air.duration, bandwidth=bandwidth)
    responses = np.array(list(HybridResponse(open_air, geometric, CROSSOVER).samples(rate)))
    assert np.abs(decibels(dft(responses.T, rate, frequencies) * distances)).max() < 1


@pytest.mark.slow
def test_the_grids_dispersion_makes_no_dip_far_from_the_source(lab):
    wave = waves(lab, [(17.5, 8, 8)], size=(23, 16, 16), source=(5.5, 8, 8), duration=0.056)
    [samples] = HybridResponse(wave, respond([free_field(12)], 0.056), CROSSOVER).samples(8000)
    assert np.abs(decibels(dft(samples, 8000, np.linspace(100, 1500, 200)) * 12)).max() < 0.7


def test_the_late_sounds_add_in_power(room):
    """Through the overlap, what the wave part lacks of a flat spectrum is what the late sound keeps."""
    geometric = respond([replace(box(seats(1)[0], 0.05, 0.7), amplitudes=np.zeros((63, 8)))] * 12, 0.7)
    joined = np.array(list(HybridResponse(room.wave, geometric, CROSSOVER).samples(2000)))
    kept, whole = joined - list(room.wave.samples(2000)), np.array(list(geometric.samples(2000)))
    for multiple, share in [(0.8, 0), (1.135, 0.75), (1.4, 1)]:  # the wave part's gain is 1, 0.5 and 0
        frequencies = multiple * CROSSOVER + np.linspace(-3, 3, 7)
        powers = [np.sum(np.abs(dft(each.T, 2000, frequencies)) ** 2) for each in (kept, whole)]
        assert powers[0] / powers[1] == pytest.approx(share, abs=0.03)


def test_a_room_has_no_step_in_level_or_time(room):
    frequencies = np.linspace(200, 500, 601)[:-1]
    power = np.mean(np.abs(list(room.transfer(frequencies))) ** 2, axis=0)
    below, across, above = 10 * np.log10(power.reshape(3, -1).mean(axis=1))
    assert across == pytest.approx((below + above) / 2, abs=1)
    for samples, arrival in zip(room.samples(16_000), room.arrivals, strict=True):
        start = round((arrival + 0.0005) * 16_000)
        assert np.abs(samples[:start]).argmax() / 16_000 == pytest.approx(arrival, abs=1e-4)
        assert decibels(np.abs(samples[: start - 24]).max() * arrival * SPEED) < -35


def test_each_band_has_the_figures_of_its_method(room):
    joined, wave, geometric = (analyse(each).acoustics() for each in (room, room.wave, room.geometric))
    assert joined.methods == ["wave", "wave", "both", *["geometric"] * 5]
    for item, low, high in zip(joined.items, wave.items, geometric.items, strict=True):
        assert (item.t20[:2], item.t20[3:]) == (low.t20, high.t20[3:])
        assert item.sti == pytest.approx(high.sti, abs=0.03)
    levels = [np.mean([item.level[2] for item in each.items]) for each in (joined, geometric)]
    assert levels[0] == pytest.approx(levels[1], abs=1.5)


def test_thirds_have_their_own_methods(room):
    acoustics = analyse(room, "third").acoustics()
    assert list(zip(acoustics.bands, acoustics.methods, strict=True))[7:10] == [
        (250, "wave"),
        (315, "both"),
        (400, "geometric"),
    ]
    assert acoustics.items[0].sti == pytest.approx(analyse(room).acoustics().items[0].sti, abs=1e-3)


def test_a_crossover_at_the_rounded_edge_of_a_band_lies_in_no_band(room):
    methods = HybridResponse(room.wave, room.geometric, 355).bands("octave").values()
    assert list(methods) == ["wave"] * 3 + ["geometric"] * 5
