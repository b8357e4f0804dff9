"""Consistency proofs against RFC 9162's recursive definition, and `verify_consistency` against its verifier."""

import itertools

import pytest

from ringd_client import AsyncClient, InvalidRequest, verify_consistency
from ringd_client.models import ConsistencyProof
from tests.kernels.hashing.reference import h, height, random_bytes, rfc6962, rows
from tests.wire import assert_problem

LEAVES = rows(random_bytes(1300, 32))


def subproof(size, leaves, is_whole=True):
    """SUBPROOF of section 2.1.4.1."""
    if size == len(leaves):
        return [] if is_whole else [rfc6962(leaves)]
    half = 2 ** (height(len(leaves)) - 1)
    if size <= half:
        return [*subproof(size, leaves[:half], is_whole), rfc6962(leaves[half:])]
    return [*subproof(size - half, leaves[half:], False), rfc6962(leaves[:half])]


def rfc_accepts(old_root, old_size, root, size, path):
    """The steps of section 2.1.4.2, which is for sizes that differ."""
    if not path:
        return False
    path = [old_root, *path] if old_size.bit_count() == 1 else path
    first, second = old_size - 1, size - 1
    while first & 1:
        first, second = first >> 1, second >> 1
    old = new = path[0]
    for one in path[1:]:
        if second == 0:
            return False
        if first & 1 or first == second:
            old, new = h(b"\x01", one, old), h(b"\x01", one, new)
            while first and not first & 1:
                first, second = first >> 1, second >> 1
        else:
            new = h(b"\x01", new, one)
        first, second = first >> 1, second >> 1
    return (old, new, second) == (old_root, root, 0)


@pytest.mark.parametrize("size", [1, 2, 3, 6, 7, 8, 9, 21, 32, 33, 1300])
def test_proofs_are_those_of_the_rfc_in_the_order_asked(client, size):
    sizes = [*range(size, 0, -1), 1] if size < 100 else [1300, 1299, 1, 1024, 1280, 512, 777]
    tree = client.merkle("rfc6962", LEAVES[:size], consistent_with=sizes, prove=[0], kernel="merkle_fold")
    assert [proof.size for proof in tree.consistency] == sizes
    for proof in tree.consistency:
        assert proof.hashes == [one.hex() for one in subproof(proof.size, LEAVES[:size])]
        assert verify_consistency(rfc6962(LEAVES[: proof.size]), proof.size, tree.root, size, proof)


def test_the_verifier_takes_a_proof_as_json_gives_it():
    old_root, root = rfc6962(LEAVES[:6]), rfc6962(LEAVES[:13])
    proof = {"size": 6, "hashes": [one.hex() for one in subproof(6, LEAVES[:13])]}
    assert verify_consistency(old_root, 6, root, 13, proof)
    assert not verify_consistency(old_root, 6, root, 13, proof | {"size": 5})


def test_the_verifier_agrees_with_the_rfc_on_any_claim_of_sizes():
    pairs = list(itertools.combinations(range(1, 12), 2))
    for old_size, size in pairs:
        old_root, root, path = rfc6962(LEAVES[:old_size]), rfc6962(LEAVES[:size]), subproof(old_size, LEAVES[:size])
        for first, second in pairs:
            claim = old_root, first, root, second, path
            assert verify_consistency(*claim) == rfc_accepts(*claim)


def test_a_changed_proof_or_root_is_refuted():
    old_root, root, path = rfc6962(LEAVES[:6]), rfc6962(LEAVES[:13]), subproof(6, LEAVES[:13])
    changed = [[*path[:i], h(), *path[i + 1 :]] for i in range(len(path))]
    for wrong in [], path[1:], [*path, h()], ["xyz"] * len(path), *changed:
        assert not verify_consistency(old_root, 6, root, 13, wrong)
    assert not verify_consistency(h(), 6, root, 13, path)
    assert not verify_consistency(old_root, 6, h(), 13, path)
    assert not verify_consistency(root, 13, old_root, 6, path)
    assert not verify_consistency(h(), 0, root, 13, [])
    assert not verify_consistency(old_root, 13, root, 13, [])
    assert not verify_consistency(root, 13, root, 13, path)
    assert not verify_consistency(old_root, 6, root, 13, ConsistencyProof(size=5, hashes=[one.hex() for one in path]))


async def test_the_async_client_proves_a_log_of_messages(daemon):
    async with AsyncClient(daemon.url) as client:
        old = await client.merkle("rfc6962", messages=LEAVES[:3], consistent_with=[])
        new = await client.merkle("rfc6962", messages=LEAVES[:7], consistent_with=[3])
    assert old.consistency == []
    assert verify_consistency(old.root, old.size, new.root, new.size, new.consistency[0])


def test_only_what_was_asked_for_is_in_the_response(http):
    body = {"scheme": "rfc6962", "leaves": [LEAVES[0].hex()]}
    plain = {"root": LEAVES[0].hex(), "size": 1, "proofs": []}
    assert http.post("/v1/merkle", json=body).json() == plain
    asked = http.post("/v1/merkle", json=body | {"consistent_with": [1]}).json()
    assert asked == plain | {"consistency": [{"size": 1, "hashes": []}]}


@pytest.mark.parametrize("size", [0, 4])
def test_a_size_must_be_one_that_the_tree_has_had(client, size):
    with pytest.raises(InvalidRequest, match=rf"consistent_with\[1\]: should be from 1 to 3.*got {size}"):
        client.merkle("rfc6962", LEAVES[:3], consistent_with=[1, size])


def test_other_schemes_have_no_consistency_proofs(http):
    response = http.post("/v1/merkle", json={"scheme": "ssz", "leaves": [], "consistent_with": [1]})
    assert_problem(response, 422, "consistent_with is only for the scheme rfc6962")


def test_more_proofs_than_a_response_holds_are_rejected(http):
    body = {"scheme": "rfc6962", "leaves": [leaf.hex() for leaf in LEAVES], "consistent_with": [3] * 30_000}
    assert_problem(http.post("/v1/merkle", json=body), 413, "proofs at most fit")


def test_more_sizes_than_a_url_holds_are_rejected_by_name(client):
    with pytest.raises(InvalidRequest, match="consistent_with: is too long for a URL"):
        client.merkle("rfc6962", random_bytes(5000, 32), consistent_with=range(1, 5001))
