"""Device memory for arrays that are too large for a staging lane, and copies to and from it."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial

import numpy as np

from ringd_kernels.buffers.array import Operand
from ringd_kernels.util.intmath import round_up, spans

from ..staging import LANE_BYTES, Lane, Staging

ALIGNMENT = 256
COPY_BYTES = LANE_BYTES // 4


@contextmanager
def allocated(staging: Staging, sizes: Sequence[int], purpose: str) -> Iterator[list[int]]:
    """Allocate areas of these sizes together, and yield their addresses."""
    *offsets, size = itertools.accumulate((round_up(size, ALIGNMENT) for size in sizes), initial=0)
    with staging.memory(size, purpose) if size else nullcontext(0) as start:
        yield [start + offset for offset in offsets]


def upload(staging: Staging, array: Operand, address: int) -> None:
    _copy(staging, array, address, lambda lane, address, part: lane.upload(part, address))


def download(staging: Staging, address: int, array: Operand) -> None:
    _copy(staging, array, address, Lane.download)


def _copy(staging: Staging, array: Operand, address: int, move: Callable[[Lane, int, Operand], object]) -> None:
    flat = array.reshape(-1).view(np.uint8)

    def piece(span: slice, lane: Lane) -> None:
        move(lane, address + span.start, flat[span])

    staging.run((partial(piece, span) for span in spans(len(flat), COPY_BYTES)), 0)  # copies need no SM
