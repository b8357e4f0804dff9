"""Checks Merkle proofs with `hashlib` alone, so that nobody need trust the daemon that made them."""

import binascii
import hashlib
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

from ._errors import InvalidRequest
from .models import ConsistencyProof, MerkleProof, Scheme

Hash: TypeAlias = str | bytes | NDArray[np.uint8]

_TWIG_HEIGHT, _PAGE_HEIGHT = 11, 8  # QMDB's twig has 2**11 leaves, and a page the active bits of 2**8


class _Refuted(Exception):
    """The proof has a shape that no tree of this size gives."""


def verify(
    scheme: Scheme,
    root: Hash,
    size: int,
    proof: MerkleProof,
    *,
    leaf: Hash | None = None,
    message: bytes | None = None,
    active: bool | None = None,
    limit: int | None = None,
    mix_in_length: int | None = None,
    leaf_level: int = 0,
) -> bool:
    """Check whether `proof` shows that a `leaf`, or the leaf of a `message`, is at `proof.index` under `root`.

    Take `root` and `size`, the number of leaves, from a source that you trust. For ssz, give the `limit`,
    `mix_in_length` and `leaf_level` of the tree. For qmdb, give `active` to have the leaf's active bit checked as
    well. For bitcoin, hex is in display order and bytes are in internal order.
    """
    if scheme not in get_args(Scheme):
        raise InvalidRequest(f"scheme: should be one of {', '.join(get_args(Scheme))}; got {scheme!r}")
    display_order = scheme == "bitcoin"
    root = hash_bytes("root", root, display_order)
    if leaf is not None and message is None:
        leaf = hash_bytes("leaf", leaf, display_order)
    elif message is not None and leaf is None:
        leaf = _leaf_of(scheme, bytes(message))
    else:
        raise InvalidRequest("give exactly one of leaf or message")
    try:
        siblings = [hash_bytes("sibling", sibling, display_order) for sibling in proof.siblings]
        _require(0 <= proof.index < size)
        match scheme:
            case "qmdb":
                page = hash_bytes("active_page", proof.active_page or "")
                return root == _qmdb(leaf, proof.index, size, siblings, page, active)
            case "rfc6962":
                return root == _rfc6962(leaf, proof.index, size, siblings)
            case "bitcoin":
                return root == _bitcoin(leaf, proof.index, size, siblings)
            case "ssz":
                width = max(size, -(-(limit or 0) >> leaf_level))
                return root == _ssz(leaf, proof.index, width, siblings, mix_in_length)
            case "bittorrent_v2":
                return root == _ssz(leaf, proof.index, size, siblings, None)
    except (_Refuted, InvalidRequest):
        return False


def verify_consistency(
    old_root: Hash, old_size: int, root: Hash, size: int, proof: ConsistencyProof | Mapping[str, Any] | Sequence[Hash]
) -> bool:
    """Check whether `proof` shows that an rfc6962 tree only appended leaves to an earlier one, as in RFC 9162.

    Take both roots and both sizes from a source that you trust. `proof` may be its parsed JSON, or just its hashes.
    """
    old_root, root = hash_bytes("old_root", old_root), hash_bytes("root", root)
    if isinstance(proof, Mapping):
        proof = ConsistencyProof.model_validate(proof)
    try:
        if isinstance(proof, ConsistencyProof):
            _require(proof.size == old_size)
            proof = proof.hashes
        hashes = [hash_bytes("proof", one) for one in proof]
        _require(1 <= old_size <= size)
        if old_size == size:
            return not hashes and old_root == root
        return (old_root, root) == _both_roots(old_root, int(old_size), int(size), hashes)
    except (_Refuted, InvalidRequest):
        return False


def hash_bytes(name: str, value: Hash, display_order: bool = False) -> bytes:
    """Convert a hash to its 32 bytes. `display_order` reverses hex, but never bytes."""
    try:
        if isinstance(value, str):
            raw = binascii.a2b_hex(value.lower().removeprefix("0x"))[:: -1 if display_order else 1]
        else:
            raw = memoryview(value).tobytes()  # type: ignore[arg-type, unused-ignore]
    except (TypeError, ValueError):
        raw = b""
    if len(raw) != 32:
        raise InvalidRequest(f"{name}: should be 32 bytes, or 64 hex digits; got {value!r:.80}")
    return raw


