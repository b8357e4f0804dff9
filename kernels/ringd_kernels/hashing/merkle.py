"""The five Merkle schemes, as plans for a `Hasher`. Bytes are in the order in which they are hashed."""

import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.buffers.array import Operand
from ringd_kernels.errors import BadInput, TooLarge
from ringd_kernels.util.arrays import Bytes
from ringd_kernels.util.intmath import ceil_div

from .batches import DIGEST, PLAIN, Messages, Rule, new_digests, require_bytes
from .hasher import MAX_WANTED, Hasher
from .plan import MUTATED, ZERO, Join, Odd, Plan, empty_subtrees

Leaves = Operand | Messages  # leaf hashes, or the records to make them from


@dataclass(frozen=True)
class Proof:
    index: int
    siblings: list[bytes]
    active_page: bytes | None = None
    encoded: bytes | None = None  # as QMDB itself writes it


@dataclass(frozen=True)
class Tree:
    root: bytes
    size: int
    proofs: list[Proof]
    kernel: str
    mutated: bool | None = None
    consistency: Sequence[list[bytes]] = ()  # the hashes of each proof
    nodes: Sequence[bytes] = ()


class _Wanted:
    """The slots to copy from the device. Adding some returns their place among the copies."""

    def __init__(self) -> None:
        self.slots: list[int] = []

    def fits(self, count: int) -> bool:
        return len(self.slots) + count <= MAX_WANTED

    def add(self, slots: Sequence[int]) -> slice:
        self.slots += slots
        return slice(len(self.slots) - len(slots), len(self.slots))

    def add_proofs(self, name: str, subjects: Sequence[int], path_of: Callable[[int], list[int]]) -> list[slice]:
        places: list[slice] = []
        for path in map(path_of, subjects):
            if not self.fits(len(path)) or len(places) == MAX_WANTED:  # a path may be empty
                raise TooLarge(f"{name}: {len(places)} proofs at most fit in a response; got {len(subjects)}")
            places.append(self.add(path))
        return places


class Scheme:
    """Validates the input of one tree and plans its hashing. A subclass takes its options as keywords."""

    leaf_rule: ClassVar[Rule] = PLAIN
    join: ClassVar[Join] = Join.PLAIN
    odd: ClassVar[Odd] = Odd.PAD
    empty: ClassVar[bytes | None] = None  # the root of no leaves, if there is one

    _level_slots = range(0)  # of the level that was asked for

    def __init__(self, leaves: Leaves, level: int | None = None, leaf_level: int = 0, *, height: int = 0) -> None:
        """Plan a tree over nodes of `leaf_level`, which has at least `height` levels above them.

        A `level` above the root is built too, as it would be if these were the last leaves of a larger tree.
        """
        if level is not None and level < leaf_level:
            raise BadInput(f"level: should be at least leaf_level, which is {leaf_level}; got {level}")
        self._place(leaves)
        padding = empty_subtrees(ZERO, self.join, 0, leaf_level)[-1]
        if not self.size:
            if self.empty is None:
                raise BadInput("leaves: should be at least 1, since this scheme has no empty tree; got none")
            self.plan.load(padding if self.odd is Odd.PAD else self.empty)
        self._height, climb = max(_height(self.size), height), (level or leaf_level) - leaf_level
        self._fold = self.plan.fold(max(self.size, 1), max(self._height, climb), self.join, self.odd, empty=padding)
        if level is not None and self.size:
            self._level_slots = self._fold.levels[climb]

    def build(self, hasher: Hasher, prove: Sequence[int], hint: str | None, sizes: Sequence[int] = ()) -> Tree:
        """Hash the tree, with a proof of each leaf in `prove`, and of its consistency with each of the `sizes`."""
        wanted = _Wanted()
        head = wanted.add([MUTATED, self._fold.levels[self._height][0]])
        if not wanted.fits(count := len(self._level_slots)):
            raise TooLarge(f"level: has {count} nodes, which do not fit in a response; ask for a higher one")
        level = wanted.add(self._level_slots)
        paths = wanted.add_proofs("prove", self._checked("prove", prove), self._path)
        consistency = wanted.add_proofs("consistent_with", self._checked_sizes(sizes), self._consistency_path)
        found = new_digests(len(wanted.slots))
        kernel = hasher.tree(self.plan, wanted.slots, found, hint)
        nodes = found.view(f"V{DIGEST}").ravel().tolist()
        flag, root = nodes[head]
        proofs = [Proof(index, nodes[path]) for index, path in zip(prove, paths, strict=True)]
        mutated = flag != ZERO if self.odd is Odd.DUPLICATE else None
        return self._finish(
            Tree(root, self.size, proofs, kernel, mutated, [nodes[path] for path in consistency], nodes[level])
        )

    def _place(self, leaves: Leaves) -> None:
        self.plan = Plan()
        if not isinstance(leaves, Messages):
            self.size = len(self.plan.load(leaves))
        else:
            self.size = len(self.plan.hash(leaves, self.leaf_rule))

    def _path(self, index: int) -> list[int]:
        return self._fold.path(index, stop=self._height)

    def _consistency_path(self, size: int) -> list[int]:
        raise NotImplementedError

    def _finish(self, tree: Tree) -> Tree:
        return tree

    def _checked(self, name: str, indices: Sequence[int]) -> Sequence[int]:
        for position, index in enumerate(indices):
            if not 0 <= index < self.size:
                wanted = f"below {self.size}, the number of leaves"
                raise BadInput(f"{name}[{position}]: should be {wanted}; got {index}")
        return indices

    def _checked_sizes(self, sizes: Sequence[int]) -> Sequence[int]:
        for position, size in enumerate(sizes):
            if not 1 <= size <= self.size:
                wanted = f"from 1 to {self.size}, the number of leaves"
                raise BadInput(f"consistent_with[{position}]: should be {wanted}; got {size}")
        return sizes


