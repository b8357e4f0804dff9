"""ISO 3382's parameters and the modes, of signals whose decay is known."""

import numpy as np
import pytest

from ringd.acoustics.bands import OCTAVES, THIRDS, Band, bands_below
from ringd.acoustics.measures.diagnostics import Diagnostics
from ringd.acoustics.measures.iso3382 import BandDecay, decays_of, parameters
from ringd.acoustics.measures.modes import find_poles

RATE = 8000


def ringing(seconds, t60, frequency=1000, delay=0.0):
    times = np.arange(round(seconds * RATE)) / RATE - delay
    return np.where(times >= 0, np.cos(2 * np.pi * frequency * times) * 1000 ** (-times / t60), 0)


def read(samples, bands=(1000,), arrival=0.0):
    return parameters("ear", decays_of(samples, RATE, list(map(Band, bands)), arrival))


def warnings(samples, bands, arrival=0.0):
    bands = dict.fromkeys(map(Band, bands), "wave")
    diagnostics = Diagnostics(len(samples) / RATE, bands)
    diagnostics.examine("R1", arrival, decays_of(samples, RATE, list(bands), arrival))
    return diagnostics.warnings()


@pytest.mark.parametrize("delay", [0, 0.1])
def test_an_exponential_decay_has_its_closed_forms(delay):
    found = read(ringing(2, t60=1.2, delay=delay), arrival=delay)
    late50, late80 = 1e6 ** (-0.05 / 1.2), 1e6 ** (-0.08 / 1.2)
    assert found.edt + found.t20 + found.t30 == pytest.approx([1.2] * 3, rel=0.005)
    assert found.c50 + found.c80 == pytest.approx(10 * np.log10([1 / late50 - 1, 1 / late80 - 1]), abs=0.05)
    assert found.d50 == pytest.approx([1 - late50], abs=0.005)
    assert found.ts == pytest.approx([1.2 / np.log(1e6)], rel=0.01)


def test_a_histogram_of_energies_is_analysed_without_samples():
    times = np.arange(2000) / 1000 - 0.02
    histograms = [np.where(times >= 0, 1e6 ** (-times / t60), 0) for t60 in (1.2, 0.4)]
    decays = [BandDecay(energies, rate=1000, onset=20) for energies in histograms]
    found = parameters("ear", decays)
    assert found.edt + found.t30 == pytest.approx([1.2, 0.4] * 2)
    assert found.d50 == pytest.approx([1 - 1e6 ** (-0.05 / t60) for t60 in (1.2, 0.4)])
    assert found.ts == pytest.approx(np.array([1.2, 0.4]) / np.log(1e6), rel=1e-3)
    assert [decay.curve_at(np.array(0.42)) for decay in decays] == pytest.approx([-20, -60], abs=0.2)


def test_the_centre_time_and_the_modulation_of_a_short_recording_count_its_missing_tail():
    constant, frequencies = 2 / np.log(1e6), (0.63, 4.0, 12.5)
    decay = BandDecay(np.exp(-np.arange(500) / 1000 / constant), rate=1000, onset=0)  # it falls by 15 dB
    assert decay.centre_time() == pytest.approx(constant, rel=0.005)
    expected = 1 / np.hypot(1, 2 * np.pi * np.array(frequencies) * constant)
    assert decay.modulation(frequencies) == pytest.approx(expected, rel=0.005)


def test_the_gap_between_two_echoes_is_no_decay():
    energies = np.bincount([0, 30], [1, 0.1], 500)
    assert parameters("ear", [BandDecay(energies, rate=1000, onset=0)]).t30 == [None]


def test_each_band_has_its_own_decay():
    found = read(ringing(2, 1.5, 125) + ringing(2, 0.5, 1000), bands=(125, 1000))
    assert found.t30 == pytest.approx([1.5, 0.5], rel=0.01)


@pytest.mark.parametrize(("decibels", "told"), [(50, "edt t20 t30"), (40, "edt t20"), (25, "edt"), (12, "")])
def test_a_decay_that_is_cut_short_gives_null_and_never_a_wrong_time(decibels, told):
    found = read(ringing(decibels / 60, t60=1))
    for name in ("edt", "t20", "t30"):
        assert getattr(found, name) == [pytest.approx(1, rel=0.01) if name in told else None]


def test_silence_and_a_lone_impulse_have_no_reverberation():
    assert set(map(tuple, read(np.zeros(RATE)).model_dump(exclude={"receiver", "sti", "lf", "iacc"}).values())) == {
        (None,)
    }
    click = read(np.eye(1, RATE, 100)[0], bands=(63, 1000))
    assert click.level == pytest.approx([0, 0], abs=0.01)
    assert click.g == pytest.approx([20, 20], abs=0.01)
    assert click.edt + click.t20 + click.t30 == [None] * 6


def test_an_early_decay_that_is_mostly_the_filters_own_is_null_with_a_warning():
    samples = ringing(1, 0.08, 63) + ringing(1, 0.08, 1000)
    assert read(samples, (63, 1000)).edt == [None, pytest.approx(0.08, rel=0.03)]
    assert warnings(samples, (63, 1000)) == [
        "the decay at 63 Hz is in places too short to tell from an octave filter's own"
    ]


@pytest.mark.parametrize(("arrival", "cause"), [(0.067, "duration: 0.04 s is too short"), (0.02, "raise `duration`")])
def test_the_warning_for_silence_names_the_duration(arrival, cause):
    [warning] = warnings(np.zeros(320), [125], arrival)
    assert cause in warning and "'R1'" in warning


@pytest.mark.parametrize(("top", "highest"), [(80, []), (355, [250]), (1000, [500]), (1400, [1000])])
def test_a_band_is_reported_only_if_all_of_it_was_simulated(top, highest):
    assert [band.nominal for band in bands_below(top)[-1:]] == highest


def test_three_thirds_make_an_octave():
    assert (Band(63).centre, Band(3150, 3).centre) == pytest.approx((63.096, 3162.3), rel=1e-4)
    assert [band.lower for band in THIRDS[::3]] == pytest.approx([band.lower for band in OCTAVES])
    assert [band.upper for band in THIRDS[2::3]] == pytest.approx([band.upper for band in OCTAVES])


def test_modes_whose_peaks_have_merged_are_told_apart():
    modes = [(41.3, 0.9), (70.0, 0.6), (71.5, 0.8), (133.3, 2.0)]
    signal = sum(ringing(1.5, t60, frequency) for frequency, t60 in modes)
    poles = find_poles(signal[None], 1 / RATE, 200)
    found = [(pole.imag / (2 * np.pi), -np.log(1000) / pole.real) for pole in poles]
    np.testing.assert_allclose(found, modes, rtol=2e-3)


def test_noise_has_no_modes():
    assert len(find_poles(np.random.default_rng(1).normal(size=(2, RATE)), 1 / RATE, 300)) == 0
