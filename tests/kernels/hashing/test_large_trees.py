"""Trees that outgrow the GPU's staging buffers, and whose lowest levels take its wide launches."""

import pytest

from ringd_client import verify
from tests.kernels.hashing import reference
from tests.kernels.hashing.reference import LEAF_RULES, SCHEMES, random_bytes, rows

pytestmark = pytest.mark.gpu
SIZE = 2**19 + 2**12 + 77


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_large_tree_over_records(client, ran, scheme):
    records = random_bytes(SIZE, 32)
    tree = client.merkle(scheme, messages=records, prove=[*range(0, SIZE, 997), SIZE - 1])
    assert tree.root == reference.root(scheme, [LEAF_RULES[scheme](record) for record in rows(records)])
    assert all(verify(scheme, tree.root, SIZE, one, message=records[one.index]) for one in tree.proofs)
    assert tree.kernel == ran("merkle_fold")
