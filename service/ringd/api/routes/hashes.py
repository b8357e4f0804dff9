"""Routes that hash a batch: messages, 65-byte nodes, and QMDB twigs."""

import math
from collections.abc import AsyncIterator, Callable, Sequence
from functools import partial
from typing import Annotated, Any

import numpy as np
from fastapi import Query, Response
from numpy.typing import NDArray

from ringd.errors import Invalid
from ringd_client.models import DigestList, NodesBatch, Sha256Batch, TwigList, TwigsBatch
from ringd_kernels.buffers.array import Operand
from ringd_kernels.fft.spec import Side
from ringd_kernels.hashing.batches import DIGEST, NODE, Fixed, Nodes, Ragged, Twigs, new_digests
from ringd_kernels.util.arrays import Bytes

from ..batch.buffer_args import BufferInputs
from ..batch.context import Batch, BatchDep
from ..batch.result import Outcome, documented
from ..codecs.binary_body import Binary, Unmeasured
from ..codecs.hex import JSON_DIGEST, read_hashes, read_messages, write_hashes
from ..codecs.negotiation import JSON, NPY, RAW
from ..routing import new_router

router = new_router("/v1/hash", "hashes")


@router.post("/sha256", **documented(Sha256Batch, DigestList, NPY, RAW))
async def hash_sha256(
    batch: BatchDep,
    length: Annotated[int | None, Query(ge=1, description=f"The bytes of each message in {RAW}.")] = None,
) -> Response:
    """Each message's hash. In binary: `(n, length)`; or flat data, then n + 1 offsets. Gives `(n, 32)`."""
    batch.intake.negotiate(JSON, NPY, RAW)
    if (length is None) == (batch.intake.given == RAW):
        raise Invalid(f"length, the bytes of each message, is required for {RAW} and is for nothing else")
    primitive = batch.device.hasher.messages
    if batch.intake.given == JSON:
        spec = await batch.intake.json(Sha256Batch)
        return await _hash(batch, primitive, len(spec.messages), read_messages, spec.messages, spec.encoding)
    body = await batch.intake.binary(length or 0, streamed=batch.may_stream)
    expected = "an (n, length) array, or flat data and then offsets"
    if body.outline.ndim != 1:
        return await _hash_rows(batch, primitive, body, Fixed.checked, expected)
    data, offsets = await body.arrays(2, expected=expected)
    return await _hash(batch, primitive, max(offsets.size - 1, 0), Ragged.checked, data, offsets)


@router.post("/nodes", **documented(NodesBatch, DigestList, NPY, RAW))
async def hash_nodes(batch: BatchDep) -> Response:
    """SHA-256(level ‖ left ‖ right). In binary: `(n, 65)`; or the three parts. Gives `(n, 32)`."""
    batch.intake.negotiate(JSON, NPY, RAW)
    primitive = batch.device.hasher.nodes
    if batch.intake.given == JSON:
        spec = await batch.intake.json(NodesBatch)
        return await _hash(batch, primitive, len(spec.levels), _read_nodes, spec)
    body = await batch.intake.binary(NODE, streamed=batch.may_stream)
    expected = f"an (n, {NODE}) array, or levels, left and right"
    if body.outline.ndim != 1:
        return await _hash_rows(batch, primitive, body, Nodes.checked, expected)
    if isinstance(body, Binary):
        leading = await body.take(expected), await body.take(expected)
        return await _hash_rows(batch, primitive, body, Nodes.checked, expected, *leading)
    parts = await body.arrays(3, expected=expected)
    return await _hash(batch, primitive, len(Nodes.checked(*parts)), Nodes.checked, *parts)


