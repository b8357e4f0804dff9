"""Room parameters by ISO 3382, from Schroeder's backward integral in octave bands."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from ringd_client.models import Acoustics, Decay, ReceiverAcoustics, ReceiverDecay
from ringd_kernels.util.arrays import Float64Array

BANDS = 63, 125, 250, 500, 1000, 2000, 4000, 8000, 16000
CURVE_POINTS = 201

_HALF_OCTAVE = 10**0.15  # of IEC 61260's base-ten bands
_ORDER = 4  # of the Butterworth prototype
_RINGING_SECONDS = 0.25  # the lowest band's filter has died away after this long
_RANGES = {"edt": (0, -10), "t20": (-5, -25), "t30": (-5, -35)}  # dB; the part of the curve that each line is fitted to
_HEADROOM = 10  # dB by which a curve must fall below the end of such a range
_MIN_BANDWIDTH_TIME = 8  # a shorter decay is mostly the filter's ringing
_ONSET = 0.1  # the response starts when its amplitude first reaches this share of the peak


@dataclass(frozen=True, eq=False)
class Analysis:
    """The parameters and the decay curves of some receivers."""

    acoustics: Acoustics
    times: Float64Array
    curves: NDArray[np.float32]  # dB, by receiver, band and time

    def decay(self, rows: Sequence[int]) -> Decay:
        names = [item.receiver for item in self.acoustics.items]
        items = [
            ReceiverDecay(receiver=names[row], levels=self.curves[row].astype(float).round(2).tolist()) for row in rows
        ]
        return Decay(bands=self.acoustics.bands, times=self.times.round(9).tolist(), items=items)


def centre(band: int) -> float:
    """Return the exact centre frequency of a nominal octave band."""
    return float(1000 * _HALF_OCTAVE ** (2 * round(math.log2(band / 1000))))


def bands_below(max_frequency: float) -> list[int]:
    """List the octave bands that lie wholly below a frequency. A rounded band edge, such as 1400 Hz, counts."""
    return [band for band in BANDS if centre(band) * _HALF_OCTAVE <= 1.015 * max_frequency]


class BandDecay:
    """The decay curve of one band at one receiver, and the parameters that are read from it."""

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
        tail = _extrapolate_tail(energies[start + onset : stop])
        remaining = np.cumsum(energies[::-1])[::-1][start:stop] + tail
        remaining[: onset + 1] = self.energy + tail  # energy that the filter spread to before the onset counts too
        with np.errstate(divide="ignore", invalid="ignore"):
            self.curve: Float64Array = 10 * np.log10(remaining / remaining[0])

    def curve_at(self, times: Float64Array) -> Float64Array:
        return np.asarray(self.curve[np.minimum(times * self._rate, len(self.curve) - 1).astype(int)])

    def level(self) -> float | None:
        return 10 * math.log10(self.energy) if self.energy else None

    def spans(self, name: str) -> bool:
        """Whether the curve falls far enough to measure "edt", "t20" or "t30"."""
        return bool(self.curve[-1] <= _RANGES[name][1] - _HEADROOM)

    def time(self, name: str) -> float | None:
        """Fit a line for "edt", "t20" or "t30", and return the seconds in which it falls by 60 dB."""
        upper, lower = _RANGES[name]
        curve = self.curve[self._onset :]
        within = np.flatnonzero((curve <= upper) & (curve >= lower))
        if not self.spans(name) or len(within) < 3:
            return None
        slope = float(np.polyfit(within / self._rate, curve[within], 1)[0])
        return -60 / slope if -60 * self._bandwidth / _MIN_BANDWIDTH_TIME < slope < 0 else None

    def late_share(self, seconds: float) -> float | None:
        """Return the share of the energy that arrives more than `seconds` after the onset."""
        index = self._onset + round(seconds * self._rate)
        if index >= len(self.curve) or not self.curve[-1] <= -_HEADROOM:
            return None
        return float(10 ** (self.curve[index] / 10))

    def clarity(self, seconds: float) -> float | None:
        late = self.late_share(seconds)
        return 10 * math.log10((1 - late) / late) if late and late < 1 else None

    def definition(self, seconds: float) -> float | None:
        late = self.late_share(seconds)
        return None if late is None else 1 - late


def decays_of(samples: Float64Array, rate: float, bands: Sequence[int], arrival: float) -> list[BandDecay]:
    """Filter an impulse response into octave bands, and return the decay of each.

    The filters are zero-phase, with a Butterworth magnitude. A unit impulse has unit energy in every band.
    """
    if not bands:
        return []
    lead = math.ceil(_RINGING_SECONDS * rate)
    size = fft.next_fast_len(len(samples) + 2 * lead, real=True)
    spectrum, frequencies = fft.rfft(np.pad(samples, (lead, 0)), size), fft.rfftfreq(size, 1 / rate)
    loud = int(np.argmax(np.abs(samples) >= _ONSET * np.abs(samples).max()))  # after `arrival` if a wall is in the way
    onset = min(max(round(arrival * rate), loud), len(samples) - 1)
    decays = []
    for middle in map(centre, bands):
        bandwidth = middle * (_HALF_OCTAVE - 1 / _HALF_OCTAVE)
        gain = np.zeros(len(frequencies))
        gain[1:] = (1 + ((frequencies[1:] - middle**2 / frequencies[1:]) / bandwidth) ** (2 * _ORDER)) ** -0.5
        energies = fft.irfft(spectrum * gain, size) ** 2 * size / (2 * np.sum(gain**2))
        decays.append(BandDecay(energies, rate, onset, bandwidth, (lead, size - lead - len(samples))))
    return decays


def analyse_decays(
    names: Sequence[str],
    decays: Iterable[Sequence[BandDecay]],
    bands: list[int],
    duration: float,
    arrivals: Sequence[float],
) -> Analysis:
    """Collect the parameters, curves and warnings of some receivers. `decays` gives each one's decay in each band."""
    times = np.linspace(0, duration, CURVE_POINTS)
    curves = np.empty((len(names), len(bands), CURVE_POINTS), np.float32)
    items, unfinished, abrupt = [], set(), set()
    for number, (name, by_band) in enumerate(zip(names, decays, strict=True)):
        items.append(parameters(name, by_band))
        for index, (band, decay) in enumerate(zip(bands, by_band, strict=True)):
            curves[number, index] = decay.curve_at(times)
            if decay.energy and not decay.spans("t30"):
                unfinished.add(band)
            if any(decay.spans(time) and getattr(items[-1], time)[index] is None for time in _RANGES):
                abrupt.add(band)
    warnings = _silence(duration, items, arrivals) + _warnings(duration, sorted(unfinished), sorted(abrupt))
    return Analysis(Acoustics(bands=bands, items=items, warnings=warnings), times, curves)


