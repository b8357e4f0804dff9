"""STI against closed forms and the standard's worked example, and the figures against pyrato."""

import numpy as np
import pytest

from ringd.acoustics.analysis import analyse
from ringd.acoustics.measures.sti import MODULATIONS, Transmission
from tests.service.acoustics.echograms import box, exponential, free_field, respond, seats

SPEECH = np.array([-2.5, 0.5, 0, -6, -12, -18, -24])
PERFECT = np.ones((7, 14))


def index_of(modulation):
    """The weights sum to 1, so this is the STI when all the bands are alike."""
    return np.mean(np.clip(10 * np.log10(modulation / (1 - modulation)), -15, 15) + 15) / 30


@pytest.mark.parametrize("t60", [0.4, 1, 3])
def test_a_known_reverberation_time_and_signal_to_noise_ratio(t60):
    analysis = analyse(respond([exponential(t60, 1.5)], 1.5))
    room = 1 / np.hypot(1, 2 * np.pi * np.array(MODULATIONS) * t60 / 13.8)
    assert analysis.acoustics().items[0].sti == pytest.approx(index_of(room), abs=0.001)
    noisy = analysis.acoustics(60, list(60 + SPEECH - 3)).items[0].sti
    assert noisy == pytest.approx(index_of(room / (1 + 10**-0.3)), abs=0.004)  # the threshold takes a little more


def test_speech_falls_with_distance_in_the_free_field():
    analysis = analyse(respond([free_field(1), free_field(10**0.5), free_field(100)], 0.5))
    assert [item.sti for item in analysis.acoustics().items] == pytest.approx([1, 1, 1])
    noisy = analysis.acoustics(65, list(55 + SPEECH)).items
    assert [item.sti for item in noisy] == pytest.approx([25 / 30, 15 / 30, 0], abs=0.01)


def test_masking_noise_and_threshold_are_those_of_the_standards_example():
    """The operational levels and the combined factors of Annex M in IEC 60268-16:2011, whose masking still holds."""
    speech, noise = np.array([82.9, 82.9, 79.2, 73.2, 67.2, 61.2, 55.2]), [55.5, 47.5, 41.5, 37.5, 34.5, 32.5, 30.5]
    factors = np.array([0.998, 0.985, 0.967, 0.963, 0.981, 0.989, 0.995])
    gains = 10 ** ((speech - 80 - SPEECH) / 10)
    expected = Transmission(gains, 0.95 * PERFECT * factors[:, None]).index()
    assert Transmission(gains, 0.95 * PERFECT).index(80, noise) == pytest.approx(expected, abs=0.001)


def test_speech_at_the_threshold_of_reception_keeps_half_its_modulation():
    gains = 10 ** ((np.array([46, 27, 12, 6.5, 7.5, 8, 12]) - 20 - SPEECH) / 10)
    assert Transmission(gains, PERFECT).index(20) == pytest.approx(0.5, abs=0.001)


def test_very_loud_speech_is_masked_by_a_tenth_of_the_band_below():
    gains = 10 ** (-SPEECH / 10)
    expected = Transmission(gains, PERFECT / np.c_[[1, *[1.1] * 6]]).index()
    assert Transmission(gains, PERFECT).index(110) == pytest.approx(expected)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_pyrato_finds_the_same_figures_in_the_samples():
    pyrato, pyfar = pytest.importorskip("pyrato"), pytest.importorskip("pyfar")
    response = respond([box(seat, np.linspace(0.1, 0.2, 8), 1.7) for seat in seats(3)], 1.7)
    analysis, noise = analyse(response), np.array([55.0, 50, 45, 42, 38, 33, 28])
    items, noisy_items = analysis.acoustics().items, analysis.acoustics(58, list(noise)).items
    for samples, arrival, item, noisy in zip(
        response.samples(48_000), response.arrivals, items, noisy_items, strict=True
    ):
        sound = pyfar.Signal(samples[round(arrival * 48_000) - 10 :].astype(float), 48_000)
        sti, levels = pyrato.parameters.speech_transmission_index_indirect, 58 + SPEECH + item.level[1:]
        assert item.sti == pytest.approx(sti(sound)[0], abs=0.01)
        assert noisy.sti == pytest.approx(sti(sound, level=levels, snr=levels - noise)[0], abs=0.01)

        bands = pyfar.dsp.filter.fractional_octave_bands(sound, 1, frequency_range=(2000, 8000), order=4)
        curves = pyrato.edc.schroeder_integration(bands)
        curves = pyfar.TimeData(curves.time[:, 0] / curves.time[:, 0, :1], curves.times)
        fit = pyrato.parameters.reverberation_time_linear_regression
        assert item.t30[5:] == pytest.approx(np.ravel(fit(curves, "T30")), rel=0.03)
        assert item.edt[5:] == pytest.approx(np.ravel(fit(curves, "EDT")), rel=0.03)
        assert item.c80[5:] == pytest.approx(np.ravel(pyrato.parameters.clarity(curves, 80)), abs=0.4)
        assert item.ts[5:] == pytest.approx(np.ravel(pyrato.parameters.center_time(curves)), rel=0.05)
