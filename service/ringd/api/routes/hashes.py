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
from ringd_kernels.fft.spec import ArraySpec
from ringd_kernels.hashing.batches import DIGEST, NODE, Fixed, Nodes, Ragged, Twigs, new_digests
from ringd_kernels.util.arrays import Bytes

from ..batch.buffer_args import BufferInputs
from ..batch.context import Batch, BatchDep
from ..batch.result import BatchResult, documented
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
    """Hash each message. A binary body is `(n, length)`, or flat data and n + 1 offsets. The result is `(n, 32)`."""
    batch.request.negotiate(JSON, NPY, RAW)
    if (length is None) == (batch.request.content_type == RAW):
        raise Invalid(f"length, the bytes of each message, is required for {RAW} and is for nothing else")
    primitive = batch.device.hasher.messages
    if batch.request.content_type == JSON:
        spec = await batch.request.json(Sha256Batch)
        return await _hash(batch, primitive, len(spec.messages), read_messages, spec.messages, spec.encoding)
    body = await batch.request.binary(length or 0, streamed=batch.may_stream)
    expected = "an (n, length) array, or flat data and then offsets"
    if body.outline.ndim != 1:
        return await _hash_rows(batch, primitive, body, Fixed.checked, expected)
    data, offsets = await body.arrays(2, expected=expected)
    return await _hash(batch, primitive, max(offsets.size - 1, 0), Ragged.checked, data, offsets)


@router.post("/nodes", **documented(NodesBatch, DigestList, NPY, RAW))
async def hash_nodes(batch: BatchDep) -> Response:
    """Compute SHA-256(level ‖ left ‖ right). A binary body is `(n, 65)` or the three parts. The result is `(n, 32)`."""
    batch.request.negotiate(JSON, NPY, RAW)
    primitive = batch.device.hasher.nodes
    if batch.request.content_type == JSON:
        spec = await batch.request.json(NodesBatch)
        return await _hash(batch, primitive, len(spec.levels), _read_nodes, spec)
    body = await batch.request.binary(NODE, streamed=batch.may_stream)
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
    """Hash the top levels of QMDB twigs.

    A binary body is l1 `(n, 4, 32)` and left roots `(n, 32)`. The result is the roots, l2 and l3.
    """
    batch.request.negotiate(JSON, NPY)
    inputs: Sequence[Operand]
    if batch.request.content_type == JSON:
        inputs = await batch.run(_read_twigs, await batch.request.json(TwigsBatch))
    else:
        inputs = await (await batch.request.binary()).arrays(2, expected="l1 and then left_roots")
    count = Twigs.count_of(*inputs)
    roots, l2, l3 = _digest_arrays(batch, (count,), (count, 2), (count,))
    twigs = Twigs(inputs[0], inputs[1], l2, l3, roots)

    def document() -> TwigList:
        pairs = write_hashes(np.reshape(l2, (-1, DIGEST)))
        l2_pairs = list(zip(pairs[::2], pairs[1::2], strict=True))
        return TwigList(roots=write_hashes(np.asarray(roots)), l2=l2_pairs, l3=write_hashes(np.asarray(l3)))

    primitive = batch.device.hasher.twigs
    return await batch.finish(lambda: BatchResult(primitive(twigs, batch.kernel), document, (roots, l2, l3)))


Primitive = Callable[[Any, Operand, str | None], str]


async def _hash(batch: Batch, primitive: Primitive, count: int, read: Callable[..., Any], *inputs: Any) -> Response:
    (digests,) = _digest_arrays(batch, (count,))
    return await batch.finish(lambda: _result(digests, primitive(read(*inputs), digests, batch.kernel)))


async def _hash_rows(
    batch: Batch,
    primitive: Primitive,
    body: Binary | BufferInputs,
    read: Callable[..., Any],
    expected: str,
    *leading: Operand,
) -> Response:
    """Hash the rows of the last array with those of the `leading` arrays, as they arrive if that is allowed."""
    count = len(read(*leading, body.outline))
    if not (isinstance(body, Binary) and batch.may_stream):
        return await _hash(batch, primitive, count, read, *leading, *await body.arrays(1, expected=expected))
    if isinstance(body, Unmeasured):
        return await _hash_unmeasured(batch, primitive, body, read)
    (digests,) = _digest_arrays(batch, (count,))

    def work(span: slice, rows: NDArray[Any]) -> str:
        return primitive(read(*(array[span] for array in leading), rows), digests[span], batch.kernel)

    return await batch.stream(body.pieces(), work, partial(_result, digests))


async def _hash_unmeasured(batch: Batch, primitive: Primitive, body: Unmeasured, read: Callable[..., Any]) -> Response:
    """Hash a body of unknown length, and grow the result as its rows arrive."""
    digests = bytearray()

    async def pieces() -> AsyncIterator[tuple[slice, NDArray[Any]]]:
        async for span, rows in body.pieces():
            batch.reserve_response(len(rows) * DIGEST, span.stop * JSON_DIGEST)
            yield span, rows

    def work(span: slice, rows: NDArray[Any]) -> str:
        kernel = primitive(read(rows), part := new_digests(len(rows)), batch.kernel)
        digests.extend(part.ravel().data)
        return kernel

    return await batch.stream(
        pieces(), work, lambda kernel: _result(np.frombuffer(digests, np.uint8).reshape(-1, DIGEST), kernel)
    )


def _digest_arrays(batch: Batch, *shapes: tuple[int, ...]) -> Sequence[Operand]:
    """Return an array of digests for each shape: the batch's output buffers if it has any, or else new arrays."""
    if targets := batch.buffers.targets(*(ArraySpec((*shape, DIGEST), np.dtype(np.uint8)) for shape in shapes)):
        return targets
    count = sum(map(math.prod, shapes))
    batch.reserve_response(count * DIGEST, count * JSON_DIGEST)
    return [new_digests(*shape) for shape in shapes]


def _result(digests: Operand, kernel: str) -> BatchResult:
    return BatchResult(kernel, lambda: DigestList(digests=write_hashes(np.asarray(digests))), [digests])


def _read_nodes(spec: NodesBatch) -> Nodes:
    levels = np.array(spec.levels, np.uint8)
    return Nodes.checked(levels, read_hashes("left", spec.left), read_hashes("right", spec.right))


def _read_twigs(spec: TwigsBatch) -> tuple[Bytes, Bytes]:
    l1 = np.array([read_hashes(f"l1[{i}]", four) for i, four in enumerate(spec.l1)], np.uint8)
    return l1.reshape(-1, 4, DIGEST), read_hashes("left_roots", spec.left_roots)