def parameters(receiver: str, decays: Sequence[BandDecay]) -> ReceiverAcoustics:
    return ReceiverAcoustics(
        receiver=receiver,
        level=[decay.level() for decay in decays],
        edt=[decay.time("edt") for decay in decays],
        t20=[decay.time("t20") for decay in decays],
        t30=[decay.time("t30") for decay in decays],
        c50=[decay.clarity(0.05) for decay in decays],
        c80=[decay.clarity(0.08) for decay in decays],
        d50=[decay.definition(0.05) for decay in decays],
    )


def _extrapolate_tail(energies: Float64Array) -> float:
    """Estimate the energy after the end of a recording, from how it fell over the last two thirds."""
    _, middle, last = (float(part.sum()) for part in np.array_split(energies, 3))
    ratio = min(last / middle, 0.75) if middle else 0.75
    return last * ratio / (1 - ratio)


def _silence(duration: float, items: list[ReceiverAcoustics], arrivals: Sequence[float]) -> list[str]:
    late = {item.receiver: arrival for item, arrival in zip(items, arrivals, strict=True) if arrival >= duration}
    warnings = []
    if late:
        warnings.append(
            f"duration: {duration:g} s is too short for sound to reach {_some(list(late))}, "
            f"which takes at least {max(late.values()):.3g} s; simulate for longer"
        )
    if silent := [item.receiver for item in items if item.level[:1] == [None] and item.receiver not in late]:
        warnings.append(
            f"receivers: no sound reached {_some(silent)} within the duration of {duration:g} s; "
            "look for a wall that shuts the source off, or raise `duration` if the way round is long"
        )
    return warnings


def _some(names: Sequence[str]) -> str:
    others = f" and {len(names) - 5} more" if len(names) > 5 else ""
    return _join([repr(name) for name in names[:5]]) + others


def _warnings(duration: float, unfinished: list[int], abrupt: list[int]) -> list[str]:
    warnings = []
    if unfinished:
        warnings.append(
            f"duration: in {duration:g} s the sound at {_join(unfinished)} Hz does not fall by the 45 dB "
            "that T30 needs at every receiver (T20 needs 35, and EDT 20); simulate for longer"
        )
    if abrupt:
        warnings.append(f"the decay at {_join(abrupt)} Hz is in places too short to tell from an octave filter's own")
    return warnings


def _join(things: Sequence[object]) -> str:
    return ", ".join(map(str, things))
