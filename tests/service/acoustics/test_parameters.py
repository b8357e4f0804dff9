"""ISO 3382's parameters and the modes, of signals whose decay is known."""

import numpy as np
import pytest

from ringd.acoustics.iso3382 import BandDecay, analyse_decays, bands_below, decays_of, parameters
from ringd.acoustics.modes import find_poles

RATE = 8000


def ringing(seconds, t60, frequency=1000, delay=0.0):
    times = np.arange(round(seconds * RATE)) / RATE - delay
    return np.where(times >= 0, np.cos(2 * np.pi * frequency * times) * 1000 ** (-times / t60), 0)


def read(samples, bands=(1000,), arrival=0.0):
    return parameters("ear", decays_of(samples, RATE, bands, arrival))


@pytest.mark.parametrize("delay", [0, 0.1])
def test_an_exponential_decay_has_its_closed_forms(delay):
    found = read(ringing(2, t60=1.2, delay=delay), arrival=delay)
    late50, late80 = 1e6 ** (-0.05 / 1.2), 1e6 ** (-0.08 / 1.2)
    assert found.edt + found.t20 + found.t30 == pytest.approx([1.2] * 3, rel=0.005)
    assert found.c50 + found.c80 == pytest.approx(10 * np.log10([1 / late50 - 1, 1 / late80 - 1]), abs=0.05)
    assert found.d50 == pytest.approx([1 - late50], abs=0.005)


def test_a_histogram_of_energies_is_analysed_without_samples():
    times = np.arange(2000) / 1000 - 0.02
    histograms = [np.where(times >= 0, 1e6 ** (-times / t60), 0) for t60 in (1.2, 0.4)]
    decays = [BandDecay(energies, rate=1000, onset=20) for energies in histograms]
    analysis = analyse_decays(["ear"], [decays], [500, 1000], duration=2, arrivals=[0.02])
    [found] = analysis.acoustics.items
    assert found.edt + found.t30 == pytest.approx([1.2, 0.4] * 2)
    assert found.d50 == pytest.approx([1 - 1e6 ** (-0.05 / t60) for t60 in (1.2, 0.4)])
    assert analysis.curves[0, :, 42] == pytest.approx([-20, -60], abs=0.2)  # at 0.42 s
    assert analysis.acoustics.warnings == []


def test_each_band_has_its_own_decay():
    found = read(ringing(2, 1.5, 125) + ringing(2, 0.5, 1000), bands=(125, 1000))
    assert found.t30 == pytest.approx([1.5, 0.5], rel=0.01)


@pytest.mark.parametrize(("decibels", "told"), [(50, "edt t20 t30"), (40, "edt t20"), (25, "edt"), (12, "")])
def test_a_decay_that_is_cut_short_gives_null_and_never_a_wrong_time(decibels, told):
    found = read(ringing(decibels / 60, t60=1))
    for name in ("edt", "t20", "t30"):
        assert getattr(found, name) == [pytest.approx(1, rel=0.01) if name in told else None]


def test_silence_and_a_lone_impulse_have_no_reverberation():
    assert set(map(tuple, read(np.zeros(RATE)).model_dump(exclude={"receiver"}).values())) == {(None,)}
    click = read(np.eye(1, RATE, 100)[0], bands=(63, 1000))
    assert click.level == pytest.approx([0, 0], abs=0.01)
    assert click.edt + click.t20 + click.t30 == [None] * 6


def test_an_early_decay_that_is_mostly_the_filters_own_is_null_with_a_warning():
    decays = decays_of(ringing(1, 0.08, 63) + ringing(1, 0.08, 1000), RATE, [63, 1000], 0)
    acoustics = analyse_decays(["ear"], [decays], [63, 1000], 1, [0]).acoustics
    assert acoustics.items[0].edt == [None, pytest.approx(0.08, rel=0.03)]
    assert acoustics.warnings == ["the decay at 63 Hz is in places too short to tell from an octave filter's own"]


@pytest.mark.parametrize(("arrival", "cause"), [(0.067, "duration: 0.04 s is too short"), (0.02, "raise `duration`")])
def test_the_warning_for_silence_names_the_duration(arrival, cause):
    decays = decays_of(np.zeros(320), RATE, [125], arrival)
    [warning] = analyse_decays(["R1"], [decays], [125], 0.04, [arrival]).acoustics.warnings
    assert cause in warning and "'R1'" in warning


@pytest.mark.parametrize(("top", "highest"), [(80, []), (355, [250]), (1000, [500]), (1400, [1000])])
def test_a_band_is_reported_only_if_all_of_it_was_simulated(top, highest):
    assert bands_below(top)[-1:] == highest


def test_modes_whose_peaks_have_merged_are_told_apart():
    modes = [(41.3, 0.9), (70.0, 0.6), (71.5, 0.8), (133.3, 2.0)]
    signal = sum(ringing(1.5, t60, frequency) for frequency, t60 in modes)
    poles = find_poles(signal[None], 1 / RATE, 200)
    found = [(pole.imag / (2 * np.pi), -np.log(1000) / pole.real) for pole in poles]
    np.testing.assert_allclose(found, modes, rtol=2e-3)


def test_noise_has_no_modes():
    assert len(find_poles(np.random.default_rng(1).normal(size=(2, RATE)), 1 / RATE, 300)) == 0
