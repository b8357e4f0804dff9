"""Builds the table of sources that a kernel reads in its step loop."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .boundaries import BoundaryTables
from .grid import QUAD
from .sampled_signal import SampledSignal
from .structs import Wave
from .trajectory import Fade, Trajectory


class Waveform(NamedTuple):
    """A signal given by a formula, in units of steps. `Wave` lists the formulas."""

    wave: Wave
    rate: float = 0.0
    delay: float = 0.0


@dataclass(frozen=True)
class Source:
    trajectory: Trajectory
    signal: Waveform | SampledSignal
    amplitude: float
    start: int = 0  # the kernel chooses this step, and reports it in its acknowledgement


class Emitter(NamedTuple):
    """A source at one of its waypoints."""

    gains: dict[int, list[float]]  # by quad and lane
    fade: Fade


class SourceEntry(NamedTuple):
    source: Source
    emitters: list[Emitter]
    table: int  # the device address of its sampled signal's buffer, or 0


def emitters_of(source: Source, boundaries: BoundaryTables) -> list[Emitter]:
    emitters = []
    for point, fade in source.trajectory.fades():
        gains: dict[int, list[float]] = defaultdict(lambda: [0.0] * QUAD)
        for cell, weight in point.cells():
            quad, lane = divmod(boundaries.scene.grid.index(cell), QUAD)
            gains[quad][lane] = source.amplitude * weight * boundaries.source_gain(cell)
        emitters.append(Emitter(gains, fade))
    return emitters


def write_source_table(source_table: np.void, sources: Iterable[SourceEntry]) -> int:
    """Fill a `structs.SOURCE_TABLE` record, and return its number of emitters."""
    emitters = [(entry, emitter) for entry in sources for emitter in entry.emitters]
    injections = sorted(
        (quad, number, gains) for number, (_, emitter) in enumerate(emitters) for quad, gains in emitter.gains.items()
    )
    source_table["emitter_count"], source_table["injection_count"] = len(emitters), len(injections)
    for number, (entry, emitter) in enumerate(emitters):
        signal, start = entry.source.signal, entry.source.start
        if isinstance(signal, SampledSignal):
            record = Wave.TABLE, start + signal.first, 0.0, 0.0, entry.table, signal.steps - signal.first
        else:
            record = signal.wave, start, signal.rate, signal.delay, 0, 0
        source_table["emitters"][number] = *record, emitter.fade
    with np.errstate(over="ignore"):  # an infinite gain overflows the field, and that is reported
        for index, (quad, number, gains) in enumerate(injections):
            last = index + 1 == len(injections) or injections[index + 1][0] != quad
            source_table["injections"][index] = gains, quad, number, last
    return len(emitters)