def _sha256(message: bytes) -> bytes:
    return hashlib.sha256(message).digest()


def _require(condition: bool) -> None:
    if not condition:
        raise _Refuted


def _height(leaves: int) -> int:
    return int(leaves - 1).bit_length()


def _leaf_of(scheme: Scheme, message: bytes) -> bytes:
    match scheme:
        case "rfc6962":
            return _sha256(b"\x00" + message)
        case "bitcoin":
            return _sha256(_sha256(message))
        case "ssz":
            return hash_bytes("message", message)
    return _sha256(message)


def _pair(node: bytes, sibling: bytes, index: int) -> bytes:
    return sibling + node if index % 2 else node + sibling


def _has_sibling(index: int, size: int, level: int) -> bool:
    return (index >> level) ^ 1 <= (size - 1) >> level


def _rfc6962(node: bytes, index: int, size: int, siblings: list[bytes]) -> bytes:
    joined = [level for level in range(_height(size)) if _has_sibling(index, size, level)]
    _require(len(siblings) == len(joined))
    for level, sibling in zip(joined, siblings, strict=True):
        node = _sha256(b"\x01" + _pair(node, sibling, index >> level))
    return node


def _both_roots(old_root: bytes, old_size: int, size: int, hashes: list[bytes]) -> tuple[bytes, bytes]:
    """Climb from the earlier tree's last complete subtree. That tree has only the siblings on the left."""
    last, start = old_size - 1, _height(old_size & -old_size)
    hashes = [old_root, *hashes] if old_size.bit_count() == 1 else hashes
    joined = [level for level in range(start, _height(size)) if _has_sibling(last, size, level)]
    _require(len(hashes) == 1 + len(joined))
    old = new = hashes[0]
    for level, sibling in zip(joined, hashes[1:], strict=True):
        new = _sha256(b"\x01" + _pair(new, sibling, last >> level))
        if last >> level & 1:
            old = _sha256(b"\x01" + sibling + old)
    return old, new


def _bitcoin(node: bytes, index: int, size: int, siblings: list[bytes]) -> bytes:
    _require(len(siblings) == _height(size))
    for level, sibling in enumerate(siblings):
        _require(_has_sibling(index, size, level) or sibling == node)
        node = _sha256(_sha256(_pair(node, sibling, index >> level)))
    return node


def _ssz(node: bytes, index: int, width: int, siblings: list[bytes], length: int | None) -> bytes:
    mixed_in = [] if length is None else [int(length).to_bytes(32, "little")]
    _require(len(siblings) >= _height(width) and siblings[_height(width) :] == mixed_in)
    for level, sibling in enumerate(siblings):
        node = _sha256(_pair(node, sibling, index >> level))
    return node


def _qmdb(leaf: bytes, index: int, size: int, siblings: list[bytes], page: bytes, active: bool | None) -> bytes:
    def climb(node: bytes, level: int, siblings: list[bytes], position: int) -> bytes:
        for climbed, sibling in enumerate(siblings):
            node = _sha256(bytes([level + climbed]) + _pair(node, sibling, position >> climbed))
        return node

    within_twig = 2 * _TWIG_HEIGHT - _PAGE_HEIGHT
    _require(len(siblings) == within_twig + _height((size >> _TWIG_HEIGHT) + 1))
    _require(active is None or active == bool(page[index // 8 % 32] >> index % 8 & 1))
    left = climb(leaf, 0, siblings[:_TWIG_HEIGHT], index)
    right = climb(page, _PAGE_HEIGHT, siblings[_TWIG_HEIGHT:within_twig], index >> _PAGE_HEIGHT)
    twig = _sha256(bytes([_TWIG_HEIGHT]) + left + right)
    return climb(twig, _TWIG_HEIGHT + 1, siblings[within_twig:], index >> _TWIG_HEIGHT)
