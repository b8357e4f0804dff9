"""Operations for batches of SHA-256 hashes and for Merkle trees. Their inputs are arrays or buffers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias, Unpack

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from ._arguments import Cells, Integer
from ._batch import Input, Placement, batch, batch_call
from ._buffer import BaseBuffer
from ._call import Call, HttpResponse, plain
from ._errors import InvalidRequest, describe_first_error
from ._proofs import Hash, hash_bytes
from .models import MerkleOptions, MerkleTree, Scheme

Bytes: TypeAlias = NDArray[np.uint8]
Stored: TypeAlias = NDArray[Any] | BaseBuffer
Hashes: TypeAlias = Bytes | BaseBuffer | Sequence[Hash]
Messages: TypeAlias = Bytes | BaseBuffer | Iterable[bytes | bytearray | memoryview]


@dataclass(frozen=True)
class Digests:
    """A batch's digests. `array` is `(n, 32)`, and `kernel` names the kernel that ran."""

    array: Bytes
    kernel: str

    def hex(self) -> list[str]:
        """Return each digest in lower-case hex."""
        return self.array.tobytes().hex(" ", 32).split()


@dataclass(frozen=True)
class TwigTops:
    """The top nodes of QMDB twigs. `roots` and `l3` are `(n, 32)`, and `l2` is `(n, 2, 32)`."""

    roots: Bytes
    l2: Bytes
    l3: Bytes
    kernel: str


class Tree(MerkleTree):
    """A Merkle root with its proofs, in hex. `kernel` names the kernel that ran."""

    kernel: str = ""


class HashingOperations:
    @batch
    def sha256(self, messages: Messages, offsets: Input | None = None, **placement: Unpack[Placement]) -> Call[Digests]:
        """Hash byte strings; or the rows of an `(n, length)` array; or flat data cut at n + 1 `offsets`."""
        return batch_call("/v1/hash/sha256", _messages(messages, offsets), _as_digests, placement)

    @batch
    def hash_nodes(
        self,
        levels: Input,
        left: Hashes | None = None,
        right: Hashes | None = None,
        /,
        **placement: Unpack[Placement],
    ) -> Call[Digests]:
        """Compute SHA-256(level ‖ left ‖ right) of each node. Give the three parts, or one `(n, 65)` array."""
        if left is None and right is None:
            inputs = [levels]
        elif left is None or right is None:
            raise InvalidRequest("give levels, left and right, or else one array of rows")
        else:
            inputs = [_levels(levels), _hashes("left", left), _hashes("right", right)]
        return batch_call("/v1/hash/nodes", inputs, _as_digests, placement)

    @batch
    def hash_twigs(self, l1: Bytes | BaseBuffer, left_roots: Hashes, **placement: Unpack[Placement]) -> Call[TwigTops]:
        """Finish QMDB twigs, from their `(n, 4, 32)` L1 nodes and the roots of their leaves."""
        return batch_call("/v1/hash/twigs", [l1, _hashes("left_roots", left_roots)], _as_twig_tops, placement)

    @batch
    def merkle(
        self,
        scheme: Scheme,
        leaves: Hashes | None = None,
        *,
        messages: Messages | None = None,
        offsets: Input | None = None,
        prove: Cells = (),
        inactive: Cells | None = None,
        active_bits: Bytes | BaseBuffer | None = None,
        limit: Integer | None = None,
        mix_in_length: Integer | None = None,
        consistent_with: Cells | None = None,
        level: Integer | None = None,
        leaf_level: Integer | None = None,
        **placement: Unpack[Placement],
    ) -> Call[Tree]:
        """Build a tree over 32-byte `leaves`, or over `messages` as `sha256` takes them, with proofs for `verify`.

        `level` asks for that level's `nodes`, and `leaf_level` says that `leaves` are nodes of that level.
        For rfc6962, `consistent_with` lists earlier sizes, and gives proofs for `verify_consistency`.
        `inactive` indices, or else packed `active_bits`, are for qmdb; `limit` and `mix_in_length` are for ssz.
        For bitcoin, hex is in display order and bytes are in internal order.
        """
        options = _merkle_options(
            scheme=scheme,
            prove=prove,
            inactive=inactive,
            limit=limit,
            mix_in_length=mix_in_length,
            consistent_with=consistent_with,
            level=level,
            leaf_level=leaf_level,
        )
        if leaves is not None and messages is None:
            inputs = [_hashes("leaves", leaves, display_order=scheme == "bitcoin")]
        elif messages is not None and leaves is None:
            inputs = _flat(*_messages(messages, offsets))
        else:
            raise InvalidRequest("give exactly one of leaves or messages")
        query, last = options.model_dump(), inputs[-1]
        if active_bits is not None:
            inputs.append(active_bits)
        elif options.inactive is not None and isinstance(last, np.ndarray):  # as bits, since many would not fit a URL
            inputs.append(_active_bits(len(last) - (leaves is None), query.pop("inactive")))
        return batch_call("/v1/merkle", inputs, partial(_as_tree, options), {**query, **placement})


