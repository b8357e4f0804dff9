"""Executes a Merkle plan on a GPU: uploads its inputs in pieces, builds the levels, and gathers the wanted nodes."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ringd_kernels.buffers.array import Operand
from ringd_kernels.hashing.batches import DIGEST
from ringd_kernels.hashing.plan import Hash, Load, Plan, TwigTops
from ringd_kernels.util.arrays import Bytes
from ringd_kernels.util.intmath import spans

from ..staging import LANE_BYTES, Lane, Piece
from .host_split import HostSplit
from .kernels import FOLD, GATHER, PIECE_BYTES, TWIGS, Kernels


class GpuTree:
    """One execution of a plan. In each method, `slots` is the device address of the plan's slots."""

    def __init__(self, kernels: Kernels, plan: Plan, wanted: list[int], found: Bytes) -> None:
        self._kernels, self._plan, self._wanted, self._found = kernels, plan, np.array(wanted), found
        self._loads = [step for step in plan.inputs if isinstance(step, Load)]
        self._hashes = [step for step in plan.inputs if isinstance(step, Hash)]
        self.splits = [HostSplit(step.records) for step in self._hashes]
        self.size = plan.size + sum(step.records.data.nbytes for step in self._hashes)

    @property
    def inputs(self) -> list[Operand]:
        return [*(load.rows for load in self._loads), *(step.records.data for step in self._hashes)]

    @property
    def fits_a_lane(self) -> bool:
        return self.size + self._wanted.nbytes + self._found.nbytes <= LANE_BYTES // 2

    def prepare(self) -> None:
        """Load the kernels, and hash long records on the host. Do not call this on the device's thread."""
        twigs = [TWIGS for step in self._plan.steps if isinstance(step, TwigTops)]
        self._kernels.require(FOLD, GATHER, *twigs, *(split.kernel for split in self.splits))
        for step, split in zip(self._hashes, self.splits, strict=True):
            self._loads += [Load(step.at + i, leaf[None]) for i, leaf in split.long_digests(step.rule)]

    def fill(self, slots: int) -> Iterator[Piece]:
        """Yield the pieces that upload or hash the plan's inputs into its slots."""
        for load in self._loads:
            for span in spans(len(load.rows), PIECE_BYTES // DIGEST):
                yield partial(Lane.upload, source=load.rows[span], address=slots + (load.at + span.start) * DIGEST)
        for step, split in zip(self._hashes, self.splits, strict=True):
            for span in split.short_spans():
                address = slots + (step.at + span.start) * DIGEST
                yield partial(self._kernels.hash, split.kernel, step.records[span], step.rule, address)

    def build_levels(self, slots: int, lane: Lane) -> None:
        """Run the plan's steps, and download the wanted nodes."""
        for step in self._plan.steps:
            self._kernels.step(step, slots, lane)
        address = lane.scratch(self._found.nbytes)
        self._kernels.launch(lane, GATHER, len(self._wanted), slots, lane.upload(self._wanted), address)
        lane.download(address, self._found)

    def fill_and_build(self, lane: Lane) -> None:
        """Build the whole tree in the lane's scratch memory."""
        slots = lane.scratch(self._plan.size)
        for piece in self.fill(slots):
            piece(lane)
        self.build_levels(slots, lane)
