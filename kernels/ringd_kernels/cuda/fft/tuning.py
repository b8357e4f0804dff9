"""The names of our FFT kernels, and the tiles with which they ran fastest on an H200. Keys are base-2 logarithms."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..clusters import Policy

BLOCK, CLUSTER, PASSES, CUFFT = KERNELS = "fft_block", "fft_cluster", "fft_passes", "cufft"
LONGEST = 27  # in single precision, the twiddle factors' arguments are exact up to here
_BALANCED = Policy.LOAD_BALANCING  # it gains 1 to 4% where it is used, and can lose as much elsewhere


class Tile(NamedTuple):
    """The part of the data that one block works on."""

    points: int  # in each thread's registers
    threads: int
    blocks_per_sm: int  # bounds the registers that the compiler may use

    @property
    def size(self) -> int:
        return self.points * self.threads


class Cluster(NamedTuple):
    """A tile that a cluster of blocks shares."""

    each: Tile
    blocks: int
    height: int  # of the matrix that a line is read as
    policy: Policy = Policy.DEFAULT


class Pass(NamedTuple):
    tile: Tile | Cluster
    done: int  # the product of the radices before it
    radix: int


@dataclass(frozen=True)
class Tables:
    """The tuning for one precision. Where there are several choices, a GPU uses the first that fits it."""

    block: dict[int, Tile]  # by length
    cluster: dict[int, list[Cluster]]  # by length
    passes: dict[int, tuple[Tile, Tile]]  # by radix: for the first pass, and for a later one
    cluster_passes: dict[int, tuple[Cluster, Cluster]]  # the same, for radices at which one block holds too few lines
    faster: dict[int, str]  # by length: a kernel that beats the one of fewest passes

    def splits(self, bits: int) -> Iterator[list[Pass]]:
        """Yield the ways to transform a row in two passes and in three, with radices as equal as possible."""
        choices: list[Mapping[int, Sequence[Tile | Cluster]]] = [{**self.passes, **self.cluster_passes}, self.passes]
        for count, tiles in itertools.product((2, 3), choices):
            parts = [(bits + i) // count for i in reversed(range(count))]
            if bits <= LONGEST and all(part in tiles for part in parts):
                yield [Pass(tiles[part][i > 0], 1 << sum(parts[:i]), 1 << part) for i, part in enumerate(parts)]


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
        14: [Cluster(Tile(32, 128, 4), 4, 128)],
        15: [Cluster(Tile(32, 128, 5), 8, 128, _BALANCED)],
        16: [Cluster(Tile(32, 128, 4), 16, 256), Cluster(Tile(32, 256, 2), 8, 32)],
        17: [Cluster(Tile(32, 256, 3), 16, 512, _BALANCED)],  # a third block an SM is worth a few spilled registers
        18: [Cluster(Tile(32, 512, 1), 16, 512)],
    },
    passes={
        **dict.fromkeys((6, 7), (Tile(16, 256, 4), Tile(16, 256, 4))),
        8: (Tile(16, 512, 2), Tile(16, 512, 2)),
        9: (Tile(32, 256, 2), Tile(16, 512, 2)),
        10: (Tile(32, 256, 2), Tile(32, 256, 2)),
        11: (Tile(32, 256, 2), Tile(16, 1024, 1)),
    },
    cluster_passes={
        11: (Cluster(Tile(32, 128, 5), 8, 64, _BALANCED), Cluster(Tile(32, 128, 5), 8, 32, _BALANCED)),
        12: (Cluster(Tile(32, 128, 5), 16, 128), Cluster(Tile(32, 128, 5), 16, 128)),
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
        13: [Cluster(Tile(16, 128, 4), 4, 64)],
        14: [Cluster(Tile(16, 128, 4), 8, 128, _BALANCED)],
        15: [Cluster(Tile(16, 128, 5), 16, 256), Cluster(Tile(32, 128, 3), 8, 128)],
        16: [Cluster(Tile(32, 128, 3), 16, 128, _BALANCED)],
        17: [Cluster(Tile(16, 512, 1), 16, 256)],
    },
    passes={
        **dict.fromkeys((6, 7), (Tile(16, 128, 4), Tile(16, 128, 4))),
        **dict.fromkeys((8, 9, 10), (Tile(16, 256, 2), Tile(16, 256, 2))),
        11: (Tile(16, 256, 2), Tile(16, 512, 1)),
    },
    cluster_passes={
        11: (Cluster(Tile(16, 128, 5), 8, 128, _BALANCED), Cluster(Tile(16, 128, 4), 8, 128, _BALANCED)),
        12: (Cluster(Tile(16, 128, 5), 16, 256), Cluster(Tile(16, 128, 5), 16, 256)),
    },
    faster={17: PASSES},
)


def of(precision: np.dtype[Any]) -> Tables:
    return _SINGLE if precision == np.float32 else _DOUBLE
