"""Room parameters by ISO 3382, from Schroeder's backward integral in frequency bands."""

import math
from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np
from scipy import fft

from ringd_client.models import ReceiverAcoustics
from ringd_kernels.util.arrays import Float64Array

from ..bands import FILTER_ORDER, Band
from .spaciousness import sampled_iacc, sampled_lf

TIMES = {"edt": (0, -10), "t20": (-5, -25), "t30": (-5, -35)}  # dB; the part of the curve that each line is fitted to
ONSET = 0.1  # the response starts when its amplitude first reaches this share of the peak
SAMPLES_PER_PERIOD = 6  # of the highest frequency, for the band filters

_RINGING_SECONDS = 0.25  # the lowest octave's filter has died away after this long
_HEADROOM = 10  # dB by which a curve must fall below the end of a fitted range
_MIN_BANDWIDTH_TIME = 8  # a shorter decay is mostly the filter's ringing
_MIN_FALL = 0.5  # dB; a flatter stretch of the curve is the gap between two echoes, and not a decay
_ENVELOPE_RATE = 1000  # hertz, which is ample for the modulation of speech
_FREE_FIELD_AT_10_M = -20  # dB over the free field at 1 m


class BandDecay:
    """The decay curve of one band at one receiver, and the parameters that are read from it."""

    lf: float | None = None  # at an Ambisonic receiver
    iacc: float | None = None  # at a head

    def __init__(
        self,
        energies: Float64Array,
        rate: float,
        onset: int,
        bandwidth: float = math.inf,
        padding: tuple[int, int] = (0, 0),
    ) -> None:
        """`energies` has the energy of each sample or histogram bin. The direct sound arrives at index `onset`.

        Filtered samples also come with the filter's `bandwidth` in hertz, and with `padding`: the number of values
        before and after the response in which only the filter rings. `onset` does not count the padding.
        """
        self.energy = float(energies.sum())
        self._rate, self._onset, self._bandwidth = rate, onset, bandwidth
        start, stop = padding[0], len(energies) - padding[1]
        tail, tail_values = _extrapolate_tail(energies[start + onset : stop])
        self.energies, self._stop, self._tail, self._tail_seconds = energies, stop, tail, tail_values / rate
        remaining = np.cumsum(energies[::-1])[::-1][start:stop] + tail
        remaining[: onset + 1] = self.energy + tail  # energy that the filter spread to before the onset counts too
        with np.errstate(divide="ignore", invalid="ignore"):
            self.curve: Float64Array = 10 * np.log10(remaining / remaining[0])

    def curve_at(self, times: Float64Array) -> Float64Array:
        return np.asarray(self.curve[np.minimum(times * self._rate, len(self.curve) - 1).astype(int)])

    def level(self) -> float | None:
        return 10 * math.log10(self.energy) if self.energy else None

    def strength(self) -> float | None:
        level = self.level()
        return None if level is None else level - _FREE_FIELD_AT_10_M

    @cached_property
    def times(self) -> dict[str, float | None]:
        """The reverberation times in seconds, under the keys "edt", "t20" and "t30"."""
        return {name: self.time(name) for name in TIMES}

    def spans(self, name: str) -> bool:
        """Whether the curve falls far enough to measure "edt", "t20" or "t30"."""
        return bool(self.curve[-1] <= TIMES[name][1] - _HEADROOM)

    def time(self, name: str) -> float | None:
        """Fit a line for "edt", "t20" or "t30", and return the seconds in which it falls by 60 dB."""
        upper, lower = TIMES[name]
        curve = self.curve[self._onset :]
        within = np.flatnonzero((curve <= upper) & (curve >= lower))
        if not self.spans(name) or len(within) < 3 or np.ptp(curve[within]) < _MIN_FALL:
            return None
        slope = float(np.polyfit(within / self._rate, curve[within], 1)[0])
        return -60 / slope if -60 * self._bandwidth / _MIN_BANDWIDTH_TIME < slope < 0 else None

    def late_share(self, seconds: float) -> float | None:
        """Return the share of the energy that arrives more than `seconds` after the onset."""
        index = self._onset + round(seconds * self._rate)
        if index >= len(self.curve) or not self._has_decayed:
            return None
        return float(10 ** (self.curve[index] / 10))

    def clarity(self, seconds: float) -> float | None:
        late = self.late_share(seconds)
        return 10 * math.log10((1 - late) / late) if late and late < 1 else None

    def definition(self, seconds: float) -> float | None:
        late = self.late_share(seconds)
        return None if late is None else 1 - late

    def centre_time(self) -> float | None:
        """Return the mean time of the energy after the onset, which is the area under the decay curve."""
        if not self._has_decayed:
            return None
        shares = np.exp(self.curve[self._onset + 1 :] * (math.log(10) / 10))
        recorded = (shares.sum() + shares[:1].sum() / 2) / self._rate  # each value counts from its middle
        return float(recorded + self._tail * self._tail_seconds / (self.energy + self._tail))

    def modulation(self, frequencies: tuple[float, ...]) -> Float64Array | None:
        """Return the modulation transfer function, by Schroeder's formula."""
        if not self._has_decayed:
            return None
        step = max(int(self._rate / _ENVELOPE_RATE), 1)
        envelope = np.add.reduceat(self.energies, np.arange(0, len(self.energies), step))
        cosine, sine = np.einsum("cft,t->cf", _oscillations(frequencies, len(envelope), self._rate / step), envelope)
        turning = 1j * math.tau * np.array(frequencies)
        tail = self._tail * np.exp(-turning * self._stop / self._rate) / (1 + turning * self._tail_seconds)
        return np.asarray(np.abs(cosine - 1j * sine + tail) / (self.energy + self._tail))

    @property
    def _has_decayed(self) -> bool:
        """Whether most of the energy came within the recording, so that the rest can be extrapolated."""
        return bool(self.curve[-1] <= -_HEADROOM)