class Rfc6962(Scheme):
    leaf_rule, join, odd, empty = Rule(b"\x00"), Join.TAGGED, Odd.PROMOTE, PLAIN.digest(b"")

    def _consistency_path(self, size: int) -> list[int]:
        """Return the slots of RFC 9162's proof that the first `size` leaves make an earlier tree.

        The proof is the last complete subtree of the earlier tree, and then that node's path in this one. The subtree
        is left out if it is the whole earlier tree, since the verifier has that root.
        """
        if size == self.size:
            return []
        height = (size & -size).bit_length() - 1
        path = self._fold.path(size - 1, height, self._height)
        return path if size.bit_count() == 1 else [self._fold.levels[height][(size - 1) >> height], *path]


class Bitcoin(Scheme):
    leaf_rule, join, odd = Rule(twice=True), Join.TWICE, Odd.DUPLICATE


class BitTorrentV2(Scheme):
    BLOCK = 16384

    def __init__(self, leaves: Leaves, level: int | None = None, leaf_level: int = 0) -> None:
        if isinstance(leaves, Messages):
            _reject_records(leaves, leaves.lengths > self.BLOCK, f"a block of at most {self.BLOCK} bytes")
        super().__init__(leaves, level, leaf_level)


class Ssz(Scheme):
    """Ethereum's SSZ. A mixed-in length is the root's right child, and so the last sibling of every proof."""

    empty = ZERO

    def __init__(
        self,
        leaves: Leaves,
        level: int | None = None,
        leaf_level: int = 0,
        limit: int | None = None,
        mix_in_length: int | None = None,
    ) -> None:
        if isinstance(leaves, Messages):  # a record is its own leaf
            _reject_records(leaves, leaves.lengths != DIGEST, f"a chunk of {DIGEST} bytes")
            leaves = leaves.data.reshape(-1, DIGEST)
        if limit is not None:
            self._require_room(limit, len(leaves), leaf_level)
        super().__init__(leaves, level, leaf_level, height=_height(limit or 0) - leaf_level)
        self._length = None if mix_in_length is None else mix_in_length.to_bytes(DIGEST, "little")

    @staticmethod
    def _require_room(limit: int, count: int, level: int) -> None:
        if count and limit < (least := ((count - 1) << level) + 1):
            chunks = f"the fewest chunks under {count} nodes of level {level}" if level else "the number of chunks"
            raise BadInput(f"limit: should be at least {least}, {chunks}; got {limit}")
        if level > (top := _height(limit)):
            raise BadInput(f"leaf_level: should be at most {top}, the root's level for this limit; got {level}")

    def _finish(self, tree: Tree) -> Tree:
        if self._length is None:
            return tree
        proofs = [Proof(proof.index, [*proof.siblings, self._length]) for proof in tree.proofs]
        return replace(tree, root=PLAIN.digest(tree.root + self._length), proofs=proofs)