@router.post("/twigs", **documented(TwigsBatch, TwigList, NPY))
async def hash_twigs(batch: BatchDep) -> Response:
    """The tops of QMDB twigs. In binary: l1 `(n, 4, 32)` and left roots `(n, 32)`. Gives roots, l2 and l3."""
    batch.intake.negotiate(JSON, NPY)
    given: Sequence[Operand]
    if batch.intake.given == JSON:
        given = await batch.run(_read_twigs, await batch.intake.json(TwigsBatch))
    else:
        given = await (await batch.intake.binary()).arrays(2, expected="l1 and then left_roots")
    count = Twigs.count_of(*given)
    roots, l2, l3 = _room_for(batch, (count,), (count, 2), (count,))
    twigs = Twigs(given[0], given[1], l2, l3, roots)

    def document() -> TwigList:
        pairs = write_hashes(np.reshape(l2, (-1, DIGEST)))
        l2_pairs = list(zip(pairs[::2], pairs[1::2], strict=True))
        return TwigList(roots=write_hashes(np.asarray(roots)), l2=l2_pairs, l3=write_hashes(np.asarray(l3)))

    primitive = batch.device.hasher.twigs
    return await batch.finish(lambda: Outcome(primitive(twigs, batch.kernel), document, (roots, l2, l3)))


Primitive = Callable[[Any, Operand, str | None], str]


async def _hash(batch: Batch, primitive: Primitive, count: int, read: Callable[..., Any], *given: Any) -> Response:
    (digests,) = _room_for(batch, (count,))
    return await batch.finish(lambda: _outcome(digests, primitive(read(*given), digests, batch.kernel)))


async def _hash_rows(
    batch: Batch,
    primitive: Primitive,
    body: Binary | BufferInputs,
    read: Callable[..., Any],
    expected: str,
    *leading: Operand,
) -> Response:
    """Hash the rows of the last array, each with its rows of the `leading` ones: as they arrive, if that may be."""
    count = len(read(*leading, body.outline))
    if not (isinstance(body, Binary) and batch.may_stream):
        return await _hash(batch, primitive, count, read, *leading, *await body.arrays(1, expected=expected))
    if isinstance(body, Unmeasured):
        return await _hash_unmeasured(batch, primitive, body, read)
    (digests,) = _room_for(batch, (count,))

    def work(span: slice, rows: NDArray[Any]) -> str:
        return primitive(read(*(array[span] for array in leading), rows), digests[span], batch.kernel)

    return await batch.stream(body.pieces(), work, partial(_outcome, digests))


async def _hash_unmeasured(batch: Batch, primitive: Primitive, body: Unmeasured, read: Callable[..., Any]) -> Response:
    """The answer grows as the rows arrive."""
    digests = bytearray()

    async def pieces() -> AsyncIterator[tuple[slice, NDArray[Any]]]:
        async for span, rows in body.pieces():
            batch.expect_answer(len(rows) * DIGEST, span.stop * JSON_DIGEST)
            yield span, rows

    def work(span: slice, rows: NDArray[Any]) -> str:
        kernel = primitive(read(rows), part := new_digests(len(rows)), batch.kernel)
        digests.extend(part.ravel().data)
        return kernel

    return await batch.stream(
        pieces(), work, lambda kernel: _outcome(np.frombuffer(digests, np.uint8).reshape(-1, DIGEST), kernel)
    )


def _room_for(batch: Batch, *shapes: tuple[int, ...]) -> Sequence[Operand]:
    """An array of digests of each shape: the batch's outputs, or else new ones."""
    if targets := batch.named.targets(*(Side((*shape, DIGEST), np.dtype(np.uint8)) for shape in shapes)):
        return targets
    count = sum(map(math.prod, shapes))
    batch.expect_answer(count * DIGEST, count * JSON_DIGEST)
    return [new_digests(*shape) for shape in shapes]


def _outcome(digests: Operand, kernel: str) -> Outcome:
    return Outcome(kernel, lambda: DigestList(digests=write_hashes(np.asarray(digests))), [digests])


def _read_nodes(spec: NodesBatch) -> Nodes:
    levels = np.array(spec.levels, np.uint8)
    return Nodes.checked(levels, read_hashes("left", spec.left), read_hashes("right", spec.right))


def _read_twigs(spec: TwigsBatch) -> tuple[Bytes, Bytes]:
    l1 = np.array([read_hashes(f"l1[{i}]", four) for i, four in enumerate(spec.l1)], np.uint8)
    return l1.reshape(-1, 4, DIGEST), read_hashes("left_roots", spec.left_roots)
