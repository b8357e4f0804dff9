"""The names of our FFT kernels, and the tiles with which they ran fastest on an H200. Keys are base-2 logarithms."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

BLOCK, CLUSTER, PASSES, CUFFT = KERNELS = "fft_block", "fft_cluster", "fft_passes", "cufft"
LONGEST = 27  # in single precision, the twiddle factors' arguments are exact up to here


class Tile(NamedTuple):
    """The part of the data that one block works on."""

    points: int  # in each thread's registers
    threads: int
    blocks_per_sm: int  # bounds the registers that the compiler may use

    @property
    def size(self) -> int:
        return self.points * self.threads


class Pass(NamedTuple):
    tile: Tile
    done: int  # the product of the radices before it
    radix: int


@dataclass(frozen=True)
class Tables:
    """The tuning for one precision. Where there are several choices, a GPU uses the first that fits it."""

    block: dict[int, Tile]  # by length
    cluster: dict[int, list[tuple[Tile, int]]]  # by length, with the height of the matrix that a row is read as
    passes: dict[int, tuple[Tile, Tile]]  # by radix: for the first pass, and for a later one
    faster: dict[int, str]  # by length: a kernel that beats the one of fewest passes

    def splits(self, bits: int) -> Iterator[list[Pass]]:
        """Yield the ways to transform a row in two passes and in three, with radices as equal as possible."""
        for count in 2, 3:
            parts = [(bits + i) // count for i in reversed(range(count))]
            if bits <= LONGEST and all(part in self.passes for part in parts):
                yield [Pass(self.passes[part][i > 0], 1 << sum(parts[:i]), 1 << part) for i, part in enumerate(parts)]


_SINGLE = Tables(
    block={
        0: Tile(1, 128, 16),
        **dict.fromkeys((1, 2, 3), Tile(2, 128, 16)),
        **dict.fromkeys((4, 5, 6), Tile(4, 128, 16)),
        **dict.fromkeys((7, 8), Tile(8, 128, 12)),
        **dict.fromkeys((9, 10, 11), Tile(16, 128, 8)),
        12: Tile(16, 256, 4),
        13: Tile(32, 256, 2),
        14: Tile(32, 512, 1),
    },
    cluster={
        14: [(Tile(32, 128, 4), 128)],
        15: [(Tile(32, 128, 5), 128)],
        16: [(Tile(32, 128, 4), 256), (Tile(32, 256, 2), 32)],
        17: [(Tile(32, 256, 3), 512)],  # a third block an SM is worth the few registers that it spills
        18: [(Tile(32, 512, 1), 512)],
    },
    passes={
        **dict.fromkeys((6, 7), (Tile(16, 256, 4), Tile(16, 256, 4))),
        8: (Tile(16, 512, 2), Tile(16, 512, 2)),
        9: (Tile(32, 256, 2), Tile(16, 512, 2)),
        10: (Tile(32, 256, 2), Tile(32, 256, 2)),
        11: (Tile(32, 256, 2), Tile(16, 1024, 1)),
    },
    faster={18: PASSES},
)

_DOUBLE = Tables(
    block={
        0: Tile(1, 128, 16),
        **dict.fromkeys((1, 2, 3, 4), Tile(2, 128, 16)),
        **dict.fromkeys((5, 6, 7, 8, 9, 10), Tile(8, 128, 8)),
        11: Tile(16, 128, 4),
        12: Tile(16, 256, 2),
        13: Tile(16, 512, 1),
    },
    cluster={
        13: [(Tile(16, 128, 4), 64)],
        14: [(Tile(16, 128, 4), 128)],
        15: [(Tile(16, 128, 5), 256), (Tile(32, 128, 3), 128)],
        16: [(Tile(32, 128, 3), 128)],
        17: [(Tile(16, 512, 1), 256)],
    },
    passes={
        **dict.fromkeys((6, 7), (Tile(16, 128, 4), Tile(16, 128, 4))),
        **dict.fromkeys((8, 9, 10), (Tile(16, 256, 2), Tile(16, 256, 2))),
        11: (Tile(16, 256, 2), Tile(16, 512, 1)),
    },
    faster={17: PASSES},
)


def of(precision: np.dtype[Any]) -> Tables:
    return _SINGLE if precision == np.float32 else _DOUBLE
