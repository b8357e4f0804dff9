"""Saves and restores an actor's state, so that another actor with the same plan can continue exactly.

Snapshots are stored, so later releases must be able to read them. They use the user's cell order and never the layout
in memory. A field has the grid's `cell_shape`. Their `metadata` is plain JSON, and neither its keys nor the arrays'
names may change.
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
from .points import Ball, GridPoint
from .sampled_signal import SampledSignal
from .sources import SourceSet
from .structs import Wave
from .trajectory import Trajectory, Waypoint

Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True, eq=False)
class Snapshot:
    metadata: dict[str, Any]
    arrays: Arrays  # the keys are valid file names; the fields need not be contiguous
    seconds: float = 0.0  # how long the device was held to take it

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
    """Return the bytes of a snapshot, not counting its sources' sampled signals."""
    grid, boundaries = plan.scene.grid, plan.boundaries
    maps = sum(math.prod(monitor.shape(grid)) for monitor in plan.monitors) * SUM_BYTES
    return (2 * grid.cells + math.prod(boundaries.states_shape)) * FLOAT + boundaries.cells.nbytes + maps


def take(
    memory: FdtdMemory, source_set: SourceSet, commands: int, out: tuple[Float32Array, Float32Array] | None
) -> Snapshot:
    began, (now, before) = time.monotonic(), out or (None, None)
    run_state, grid = memory.run_state, memory.plan.scene.grid
    arrays: Arrays = {
        "field": memory.read_field(0, now),
        "field_before": memory.read_field(1, before),
        "wall_cells": np.ravel_multi_index(grid.coordinates(memory.plan.boundaries.cells), grid.shape),
        "wall_states": memory.read_walls(),
        **{f"map_{number}": memory.read_map(number) for number in range(len(memory.plan.monitors))},
    }
    sources = enumerate(source_set.by_name.items())
    metadata = {
        "step": memory.step,
        "commands": commands,
        "paused": bool(run_state["paused"]),
        "runs": run_state["runs"][(run_state["first_run"] + np.arange(run_state["run_count"])) % MAX_RUNS].tolist(),
        "receivers": [
            _trajectory_metadata(trajectory, f"receiver_{number}", arrays)
            for number, trajectory in enumerate(memory.receivers)
        ],
        "sources": [{"name": name, **_source_metadata(source, number, arrays)} for number, (name, source) in sources],
    }
    return Snapshot(metadata, arrays, time.monotonic() - began)


def restore(snapshot: Snapshot, memory: FdtdMemory, source_set: SourceSet) -> None:
    """Load a snapshot into new memory and an empty set of sources."""
    metadata, arrays, runs = snapshot.metadata, snapshot.arrays, snapshot.runs
    run_state, grid = memory.run_state, memory.plan.scene.grid
    end = runs[-1][1] if runs else snapshot.step
    run_state["step"], run_state["end"], run_state["paused"], run_state["run_count"] = (
        snapshot.step,
        end,
        snapshot.paused,
        len(runs),
    )
    run_state["runs"][: len(runs)] = runs
    memory.rings.resume(snapshot.step, 0 if snapshot.paused else end - snapshot.step)
    memory.write_field(_padded(arrays["field"], grid), _padded(arrays["field_before"], grid))
    memory.write_walls(grid.indices(arrays["wall_cells"]), arrays["wall_states"])
    for number in range(len(memory.plan.monitors)):
        memory.write_map(number, arrays[f"map_{number}"])
    receivers = enumerate(metadata["receivers"])
    memory.set_receivers([_trajectory(trajectory, f"receiver_{number}", arrays) for number, trajectory in receivers])
    for number, source in enumerate(metadata["sources"]):
        source_set.place(source["name"], _source(source, number, arrays))


def _padded(field: Float32Array, grid: Grid) -> Float32Array:
    """Return the field in memory order. A grid with no padding needs no copy."""
    return np.ascontiguousarray(field.transpose(grid.axes)) if field.size == grid.cells else grid.pad(field)


def _source_metadata(source: Source, number: int, arrays: Arrays) -> dict[str, Any]:
    track, signal = _trajectory_metadata(source.trajectory, f"source_{number}", arrays), source.signal
    metadata = {"track": track, "amplitude": source.amplitude, "start": source.start}
    if source.stop is not None:
        metadata["stop"] = source.stop
    if source.filters:
        metadata["filters"] = [len(fir) for fir in source.filters]
        arrays[f"filters_{number}"] = np.concatenate(source.filters)
    if isinstance(signal, Waveform):
        return metadata | {"wave": signal.wave.name, "rate": signal.rate, "delay": signal.delay}
    first = max(signal.played - source.memory, signal.first)
    if first < signal.played:
        metadata["first"] = first
    table = signal.between(first, signal.steps).copy()  # a feed rewrites its end
    arrays[f"tail_{number}"], arrays[f"table_{number}"] = signal.tail, table
    return metadata | {"ratio": signal.ratio, "count": signal.count, "played": signal.played, "sum": signal.played_sum}


def _source(metadata: dict[str, Any], number: int, arrays: Arrays) -> Source:
    signal: Waveform | SampledSignal
    if "wave" in metadata:
        signal = Waveform(Wave[metadata["wave"]], metadata["rate"], metadata["delay"])
    else:
        tail, table, played = arrays[f"tail_{number}"], arrays[f"table_{number}"], metadata["played"]
        signal = SampledSignal.restored(
            metadata["ratio"], metadata["count"], tail, table, metadata.get("first", played), played, metadata["sum"]
        )
    ends = np.cumsum(metadata.get("filters", []), dtype=int)
    filters = tuple(np.split(np.array(arrays[f"filters_{number}"]), ends[:-1])) if len(ends) else ()
    trajectory = _trajectory(metadata["track"], f"source_{number}", arrays)
    return Source(trajectory, signal, metadata["amplitude"], metadata["start"], filters, metadata.get("stop"))


def _trajectory_metadata(trajectory: Trajectory, name: str, arrays: Arrays) -> list[dict[str, Any]]:
    """Describe a trajectory, and add its balls to `arrays` under names that begin with `name`."""
    waypoints: list[dict[str, Any]] = []
    for number, (point, left, reached) in enumerate(trajectory.waypoints):
        corner = [int(index) for index in point.corner]
        weights = [[*map(int, offset), float(weight)] for offset, weight in point.weights.items()]
        waypoints.append({"corner": corner, "weights": weights, "position": point.position})
        waypoints[-1] |= {"left": left, "reached": reached}
        if ball := point.ball:
            waypoints[-1]["aim"] = ball.aim
            arrays[f"{name}_cells_{number}"], arrays[f"{name}_weights_{number}"] = ball.cells, ball.weights
    return waypoints


def _trajectory(metadata: list[dict[str, Any]], name: str, arrays: Arrays) -> Trajectory:
    waypoints = []
    for number, waypoint in enumerate(metadata):
        weights, position = {(i, j, k): weight for i, j, k, weight in waypoint["weights"]}, waypoint.get("position")
        ball = None
        if "aim" in waypoint:
            cells, rows = (np.array(arrays[f"{name}_{part}_{number}"]) for part in ("cells", "weights"))
            ball = Ball(cells, rows, waypoint["aim"])
        point = GridPoint(tuple(waypoint["corner"]), weights, position and tuple(position), ball)
        waypoints.append(Waypoint(point, waypoint["left"], waypoint["reached"]))
    return Trajectory(tuple(waypoints))
