"""Directional receivers in fields whose answers are known: a diffuse one, a lopsided one, and many plane waves."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import signal

from ringd.acoustics.analysis import analyse
from ringd.acoustics.bands import Band
from ringd.acoustics.measures.iso3382 import decays_of
from ringd.acoustics.rays.echogram import CELLS
from ringd.acoustics.rays.geometric import GeometricResponse, Listener
from ringd.direction.aimed import OMNI, Aimed
from ringd.direction.frame import Frame
from ringd.direction.measured import Measurements
from ringd.direction.patterns import CARDIOID, FIGURE8, HEAD, TALKER, Ambisonic
from ringd_kernels.raytracing.directions import ARRIVAL_SIDE, RayDirections, cell_centres, frames_of
from tests.service.acoustics.echograms import SPEED, decibels, exponential, free_field
from tests.service.direction.closed_forms import harmonics, octave, sphere, sphere_in_diffuse_field, unit

RATE, DURATION = 16_000, 1.0
PLACE, TILTED = np.array([3.43, 0, 0]), Frame.of([1, 2, 0.5], [0.3, 0, 1])
CENTRES = cell_centres(ARRIVAL_SIDE)


def field(weights=1.0, t60=6.0):
    """A decay with no direct sound to speak of, whose energy comes from each cell in proportion to its weight."""
    frames, weights = frames_of(np.arange(1000) - 10), weights * np.ones(CELLS)
    shares = np.tile(np.float32(weights / weights.sum()), (8, frames.max() + 1, 1))
    return replace(exponential(t60, DURATION), directions=-np.eye(3)[:1], rays=RayDirections(frames, shares))


def respond(echogram, *receivers, places=None, duration=DURATION, **more):
    places = [PLACE] * len(receivers) if places is None else places
    listeners = [
        Listener(f"r{n}", *each) for n, each in enumerate(zip(places, [echogram] * 99, receivers, strict=False))
    ]
    return GeometricResponse(listeners, duration, 7200, SPEED, None, 0, **more)


def sampled(*args, **kwargs):
    return np.array(list(respond(*args, **kwargs).samples(RATE)))


def coherence(first, second, edges):
    """The real part, in the bands between some edges."""
    a, b = np.fft.rfft([first, second])
    bins = np.searchsorted(np.fft.rfftfreq(len(first), 1 / RATE), edges)
    cross, *powers = (np.add.reduceat((x.conj() * y).real, bins)[:-1] for x, y in ((a, b), (a, a), (b, b)))
    return cross / np.sqrt(np.prod(powers, axis=0))


@pytest.mark.parametrize("step", [(0.05, 0, 0), (0, 0, 0.17), (0.3, 0.3, 0.2), (0, 4, 0)])
def test_two_microphones_are_coherent_as_in_a_diffuse_field(step):
    edges = 100 * 1.4 ** np.arange(13)
    found = coherence(*sampled(field(), OMNI, OMNI, places=[PLACE, PLACE + step]), edges)
    expected = np.sinc(2 * np.linspace(edges[:-1], edges[1:], 200) * np.linalg.norm(step) / SPEED).mean(axis=0)
    chance = 1 / np.sqrt(2 * np.diff(edges) * DURATION)  # the standard deviation between two unrelated noises
    assert (np.abs(found - expected) < 0.03 + 3 * chance * (1 - expected**2)).all()


def test_ambisonic_channels_have_the_shares_of_a_diffuse_field():
    channels = sampled(field(), Aimed(Ambisonic(7), TILTED))
    scaled = channels * np.sqrt(2 * np.floor(np.sqrt(np.arange(64))) + 1)[:, None]
    np.testing.assert_allclose(scaled @ scaled.T / np.sum(channels[0] ** 2), np.eye(64), atol=0.08)


def test_receivers_in_one_place_hear_one_field():
    aimed = (Aimed(pattern, TILTED) for pattern in (CARDIOID, FIGURE8, Ambisonic(1)))
    echogram = field(np.exp(2 * CENTRES[:, 1]))
    omni, cardioid, figure8, w, _, _, x, _, *in_room_axes = sampled(echogram, OMNI, *aimed, Aimed(Ambisonic(1)))
    turned = TILTED.axes[0, [1, 2, 0]] @ in_room_axes
    np.testing.assert_allclose([w, x, (w + x) / 2, x], [omni, figure8, cardioid, turned], atol=1e-6)


def test_the_late_sound_comes_from_where_the_rays_came():
    weights = np.exp(3 * CENTRES @ unit([1, -2, 1]))
    channels = sampled(field(weights), Aimed(Ambisonic(2)))
    gains = np.array([harmonics(2, direction) for direction in CENTRES]).T
    expected = gains * weights @ gains.T / weights.sum()
    np.testing.assert_allclose(channels @ channels.T / np.sum(channels[0] ** 2), expected, atol=0.03)


def test_a_head_in_a_diffuse_field_has_the_level_and_coherence_of_the_spheres_series():
    edges = 125 * 1.5 ** np.arange(11)
    _, left, right = ears = sampled(field(), OMNI, Aimed(HEAD, TILTED))
    frequencies = np.linspace(edges[:-1], edges[1:], 20)
    power, cross = (each.reshape(20, -1).mean(axis=0) for each in sphere_in_diffuse_field(frequencies.ravel()))
    assert coherence(left, right, edges) == pytest.approx(cross / power, abs=0.12)
    powers = np.add.reduceat(np.abs(np.fft.rfft(ears)) ** 2, (edges * DURATION).astype(int), axis=1)[:, :-1]
    assert 10 * np.log10(powers[1:].mean(axis=0) / powers[0] / power) == pytest.approx(0, abs=0.5)


def test_a_diffuse_field_has_its_closed_forms_in_the_figures():
    receivers = OMNI, *(Aimed(pattern, TILTED) for pattern in (CARDIOID, FIGURE8, Ambisonic(3), HEAD))
    figures = analyse(respond(field(t60=1), *receivers)).figures
    omni, cardioid, figure8, ambisonic, head = figures.items
    assert np.subtract([cardioid.level, figure8.level], omni.level) == pytest.approx(-4.77, abs=0.03)
    assert ambisonic.model_copy(update={"receiver": "r0", "lf": None}) == omni
    fallen = 1e6 ** -np.array([0.005, 0.08])
    assert ambisonic.lf == pytest.approx([(fallen[0] - fallen[1]) / (1 - fallen[1]) / 3] * 7, abs=0.003)
    assert (omni.lf, omni.iacc, cardioid.lf, ambisonic.iacc, head.lf) == (None,) * 5

    for nominal, level, iacc in zip(figures.bands, np.subtract(head.level, omni.level), head.iacc, strict=True):
        frequencies, weights = octave(nominal)
        power, cross = sphere_in_diffuse_field(frequencies) * weights
        lags = np.cos(2 * np.pi * np.outer(np.linspace(0, 0.001, 100), frequencies))
        assert iacc == pytest.approx(np.abs(lags @ cross).max() / power.sum(), abs=0.02)
        assert level == pytest.approx(10 * np.log10(power.sum()), abs=0.05)


@pytest.mark.parametrize("pattern", [Ambisonic(1), HEAD, CARDIOID])
def test_figures_from_the_samples_agree_with_those_from_the_energy(pattern):
    places, bands = PLACE @ [Frame.of([1, n, n * n]).axes for n in range(6)], [Band(500), Band(1000), Band(2000)]
    response = respond(field(np.exp(3 * CENTRES[:, 1]), 0.8), *[Aimed(pattern)] * 6, places=places, duration=0.8)
    receivers = np.array(list(response.samples(RATE))).reshape(6, len(pattern.channels), -1)

    def means(decays):
        rows = [[(d.level(), d.clarity(0.08), d.times["t20"], d.lf or 0, d.iacc or 0) for d in each] for each in decays]
        return np.mean(rows, axis=0)

    errors = means(decays_of(each, RATE, bands, 0.01) for each in receivers) - means(response.decays(bands))
    assert (np.abs(errors) < [0.5, 0.5, 0.04, 0.05, 0.12]).all(), errors


def test_one_plane_wave_from_the_side_has_full_correlation_and_no_late_lateral_energy():
    echogram = replace(field(), energy=np.zeros((8, 10)), directions=unit([[1, 1, 0]]))
    response, bands = respond(echogram, Aimed(HEAD), Aimed(Ambisonic(1)), duration=0.2), [Band(500), Band(2000)]
    samples = np.array(list(response.samples(RATE)))
    for head, ambisonic in response.decays(bands), (decays_of(it, RATE, bands, 0.01) for it in np.split(samples, [2])):
        assert [decay.iacc for decay in head] == pytest.approx([1, 0.95], abs=0.05)
        assert [decay.lf for decay in ambisonic] == pytest.approx([0, 0], abs=0.002)


def test_a_measured_heads_delay_holds_for_the_late_sound_too():
    axes = np.concatenate([np.eye(3), -np.eye(3)])
    head = Measurements("GeneralFIR", axes, np.tile([[0.5], [2.0]], (6, 1, 1)), np.full((6, 2), 0.02), 48_000.0)
    omni, left, right = sampled(field(t60=0.3), OMNI, Aimed(head.pattern()))
    late = np.r_[np.zeros(320), omni[:-320]]
    np.testing.assert_allclose([2 * left, right / 2], [late, late], atol=0.01 * np.abs(omni).max())


def test_the_late_sound_has_a_measured_heads_colour_between_the_sub_bands():
    """An echo after 0.5 ms gives it a peak every 2 kHz."""
    axes, taps = np.concatenate([np.eye(3), -np.eye(3)]), np.r_[1, np.zeros(23), 0.5]
    head = Measurements("GeneralFIR", axes, np.tile(taps, (6, 2, 1)), np.zeros((6, 2)), 48_000.0)
    frequencies, (omni, left, _) = signal.welch(sampled(field(), OMNI, Aimed(head.pattern())), RATE, nperseg=128)
    expected = 1.25 + np.cos(2 * np.pi * frequencies * 0.0005)
    assert np.abs(10 * np.log10(left / omni / expected))[2:56].max() < 1.5


@pytest.mark.parametrize("count", [40, 5000])
def test_each_image_has_the_gains_of_its_own_directions(count):
    """Of very many, the later ones have only a pattern's magnitude and delay, so their energy is compared."""
    random = np.random.default_rng(0)
    paths, (arrivals, departures) = np.sort(random.uniform(5, 25, count)), unit(random.normal(size=(2, count, 3)))
    echogram = replace(
        free_field(1), times=paths / SPEED, amplitudes=np.ones((count, 8)), directions=arrivals, departures=departures
    )
    samples = sampled(echogram, Aimed(FIGURE8), Aimed(HEAD), duration=0.1, source=Aimed(CARDIOID))
    frequencies, found = np.arange(20, 700, 7) * 10, np.fft.rfft(samples)[:, 20:700:7]
    waves = np.exp(-2j * np.pi * np.outer(paths / SPEED, frequencies)) * (1 + departures[:, :1]) / 2
    assert np.abs(found[0] - arrivals[:, 0] @ waves).max() < 0.01 * np.sqrt(count)
    if count < 100:
        left = np.sum([sphere(cosine, frequencies) for cosine in arrivals[:, 1]] * waves, axis=0)
        assert np.abs(found[1] - left).max() < 0.01 * np.sqrt(count)
    else:
        power = signal.welch(samples[1:], RATE, "boxcar", 1600)[1][:, 20:700].mean() * RATE * 1600 / 2
        expected = count / 3 * sphere_in_diffuse_field(frequencies)[0].mean()
        assert decibels(power / expected) / 2 == pytest.approx(0, abs=0.5)


def test_a_talkers_level_in_the_figures_is_that_of_the_spheres_series():
    echogram = replace(free_field(1), departures=unit([[-1, 1, 0]]))
    figures = analyse(respond(echogram, OMNI, places=[[1, 0, 0]], duration=0.1, source=Aimed(TALKER))).figures
    for nominal, level in zip(figures.bands, figures.items[0].level, strict=True):
        frequencies, weights = octave(nominal)
        power = np.abs(sphere(-(0.5**0.5), frequencies) / sphere(1, frequencies)) ** 2
        assert level == pytest.approx(10 * np.log10(power @ weights), abs=0.05)
