"""A bank of causal FIR filters that mixes some rows of samples into others.

Each output sample is the same sum in the same order, however the input is split into pieces.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .arrays import Float32Array, Int64Array
from .jit import compiled

_BLOCK = 512  # samples that are summed at once, so that they stay in the first-level cache
_LARGEST = float(np.finfo(np.float32).max)


class Path(NamedTuple):
    """A filter from one input row to one output row."""

    input: int
    output: int
    taps: Float32Array


class FirBank:
    def __init__(self, paths: Sequence[Path], outputs: int) -> None:
        self.outputs = outputs
        self.memory = max(len(path.taps) for path in paths) - 1  # the past samples that an output depends on
        self.taps = sum(len(path.taps) for path in paths)
        distinct = {id(path.taps): path.taps for path in paths}
        starts = dict(zip(distinct, np.cumsum([0, *map(len, distinct.values())]), strict=False))
        self._taps = np.concatenate(list(distinct.values()), dtype=np.float32)
        records = sorted((path.output, path.input, starts[id(path.taps)], len(path.taps)) for path in paths)
        self._paths = np.array(records, np.int64)

    def filter(self, rows: Float32Array, first: int) -> Float32Array:
        """Return the `(outputs, samples)` from the input's sample `first` on. Samples before the input count as 0."""
        result = np.zeros((self.outputs, rows.shape[1] - first), np.float32)
        _filter(np.require(rows, np.float32, ["C", "W"]), first, self._paths, self._taps, result)
        return result


@compiled
def _filter(rows: Float32Array, first: int, paths: Int64Array, taps: Float32Array, result: Float32Array) -> None:
    sums = np.empty(_BLOCK)
    for low in range(0, result.shape[1], _BLOCK):
        count = min(_BLOCK, result.shape[1] - low)
        sums[:count] = 0
        for number in range(len(paths)):
            output, row, start, length = paths[number]
            for age in range(min(length, first + low + count)):
                weight, shift = np.float64(taps[start + age]), first + low - age
                into, values = sums[max(-shift, 0) : count], rows[row, max(shift, 0) :]
                for index in range(len(into)):
                    into[index] += weight * values[index]
            if number + 1 == len(paths) or paths[number + 1, 0] != output:
                for index in range(count):
                    result[output, low + index] = min(max(sums[index], -_LARGEST), _LARGEST)
                sums[:count] = 0
