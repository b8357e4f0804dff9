"""All that an actor needs to go on exactly where another stood, given the same blueprint.

A snapshot is stored, so later releases must read it: it speaks of the user's cells, never of how they lie in memory,
and its `facts` are plain JSON.
"""

import math
import time
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.mailbox.protocol import MAX_RUNS, Wave
from ringd_kernels.util.arrays import Float32Array

from .dft_monitors import SUM_BYTES
from .grid import Grid
from .io_tables import Source, Waveform
from .memory import Body
from .plan import FLOAT, Blueprint
from .sampled_signal import Tape
from .scene import Spot
from .sources import Cast
from .trajectory import Stop, Track

Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True, eq=False)
class Snapshot:
    facts: dict[str, Any]
    arrays: Arrays  # by names that can name files; the fields need not be contiguous
    seconds: float = 0.0  # for which taking it held the device

    @property
    def step(self) -> int:
        return int(self.facts["step"])

    @property
    def commands(self) -> int:
        """The id of the last command that had taken effect. No later one had."""
        return int(self.facts["commands"])

    @property
    def paused(self) -> bool:
        return bool(self.facts["paused"])

    @property
    def runs(self) -> list[tuple[int, int]]:
        """Each unfinished run's command id, and the step at which it ends."""
        return [(command, end) for command, end in self.facts["runs"]]


def size(blueprint: Blueprint) -> int:
    """The bytes of a snapshot, but for its sources' tapes."""
    grid, lining = blueprint.scene.grid, blueprint.lining
    maps = sum(math.prod(survey.shape(grid)) for survey in blueprint.surveys) * SUM_BYTES
    return (2 * grid.cells + math.prod(lining.states_shape)) * FLOAT + lining.cells.nbytes + maps


def take(body: Body, cast: Cast, commands: int, room: tuple[Float32Array, Float32Array] | None) -> Snapshot:
    began, (now, before) = time.monotonic(), room or (None, None)
    ledger, grid = body.ledger, body.blueprint.scene.grid
    arrays: Arrays = {
        "field": body.read_field(0, now),
        "field_before": body.read_field(1, before),
        "wall_cells": np.ravel_multi_index(grid.coordinates(body.blueprint.lining.cells), grid.shape),
        "wall_states": body.read_walls(),
        **{f"map_{number}": body.read_map(number) for number in range(len(body.blueprint.surveys))},
    }
    sources = enumerate(cast.sources.items())
    facts = {
        "step": body.step,
        "commands": commands,
        "paused": bool(ledger["paused"]),
        "runs": ledger["runs"][(ledger["first_run"] + np.arange(ledger["run_count"])) % MAX_RUNS].tolist(),
        "receivers": [_track_facts(track) for track in body.receivers],
        "sources": [{"name": name, **_source_facts(source, number, arrays)} for number, (name, source) in sources],
    }
    return Snapshot(facts, arrays, time.monotonic() - began)


def restore(snapshot: Snapshot, body: Body, cast: Cast) -> None:
    """Fill a new body and cast."""
    facts, arrays, runs = snapshot.facts, snapshot.arrays, snapshot.runs
    ledger, grid = body.ledger, body.blueprint.scene.grid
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
    for number in range(len(body.blueprint.surveys)):
        body.write_map(number, arrays[f"map_{number}"])
    body.set_receivers([_track(track) for track in facts["receivers"]])
    for number, source in enumerate(facts["sources"]):
        cast.place(source["name"], _source(source, number, arrays))


def _padded(field: Float32Array, grid: Grid) -> Float32Array:
    """Without a copy, where the grid has no padding."""
    return np.ascontiguousarray(field.transpose(grid.axes)) if field.size == grid.cells else grid.pad(field)


def _source_facts(source: Source, number: int, arrays: Arrays) -> dict[str, Any]:
    facts, signal = (
        {"track": _track_facts(source.track), "amplitude": source.amplitude, "start": source.start},
        source.signal,
    )
    if isinstance(signal, Waveform):
        return facts | {"wave": signal.wave.name, "rate": signal.rate, "delay": signal.delay}
    arrays[f"tail_{number}"], arrays[f"table_{number}"] = signal.tail, signal.table
    return facts | {"ratio": signal.ratio, "count": signal.count, "played": signal.played, "sum": signal.played_sum}


def _source(facts: dict[str, Any], number: int, arrays: Arrays) -> Source:
    signal: Waveform | Tape
    if "wave" in facts:
        signal = Waveform(Wave[facts["wave"]], facts["rate"], facts["delay"])
    else:
        tail, table = np.array(arrays[f"tail_{number}"]), np.array(arrays[f"table_{number}"])
        signal = Tape(facts["ratio"], facts["count"], tail, table, facts["played"], facts["sum"])
    return Source(_track(facts["track"]), signal, facts["amplitude"], facts["start"])


def _track_facts(track: Track) -> list[dict[str, Any]]:
    return [
        {
            "corner": [int(index) for index in spot.corner],
            "weights": [[*map(int, offset), float(weight)] for offset, weight in spot.weights.items()],
            "position": spot.position,
            "left": left,
            "reached": reached,
        }
        for spot, left, reached in track.stops
    ]


def _track(facts: list[dict[str, Any]]) -> Track:
    stops = []
    for stop in facts:
        weights, position = {(i, j, k): weight for i, j, k, weight in stop["weights"]}, stop.get("position")
        spot = Spot(tuple(stop["corner"]), weights, position and tuple(position))
        stops.append(Stop(spot, stop["left"], stop["reached"]))
    return Track(tuple(stops))
