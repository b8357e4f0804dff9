"""The plan of a Merkle tree: the steps by which a `Hasher` fills one array of 32-byte slots.

The `inputs` come from the host, and may be loaded in any order. The `steps` then run in order and use only slots. So a
whole tree stays on its device, and only the requested slots are copied back.
"""

from dataclasses import dataclass, field
from enum import IntEnum
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from ringd_kernels.buffers.array import Operand

from .batches import DIGEST, PLAIN, Messages, Rule

ZERO = bytes(DIGEST)
MUTATED = 0  # the slot that becomes non-zero when a fold with `Odd.DUPLICATE` finds two equal siblings


class Join(IntEnum):
    """How two children are hashed into their parent. The values match those in tree.cu."""

    LEVEL = 0  # H(the children's level ‖ left ‖ right)
    TAGGED = 1  # H(01 ‖ left ‖ right)
    PLAIN = 2  # H(left ‖ right)
    TWICE = 3  # H(H(left ‖ right))

    def rule(self, level: int) -> Rule:
        return (Rule(bytes([level])), Rule(b"\x01"), PLAIN, Rule(twice=True))[self]


class Odd(IntEnum):
    """How the last node of a level is treated if it has no sibling. The values match those in tree.cu."""

    PROMOTE = 0  # it is its own parent
    DUPLICATE = 1  # it is its own sibling
    PAD = 2  # its sibling is the root of an empty subtree


@dataclass(frozen=True)
class Load:
    """An input that copies digests into the slots from `at` on."""

    at: int
    rows: Operand


@dataclass(frozen=True)
class Hash:
    """An input that hashes records into the slots from `at` on."""

    at: int
    records: Messages
    rule: Rule


@dataclass(frozen=True)
class Fold:
    """A step that builds `height` levels over the `count` nodes from slot `at` on.

    Each level is stored directly after the one below it. Any padding nodes come last, one for each level of children.
    """

    at: int
    count: int
    level: int  # of those nodes
    height: int
    join: Join
    odd: Odd

    @cached_property
    def levels(self) -> list[range]:
        """The slots of each level, from the given nodes up."""
        levels = [range(self.at, self.at + self.count)]
        for _ in range(self.height):
            below = levels[-1]
            levels.append(range(below.stop, below.stop + (len(below) + 1) // 2))
        return levels

    @property
    def top(self) -> range:
        return self.levels[-1]

    @property
    def pads(self) -> int:
        return self.top.stop

    def path(self, index: int, start: int = 0, stop: int | None = None) -> list[int]:
        """Return the slots of the siblings on the way up from given node `index`, at the heights `start` to `stop`."""
        path = []
        for done in range(self.height)[start:stop]:
            slots = self.levels[done]
            if (sibling := index >> done ^ 1) < len(slots):
                path.append(slots[sibling])
            elif self.odd is not Odd.PROMOTE:
                path.append(slots[-1] if self.odd is Odd.DUPLICATE else self.pads + done)
        return path


class TwigTops(NamedTuple):
    """A step that hashes the top levels of QMDB twigs. It holds the slots of each array of `batches.Twigs`."""

    l1: range
    left_roots: range
    l2: range
    l3: range
    roots: range


@dataclass
class Plan:
    slots: int = 0
    hashes: int = 0
    inputs: list[Load | Hash] = field(default_factory=list)
    steps: list[Fold | TwigTops] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.load(ZERO)  # the MUTATED slot

    @property
    def size(self) -> int:
        """The total size of the slots, in bytes."""
        return self.slots * DIGEST

    def load(self, nodes: Operand | bytes) -> range:
        rows = np.frombuffer(nodes, np.uint8).reshape(-1, DIGEST) if isinstance(nodes, bytes) else nodes
        self.inputs.append(Load(self.slots, rows))
        return self._place(len(rows))

    def hash(self, records: Messages, rule: Rule) -> range:
        self.inputs.append(Hash(self.slots, records, rule))
        self.hashes += len(records)
        return self._place(len(records))

    def fold(self, count: int, height: int, join: Join, odd: Odd, level: int = 0, empty: bytes = ZERO) -> Fold:
        """Add a `Fold` over the last `count` slots. `empty` is the value of a missing node at that level."""
        fold = Fold(self.slots - count, count, level, height, join, odd)
        self.steps.append(fold)
        self.hashes += len(self._place(fold.top.stop - self.slots))
        if odd is Odd.PAD:
            self.load(b"".join(empty_subtrees(empty, join, level, height)[:-1]))
        return fold

    def twig_tops(self, l1: range, left_roots: range) -> TwigTops:
        count = len(left_roots)
        twig_tops = TwigTops(l1, left_roots, self._place(2 * count), self._place(count), self._place(count))
        self.steps.append(twig_tops)
        self.hashes += 4 * count
        return twig_tops

    def _place(self, count: int) -> range:
        self.slots += count
        return range(self.slots - count, self.slots)


@cache
def empty_subtrees(empty: bytes, join: Join, level: int, height: int) -> tuple[bytes, ...]:
    """Return the roots of subtrees of `empty` nodes at `level`, for every height from 0 to `height`."""
    roots = [empty]
    for children in range(level, level + height):
        roots.append(join.rule(children).digest(roots[-1] * 2))
    return tuple(roots)
