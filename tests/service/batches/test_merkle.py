"""Merkle trees over buffers."""

import numpy as np
import pytest

from tests.kernels.hashing import reference
from tests.kernels.hashing.reference import LEAF_RULES, SCHEMES, h, random_bytes, rows
from tests.service.batches.cases import records, uneven
from tests.service.batches.wire import Buffer, batch, no_content
from tests.wire import assert_problem, ok


def tree(http, location, *inputs, **query):
    return ok(batch(http, "merkle", *(Buffer.holding(http, x, location=location) for x in inputs), **query))


@pytest.mark.parametrize("kernel", ["host", "merkle_fold"])
@pytest.mark.parametrize("count", [1, 2501])
@pytest.mark.parametrize("scheme", SCHEMES)
def test_leaves_in_a_buffer_give_the_root_and_the_proofs_of_a_body(http, scheme, count, kernel, location):
    leaves, query = random_bytes(count, 32), {"scheme": scheme, "kernel": kernel, "prove": [0, count - 1]}
    result = tree(http, location, leaves, **query)
    assert result["root"] == reference.root(scheme, rows(leaves))
    assert result == ok(batch(http, "merkle", leaves, **query))


@pytest.mark.parametrize("scheme", SCHEMES)
def test_records_in_a_buffer_are_hashed_by_the_leaf_rule(http, scheme, location):
    data, offsets, messages = records([32] * 701 if scheme == "ssz" else uneven(701))
    root = reference.root(scheme, list(map(LEAF_RULES[scheme], messages)))
    assert tree(http, location, data, offsets, scheme=scheme)["root"] == root


@pytest.mark.parametrize("count", [400, pytest.param(200_000, marks=pytest.mark.gpu)])
def test_a_long_record_joins_the_short_ones(http, count, location):
    data, offsets, messages = records([*uneven(count), 100_001, *uneven(300)])
    root = reference.root("rfc6962", list(map(LEAF_RULES["rfc6962"], messages)))
    assert tree(http, location, data, offsets, scheme="rfc6962")["root"] == root


def test_active_bits_may_be_a_buffer(http, location):
    leaves, inactive = random_bytes(2501, 32), {0, 9, 2500}
    bits = np.packbits([i not in inactive for i in range(len(leaves))], bitorder="little")
    root = reference.root("qmdb", rows(leaves), inactive=inactive)
    assert tree(http, location, leaves, bits, scheme="qmdb")["root"] == root


def test_an_empty_buffer_gives_the_empty_tree(http, location):
    assert tree(http, location, random_bytes(0, 32), scheme="rfc6962")["root"] == h().hex()


@pytest.mark.parametrize("count", [5001, pytest.param(600_001, marks=pytest.mark.gpu)])
def test_digests_become_leaves_without_crossing_the_wire(http, count, location):
    nodes, digests = random_bytes(count, 65), Buffer(http, [count, 32], location=location)
    no_content(batch(http, "hash/nodes", Buffer.holding(http, nodes, location=location), into=[digests]))
    leaves = list(map(h, rows(nodes)))
    assert ok(batch(http, "merkle", digests, scheme="qmdb"))["root"] == reference.root("qmdb", leaves)
    assert rows(digests.read()) == leaves


def test_a_tree_takes_no_output(http):
    assert_problem(batch(http, "merkle", random_bytes(4, 32), into=[Buffer(http, [32])], scheme="ssz"), 422, "output")