class Qmdb(Scheme):
    """QMDB: twigs of 2048 leaves, each joined to a tree over eight pages of active bits, under an upper tree.

    This is its SHA-256 scheme, as of commit 8def52e. Later versions hash their nodes with BLAKE3.
    """

    join = Join.LEVEL
    TWIG_HEIGHT = 11
    PAGE_LEVEL = 8  # a page has the bits of 2**8 leaves
    NULL_LEAF = PLAIN.digest(bytes(37) + struct.pack("<qQ", -2, 2**64 - 1))

    def __init__(self, leaves: Leaves, inactive: Sequence[int] = (), active_bits: NDArray[Any] | None = None) -> None:
        self._place(leaves)
        plan, join, odd = self.plan, self.join, self.odd
        plan.load(self.NULL_LEAF)  # so that a full twig is followed by an empty one
        self._left = plan.fold(self.size + 1, self.TWIG_HEIGHT, join, odd, empty=self.NULL_LEAF)
        twigs = len(self._left.top)
        pages = plan.load(self._pages(8 * twigs, inactive, active_bits))
        self._right = plan.fold(len(pages), 1, join, Odd.PROMOTE, self.PAGE_LEVEL)
        self._twig_tops = plan.twig_tops(self._right.top, self._left.top)
        self._height = _height(twigs)
        self._fold = plan.fold(twigs, self._height, join, odd, self.TWIG_HEIGHT + 1, self._null_twig())

    def _pages(self, count: int, inactive: Sequence[int], active_bits: NDArray[Any] | None) -> Bytes:
        bits, used = np.zeros(count * DIGEST, np.uint8), ceil_div(self.size, 8)
        if active_bits is not None:
            require_bytes("active bits", active_bits, used)
        bits[:used] = 0xFF if active_bits is None else active_bits
        bits[self.size // 8] &= (1 << self.size % 8) - 1  # null leaves are inactive
        cleared = np.array(self._checked("inactive", inactive), np.int64)
        np.bitwise_and.at(bits, cleared // 8, ~(1 << cleared % 8).astype(np.uint8))
        return bits.reshape(count, DIGEST)

    def _null_twig(self) -> bytes:
        left = empty_subtrees(self.NULL_LEAF, self.join, 0, self.TWIG_HEIGHT)[-1]
        right = empty_subtrees(ZERO, self.join, self.PAGE_LEVEL, self.TWIG_HEIGHT - self.PAGE_LEVEL)[-1]
        return self.join.rule(self.TWIG_HEIGHT).digest(left + right)

    def _path(self, index: int) -> list[int]:
        """Return the slots of a proof in QMDB's own order, from the leaf to just below the root."""
        page = index >> self.PAGE_LEVEL
        left = [self._left.at + index, *self._left.path(index)]
        right = [self._right.at + page, self._right.at + (page ^ 1)]
        right += [self._twig_tops.l1[page >> 1 ^ 1], self._twig_tops.l2[page >> 2 ^ 1]]
        return left + right + self._fold.path(index >> self.TWIG_HEIGHT)

    def _finish(self, tree: Tree) -> Tree:
        def finished(index: int, nodes: list[bytes]) -> Proof:
            page = 1 + self.TWIG_HEIGHT
            encoded = b"".join([struct.pack("<Q", index), *nodes, tree.root])
            return Proof(index, nodes[1:page] + nodes[page + 1 :], nodes[page], encoded)

        return replace(tree, proofs=[finished(proof.index, proof.siblings) for proof in tree.proofs])


SCHEMES: dict[str, type[Scheme]] = {
    "qmdb": Qmdb,
    "rfc6962": Rfc6962,
    "bitcoin": Bitcoin,
    "ssz": Ssz,
    "bittorrent_v2": BitTorrentV2,
}


def _height(leaves: int) -> int:
    return max(leaves - 1, 0).bit_length()


def _reject_records(records: Messages, wrong: NDArray[np.bool_], wanted: str) -> None:
    if wrong.any():
        i = wrong.argmax()
        raise BadInput(f"messages[{i}]: should be {wanted}; got {records.lengths[i]} bytes")
