"""Every scheme against its recursive definition, and every proof through `verify`."""

import numpy as np
import pytest

from ringd_client import verify
from tests.kernels.hashing import reference
from tests.kernels.hashing.reference import LEAF_RULES, SCHEMES, h, random_bytes, rows

pytestmark = pytest.mark.parametrize(
    "kernel", ["merkle_fold", *(pytest.param(kernel, marks=pytest.mark.slow) for kernel in (None, "host"))]
)
SIZES = (*range(1, 10), 31, 32, 33, 63, 65, 127, 129, 255, 257, 511, 512, 513, 2047, 2048, 2049, 4096, 6500)


def some_of(size):
    return list(range(size)) if size < 10 else [size - 1, 0, size // 2, size - 2, size // 3, 0]


def assert_proves(scheme, tree, leaves, **options):
    assert tree.size == len(leaves)
    assert [proof.index for proof in tree.proofs] == some_of(len(leaves))
    for proof in tree.proofs:
        assert verify(scheme, tree.root, tree.size, proof, leaf=leaves[proof.index], **options), proof.index


@pytest.mark.parametrize("scheme", SCHEMES)
def test_trees_over_leaves(client, ran, scheme, kernel):
    for size in SIZES:
        leaves = random_bytes(size, 32)
        tree = client.merkle(scheme, leaves, prove=some_of(size), kernel=kernel)
        assert tree.root == reference.root(scheme, rows(leaves)), size
        assert_proves(scheme, tree, leaves)
    assert tree.kernel == ran(kernel or "merkle_fold")


@pytest.mark.parametrize("scheme", SCHEMES)
def test_trees_over_records_of_every_length_to_300(client, scheme, kernel):
    lengths = [32] * 300 if scheme == "ssz" else [*range(301), 1, *range(301), 16384]
    records = [random_bytes(i + 1, length)[i].tobytes() for i, length in enumerate(lengths)]
    tree = client.merkle(scheme, messages=records, prove=[55], kernel=kernel)
    assert tree.root == reference.root(scheme, [LEAF_RULES[scheme](record) for record in records])
    assert verify(scheme, tree.root, tree.size, tree.proofs[0], message=records[55])


@pytest.mark.parametrize("scheme", ["rfc6962", "bitcoin"])
@pytest.mark.parametrize("longest", [70_000, 9_000_000])
def test_long_records_keep_their_places(client, scheme, longest, kernel):
    records = [random_bytes(length).tobytes() for length in (longest, *range(500), 65537, 65536, 1)]
    tree = client.merkle(scheme, messages=records, kernel=kernel)
    assert tree.root == reference.root(scheme, [LEAF_RULES[scheme](record) for record in records])


def test_empty_trees(client, kernel):
    assert client.merkle("rfc6962", [], kernel=kernel).root == h().hex()
    assert client.merkle("rfc6962", messages=[], kernel=kernel).root == h().hex()
    assert client.merkle("ssz", [], kernel=kernel).root == bytes(32).hex()
    assert client.merkle("qmdb", messages=[], kernel=kernel).root == reference.root("qmdb", [])


@pytest.mark.parametrize("mix_in_length", [None, 0, 2**53 - 1])
@pytest.mark.parametrize(("size", "limit"), [(0, 0), (0, 2**40), (1, 1), (5, 8), (5, 9), (700, 2**53 - 1)])
def test_ssz_pads_to_its_limit_and_mixes_in_a_length(client, size, limit, mix_in_length, kernel):
    leaves, options = random_bytes(size, 32), {"limit": limit, "mix_in_length": mix_in_length}
    tree = client.merkle("ssz", leaves, prove=some_of(size), **options, kernel=kernel)
    assert tree.root == reference.root("ssz", rows(leaves), **options)
    assert_proves("ssz", tree, leaves, **options)


def test_qmdb_commits_to_which_leaves_are_active(client, kernel):
    leaves, inactive = random_bytes(4099, 32), [0, 7, 8, 255, 256, 2047, 2048, 4098, 7]
    tree = client.merkle("qmdb", leaves, inactive=inactive, prove=[8, 9, 4097, 4098], kernel=kernel)
    assert tree.root == reference.root("qmdb", rows(leaves), inactive=set(inactive))
    for proof in tree.proofs:
        leaf, active = leaves[proof.index], proof.index not in inactive
        assert verify("qmdb", tree.root, 4099, proof, leaf=leaf, active=active)
        assert not verify("qmdb", tree.root, 4099, proof, leaf=leaf, active=not active)
        parts = leaf.tobytes().hex(), *proof.siblings[:11], proof.active_page, *proof.siblings[11:], tree.root
        assert proof.bytes == proof.index.to_bytes(8, "little").hex() + "".join(parts)


@pytest.mark.parametrize(
    ("order", "mutated"),
    [
        ([0, 1, 2], False),
        ([0, 1, 2, 2], True),
        ([0, 1, 1, 2], False),  # equal, but not siblings
        ([0, 1, 2, 3, 4, 5, 4, 5], True),
        ([*range(1536), *range(1024, 1536)], True),
    ],
)
def test_bitcoin_reports_equal_siblings_at_any_level(client, order, mutated, kernel):
    assert client.merkle("bitcoin", random_bytes(1536, 32)[order], kernel=kernel).mutated is mutated


def test_bitcoin_reads_hex_in_display_order(client, kernel):
    leaves = random_bytes(3, 32)
    txids = [leaf.hex() for leaf in rows(np.fliplr(leaves))]
    tree = client.merkle("bitcoin", txids, prove=[0], kernel=kernel)
    assert tree.root == reference.root("bitcoin", rows(leaves))
    assert tree.proofs[0].siblings[0] == txids[1]
