"""Samples and figures from echograms, against closed forms and against a textbook analysis of the samples."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import signal

from ringd.acoustics.air_absorption import attenuation
from ringd.acoustics.analysis import analyse, find_modes
from ringd.acoustics.bands import THIRDS
from ringd.acoustics.measures.reverberation import Enclosure
from ringd.acoustics.rays.echogram import Echogram
from ringd.errors import Conflict
from ringd_client.models import Air
from tests.service.acoustics.echograms import (
    CENTRES,
    SPEED,
    box,
    decibels,
    dft,
    exponential,
    free_field,
    respond,
    seats,
    textbook,
)

RATE = 48_000
UNEVEN = np.array([0.08, 0.1, 0.12, 0.2, 0.35, 0.4, 0.3, 0.3])
NOTHING = Echogram(CENTRES, 0.001, np.zeros((8, 100)), np.zeros(0), np.zeros((0, 8)))


@pytest.mark.parametrize(("rate", "bandwidth"), [(RATE, 20_000), (16_000, 20_000), (11_111, 20_000), (RATE, 500)])
def test_the_free_field_is_flat_at_one_over_the_distance(rate, bandwidth):
    distances, frequencies = [0.3, 1, 7.77], np.geomspace(20, min(bandwidth, 0.45 * rate), 100)
    response = respond(list(map(free_field, distances)), 0.1, bandwidth=bandwidth)
    for samples, distance in zip(response.samples(rate), distances, strict=True):
        assert len(samples) == round(0.1 * rate)
        assert np.abs(decibels(dft(samples, rate, frequencies) * distance)).max() < 0.3


def test_many_images_add_up_as_a_few_do():
    random, frequencies = np.random.default_rng(0), np.linspace(20, 19_000, 100)
    paths, signs = np.sort(random.uniform(10, 50, 20_000)), random.choice([-1, 1], 20_000)
    echogram = replace(NOTHING, times=paths / SPEED, amplitudes=np.outer(signs / paths, np.ones(8)))
    [found] = respond([echogram], 0.2, air=Air()).transfer(frequencies)
    terms = np.exp(-np.outer(attenuation(Air(), frequencies) + 2j * np.pi * frequencies / SPEED, paths)) * signs / paths
    assert np.abs((found - terms.sum(axis=1)) / np.linalg.norm(terms, axis=1)).max() < 0.01


def test_images_keep_their_delays_and_signs_and_lose_what_the_air_takes():
    paths, signs, frequencies = np.array([20.123, 33.3]), np.array([1, -1]), np.linspace(20, 19_000, 300)
    echogram = replace(NOTHING, times=paths / SPEED, amplitudes=np.outer(signs / paths, np.ones(8)))
    [found] = respond([echogram], 0.2, air=Air()).transfer(frequencies)
    travel = attenuation(Air(), frequencies) + 2j * np.pi * frequencies / SPEED
    assert found == pytest.approx(np.exp(-np.outer(travel, paths)) @ (signs / paths), abs=2e-5)


def test_an_image_has_its_amplitude_at_the_centre_of_each_band():
    amplitudes = np.sqrt(1 - UNEVEN)
    [samples] = respond([replace(free_field(20), amplitudes=amplitudes[None])], 0.2).samples(RATE)
    assert np.abs(dft(samples, RATE, [*CENTRES, 15_000])) == pytest.approx([*amplitudes, amplitudes[-1]], rel=0.005)


def test_nothing_audible_precedes_the_direct_sound():
    response = respond([box(seat, UNEVEN, 0.4) for seat in seats(2)], 0.4, air=Air())
    for samples, arrival in zip(response.samples(RATE), response.arrivals, strict=True):
        assert decibels(np.abs(samples[: round((arrival - 0.001) * RATE)]).max() / np.abs(samples).max()) < -55


def test_a_receivers_samples_depend_on_its_place_and_the_seed_alone():
    echogram = exponential(0.3, 0.2)
    first, second = respond([echogram] * 2, 0.2).samples(8000)
    [alone], [reseeded] = (respond([echogram], 0.2, seed=seed).samples(8000) for seed in (0, -1))
    assert np.array_equal(first, alone)
    assert max(abs(np.corrcoef(first, other)[0, 1]) for other in (second, reseeded)) < 0.2


@pytest.mark.parametrize("rate", [8000, 44_100, 12_345])
def test_every_sample_rate_gives_the_same_signal(rate):
    response, frequencies = respond([box(seats(1)[0], 0.4, 0.3)], 0.3), np.linspace(20, 3000, 100)
    found, expected = (dft(next(response.samples(each)), each, frequencies) for each in (rate, RATE))
    assert np.linalg.norm(found - expected) < 0.02 * np.linalg.norm(expected)


@pytest.mark.parametrize("width", ["octave", "third"])
def test_an_exponential_decay_has_its_closed_forms(width):
    acoustics = analyse(respond([exponential(1.2, 1.5)], 1.5), width).acoustics()
    [item], count = acoustics.items, len(acoustics.bands)
    assert acoustics.bands == {"octave": list(CENTRES), "third": [band.nominal for band in THIRDS[:24]]}[width]
    assert (acoustics.methods, acoustics.warnings) == (["geometric"] * count, [])
    assert item.edt + item.t20 + item.t30 == pytest.approx([1.2] * 3 * count, rel=0.002)
    assert item.c80 == pytest.approx([10 * np.log10(1e6 ** (0.08 / 1.2) - 1)] * count, abs=0.02)
    assert item.ts == pytest.approx([1.2 / np.log(1e6)] * count, rel=0.002)
    assert item.g == pytest.approx([20] * count, abs=0.01)
    assert item.sti == pytest.approx(0.546, abs=0.01)


def test_a_traced_band_keeps_its_own_decay_and_thirds_lie_between():
    times = np.array([2, 1.8, 1.5, 1.2, 1, 0.8, 0.6, 0.5])
    response = respond([exponential(times, 2)], 2)
    assert analyse(response).figures.items[0].t30 == pytest.approx(times, rel=0.002)
    thirds = np.array(analyse(response, "third").figures.items[0].t30)
    assert thirds[1::3] == pytest.approx(times, rel=0.05)
    assert (np.diff(thirds[1:-1]) < 0).all()


def test_thirds_that_were_traced_add_up_to_octaves():
    one = exponential(0.5, 0.6)
    centres, levels = np.array([400.0, 500, 630]), np.array([1, 2, 4])
    echogram = Echogram(centres, 0.001, np.outer(levels, one.energy[0]), one.times, one.amplitudes[:, :3])
    response = respond([echogram], 0.6, bandwidth=1420)
    expected = [1, 1, 1, np.average(levels, weights=centres), 4]
    assert analyse(response).figures.items[0].level == pytest.approx(10 * np.log10(expected), abs=0.02)
    assert analyse(response, "third").figures.items[0].level[9:12] == pytest.approx(10 * np.log10(levels), abs=0.02)


@pytest.mark.parametrize(
    ("absorption", "duration", "height"),
    [
        pytest.param(0.25, 0.5, 1.2, id="dry"),
        pytest.param(UNEVEN, 1.2, 1.55, id="uneven, with images that coincide", marks=pytest.mark.slow),
        pytest.param(0.04, 3, 1.2, id="ruled by the air", marks=pytest.mark.slow),
    ],
)
def test_the_samples_have_the_figures_of_the_energy(absorption, duration, height):
    response = respond([box(seat, absorption, duration) for seat in seats(8, height)], duration, air=Air())
    items, sounds = analyse(response).figures.items, list(zip(response.samples(RATE), response.arrivals, strict=True))
    for band in range(3, 8):
        heard = [textbook(samples, RATE, CENTRES[band], arrival) for samples, arrival in sounds]
        for name in heard[0]:
            tolerance = {"abs": 0.5} if name in ("level", "c50", "c80") else {"rel": 0.05}
            traced = np.mean([getattr(item, name)[band] for item in items])
            assert np.mean([each[name] for each in heard]) == pytest.approx(traced, **tolerance), (name, band)


def test_the_late_sound_loses_what_the_air_takes_at_each_frequency():
    steady = replace(free_field(1e4), energy=np.full((8, 1000), 1e-3), times=np.array([0.0]))
    samples = np.array(list(respond([steady] * 4, 1, air=Air(), distances=[1, 1, 1, 1]).samples(RATE)))
    frequencies, times, power = signal.spectrogram(samples, RATE, "hann", 480, 360)
    power = power.mean(axis=0)
    chosen, during = np.searchsorted(frequencies, [3000, 5700, 7000, 9100, 11_000]), (times > 0.1) & (times < 0.9)
    slopes = [np.polyfit(times[during], np.log(power[i - 2 : i + 3, during].sum(axis=0)), 1)[0] for i in chosen]
    assert slopes == pytest.approx(-2 * SPEED * attenuation(Air(), frequencies[chosen]), rel=0.03, abs=0.35)


def test_a_band_that_the_walls_absorb_wholly_has_only_the_direct_sound():
    response = respond([box(seats(1)[0], np.where(CENTRES == 1000, 1, 0.3), 0.5)], 0.5)
    acoustics = analyse(response).acoustics()
    assert acoustics.items[0].level[4] == pytest.approx(-decibels(response.arrivals[0] * SPEED))
    assert acoustics.items[0].t30[4] is None and "1000 Hz is in places too abrupt" in acoustics.warnings[0]
    assert np.isfinite(next(response.samples(16_000))).all()


@pytest.mark.parametrize(
    ("echogram", "distance", "cause"),
    [(NOTHING, 3, "receivers: no sound reached 'r0'"), (free_field(50), 50, "duration: 0.1 s is too short")],
)
def test_silence_has_no_figures_and_a_warning_that_names_its_cause(echogram, distance, cause):
    response = respond([echogram], 0.1, distances=[distance])
    acoustics = analyse(response).acoustics(speech=60)
    [warning], [item] = acoustics.warnings, acoustics.items
    assert warning.startswith(cause)
    assert {item.sti, *item.level, *item.t30, *item.ts, *item.g, *item.c50} == {None}
    assert not next(response.samples(8000)).any()


def test_a_decay_that_is_cut_short_has_no_sti_and_a_warning():
    acoustics = analyse(respond([exponential(3, 0.3)], 0.3)).acoustics()
    assert acoustics.items[0].sti is None and acoustics.warnings[0].startswith("duration: in 0.3 s")


def test_sti_needs_all_seven_octaves():
    acoustics = analyse(respond([exponential(0.3, 0.4)], 0.4, bandwidth=8000)).acoustics(speech=60)
    assert (acoustics.bands[-1], acoustics.items[0].sti) == (4000, None)
    assert acoustics.warnings[0].startswith("speech: STI needs the octaves")


def test_a_geometric_response_has_no_modes():
    with pytest.raises(Conflict, match="no modes"):
        find_modes(respond([free_field(1)], 0.1))


def test_sabine_and_eyring_have_their_closed_forms():
    absorption = np.array([[0, 0.1, 1], [0, 0.4, 1.1]])
    room = Enclosure(200, np.array([160.0, 80]), np.array([125.0, 1000, 4000]), absorption, SPEED, None)
    acoustics = analyse(respond([free_field(1)], 0.1, enclosure=room)).acoustics()
    assert acoustics.sabine[::4] == [None, pytest.approx(0.1611 * 200 / 48, rel=1e-3)]
    assert acoustics.eyring[::4] == [None, pytest.approx(0.1611 * 200 / (-240 * np.log(0.8)), rel=1e-3)]
    assert (acoustics.sabine[7], acoustics.eyring[7]) == (pytest.approx(0.1611 * 200 / 240, rel=1e-3), 0)
    in_air = 4 * 200 * 4.66e-3 / 4.343  # ISO 9613-1 gives 4.66 dB/km at 1 kHz, 20 °C and 50%
    assert replace(room, air=Air()).sabine(1000) == pytest.approx(0.1611 * 200 / (48 + in_air), rel=1e-3)
