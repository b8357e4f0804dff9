"""The build of the kernels for the wave band of many boxes, and how their rooms are divided among launches."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.boxes import grids
from ringd_kernels.boxes.rooms import MAX_BOX_RECEIVERS
from ringd_kernels.boxes.waves import PULSE, STEADY_SUM
from ringd_kernels.fdtd.limits import MAX_BRANCHES
from ringd_kernels.fdtd.spreading import SPREAD_CELLS
from ringd_kernels.fdtd.structs import BRANCH, RULE, TERM
from ringd_kernels.util.arrays import Int64Array
from ringd_kernels.util.structs import header, struct

from ..compiler import Build
from ..properties import GpuProperties

KERNELS = "step_boxes", "decode_boxes"
STEP_THREADS, DECODE_THREADS = 1024, 128

_TEAMS = 2, 4, 8  # the sizes of cluster that are tried, in turn
_TABLE_BYTES = grids.KINDS * grids.KIND.size + 512  # of shared memory, at most
_UPDATES_AN_SM = 4e7  # in a launch, which then takes about 20 ms
_ROOM_UPDATES_AN_SM, _MOST_FOR_ONE_SM = 1e8, 2e8  # of one room, which then takes up to about 100 ms

JOB = struct(
    "WaveJob",
    # The fields of `Grids` and of `Decoder`.
    rooms="const BoxGrid*",
    kinds="const BoxKind*",
    sources="const Term*",
    receivers="const Term*",
    signals="const float*",
    pulses="const Pulse*",
    crests="const double*",
    is_brief="const bool*",
    decays="const double*",
    period="double",
    top="double",
    # Their lengths.
    receiver_count="u32",
    steps="u32",
    taps="u32",
    bins="u32",
    # The fields of `Schedule`.
    order="const u32*",
    shares="const uint2*",
    # The memory, by room and receiver.
    recordings="float*",
    filtered="double*",
    transfer="float2*",
)
LAUNCH = struct("Launch", scratch="float*", first="u32", team="u32", words="u32")


def build(gpu: GpuProperties) -> Build:
    constants = {
        "STEP_THREADS": STEP_THREADS,
        "DECODE_THREADS": DECODE_THREADS,
        "MAX_BOX_RECEIVERS": MAX_BOX_RECEIVERS,
        "MAX_BRANCHES": MAX_BRANCHES,
        "SPREAD_CELLS": SPREAD_CELLS,
        "STEADY_SUM": STEADY_SUM,
        **{name: getattr(grids, name) for name in ("MAX_CELLS", "PLACES", "KINDS", "AIR")},
    }
    prelude = header([RULE, TERM, BRANCH, grids.GRID, grids.KIND, PULSE, JOB, LAUNCH], [], constants)
    return Build("boxes/waves.cu", (("CLUSTERS", int(teams_of(gpu) != [1])),), prelude)


def teams_of(gpu: GpuProperties) -> list[int]:
    return [blocks for blocks in _TEAMS if blocks <= gpu.max_cluster_size] or [1]


def most_updates(gpu: GpuProperties) -> float:
    return max(_ROOM_UPDATES_AN_SM * teams_of(gpu)[-1], _MOST_FOR_ONE_SM)


class Launch(NamedTuple):
    first: int  # of its rooms in `Schedule.order`
    stop: int
    team: int  # blocks for each room
    words: int  # of four bytes, in each block's memory
    is_on_chip: bool

    @property
    def blocks(self) -> int:
        return self.team * (self.stop - self.first)


class Schedule:
    """Gives each room the smallest team in whose shared memory it fits, or else the largest, with global memory."""

    def __init__(self, rooms: NDArray[np.void], gpu: GpuProperties) -> None:
        self._teams, self._sms = teams_of(gpu), gpu.sms
        spans, slots, words = np.stack([_shares_of(rooms, team) for team in self._teams], axis=1)
        self._classes = (4 * words > gpu.shared_per_block - _TABLE_BYTES).sum(axis=0)  # how many teams are too small
        chosen = np.minimum(self._classes, len(self._teams) - 1), np.arange(len(rooms))
        self._words, self._updates = words[chosen], rooms["cells"].astype(float) * rooms["steps"]
        self.shares = np.column_stack([spans[chosen], slots[chosen]]).astype(np.uint32)
        self.order = np.lexsort((-self._updates, self._classes)).astype(np.uint32)  # so that a launch ends evenly

    def launches(self) -> Iterator[Launch]:
        classes, ends, start = self._classes[self.order], np.cumsum(self._updates[self.order]), 0
        while start < len(ends):
            fitting = np.searchsorted(ends, _UPDATES_AN_SM * self._sms + (ends[start - 1] if start else 0))
            is_on_chip = bool(classes[start] < len(self._teams))
            team = self._teams[classes[start] if is_on_chip else -1]
            at_once = max(self._sms // team - 1, 1)  # not every SM can join a cluster
            wanted = max(fitting if is_on_chip else 0, start + at_once)
            stop = int(min(wanted, np.searchsorted(classes, classes[start], "right")))
            yield Launch(start, stop, team, int(self._words[self.order[start:stop]].max()), is_on_chip)
            start = stop


def _shares_of(rooms: NDArray[np.void], team: int) -> Int64Array:
    """Return, for each room, the cells of a block's span, the most of them that are listed, and the words it needs."""
    cells, reach, plane, branches = (rooms[it].astype(np.int64) for it in ("cells", "reach", "plane", "branch_count"))
    _, y, z = rooms["shape"].astype(np.int64).T
    span = -(-np.maximum(-(-cells // team), reach) // 32) * 32
    rims, ends = (2 * span // plane + 2) * (y + z - 2), (y * z + 1) // 2 * (1 + (span + plane >= cells))
    slots = np.minimum(rims + ends + SPREAD_CELLS, span)
    words = 2 * (branches + 1) * slots + span // 32 + 2 * (span + 2 * reach)
    return np.array([span, slots, words + words % 2])
