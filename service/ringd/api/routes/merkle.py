"""The route that builds a Merkle tree. Only this module deals with Bitcoin's reversed display order."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any

import numpy as np
from fastapi import Query, Response
from numpy.typing import NDArray

from ringd.errors import Invalid
from ringd_client.models import ConsistencyProof, MerkleBatch, MerkleOptions, MerkleProof, MerkleTree, Scheme
from ringd_kernels.buffers.array import Operand
from ringd_kernels.hashing.batches import DIGEST, Messages, Ragged, require_bytes
from ringd_kernels.hashing.merkle import SCHEMES, Leaves, Tree

from ..batch.context import Batch, BatchDep
from ..batch.result import BatchResult, documented
from ..codecs.hex import read_hashes, read_messages
from ..codecs.negotiation import JSON, NPY, RAW
from ..routing import new_router

router = new_router("/v1/merkle", "hashes")

_PLANNED = {"inactive", "limit", "mix_in_length", "level", "leaf_level"}  # the options that a scheme's plan depends on

Indices = Annotated[list[int] | None, Query()]
Read = Callable[[], tuple[Leaves, NDArray[Any] | None]]


@router.post("", **documented(MerkleBatch, MerkleTree, NPY, RAW, binary_response=False))
async def merkle(
    batch: BatchDep,
    scheme: Scheme | None = None,
    prove: Indices = None,
    inactive: Indices = None,
    limit: int | None = None,
    mix_in_length: int | None = None,
    consistent_with: Indices = None,
    level: int | None = None,
    leaf_level: int | None = None,
) -> Response:
    """Build a Merkle tree, and return its root, and the proofs and the level of nodes that were asked for.

    A binary body is leaves `(n, 32)`, or flat records and n + 1 offsets. For qmdb, packed active bits may follow.
    """
    batch.request.negotiate(JSON, NPY, RAW, responses=(JSON,))
    query = {"scheme": scheme, "prove": prove, "inactive": inactive, "limit": limit, "mix_in_length": mix_in_length}
    query |= {"consistent_with": consistent_with, "level": level, "leaf_level": leaf_level}
    options: MerkleOptions
    batch.buffers.targets()  # rejects any `output`, since the result has no arrays
    read: Read
    if batch.request.content_type == JSON:
        options = spec = await batch.request.json(MerkleBatch, **query)
        leaves = await batch.run(_from_json, spec)
        count, read = len(leaves), lambda: (leaves, None)
    else:
        options = batch.request.options(MerkleOptions, **query)
        count, read = await _from_binary(batch, options.scheme)
    batch.reservation.add(2 * DIGEST * count, "its tree")

    def work() -> BatchResult:
        tree = _build(batch, options, *read())
        return BatchResult(tree.kernel, lambda: _document(tree, options))

    return await batch.finish(work)


def _order(scheme: Scheme) -> slice:
    """Return the slice that converts a hash between its display order and the order in which it is hashed."""
    return slice(None, None, -1 if scheme == "bitcoin" else 1)


def _from_json(spec: MerkleBatch) -> Leaves:
    if spec.messages is not None:
        return read_messages(spec.messages, spec.encoding)
    return read_hashes("leaves", spec.leaves or [])[:, _order(spec.scheme)]


async def _from_binary(batch: Batch, scheme: Scheme) -> tuple[int, Read]:
    """Return the number of leaves, and a function that reads them and their active bits once buffers are locked."""
    body = await batch.request.binary(DIGEST)
    own = 2 if body.outline.ndim == 1 else 1
    expected = "(n, 32) leaves, or flat records and then offsets; and only for qmdb, active bits after them"
    arrays: Sequence[Operand] = await body.arrays(own, own + (scheme == "qmdb"), expected=expected)

    def read() -> tuple[Leaves, NDArray[Any] | None]:
        leaves = arrays[0] if own == 1 else Ragged.checked(arrays[0], arrays[1])
        return leaves, np.asarray(arrays[own]) if len(arrays) > own else None

    if own == 1:
        require_bytes("leaves", arrays[0], "n", DIGEST)
        return len(arrays[0]), read
    batch.reservation.add(2 * 8 * arrays[1].size, "its offsets and lengths")
    return arrays[1].size, read


def _build(batch: Batch, options: MerkleOptions, leaves: Leaves, bits: NDArray[Any] | None) -> Tree:
    if options.leaf_level and isinstance(leaves, Messages):
        raise Invalid("leaf_level is for hashes, given as leaves; got messages, whose hashes are of level 0")
    given: dict[str, Any] = {"active_bits": bits, **options.model_dump(include=_PLANNED)}
    scheme = SCHEMES[options.scheme](leaves, **{name: one for name, one in given.items() if one is not None})
    return scheme.build(batch.device.hasher, options.prove, batch.kernel, options.consistent_with or ())


def _document(tree: Tree, options: MerkleOptions) -> MerkleTree:
    order = _order(options.scheme)
    proofs = [
        MerkleProof(
            index=proof.index,
            siblings=[sibling[order].hex() for sibling in proof.siblings],
            active_page=proof.active_page.hex() if proof.active_page else None,
            bytes=proof.encoded.hex() if proof.encoded else None,
        )
        for proof in tree.proofs
    ]
    document = MerkleTree(root=tree.root[order].hex(), size=tree.size, proofs=proofs, mutated=tree.mutated)
    if options.consistent_with is not None:
        document.consistency = [
            ConsistencyProof(size=size, hashes=[one.hex() for one in hashes])
            for size, hashes in zip(options.consistent_with, tree.consistency, strict=True)
        ]
    if options.level is not None:
        document.nodes = [node[order].hex() for node in tree.nodes]
    return document
