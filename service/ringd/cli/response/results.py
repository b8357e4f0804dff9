"""The results of a job, and how they are read from the daemon."""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ringd.export.figures import SPECTRUM
from ringd.geometry.bodies import Body
from ringd_client import Simulation, models

from .aiming import Aiming
from .job import Speech
from .room import Plane
from .sounds import playable

PLOTTED = 8  # receivers whose curves are fetched
METHOD_NAMES = {"wave": "waves", "geometric": "rays", "both": "both"}
_SPECTRUM_POINTS = 1200
_SMOOTHING = 24  # points to an octave in a full-band spectrum
_STI_RATINGS = (0.75, "excellent"), (0.6, "good"), (0.45, "fair"), (0.3, "poor"), (-math.inf, "bad")


@dataclass(frozen=True)
class Curves:
    """What the report draws for the first `PLOTTED` receivers, and its maps."""

    decay: models.Decay
    frequencies: Sequence[float]
    spectra: list[list[float | None]]  # dB, by receiver and frequency
    modes: list[models.Mode]
    maps: list[NDArray[np.float32]]  # of tones, by plane
    parameter_maps: list[NDArray[np.float32]]
    samples: list[NDArray[np.float32]]  # by receiver: its `playable` channels
    sample_rate: int


@dataclass(frozen=True)
class Run:
    """One source in one variant of the room."""

    variant: str
    source: str
    info: models.SimulationInfo
    duration: float
    seconds: float  # that it took to compute
    acoustics: models.Acoustics
    curves: Curves
    objects: list[Body]

    @property
    def label(self) -> str:
        return f"{self.variant}, source {self.source}" if self.variant else f"Source {self.source}"


@dataclass(frozen=True)
class Results:
    mesh: models.MeshInfo
    device: models.DeviceInfo
    map_frequencies: Sequence[float]
    sections: dict[Plane, models.Section]  # of the maps
    floor_plan: models.Section
    runs: list[Run]
    aiming: Aiming
    warnings: list[str]

    def areas(self, variant: str | None = None) -> dict[str, models.SurfaceArea]:
        """Return each surface's areas, for the run whose air meets the most of it."""
        by_run = [run.info.surfaces for run in self.runs if variant in (None, run.variant)]
        names = dict.fromkeys(name for each in by_run for name in each)
        return {name: max((each[name] for each in by_run if name in each), key=lambda at: at.area) for name in names}

    @property
    def coverage(self) -> str:
        """Say which method gave which frequencies."""
        info = self.runs[0].info
        if info.method == "hybrid":
            rest = f"and image sources and rays from there to {info.bandwidth:g} Hz"
            return f"Waves were simulated up to {info.max_frequency:g} Hz, {rest}."
        if info.method == "geometric":
            return f"Image sources and rays were simulated up to {info.bandwidth:g} Hz, with no waves."
        return f"Nothing above {info.max_frequency:g} Hz was simulated."


def read_curves(
    simulation: Simulation, info: models.SimulationInfo, maps: list[dict[str, Any]], speech: Speech
) -> Curves:
    plotted, top = info.receivers[:PLOTTED], info.bandwidth or info.max_frequency
    assert top
    rate = 8000 * math.ceil((top / 0.45 if info.rays else 3 * top) / 8000)
    samples = [playable(simulation.response(rate, receivers=name)) for name in plotted]
    if info.rays:
        frequencies, spectra = smoothed_spectra(np.array([channels[0] for channels in samples]), rate, top)
    else:
        spectrum = simulation.spectrum(step=top / _SPECTRUM_POINTS, receivers=plotted)
        frequencies, spectra = spectrum.frequencies, [item.level for item in spectrum.items]
    return Curves(
        decay=simulation.decay(receivers=plotted),
        frequencies=frequencies,
        spectra=spectra,
        modes=simulation.modes() if info.shape else [],
        maps=[simulation.map(number) for number, map in enumerate(maps) if "frequencies" in map],
        parameter_maps=[
            simulation.map(number, speech=speech.level, noise=speech.noise)
            for number, map in enumerate(maps)
            if "parameters" in map
        ],
        samples=samples,
        sample_rate=rate,
    )


def smoothed_spectra(
    samples: NDArray[np.float32], rate: int, top: float
) -> tuple[list[float], list[list[float | None]]]:
    """Return frequencies and each row's levels in dB, with the power averaged over fractions of an octave."""
    size = max(samples.shape[1], 4 * rate)  # so that even the lowest fraction holds a bin
    lowest = min(SPECTRUM.lowest_hz, top / 4)
    edges = np.geomspace(lowest, top, math.ceil(_SMOOTHING * math.log2(top / lowest)) + 1)
    bins = np.round(edges * size / rate).astype(int)
    power = np.add.reduceat(np.abs(np.fft.rfft(samples, size)) ** 2, bins, axis=1)[:, :-1] / np.diff(bins)
    levels = [[10 * math.log10(value) if value else None for value in row] for row in power.tolist()]
    return np.sqrt(edges[:-1] * edges[1:]).tolist(), levels


def complete_mean(values: Iterable[float | None]) -> float | None:
    """Return the mean, unless there are no values or one is missing."""
    given = list(values)
    known = [value for value in given if value is not None]
    return statistics.fmean(known) if known and len(known) == len(given) else None


def mid_frequency(bands: Sequence[int], values: Sequence[float | None]) -> float | None:
    """Average a parameter over the octaves of 500 and 1,000 Hz, as ISO 3382-1 does for a single number."""
    if max(bands, default=0) < 1000:
        return None
    return complete_mean(value for band, value in zip(bands, values, strict=True) if 400 <= band <= 1250)


def sti_text(sti: float | None) -> str:
    return "-" if sti is None else f"{sti:.2f}"


def sti_rating(sti: float | None) -> str:
    return "" if sti is None else next(word for least, word in _STI_RATINGS if sti >= least)
