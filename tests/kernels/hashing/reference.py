"""Each Merkle scheme by its recursive definition, sharing nothing with the code under test."""

import hashlib
from collections.abc import Callable, Collection, Sequence

import numpy as np

SCHEMES = ("qmdb", "rfc6962", "bitcoin", "ssz", "bittorrent_v2")
ZERO = bytes(32)


def h(*parts: bytes) -> bytes:
    return hashlib.sha256(b"".join(parts)).digest()


def node(level: int, left: bytes, right: bytes) -> bytes:
    return h(bytes([level]), left, right)


def random_bytes(*shape: int) -> np.ndarray:
    return np.random.default_rng(shape).integers(0, 256, shape, np.uint8)


def rows(array: np.ndarray) -> list[bytes]:
    return [row.tobytes() for row in array]


LEAF_RULES: dict[str, Callable[[bytes], bytes]] = {
    "qmdb": h,
    "rfc6962": lambda record: h(b"\x00", record),
    "bitcoin": lambda record: h(h(record)),
    "ssz": lambda record: record,
    "bittorrent_v2": h,
}


def height(count: int) -> int:
    return 0 if count <= 1 else 1 + height((count + 1) // 2)


def rfc6962(leaves: Sequence[bytes]) -> bytes:
    if len(leaves) <= 1:
        return leaves[0] if leaves else h()
    half = 2 ** (height(len(leaves)) - 1)
    return h(b"\x01", rfc6962(leaves[:half]), rfc6962(leaves[half:]))


def bitcoin(leaves: Sequence[bytes]) -> bytes:
    if len(leaves) == 1:
        return leaves[0]
    return bitcoin([h(h(*pair)) for pair in zip(leaves[::2], [*leaves[1::2], leaves[-1]], strict=False)])


def padded(leaves: Sequence[bytes], depth: int, empty: bytes = ZERO, level: int | None = None) -> bytes:
    """A full tree of 2**depth leaves. Given the leaves' `level`, its nodes are QMDB's."""
    if depth == 0:
        return leaves[0] if leaves else empty
    half = 2 ** (depth - 1)
    left = padded(leaves[:half], depth - 1, empty, level)
    right = padded(leaves[half:], depth - 1, empty, level) if leaves else left
    return h(left, right) if level is None else node(level + depth - 1, left, right)


def ssz(leaves: Sequence[bytes], limit: int | None = None, mix_in_length: int | None = None) -> bytes:
    root = padded(leaves, height(len(leaves) if limit is None else limit))
    return root if mix_in_length is None else h(root, mix_in_length.to_bytes(32, "little"))


def qmdb(leaves: Sequence[bytes], inactive: Collection[int] = ()) -> bytes:
    null_leaf = h(bytes(37), (-2).to_bytes(8, "little", signed=True), b"\xff" * 8)

    def twig(start: int) -> bytes:
        own = leaves[start : start + 2048]
        bits = sum(1 << i for i in range(len(own)) if start + i not in inactive).to_bytes(256, "little")
        pages = [bits[i : i + 32] for i in range(0, 256, 32)]
        return node(11, padded(own, 11, null_leaf, 0), padded(pages, 3, level=8))

    twigs = [twig(start) for start in range(0, len(leaves) + 1, 2048)]
    return padded(twigs, height(len(twigs)), twig(len(leaves)), 12)


def root(scheme: str, leaves: Sequence[bytes], **options) -> str:
    """In hex, as a result has it."""
    if scheme == "bitcoin":
        return bitcoin(leaves)[::-1].hex()
    return {"qmdb": qmdb, "rfc6962": rfc6962, "ssz": ssz, "bittorrent_v2": ssz}[scheme](leaves, **options).hex()
