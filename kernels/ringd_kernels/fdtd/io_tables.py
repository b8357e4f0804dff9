"""Builds the table of sources that a kernel reads in its step loop."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.util.arrays import Float32Array

from .boundaries import BoundaryTables
from .grid import QUAD
from .points import GridPoint
from .sampled_signal import SampledSignal
from .structs import INJECTION, MAX_WAYPOINTS, Wave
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
    filters: tuple[Float32Array, ...] = ()  # an FIR filter for each row, if its points have balls
    stop: int | None = None  # set only for a `release`, which is silent from this step on

    @property
    def memory(self) -> int:
        """How many past steps of the signal its filters read."""
        return max(map(len, self.filters), default=1) - 1


class Emitter(NamedTuple):
    """One row of a source at one of its waypoints."""

    row: int
    injections: NDArray[np.void]  # only their gains and quads are set
    fade: Fade


class SourceEntry(NamedTuple):
    source: Source
    emitters: list[Emitter]
    table: int  # the device address of its sampled signal's buffer, or 0
    filters: int  # the device address of its filters end to end, or 0

    @property
    def injections(self) -> int:
        return sum(len(emitter.injections) for emitter in self.emitters)

    @property
    def injections_in_motion(self) -> int:
        """Roughly the `injections` that it has while it is at the most waypoints."""
        return self.injections * MAX_WAYPOINTS // len(self.source.trajectory.waypoints)


def emitters_of(source: Source, boundaries: BoundaryTables) -> list[Emitter]:
    return [
        Emitter(row, injections, fade)
        for point, fade in source.trajectory.fades()
        for row, injections in enumerate(_injections(point, source.amplitude, boundaries))
    ]


@np.errstate(over="ignore")  # an infinite gain overflows the field, and that is reported
def _injections(point: GridPoint, amplitude: float, boundaries: BoundaryTables) -> list[NDArray[np.void]]:
    """Return the injections of each of a point's rows."""
    rows = []
    for cells, weights in point.terms(boundaries.scene.grid):
        indices = np.array(cells)
        quads, which = np.unique(indices // QUAD, return_inverse=True)
        rows.append(injections := np.zeros(len(quads), INJECTION.dtype))
        injections["quad"] = quads
        injections["gains"][which, indices % QUAD] = amplitude * np.array(weights) * boundaries.source_gains(indices)
    return rows


def write_source_table(source_table: np.void, sources: Sequence[SourceEntry]) -> int:
    """Fill a `structs.SOURCE_TABLE` record, and return its number of emitters."""
    emitters = [emitter for entry in sources for emitter in entry.emitters]
    records = [record for entry in sources for record in _emitter_records(entry)]
    counts = [len(emitter.injections) for emitter in emitters]
    source_table["emitter_count"], source_table["injection_count"] = len(emitters), sum(counts)
    if emitters:
        source_table["emitters"][: len(records)] = records
        injections = np.frombuffer(bytearray().join(emitter.injections.data for emitter in emitters), INJECTION.dtype)
        injections["emitter"] = np.repeat(np.arange(len(emitters)), counts)
        injections = injections.take(np.argsort(injections["quad"], kind="stable"))
        injections["last"] = np.append(np.diff(injections["quad"]) != 0, True)
        source_table["injections"][: len(injections)] = injections
    return len(emitters)


def _emitter_records(entry: SourceEntry) -> list[tuple[object, ...]]:
    signal, start = entry.source.signal, entry.source.start
    if isinstance(signal, SampledSignal):
        played = Wave.TABLE, start + signal.first, 0.0, 0.0, entry.table, signal.steps - signal.first
    else:
        played = signal.wave, start, signal.rate, signal.delay, 0, 0
    firs, address = [], entry.filters
    for fir in entry.source.filters:
        firs.append((address, len(fir)))
        address += fir.nbytes
    return [(*played, fade, *(firs[row] if firs else (0, 0))) for row, _, fade in entry.emitters]
