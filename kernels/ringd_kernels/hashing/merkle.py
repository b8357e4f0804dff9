"""The five Merkle schemes, as plans for a `Hasher`. Bytes are in the order in which they are hashed."""

import struct
from collections.abc import Sequence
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


class Scheme:
    """Validates the input of one tree and plans its hashing. A subclass takes its options as keywords."""

    leaf_rule: ClassVar[Rule] = PLAIN
    join: ClassVar[Join] = Join.PLAIN
    odd: ClassVar[Odd] = Odd.PAD
    empty: ClassVar[bytes | None] = None  # the root of no leaves, if there is one

    def __init__(self, leaves: Leaves, width: int = 0) -> None:
        """Plan a tree over the leaves, high enough for `width` leaves if that is more than there are."""
        self._place(leaves)
        if not self.size:
            if self.empty is None:
                raise BadInput("leaves: should be at least 1, since this scheme has no empty tree; got none")
            self.plan.load(self.empty)
        self._fold = self.plan.fold(max(self.size, 1), _height(max(self.size, width)), self.join, self.odd)

    def build(self, hasher: Hasher, prove: Sequence[int], hint: str | None) -> Tree:
        wanted, paths = [MUTATED, self._fold.top[0]], []
        for index in self._checked("prove", prove):
            start = len(wanted)
            wanted += self._path(index)
            paths.append(slice(start, len(wanted)))
            if max(len(wanted), len(paths)) > MAX_WANTED:  # a lone leaf's path is empty
                raise TooLarge(f"prove: {len(paths) - 1} proofs at most fit in a response; got {len(prove)}")
        found = new_digests(len(wanted))
        kernel = hasher.tree(self.plan, wanted, found, hint)
        flag, root, *_ = nodes = found.view(f"V{DIGEST}").ravel().tolist()
        proofs = [Proof(index, nodes[path]) for index, path in zip(prove, paths, strict=True)]
        mutated = flag != ZERO if self.odd is Odd.DUPLICATE else None
        return self._finish(Tree(root, self.size, proofs, kernel, mutated))

    def _place(self, leaves: Leaves) -> None:
        self.plan = Plan()
        if not isinstance(leaves, Messages):
            self.size = len(self.plan.load(leaves))
        else:
            self.size = len(self.plan.hash(leaves, self.leaf_rule))

    def _path(self, index: int) -> list[int]:
        return self._fold.path(index)

    def _finish(self, tree: Tree) -> Tree:
        return tree

    def _checked(self, name: str, indices: Sequence[int]) -> Sequence[int]:
        for position, index in enumerate(indices):
            if not 0 <= index < self.size:
                wanted = f"below {self.size}, the number of leaves"
                raise BadInput(f"{name}[{position}]: should be {wanted}; got {index}")
        return indices


class Rfc6962(Scheme):
    leaf_rule, join, odd, empty = Rule(b"\x00"), Join.TAGGED, Odd.PROMOTE, PLAIN.digest(b"")


class Bitcoin(Scheme):
    leaf_rule, join, odd = Rule(twice=True), Join.TWICE, Odd.DUPLICATE


class BitTorrentV2(Scheme):
    BLOCK = 16384

    def __init__(self, leaves: Leaves) -> None:
        if isinstance(leaves, Messages):
            _reject_records(leaves, leaves.lengths > self.BLOCK, f"a block of at most {self.BLOCK} bytes")
        super().__init__(leaves)


class Ssz(Scheme):
    """Ethereum's SSZ. A mixed-in length is the root's right child, and so the last sibling of every proof."""

    empty = ZERO

    def __init__(self, leaves: Leaves, limit: int | None = None, mix_in_length: int | None = None) -> None:
        if isinstance(leaves, Messages):  # a record is its own leaf
            _reject_records(leaves, leaves.lengths != DIGEST, f"a chunk of {DIGEST} bytes")
            leaves = leaves.data.reshape(-1, DIGEST)
        super().__init__(leaves, limit or 0)
        if limit is not None and limit < self.size:
            raise BadInput(f"limit: should be at least {self.size}, the number of chunks; got {limit}")
        self._length = None if mix_in_length is None else mix_in_length.to_bytes(DIGEST, "little")

    def _finish(self, tree: Tree) -> Tree:
        if self._length is None:
            return tree
        proofs = [Proof(proof.index, [*proof.siblings, self._length]) for proof in tree.proofs]
        return replace(tree, root=PLAIN.digest(tree.root + self._length), proofs=proofs)


class Qmdb(Scheme):
    """QMDB: twigs of 2048 leaves, each joined to a tree over eight pages of active bits, under an upper tree."""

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
        self._fold = plan.fold(twigs, _height(twigs), join, odd, self.TWIG_HEIGHT + 1, self._null_twig())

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
