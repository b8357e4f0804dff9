"""Routes that hash a batch: messages, 65-byte nodes, and QMDB twigs."""

from collections.abc import Callable
from functools import cache
from typing import Annotated, Any

import numpy as np
from fastapi import Query, Response
from numpy.typing import NDArray

from ringd_client.models import DigestList, NodesBatch, Sha256Batch, TwigList, TwigsBatch
from ringd_kernels.backend import Bytes
from ringd_kernels.device import Device
from ringd_kernels.hashing.batches import DIGEST, NODE, Fixed, Nodes, Ragged, Twigs, new_digests
from ringd_kernels.hashing.hasher import Hasher

from ..errors import Invalid
from .batch import Batch, TheBatch, documented
from .bodies import Binary
from .hexes import JSON_DIGEST, read_hashes, read_messages, write_hashes
from .media import JSON, NPY, RAW
from .routing import new_router

router = new_router("/v1/hash", "hashes")


@cache
def hasher_of(device: Device) -> Hasher:
    return device.backend.hasher(device)


@router.post("/sha256", **documented(Sha256Batch, DigestList, NPY, RAW))
async def hash_sha256(
    batch: TheBatch,
    length: Annotated[int | None, Query(ge=1, description=f"The bytes of each message in {RAW}.")] = None,
) -> Response:
    """Each message's hash. In binary: `(n, length)`; or flat data, then n + 1 offsets. Gives `(n, 32)`."""
    batch.negotiate(JSON, NPY, RAW)
    if (length is None) == (batch.given == RAW):
        raise Invalid(f"length, the bytes of each message, is required for {RAW} and is for nothing else")
    primitive = hasher_of(batch.device).messages
    if batch.given == JSON:
        spec = await batch.json(Sha256Batch)
        return await _hash(batch, primitive, len(spec.messages), read_messages, spec.messages, spec.encoding)
    body = await batch.binary(length or 0)
    if body.outline.ndim != 1:
        return await _hash_rows(batch, primitive, body, Fixed.checked)
    data, offsets = await body.arrays(2, expected="an (n, length) array, or flat data and then offsets")
    return await _hash(batch, primitive, max(offsets.size - 1, 0), Ragged.checked, data, offsets)


@router.post("/nodes", **documented(NodesBatch, DigestList, NPY, RAW))
async def hash_nodes(batch: TheBatch) -> Response:
    """SHA-256(level ‖ left ‖ right). In binary: `(n, 65)`; or the three parts. Gives `(n, 32)`."""
    batch.negotiate(JSON, NPY, RAW)
    primitive = hasher_of(batch.device).nodes
    if batch.given == JSON:
        spec = await batch.json(NodesBatch)
        return await _hash(batch, primitive, len(spec.levels), _read_nodes, spec)
    body = await batch.binary(NODE)
    expected = f"an (n, {NODE}) array, or levels, left and right"
    leading = [await body.take(expected), await body.take(expected)] if body.outline.ndim == 1 else []
    return await _hash_rows(batch, primitive, body, Nodes.checked, *leading)


@router.post("/twigs", **documented(TwigsBatch, TwigList, NPY))
async def hash_twigs(batch: TheBatch) -> Response:
    """The tops of QMDB twigs. In binary: l1 `(n, 4, 32)` and left roots `(n, 32)`. Gives roots, l2 and l3."""
    batch.negotiate(JSON, NPY)
    if batch.given == JSON:
        l1, left_roots = await batch.run(_read_twigs, await batch.json(TwigsBatch))
    else:
        l1, left_roots = await (await batch.binary()).arrays(2, expected="l1 and then left_roots")
    batch.expect_answer(l1.nbytes, l1.nbytes // DIGEST * JSON_DIGEST)  # four hashes in, four out
    twigs = Twigs.checked(l1, left_roots)
    kernel = await batch.run(hasher_of(batch.device).twigs, twigs, batch.kernel)

    def document() -> TwigList:
        l2 = list(zip(write_hashes(twigs.l2[:, 0]), write_hashes(twigs.l2[:, 1]), strict=True))
        return TwigList(roots=write_hashes(twigs.roots), l2=l2, l3=write_hashes(twigs.l3))

    return await batch.answer(kernel, document, twigs.roots, twigs.l2, twigs.l3)


Primitive = Callable[[Any, Bytes, str | None], str]


async def _hash(batch: Batch, primitive: Primitive, count: int, read: Callable[..., Any], *given: Any) -> Response:
    digests = _room_for(batch, count)
    return await _answer(batch, await batch.run(lambda: primitive(read(*given), digests, batch.kernel)), digests)


async def _hash_rows(
    batch: Batch, primitive: Primitive, body: Binary, read: Callable[..., Any], *leading: NDArray[Any]
) -> Response:
    """Hash the rows of the last array as they arrive, each with its rows of the `leading` ones."""
    digests = _room_for(batch, len(read(*leading, body.outline)))

    def work(span: slice, rows: NDArray[Any]) -> str:
        return primitive(read(*(array[span] for array in leading), rows), digests[span], batch.kernel)

    return await _answer(batch, await batch.stream(body, work), digests)


def _room_for(batch: Batch, count: int) -> Bytes:
    batch.expect_answer(count * DIGEST, count * JSON_DIGEST)
    return new_digests(count)


async def _answer(batch: Batch, kernel: str, digests: Bytes) -> Response:
    return await batch.answer(kernel, lambda: DigestList(digests=write_hashes(digests)), digests)


def _read_nodes(spec: NodesBatch) -> Nodes:
    levels = np.array(spec.levels, np.uint8)
    return Nodes.checked(levels, read_hashes("left", spec.left), read_hashes("right", spec.right))


def _read_twigs(spec: TwigsBatch) -> tuple[Bytes, Bytes]:
    l1 = np.array([read_hashes(f"l1[{i}]", four) for i, four in enumerate(spec.l1)], np.uint8)
    return l1.reshape(-1, 4, DIGEST), read_hashes("left_roots", spec.left_roots)
