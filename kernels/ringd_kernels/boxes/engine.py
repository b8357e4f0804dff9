"""The interface through which a backend computes many boxes at once."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.buffers.array import Operand
from ringd_kernels.util.arrays import Float32Array

from .rooms import Boxes
from .synthesis import SynthesisPlan

KERNEL = "boxes"
PURPOSE = "computing these rooms"  # the subject of an error about memory


class BoxEngine(Protocol):
    """A room's result does not depend on the other rooms. The methods block, and stop if their work is cancelled."""

    def trace(self, boxes: Boxes, bins: int) -> Float32Array:
        """Return the energy of all but the direct sound, in lossless air, by room, receiver, band and bin."""

    def render(self, boxes: Boxes, plan: SynthesisPlan, target: Operand, rows: NDArray[np.intp]) -> None:
        """Write each room's impulse responses to its row of `target`, which is `(rows, receivers, samples)`."""


def runs_of(rows: NDArray[np.intp]) -> Iterator[tuple[int, slice]]:
    """Yield each run of consecutive numbers: where it starts in `rows`, and the numbers as a slice."""
    starts = [0, *(np.flatnonzero(np.diff(rows) != 1) + 1).tolist()]
    for start, stop in zip(starts, [*starts[1:], len(rows)], strict=True):
        yield start, slice(int(rows[start]), int(rows[stop - 1]) + 1)
