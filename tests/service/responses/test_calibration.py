"""Levels, delays and phases against the free field and against image sources."""

import itertools

import numpy as np
import pytest

from ringd.acoustics.air_absorption import absorb, attenuation
from ringd_client.models import Air

TOP, SPEED = 300, 343
SOURCE = np.array([6.01, 5.97, 6.02])
OFFSETS = [(0.5, 0, 0), (0, -1, 0), (0.6, 0.6, 0.6), (0, 1.2, -1.2)]
DISTANCES = np.linalg.norm(OFFSETS, axis=1)


def receivers(positions):
    return [{"name": f"r{number}", "position": position} for number, position in enumerate(positions)]


def dft(samples, rate, frequencies):
    return samples @ np.exp(-2j * np.pi * np.outer(np.arange(samples.shape[-1]) / rate, frequencies))


def decibels(values):
    return 20 * np.log10(np.abs(values))


@pytest.fixture(scope="module", params=["cubic", "fcc"])
def grid(request):
    return request.param


@pytest.fixture(scope="module")
def free_field(lab, grid):
    """It ends before any wall has been heard from."""
    fields = {"size": (12, 12, 12), "grid": grid, "max_frequency": TOP, "source": SOURCE, "duration": 0.028}
    maps = [{"axis": "z", "position": SOURCE[2], "frequencies": [60, 250]}]
    with lab.create_response(**fields, receivers=receivers(SOURCE + OFFSETS), maps=maps) as response:
        yield response


@pytest.mark.parametrize("rate", [48_000, 44_100, 1000])
def test_the_samples_dft_is_one_over_the_distance(free_field, rate):
    samples = free_field.response(rate)
    assert (samples.dtype, samples.shape) == (np.float32, (4, round(0.028 * rate)))
    assert np.abs(decibels(dft(samples, rate, np.linspace(20, TOP, 57)) * DISTANCES[:, None])).max() < 1


def test_the_peak_arrives_at_the_speed_of_sound(free_field):
    arrivals = free_field.response().argmax(1) / 48_000
    assert arrivals[1:] == pytest.approx(DISTANCES[1:] / SPEED, abs=0.05 / TOP)


def test_the_high_pass_leaves_the_direct_sound_the_loudest_in_a_narrow_band(lab):
    fields = {"size": (12, 12, 12), "walls": "anechoic", "max_frequency": 150, "source": SOURCE, "duration": 0.3}
    with lab.create_response(**fields, receivers=receivers([np.add(SOURCE, (1.5, 0, 0))])) as response:
        assert np.abs(response.response()).argmax() / 48_000 == pytest.approx(1.5 / SPEED, abs=0.05 / 150)


def test_the_band_ends_at_max_frequency(free_field):
    above = dft(free_field.response(), 48_000, np.linspace(1.35 * TOP, 20 * TOP, 500))
    assert decibels(above * DISTANCES[:, None]).max() < -30
    assert 0.99 * TOP < free_field.spectrum().frequencies[-1] <= TOP
    assert free_field.acoustics().bands == [63, 125]


def test_the_spectrum_is_that_of_a_delay(free_field):
    spectrum = free_field.spectrum()
    for item, distance in zip(spectrum.items, DISTANCES, strict=True):
        assert item.level == pytest.approx(np.full(len(item.level), -decibels(distance)), abs=0.6)
        delay = np.exp(-2j * np.pi * np.array(spectrum.frequencies) * distance / SPEED)
        assert np.abs(np.angle(np.exp(1j * np.array(item.phase)) / delay)).max() < 0.1


def test_band_levels_are_over_the_free_field_at_a_metre(free_field):
    for item, distance in zip(free_field.acoustics().items, DISTANCES, strict=True):
        assert item.level == pytest.approx([-decibels(distance)] * 2, abs=0.3)


def test_a_map_falls_with_distance(free_field):
    levels = free_field.map()
    assert (levels.dtype, levels.shape) == (np.float32, (2, *free_field.shape[:2]))
    x, y = ((np.arange(count) + 0.5) * free_field.cell_size for count in free_field.shape[:2])
    distance = np.hypot(x[:, None] - SOURCE[0], y - SOURCE[1])
    assert np.abs(levels + decibels(distance))[:, (distance > 0.5) & (distance < 1.5)].max() < 0.7


def test_a_rigid_corner_adds_its_image_sources(lab, grid):
    source, ear = np.array([0.6, 0.5, 0.8]), np.array([1.2, 0.9, 0.5])
    fields = {"size": (7, 7, 7), "grid": grid, "cell_size": 0.1, "source": source, "duration": 0.03}
    with lab.create_response(**fields, receivers=receivers([ear])) as response:
        spectrum = response.spectrum(step=10)
    frequencies, [item] = np.array(spectrum.frequencies), spectrum.items
    paths = np.linalg.norm(np.array(list(itertools.product((1, -1), repeat=3))) * source - ear, axis=1)
    wanted = np.exp(-2j * np.pi * np.outer(frequencies, paths) / SPEED) @ (1 / paths)
    found = 10 ** (np.array(item.level) / 20) * np.exp(1j * np.array(item.phase))
    assert np.abs(found - wanted).max() < 0.05 * np.abs(wanted).max()


@pytest.mark.parametrize(
    ("temperature", "humidity", "published"),
    [
        (10, 70, [0.1, 0.4, 1.0, 1.9, 3.7, 9.7, 32.8, 117]),
        (20, 70, [0.1, 0.3, 1.1, 2.8, 5.0, 9.0, 22.9, 76.6]),
        (15, 20, [0.3, 0.6, 1.2, 2.7, 8.2, 28.2, 88.8, 202]),
    ],
)
def test_air_absorbs_what_iso_9613_prints(temperature, humidity, published):
    """In dB a kilometre, from 63 Hz to 8 kHz."""
    nepers = attenuation(Air(temperature=temperature, humidity=humidity), 1000 * 10 ** (0.3 * np.arange(-4, 4)))
    assert 1000 * decibels(np.e) * nepers == pytest.approx(published, rel=0.005, abs=0.06)


def test_air_fades_each_tone_at_its_own_rate():
    times = np.arange(8000) / 8000
    low, high = np.sin(2 * np.pi * 200 * times), np.sin(2 * np.pi * 1500 * times)
    heard = absorb(low + high, times[1], lambda frequencies: (frequencies / 1000) ** 2)
    assert heard[500:-500] == pytest.approx(
        (low * np.exp(-0.04 * times) + high * np.exp(-2.25 * times))[500:-500], abs=2e-3
    )


def test_air_shortens_a_decay_and_lowers_a_map_alike(lab):
    air = {"temperature": 20, "humidity": 10}
    fields = {"shape": (9, 7, 5), "max_frequency": 5700, "walls": {"absorption": 0.004}, "duration": 0.8}
    fields |= {"source": (0.004, 0.005, 0.006), "receivers": [{"name": "ear", "cell": (7, 5, 0)}]}
    with lab.create_response(**fields) as still:
        tone, without = still.modes()[0].frequency, still.acoustics().items[0].t20[-1]
    maps = [{"axis": "z", "position": 0, "frequencies": [round(tone)]}]
    with lab.create_response(**fields, air=air, maps=maps) as damp:
        within, spectrum, levels = damp.acoustics().items[0].t20[-1], damp.spectrum(step=1), damp.map()
    rates = SPEED * decibels(np.e) * attenuation(Air(**air), [2800, 5600])
    assert rates[0] < 60 / within - 60 / without < rates[1]
    assert levels[0, 7, 5] == pytest.approx(spectrum.items[0].level[spectrum.frequencies.index(round(tone))], abs=0.2)
