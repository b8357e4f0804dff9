"""Inner levels, out of a tree and into one, against each scheme's recursive definition."""

import numpy as np
import pytest

from ringd_client import InvalidRequest, TooLarge, verify
from tests.kernels.hashing import reference
from tests.kernels.hashing.reference import h, height, random_bytes, rows

every_scheme = pytest.mark.parametrize("scheme", ["rfc6962", "bitcoin", "ssz", "bittorrent_v2"])


@pytest.fixture
def merkle(client):
    return lambda *arguments, **options: client.merkle(*arguments, **options, kernel="merkle_fold")


def node(scheme, leaves, level):
    """The node of a level over these leaves, which may be too few to fill it, in hex."""
    if scheme == "rfc6962":
        return reference.rfc6962(leaves).hex()
    if scheme != "bitcoin":
        return reference.padded(leaves, level).hex()
    top = reference.bitcoin(leaves)
    for _ in range(height(len(leaves)), level):
        top = h(h(top, top))
    return top[::-1].hex()


@every_scheme
@pytest.mark.parametrize(("size", "levels"), [(1, (0, 2)), (8, (2, 3)), (13, (0, 1, 2, 3, 4, 5, 64)), (1100, (3, 10))])
def test_a_level_has_the_nodes_that_cover_a_leaf(merkle, scheme, size, levels):
    leaves = rows(random_bytes(size, 32))
    for level in levels:
        tree = merkle(scheme, leaves, level=level, prove=[size - 1])
        assert tree.nodes == [node(scheme, leaves[i : i + 2**level], level) for i in range(0, size, 2**level)]
        assert tree.root == reference.root(scheme, leaves)
        assert verify(scheme, tree.root, size, tree.proofs[0], leaf=leaves[-1])


@every_scheme
@pytest.mark.parametrize("level", [0, 2, 6])
def test_a_level_builds_the_rest_of_its_tree(merkle, scheme, level):
    leaves = rows(random_bytes(41, 32))
    nodes = merkle(scheme, leaves, level=level).nodes
    tree = merkle(scheme, nodes, leaf_level=level, level=level + 1, prove=[len(nodes) - 1])
    assert (tree.root, tree.size) == (reference.root(scheme, leaves), len(nodes))
    assert tree.nodes == merkle(scheme, leaves, level=level + 1).nodes
    assert verify(scheme, tree.root, tree.size, tree.proofs[0], leaf=nodes[-1])


@pytest.mark.parametrize(("size", "limit"), [(0, 64), (17, 17), (17, 33), (17, 2**40), (5, 5)])
def test_an_ssz_limit_still_counts_chunks(merkle, size, limit):
    leaves, options = rows(random_bytes(size, 32)), {"limit": limit, "mix_in_length": size}
    nodes = merkle("ssz", leaves, level=3, **options).nodes
    tree = merkle("ssz", nodes, leaf_level=3, prove=range(len(nodes)), **options)
    assert tree.root == reference.root("ssz", leaves, **options)
    assert len(nodes) == -(-size // 8)
    for proof, one in zip(tree.proofs, nodes, strict=True):
        assert verify("ssz", tree.root, tree.size, proof, leaf=one, leaf_level=3, **options)


def test_an_empty_tree_has_no_nodes(merkle):
    tree = merkle("rfc6962", [], leaf_level=1, level=2)
    assert (tree.root, tree.nodes) == (h().hex(), [])


@pytest.mark.parametrize(
    ("scheme", "options", "message"),
    [
        ("qmdb", {"level": 0}, "level is not for the scheme qmdb"),
        ("qmdb", {"leaf_level": 0}, "leaf_level is not for the scheme qmdb"),
        ("ssz", {"level": -1}, "level: .*0"),
        ("ssz", {"leaf_level": 65}, "leaf_level: .*64"),
        ("ssz", {"level": 1, "leaf_level": 2}, "level: should be at least leaf_level"),
        ("ssz", {"leaf_level": 2, "limit": 8}, "limit: should be at least 9"),
        ("ssz", {"leaves": [h()], "leaf_level": 4, "limit": 8}, "leaf_level: should be at most 3"),
        ("rfc6962", {"leaves": None, "messages": [b"a"], "leaf_level": 1}, "leaf_level is for hashes"),
    ],
)
def test_a_level_that_makes_no_sense_is_rejected(merkle, scheme, options, message):
    with pytest.raises(InvalidRequest, match=message):
        merkle(scheme, **{"leaves": random_bytes(3, 32)} | options)


def test_a_level_that_does_not_fit_a_response_is_rejected(merkle):
    with pytest.raises(TooLarge, match="level: has 270000 nodes"):
        merkle("ssz", np.zeros((270_000, 32), np.uint8), level=0)


@pytest.mark.gpu
def test_a_wide_level_of_a_large_tree(merkle):
    leaves = random_bytes(800_001, 32)
    tree = merkle("bittorrent_v2", leaves, level=2)
    assert tree.nodes == [node("ssz", rows(leaves[i : i + 4]), 2) for i in range(0, len(leaves), 4)]