def decays_of(samples: Float64Array, rate: float, bands: Sequence[Band], arrival: float) -> list[BandDecay]:
    """Filter an impulse response into bands, and return the decay of each.

    The filters are zero-phase, with a Butterworth magnitude. A unit impulse has unit energy in every band.

    `samples` has a row for each of a receiver's channels. Two rows are ears, whose mean energy counts. More are
    Ambisonics, of which the first counts.
    """
    if not bands:
        return []
    samples = np.atleast_2d(samples)
    (channels, count), counted = samples.shape, slice(2 if len(samples) == 2 else 1)
    lead = math.ceil(_RINGING_SECONDS * max(band.fraction for band in bands) * rate)
    size = fft.next_fast_len(count + 2 * lead, real=True)
    spectrum, frequencies = fft.rfft(np.pad(samples[:2], ((0, 0), (lead, 0))), size), fft.rfftfreq(size, 1 / rate)
    amplitudes = np.abs(samples[counted]).max(axis=0)
    loud = int(np.argmax(amplitudes >= ONSET * amplitudes.max()))  # after `arrival` if a wall is in the way
    onset = min(max(round(arrival * rate), loud), count - 1)
    decays = []
    for band in bands:
        gain = np.sqrt(band.power_gain(frequencies, FILTER_ORDER))
        filtered = fft.irfft(spectrum * gain, size)
        energies = np.mean(filtered[counted] ** 2, axis=0) * size / (2 * np.sum(gain**2))
        decay = BandDecay(energies, rate, onset, band.width, (lead, size - lead - count))
        if channels == 2:
            decay.iacc = sampled_iacc(filtered, rate, lead + onset)
        elif channels > 2:
            decay.lf = sampled_lf(filtered, rate, lead + onset)
        decays.append(decay)
    return decays


def parameters(receiver: str, decays: Sequence[BandDecay], channels: int = 1) -> ReceiverAcoustics:
    return ReceiverAcoustics(
        receiver=receiver,
        level=[decay.level() for decay in decays],
        edt=[decay.times["edt"] for decay in decays],
        t20=[decay.times["t20"] for decay in decays],
        t30=[decay.times["t30"] for decay in decays],
        c50=[decay.clarity(0.05) for decay in decays],
        c80=[decay.clarity(0.08) for decay in decays],
        d50=[decay.definition(0.05) for decay in decays],
        ts=[decay.centre_time() for decay in decays],
        g=[decay.strength() for decay in decays],
        lf=[decay.lf for decay in decays] if channels > 2 else None,
        iacc=[decay.iacc for decay in decays] if channels == 2 else None,
    )


def _extrapolate_tail(energies: Float64Array) -> tuple[float, float]:
    """Estimate the energy after the end of a recording, from how it fell over the last two thirds.

    Also return the number of values in which that energy falls by a factor of e.
    """
    _, middle, last = (float(part.sum()) for part in np.array_split(energies, 3))
    ratio = min(last / middle, 0.75) if middle else 0.75
    return last * ratio / (1 - ratio), len(energies) / 3 / -math.log(ratio) if ratio else 0


@lru_cache(maxsize=4)
def _oscillations(frequencies: tuple[float, ...], count: int, rate: float) -> Float64Array:
    radians = math.tau * np.outer(frequencies, np.arange(count) / rate)
    return np.array([np.cos(radians), np.sin(radians)])
