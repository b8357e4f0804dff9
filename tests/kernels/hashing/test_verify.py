"""What `verify` must turn down. That it accepts true proofs is shown with each tree in test_merkle.py."""

import pytest

from ringd_client import InvalidRequest, verify
from ringd_client.models import MerkleProof
from tests.kernels.hashing.reference import SCHEMES, h, random_bytes

LEAVES = random_bytes(11, 32)
OTHER = h(b"other").hex()


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("index", [4, 10])
def test_any_change_to_a_proof_refutes_it(client, scheme, index):
    tree = client.merkle(scheme, LEAVES, prove=[index])
    [proof], siblings = tree.proofs, tree.proofs[0].siblings

    def holds(root=tree.root, size=tree.size, leaf=LEAVES[index], **changes):
        return verify(scheme, root, size, proof.model_copy(update=changes), leaf=leaf)

    assert holds()
    assert not holds(root=OTHER)
    assert not holds(leaf=OTHER)
    assert not holds(size=index)
    assert not holds(size=5000)
    assert not any(holds(index=other) for other in range(-16, 40) if other != index)
    for wrong in [], siblings[:-1], [*siblings, OTHER], ["zz", *siblings[1:]]:
        assert not holds(siblings=wrong)
    for i in range(len(siblings)):
        assert not holds(siblings=[*siblings[:i], OTHER, *siblings[i + 1 :]])
    assert scheme != "qmdb" or not (holds(active_page=OTHER) or holds(active_page=None))


@pytest.mark.parametrize("scheme", ["rfc6962", "bitcoin", "ssz", "bittorrent_v2"])
def test_an_inner_node_does_not_pass_for_a_leaf(client, scheme):
    tree = client.merkle(scheme, LEAVES, prove=[0, 2])
    shortened = MerkleProof(index=0, siblings=tree.proofs[0].siblings[1:])
    assert not verify(scheme, tree.root, tree.size, shortened, leaf=tree.proofs[1].siblings[1])


def test_ssz_checks_the_limit_and_the_length(client):
    tree = client.merkle("ssz", LEAVES, limit=64, mix_in_length=11, prove=[3])

    def holds(**options):
        return verify("ssz", tree.root, tree.size, tree.proofs[0], leaf=LEAVES[3], **options)

    assert holds(limit=64, mix_in_length=11)
    assert not (holds(limit=64, mix_in_length=12) or holds(limit=64) or holds(mix_in_length=11))


@pytest.mark.parametrize(
    ("scheme", "root", "given", "cause"),
    [
        ("md5", OTHER, {"leaf": OTHER}, "scheme"),
        ("ssz", "abc", {"leaf": OTHER}, "root"),
        ("ssz", OTHER, {"leaf": b"short"}, "leaf"),
        ("ssz", OTHER, {}, "exactly one"),
    ],
)
def test_the_callers_own_mistakes_are_errors(scheme, root, given, cause):
    with pytest.raises(InvalidRequest, match=cause):
        verify(scheme, root, 1, MerkleProof(index=0, siblings=[]), **given)
