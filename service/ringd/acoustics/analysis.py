"""Each analysis of a wave solver's impulse response as one call. The methods themselves take plain arrays."""

import math

import numpy as np

from ringd_client.models import Mode

from . import iso3382, modes, spectra
from .impulse_response import ImpulseResponse

_SAMPLES_PER_PERIOD = 6  # of `max_frequency`, for the octave filters
_MAX_MODE_RECEIVERS = 16
_MAX_MODE_PERIODS = 8192  # of `max_frequency`; this bounds the time that a search for modes takes


def analyse(response: ImpulseResponse) -> iso3382.Analysis:
    """Compute the ISO 3382 parameters and decay curves of every receiver."""
    bands, rate = iso3382.bands_below(response.max_frequency), _SAMPLES_PER_PERIOD * response.max_frequency
    decays = (
        iso3382.decays_of(samples, rate, bands, arrival)
        for samples, arrival in zip(response.samples(rate), response.arrivals, strict=True)
    )
    analysis = iso3382.analyse_decays(response.names, decays, bands, response.duration, response.arrivals)
    if not bands:
        analysis.acoustics.warnings.append(
            f"max_frequency: {response.max_frequency:g} Hz is below 89 Hz, where the lowest octave ends"
        )
    return analysis


def find_modes(response: ImpulseResponse) -> list[Mode]:
    """Find the room's modes in the free decay after the pulse, at an evenly spaced selection of the receivers."""
    count = len(response.names)
    chosen = np.linspace(0, count - 1, min(count, _MAX_MODE_RECEIVERS)).round().astype(int)
    start, stop = len(response.pulse.crest), math.ceil(_MAX_MODE_PERIODS / (response.max_frequency * response.dt))
    recordings = [response.recorded(number)[start:stop].copy() for number in chosen]
    return modes.modes_of(recordings, response.dt, response.max_frequency, response.air_decay)


def spectrum_json(response: ImpulseResponse, step: float) -> str:
    frequencies = spectra.frequencies_up_to(response.max_frequency, step)
    return spectra.to_json(response.names, frequencies, response.transfer(frequencies))


def spectrum_csv(response: ImpulseResponse, step: float) -> str:
    frequencies = spectra.frequencies_up_to(response.max_frequency, step)
    return spectra.to_csv(response.names, frequencies, response.transfer(frequencies))
