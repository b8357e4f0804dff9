"""Each analysis of an impulse response as one call. The methods themselves take plain arrays."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ringd.errors import Conflict
from ringd_client.models import Acoustics, Decay, Mode, ReceiverDecay
from ringd_kernels.util.arrays import Float64Array

from .bands import BY_WIDTH, Band
from .measures import modes, spectra, sti
from .measures.diagnostics import Diagnostics
from .measures.iso3382 import BandDecay, parameters
from .response import RoomResponse

CURVE_POINTS = 201

_MAX_MODE_RECEIVERS = 16
_MAX_MODE_PERIODS = 8192  # of `max_frequency`; this bounds the time that a search for modes takes


@dataclass(frozen=True, eq=False)
class Analysis:
    """The parameters and the decay curves of some receivers."""

    figures: Acoustics  # without STI, which depends on the speech and the noise
    transmissions: list[sti.Transmission | None]
    times: Float64Array
    curves: NDArray[np.float32]  # dB, by receiver, band and time

    def acoustics(self, speech: float | None = None, noise: Sequence[float] | None = None) -> Acoustics:
        items = [
            item.model_copy(update={"sti": heard.index(speech, noise)}) if heard else item
            for item, heard in zip(self.figures.items, self.transmissions, strict=True)
        ]
        warnings = self.figures.warnings
        if speech is not None and max(self.figures.bands, default=0) < sti.BANDS[-1].nominal:
            needed = 'STI needs the octaves from 125 to 8000 Hz, which "method": "hybrid" gives by default'
            warnings = [*warnings, f"speech: {needed}"]
        return self.figures.model_copy(update={"items": items, "warnings": warnings})

    def decay(self, rows: Sequence[int]) -> Decay:
        names = [item.receiver for item in self.figures.items]
        items = [
            ReceiverDecay(receiver=names[row], levels=self.curves[row].astype(float).round(2).tolist()) for row in rows
        ]
        return Decay(bands=self.figures.bands, times=self.times.round(9).tolist(), items=items)


def analyse(response: RoomResponse, width: str = "octave") -> Analysis:
    """Compute the parameters and decay curves of every receiver, in "octave" or "third" bands."""
    bands = response.bands(width)
    has_speech = sti.BANDS[-1] in response.bands("octave")
    needed = list(dict.fromkeys([*bands, *(sti.BANDS if has_speech else ())]))
    times = np.linspace(0, response.duration, CURVE_POINTS)
    curves = np.empty((len(response.names), len(bands), CURVE_POINTS), np.float32)
    items, transmissions, diagnostics = [], [], Diagnostics(response.duration, bands)
    for number, found in enumerate(response.decays(needed)):
        name, decays = response.names[number], found[: len(bands)]
        items.append(parameters(name, decays, response.channels[number]))
        transmissions.append(transmission(dict(zip(needed, found, strict=True))) if has_speech else None)
        diagnostics.examine(name, response.arrivals[number], decays)
        for index, decay in enumerate(decays):
            curves[number, index] = decay.curve_at(times)

    warnings, room = diagnostics.warnings(), response.enclosure
    if not bands:
        field = "max_frequency" if response.wave is response else "bandwidth"
        end = BY_WIDTH[width][0].upper
        warnings.append(f"{field}: {response.bandwidth:g} Hz is below {end:.0f} Hz, where the lowest {width} ends")
    figures = Acoustics(
        bands=[band.nominal for band in bands],
        methods=list(bands.values()),
        sabine=[room.sabine(band.nominal) if room else None for band in bands],
        eyring=[room.eyring(band.nominal) if room else None for band in bands],
        items=items,
        warnings=warnings,
    )
    return Analysis(figures, transmissions, times, curves)


def transmission(decays: dict[Band, BandDecay]) -> sti.Transmission | None:
    """Return what STI is computed from, unless one of its bands is silent or was cut off early."""
    modulation = [decays[band].modulation(sti.MODULATIONS) for band in sti.BANDS]
    if any(row is None for row in modulation):
        return None
    return sti.Transmission(np.array([decays[band].energy for band in sti.BANDS]), np.array(modulation))


def find_modes(whole: RoomResponse) -> list[Mode]:
    """Find the room's modes in the free decay after the pulse, at an evenly spaced selection of the receivers."""
    if not (response := whole.wave):
        raise Conflict('a geometric response has no modes; "method": "hybrid" or "wave" gives them')
    count = len(response.names)
    chosen = np.linspace(0, count - 1, min(count, _MAX_MODE_RECEIVERS)).round().astype(int)
    start, stop = len(response.pulse.crest), math.ceil(_MAX_MODE_PERIODS / (response.bandwidth * response.dt))
    recordings = [response.recorded(number)[start:stop].copy() for number in chosen]
    return modes.modes_of(recordings, response.dt, response.bandwidth, response.air_decay)


def spectrum_json(response: RoomResponse, step: float) -> str:
    frequencies = spectra.frequencies_up_to(response.bandwidth, step)
    return spectra.to_json(response.names, frequencies, response.transfer(frequencies))


def spectrum_csv(response: RoomResponse, step: float) -> str:
    frequencies = spectra.frequencies_up_to(response.bandwidth, step)
    return spectra.to_csv(response.names, frequencies, response.transfer(frequencies))