def _as_digests(response: HttpResponse) -> Digests:
    return Digests(response.array(), response.kernel)


def _as_twig_tops(response: HttpResponse) -> TwigTops:
    roots, l2, l3 = response.arrays(3)
    return TwigTops(roots, l2, l3, response.kernel)


def _as_tree(options: MerkleOptions, response: HttpResponse) -> Tree:
    tree = response.model(Tree)
    tree.kernel = response.kernel
    if options.consistent_with == []:  # a query cannot hold an empty list
        tree.consistency = []
    return tree


def _merkle_options(**fields: object) -> MerkleOptions:
    try:
        return MerkleOptions.model_validate(plain(fields))
    except ValidationError as error:
        raise InvalidRequest(describe_first_error(error)) from None


def _stored(given: object) -> Stored:
    return given if isinstance(given, BaseBuffer) else np.asarray(given)


def _messages(messages: Messages, offsets: Input | None) -> list[Stored]:
    if offsets is not None:
        data = np.frombuffer(messages, np.uint8) if isinstance(messages, bytes) else _stored(messages)
        return [data, _stored(offsets)]
    if isinstance(messages, np.ndarray | BaseBuffer):
        return [messages]
    listed = list(messages)
    try:
        data = np.frombuffer(b"".join(listed), np.uint8)
    except TypeError as error:
        raise InvalidRequest(f"messages: should be a list of bytes; {error}") from None
    return [data, np.cumsum([0, *(len(one) if type(one) is bytes else memoryview(one).nbytes for one in listed)])]


def _flat(data: Stored, *offsets: Stored) -> list[Stored]:
    """Convert messages to flat data and offsets, because the Merkle route would read rows as leaves."""
    if offsets:
        return [data, *offsets]
    if isinstance(data, BaseBuffer):
        raise InvalidRequest("messages: a buffer should be flat, and come with a buffer of offsets")
    if data.ndim != 2:
        raise InvalidRequest(f"messages: should be of shape (n, length), or have offsets; got {data.shape}")
    return [data.ravel(), np.arange(len(data) + 1) * data.shape[1]]


def _hashes(name: str, hashes: Hashes, *, display_order: bool = False) -> Stored:
    if isinstance(hashes, np.ndarray | BaseBuffer):
        return hashes
    rows = [hash_bytes(f"{name}[{i}]", one, display_order) for i, one in enumerate(hashes)]
    return np.frombuffer(b"".join(rows), np.uint8).reshape(-1, 32)


def _levels(levels: Input) -> Stored:
    if isinstance(levels, BaseBuffer):
        return levels
    given = np.asarray(levels)
    if given.size and (given.dtype.kind not in "iu" or given.min() < 0 or given.max() > 255):
        raise InvalidRequest(f"levels: should be integers from 0 to 255; got {given!s:.80}")
    return given.astype(np.uint8, copy=False)


def _active_bits(size: int, inactive: list[int]) -> Bytes:
    if inactive and max(inactive) >= size:
        raise InvalidRequest(f"inactive: should be below {size}, the number of leaves; got {max(inactive)}")
    active = np.ones(size, bool)
    active[inactive] = False
    return np.packbits(active, bitorder="little")
