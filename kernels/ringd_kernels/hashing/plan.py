"""A tree as work for a `Hasher`: steps that fill one array of 32-byte slots.

`inputs` come from the host and may arrive in any order. `steps` follow, in order, and touch only slots. So a
whole tree stays on its device, and only the slots that are asked for come back.
"""

from dataclasses import dataclass, field
from enum import IntEnum
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from ringd_kernels.buffers.array import Operand

from .batches import DIGEST, PLAIN, Messages, Rule

ZERO = bytes(DIGEST)
TWINS = 0  # the slot that stops being zero when a fold that doubles finds two equal siblings


class Join(IntEnum):
    """How two children make their parent. tree.cu has the same numbers."""

    LEVEL = 0  # H(the children's level ‖ left ‖ right)
    TAGGED = 1  # H(01 ‖ left ‖ right)
    PLAIN = 2  # H(left ‖ right)
    TWICE = 3  # H(H(left ‖ right))

    def rule(self, level: int) -> Rule:
        return (Rule(bytes([level])), Rule(b"\x01"), PLAIN, Rule(twice=True))[self]


class Odd(IntEnum):
    """What becomes of a level's last node if it has no sibling. tree.cu has the same numbers."""

    RISES = 0  # it is its own parent
    DOUBLES = 1  # it is its own sibling
    PADS = 2  # its sibling is the root of an empty subtree


@dataclass(frozen=True)
class Load:
    at: int
    rows: Operand


@dataclass(frozen=True)
class Hash:
    at: int
    records: Messages
    rule: Rule


@dataclass(frozen=True)
class Fold:
    """`height` levels over the `count` nodes from slot `at`, each straight after the one below.

    The pads, if it has any, come last: one for each level of children.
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

    def path(self, index: int) -> list[int]:
        """The slots of the siblings from node `index` up."""
        path = []
        for climbed, slots in enumerate(self.levels[:-1]):
            if (sibling := index >> climbed ^ 1) < len(slots):
                path.append(slots[sibling])
            elif self.odd is not Odd.RISES:
                path.append(slots[-1] if self.odd is Odd.DOUBLES else self.pads + climbed)
        return path


class Cap(NamedTuple):
    """The tops of QMDB twigs: the slots of each array of `batches.Twigs`, in its order."""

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
    steps: list[Fold | Cap] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.load(ZERO)  # TWINS

    @property
    def size(self) -> int:
        """The bytes of its slots."""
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
        """Build on the last `count` slots. `empty` is what stands for a missing one of them."""
        fold = Fold(self.slots - count, count, level, height, join, odd)
        self.steps.append(fold)
        self.hashes += len(self._place(fold.top.stop - self.slots))
        if odd is Odd.PADS:
            self.load(b"".join(empty_subtrees(empty, join, level, height)[:-1]))
        return fold

    def cap(self, l1: range, left_roots: range) -> Cap:
        count = len(left_roots)
        cap = Cap(l1, left_roots, self._place(2 * count), self._place(count), self._place(count))
        self.steps.append(cap)
        self.hashes += 4 * count
        return cap

    def _place(self, count: int) -> range:
        self.slots += count
        return range(self.slots - count, self.slots)


@cache
def empty_subtrees(empty: bytes, join: Join, level: int, height: int) -> tuple[bytes, ...]:
    """The roots of subtrees of `empty` nodes at `level`, of every height from 0 to `height`."""
    roots = [empty]
    for children in range(level, level + height):
        roots.append(join.rule(children).digest(roots[-1] * 2))
    return tuple(roots)
