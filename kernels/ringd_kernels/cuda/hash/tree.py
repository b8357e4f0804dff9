"""Carries out a plan on a card: its inputs go up in pieces, and then one piece climbs and gathers."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ringd_kernels.buffers.array import Operand
from ringd_kernels.hashing.batches import DIGEST
from ringd_kernels.hashing.plan import Cap, Hash, Load, Plan
from ringd_kernels.util.arrays import Bytes
from ringd_kernels.util.intmath import spans

from ..staging import LANE_BYTES, Lane, Piece
from .host_split import Division
from .kernels import FOLD, GATHER, PIECE_BYTES, TWIGS, Kernels


class CardTree:
    """`slots` is always the address of the plan's slots."""

    def __init__(self, kernels: Kernels, plan: Plan, wanted: list[int], found: Bytes) -> None:
        self._kernels, self._plan, self._wanted, self._found = kernels, plan, np.array(wanted), found
        self._loads = [step for step in plan.inputs if isinstance(step, Load)]
        self._hashes = [step for step in plan.inputs if isinstance(step, Hash)]
        self.divisions = [Division(step.records) for step in self._hashes]
        self.size = plan.size + sum(step.records.data.nbytes for step in self._hashes)

    @property
    def inputs(self) -> list[Operand]:
        return [*(load.rows for load in self._loads), *(step.records.data for step in self._hashes)]

    @property
    def fits_a_lane(self) -> bool:
        return self.size + self._wanted.nbytes + self._found.nbytes <= LANE_BYTES // 2

    def prepare(self) -> None:
        """Do all that need not hold the device's thread."""
        twigs = [TWIGS for step in self._plan.steps if isinstance(step, Cap)]
        self._kernels.require(FOLD, GATHER, *twigs, *(division.kernel for division in self.divisions))
        for step, division in zip(self._hashes, self.divisions, strict=True):
            self._loads += [Load(step.at + i, leaf[None]) for i, leaf in division.long_digests(step.rule)]

    def fill(self, slots: int) -> Iterator[Piece]:
        for load in self._loads:
            for span in spans(len(load.rows), PIECE_BYTES // DIGEST):
                yield partial(Lane.upload, source=load.rows[span], address=slots + (load.at + span.start) * DIGEST)
        for step, division in zip(self._hashes, self.divisions, strict=True):
            for span in division.short_spans():
                address = slots + (step.at + span.start) * DIGEST
                yield partial(self._kernels.hash, division.kernel, step.records[span], step.rule, address)

    def climb(self, slots: int, lane: Lane) -> None:
        for step in self._plan.steps:
            self._kernels.step(step, slots, lane)
        address = lane.scratch(self._found.nbytes)
        self._kernels.launch(lane, GATHER, len(self._wanted), slots, lane.upload(self._wanted), address)
        lane.download(address, self._found)

    def whole(self, lane: Lane) -> None:
        """Both, in the lane's own memory."""
        slots = lane.scratch(self._plan.size)
        for piece in self.fill(slots):
            piece(lane)
        self.climb(slots, lane)
