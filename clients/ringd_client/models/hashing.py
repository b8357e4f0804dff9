"""Batches of hashes and Merkle trees, in JSON. Bytes are hex, with or without `0x`, in either case."""

from typing import Annotated, ClassVar, Literal, Self, TypeVar

from pydantic import Field, StrictStr, model_validator

from ._base import Index, Reply, Request

__all__ = [
    "ConsistencyProof",
    "DigestList",
    "Encoding",
    "MerkleBatch",
    "MerkleOptions",
    "MerkleProof",
    "MerkleTree",
    "NodesBatch",
    "Scheme",
    "Sha256Batch",
    "TwigList",
    "TwigsBatch",
]

T = TypeVar("T")

Scheme = Literal["qmdb", "rfc6962", "bitcoin", "ssz", "bittorrent_v2"]
Encoding = Literal["hex", "utf8", "base64"]
Many = Annotated[list[T], Field(fail_fast=True)]
Level = Annotated[int, Field(strict=True, ge=0, le=64)]


class Sha256Batch(Request):
    """Messages of any length."""

    messages: Many[StrictStr]
    encoding: Encoding = "hex"


class NodesBatch(Request):
    """Nodes, each hashed as level ‖ left ‖ right."""

    levels: Many[Annotated[int, Field(strict=True, ge=0, le=255)]]
    left: Many[StrictStr]
    right: Many[StrictStr]


class TwigsBatch(Request):
    """QMDB twigs: for each, the four L1 nodes over its active bits and the root of its leaves."""

    l1: Many[tuple[StrictStr, StrictStr, StrictStr, StrictStr]]
    left_roots: Many[StrictStr]


class DigestList(Reply):
    """A digest for each message or node."""

    digests: list[str]


class TwigList(Reply):
    """For each twig: its root, and the nodes between that and its L1 nodes."""

    roots: list[str]
    l2: list[tuple[str, str]]
    l3: list[str]


class MerkleOptions(Request):
    """All of a tree but its leaves. A binary request gives these as query parameters."""

    OWNERS: ClassVar[dict[str, Scheme]] = {
        "inactive": "qmdb",
        "limit": "ssz",
        "mix_in_length": "ssz",
        "consistent_with": "rfc6962",
    }

    scheme: Scheme
    prove: Many[Index] = Field([], description="The indices of the leaves to prove.")
    inactive: Many[Index] | None = Field(None, description="qmdb: the indices of inactive leaves.")
    limit: Index | None = Field(None, description="ssz: the chunks to make room for; by default those given.")
    mix_in_length: Index | None = Field(None, description="ssz: the element count to mix into the root.")
    consistent_with: Many[Index] | None = Field(None, description="rfc6962: earlier sizes to prove consistency with.")
    level: Level | None = Field(None, description="The level whose `nodes` to return; leaves are 0. Not for qmdb.")
    leaf_level: Level | None = Field(None, description="The level of which the given hashes are nodes. Not for qmdb.")

    @model_validator(mode="after")
    def _check_owners(self) -> Self:
        for option in self._given(*self.OWNERS):
            if self.scheme != self.OWNERS[option]:
                raise ValueError(f"{option} is only for the scheme {self.OWNERS[option]}; got {self.scheme}")
        if self.scheme == "qmdb" and (given := self._given("level", "leaf_level")):
            raise ValueError(f"{given[0]} is not for the scheme qmdb, whose twigs join two trees")
        return self


class MerkleBatch(MerkleOptions):
    """A tree over 32-byte `leaves`, or over `messages` that the scheme's leaf rule hashes first."""

    leaves: Many[StrictStr] | None = None
    messages: Many[StrictStr] | None = None
    encoding: Encoding = "hex"

    @model_validator(mode="after")
    def _check_leaves(self) -> Self:
        self._require_one_of("leaves", "messages")
        if self.leaves is not None and self.encoding != "hex":
            raise ValueError(f"encoding is only for messages, and leaves are always hex; got {self.encoding}")
        return self


class MerkleProof(Reply):
    """The siblings from a leaf up. For qmdb, also its page of active bits and all of it in QMDB's form."""

    index: int
    siblings: list[str]
    active_page: str | None = None
    bytes: str | None = None


class ConsistencyProof(Reply):
    """RFC 9162's proof that the tree extends the tree of its first `size` leaves."""

    size: int
    hashes: list[str]


class MerkleTree(Reply):
    """For bitcoin, hex is in display order, and `mutated` says that two siblings somewhere are equal."""

    root: str
    size: int
    proofs: list[MerkleProof]
    mutated: bool | None = None
    consistency: list[ConsistencyProof] | None = Field(None, description="A proof for each of `consistent_with`.")
    nodes: list[str] | None = Field(None, description="Those of `level` that cover a leaf, from left to right.")
