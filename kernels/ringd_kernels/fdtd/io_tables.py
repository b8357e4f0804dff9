"""Builds the tables of sources and receivers that a kernel reads in its step loop."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .boundaries import BoundaryTables
from .grid import QUAD, Grid
from .sampled_signal import SampledSignal
from .structs import MAX_WAYPOINTS, RECEIVER_TAP, Wave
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
    table: int  # the device address of its sampled signal, or 0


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
            record = Wave.TABLE, start + signal.played, 0.0, 0.0, entry.table, len(signal.table)
        else:
            record = signal.wave, start, signal.rate, signal.delay, 0, 0
        source_table["emitters"][number] = *record, emitter.fade
    with np.errstate(over="ignore"):  # an infinite gain overflows the field, and that is reported
        for index, (quad, number, gains) in enumerate(injections):
            last = index + 1 == len(injections) or injections[index + 1][0] != quad
            source_table["injections"][index] = gains, quad, number, last
    return len(emitters)


def receiver_tables(grid: Grid, trajectories: Sequence[Trajectory]) -> tuple[NDArray[np.uint32], NDArray[np.void]]:
    """Return the quads to record, in ascending order, and each receiver's `structs.RECEIVER_TAP` records."""
    taps = np.zeros((len(trajectories), MAX_WAYPOINTS), RECEIVER_TAP.dtype)
    cells = np.full(taps["cells"].shape, -1)
    for receiver, trajectory in enumerate(trajectories):
        for waypoint, (point, fade) in enumerate(trajectory.fades()):
            tap, count = taps[receiver, waypoint], len(point.weights)
            tap["count"], tap["fade"], tap["weights"][:count] = count, fade, list(point.weights.values())
            cells[receiver, waypoint, :count] = [grid.index(cell) for cell, _ in point.cells()]
    quads, lanes = np.divmod(cells[cells >= 0], QUAD)
    recorded, slots = np.unique(quads, return_inverse=True)
    taps["cells"][cells >= 0] = slots * QUAD + lanes
    return recorded.astype(np.uint32), taps
