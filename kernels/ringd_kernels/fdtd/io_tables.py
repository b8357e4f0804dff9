"""Sources and receivers, as the tables that a kernel reads in its step loop."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .boundaries import BoundaryTables
from .grid import QUAD, Grid
from .sampled_signal import SampledSignal
from .structs import MAX_STOPS, PICKUP, Wave
from .trajectory import Fade, Trajectory


class Waveform(NamedTuple):
    """A signal in units of steps; `protocol.Wave` gives the formulas."""

    wave: Wave
    rate: float = 0.0
    delay: float = 0.0


@dataclass(frozen=True)
class Source:
    track: Trajectory
    signal: Waveform | SampledSignal
    amplitude: float
    start: int = 0  # the kernel decides, and says so in its acknowledgement


class Voice(NamedTuple):
    """A source at one of its stops."""

    gains: dict[int, list[float]]  # by quad and lane
    fade: Fade


class Wired(NamedTuple):
    source: Source
    voices: list[Voice]
    table: int  # the address of its tape's table on the device, or 0


def voices_of(source: Source, lining: BoundaryTables) -> list[Voice]:
    voices = []
    for point, fade in source.track.fades():
        gains: dict[int, list[float]] = defaultdict(lambda: [0.0] * QUAD)
        for cell, weight in point.cells():
            quad, lane = divmod(lining.scene.grid.index(cell), QUAD)
            gains[quad][lane] = source.amplitude * weight * lining.source_gain(cell)
        voices.append(Voice(gains, fade))
    return voices


def write_wiring(wiring: np.void, sources: Iterable[Wired]) -> int:
    """Fill a `protocol.WIRING` record, and return its number of voices."""
    voices = [(wired, voice) for wired in sources for voice in wired.voices]
    drives = sorted(
        (quad, number, gains) for number, (_, voice) in enumerate(voices) for quad, gains in voice.gains.items()
    )
    wiring["voice_count"], wiring["drive_count"] = len(voices), len(drives)
    for number, (wired, voice) in enumerate(voices):
        signal, start = wired.source.signal, wired.source.start
        if isinstance(signal, SampledSignal):
            record = Wave.TABLE, start + signal.played, 0.0, 0.0, wired.table, len(signal.table)
        else:
            record = signal.wave, start, signal.rate, signal.delay, 0, 0
        wiring["voices"][number] = *record, voice.fade
    with np.errstate(over="ignore"):  # an infinite gain overflows the field, and that is reported
        for index, (quad, number, gains) in enumerate(drives):
            last = index + 1 == len(drives) or drives[index + 1][0] != quad
            wiring["drives"][index] = gains, quad, number, last
    return len(voices)


def wire_receivers(grid: Grid, tracks: Sequence[Trajectory]) -> tuple[NDArray[np.uint32], NDArray[np.void]]:
    """The quads that are heard, in order, and each receiver's `protocol.PICKUP`s."""
    pickups = np.zeros((len(tracks), MAX_STOPS), PICKUP.dtype)
    cells = np.full(pickups["cells"].shape, -1)
    for receiver, track in enumerate(tracks):
        for stop, (point, fade) in enumerate(track.fades()):
            pickup, count = pickups[receiver, stop], len(point.weights)
            pickup["count"], pickup["fade"], pickup["weights"][:count] = count, fade, list(point.weights.values())
            cells[receiver, stop, :count] = [grid.index(cell) for cell, _ in point.cells()]
    quads, lanes = np.divmod(cells[cells >= 0], QUAD)
    heard, slots = np.unique(quads, return_inverse=True)
    pickups["cells"][cells >= 0] = slots * QUAD + lanes
    return heard.astype(np.uint32), pickups
