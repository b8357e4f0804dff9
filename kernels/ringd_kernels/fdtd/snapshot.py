"""All that an actor needs to go on exactly where another stood, given the same blueprint.

A snapshot is stored, so later releases must read it: it speaks of the user's cells, never of how they lie in memory,
and its `metadata` are plain JSON.
"""

import math
import time
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.util.arrays import Float32Array

from .dft_monitors import SUM_BYTES
from .grid import Grid
from .io_tables import Source, Waveform
from .limits import MAX_RUNS
from .memory import FdtdMemory
from .plan import FLOAT, FdtdPlan
from .sampled_signal import SampledSignal
from .scene import GridPoint
from .sources import SourceSet
from .structs import Wave
from .trajectory import Trajectory, Waypoint

Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True, eq=False)
class Snapshot:
    metadata: dict[str, Any]
    arrays: Arrays  # by names that can name files; the fields need not be contiguous
    seconds: float = 0.0  # for which taking it held the device

    @property
    def step(self) -> int:
        return int(self.metadata["step"])

    @property
    def commands(self) -> int:
        """The id of the last command that had taken effect. No later one had."""
        return int(self.metadata["commands"])

    @property
    def paused(self) -> bool:
        return bool(self.metadata["paused"])

    @property
    def runs(self) -> list[tuple[int, int]]:
        """Each unfinished run's command id, and the step at which it ends."""
        return [(command, end) for command, end in self.metadata["runs"]]


def size(plan: FdtdPlan) -> int:
    """The bytes of a snapshot, but for its sources' tapes."""
    grid, lining = plan.scene.grid, plan.lining
    maps = sum(math.prod(survey.shape(grid)) for survey in plan.monitors) * SUM_BYTES
    return (2 * grid.cells + math.prod(lining.states_shape)) * FLOAT + lining.cells.nbytes + maps


def take(body: FdtdMemory, cast: SourceSet, commands: int, room: tuple[Float32Array, Float32Array] | None) -> Snapshot:
    began, (now, before) = time.monotonic(), room or (None, None)
    ledger, grid = body.ledger, body.plan.scene.grid
    arrays: Arrays = {
        "field": body.read_field(0, now),
        "field_before": body.read_field(1, before),
        "wall_cells": np.ravel_multi_index(grid.coordinates(body.plan.lining.cells), grid.shape),
        "wall_states": body.read_walls(),
        **{f"map_{number}": body.read_map(number) for number in range(len(body.plan.monitors))},
    }
    sources = enumerate(cast.by_name.items())
    metadata = {
        "step": body.step,
        "commands": commands,
        "paused": bool(ledger["paused"]),
        "runs": ledger["runs"][(ledger["first_run"] + np.arange(ledger["run_count"])) % MAX_RUNS].tolist(),
        "receivers": [_track_facts(track) for track in body.receivers],
        "sources": [{"name": name, **_source_facts(source, number, arrays)} for number, (name, source) in sources],
    }
    return Snapshot(metadata, arrays, time.monotonic() - began)


def restore(snapshot: Snapshot, body: FdtdMemory, cast: SourceSet) -> None:
    """Fill a new body and cast."""
    metadata, arrays, runs = snapshot.metadata, snapshot.arrays, snapshot.runs
    ledger, grid = body.ledger, body.plan.scene.grid
    end = runs[-1][1] if runs else snapshot.step
    ledger["step"], ledger["end"], ledger["paused"], ledger["run_count"] = (
        snapshot.step,
        end,
        snapshot.paused,
        len(runs),
    )
    ledger["runs"][: len(runs)] = runs
    body.rings.resume(snapshot.step, 0 if snapshot.paused else end - snapshot.step)
    body.write_field(_padded(arrays["field"], grid), _padded(arrays["field_before"], grid))
    body.write_walls(grid.indices(arrays["wall_cells"]), arrays["wall_states"])
    for number in range(len(body.plan.monitors)):
        body.write_map(number, arrays[f"map_{number}"])
    body.set_receivers([_track(track) for track in metadata["receivers"]])
    for number, source in enumerate(metadata["sources"]):
        cast.place(source["name"], _source(source, number, arrays))


def _padded(field: Float32Array, grid: Grid) -> Float32Array:
    """Without a copy, where the grid has no padding."""
    return np.ascontiguousarray(field.transpose(grid.axes)) if field.size == grid.cells else grid.pad(field)


def _source_facts(source: Source, number: int, arrays: Arrays) -> dict[str, Any]:
    metadata, signal = (
        {"track": _track_facts(source.track), "amplitude": source.amplitude, "start": source.start},
        source.signal,
    )
    if isinstance(signal, Waveform):
        return metadata | {"wave": signal.wave.name, "rate": signal.rate, "delay": signal.delay}
    arrays[f"tail_{number}"], arrays[f"table_{number}"] = signal.tail, signal.table
    return metadata | {"ratio": signal.ratio, "count": signal.count, "played": signal.played, "sum": signal.played_sum}


def _source(metadata: dict[str, Any], number: int, arrays: Arrays) -> Source:
    signal: Waveform | SampledSignal
    if "wave" in metadata:
        signal = Waveform(Wave[metadata["wave"]], metadata["rate"], metadata["delay"])
    else:
        tail, table = np.array(arrays[f"tail_{number}"]), np.array(arrays[f"table_{number}"])
        signal = SampledSignal(metadata["ratio"], metadata["count"], tail, table, metadata["played"], metadata["sum"])
    return Source(_track(metadata["track"]), signal, metadata["amplitude"], metadata["start"])


def _track_facts(track: Trajectory) -> list[dict[str, Any]]:
    return [
        {
            "corner": [int(index) for index in point.corner],
            "weights": [[*map(int, offset), float(weight)] for offset, weight in point.weights.items()],
            "position": point.position,
            "left": left,
            "reached": reached,
        }
        for point, left, reached in track.stops
    ]


def _track(metadata: list[dict[str, Any]]) -> Trajectory:
    stops = []
    for stop in metadata:
        weights, position = {(i, j, k): weight for i, j, k, weight in stop["weights"]}, stop.get("position")
        point = GridPoint(tuple(stop["corner"]), weights, position and tuple(position))
        stops.append(Waypoint(point, stop["left"], stop["reached"]))
    return Trajectory(tuple(stops))
