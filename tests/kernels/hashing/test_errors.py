"""Bad input gets a 4xx that names the item."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from ringd.batches.executor import Batches, MemoryReservation
from ringd.limits import Limits
from ringd_client import InvalidRequest
from ringd_kernels.errors import OutOfMemory
from ringd_kernels.util import host
from tests.kernels.hashing.reference import random_bytes as b
from tests.kernels.hashing.wire import JSON, accepting, npy, npy_declaring, raw

H = "ab" * 32
SHA, NODES, TWIGS, MERKLE = "/v1/hash/sha256", "/v1/hash/nodes", "/v1/hash/twigs", "/v1/merkle"


def json(**body):
    return {"json": body}


def cut_short(request):
    return {**request, "content": request["content"][:-1]}


REJECTED = [
    (SHA, json(messages=["00", "abc"]), 422, "messages[1]"),
    (SHA, json(messages=["0g"]), 422, "messages[0]"),
    (SHA, json(messages=["00 11 22"]), 422, "messages[0]"),
    (SHA, json(messages=["éé"]), 422, "messages[0]"),
    (SHA, json(messages=["00", 7]), 422, "messages[1]"),
    (SHA, json(messages=["YQ==", "Y!Q=="], encoding="base64"), 422, "messages[1]"),
    (SHA, json(messages=[], encoding="latin1"), 422, "encoding"),
    (SHA, json(messages=[], salt=1, pepper=2), 422, "salt is not a known field; the known ones are messages, encoding"),
    (SHA, json(), 422, "messages"),
    (SHA, {"json": [H]}, 422, "JSON object"),
    (SHA, {"content": b"{"}, 400, "not JSON"),
    (SHA, {"content": b"", "headers": {"Content-Type": "text/plain"}}, 415, "text/plain"),
    (SHA, npy(b(9), [0, 5, 4, 9]), 422, "offsets[2]"),
    (SHA, npy(b(9), [0, 5, 10]), 422, "offsets[2]"),
    (SHA, npy(b(9), [-1, 5]), 422, "offsets[0]"),
    (SHA, npy(b(9), np.array([0, 2**63], np.uint64)), 422, "offsets[1]"),
    (SHA, npy(b(9), [0.0, 9.0]), 422, "offsets"),
    (SHA, npy(b(9), np.zeros(0, int)), 422, "offsets"),
    (SHA, npy(b(9)), 422, "offsets"),
    (SHA, npy(np.zeros((2, 4), np.int32)), 422, "uint8"),
    (SHA, npy(b(2, 3, 4)), 422, "(2, 3, 4)"),
    (SHA, npy(b(2, 4), b(2, 4)), 400, "after its last array"),
    (SHA, npy(), 400, "empty"),
    (SHA, cut_short(npy(b(2, 4))), 400, "1 bytes short"),
    (SHA, raw(b"abc"), 422, "length"),
    (f"{SHA}?length=2", raw(b"abc"), 422, "rows of 2 bytes"),
    (f"{SHA}?length=0", raw(b""), 422, "length"),
    (f"{SHA}?length={10**30}", raw(b""), 413, "shape"),
    (f"{SHA}?length=4", npy(b(2, 4)), 422, "length"),
    (f"{SHA}?lenght=4", raw(b"abcd"), 422, "lenght"),
    (f"{SHA}?device=none", json(messages=[]), 404, "none"),
    (f"{SHA}?shard=-1", json(messages=[]), 422, "shard"),
    (f"{SHA}?shard=0&device=0", json(messages=[]), 422, "device or shard"),
    (SHA, npy_declaring(10**13, 0), 413, "its response"),
    (SHA, npy_declaring(1, 10**13), 413, "an array of shape"),
    (SHA, npy_declaring(0, 10**30), 413, "shape"),
    (SHA, npy_declaring(*[1] * 70), 422, "axes"),
    (SHA, accepting(JSON, npy(b(260_000, 0))), 413, "application/x-npy"),
    (NODES, json(levels=[1, 256], left=[H, H], right=[H, H]), 422, "levels[1]"),
    (NODES, json(levels=[True], left=[H], right=[H]), 422, "levels[0]"),
    (NODES, json(levels=[1, 2], left=[H, H], right=[H, H[2:]]), 422, "right[1]"),
    (NODES, json(levels=[1, 2], left=[H], right=[H, H]), 422, "left"),
    (NODES, npy(b(3, 64)), 422, "(n, 65)"),
    (NODES, npy(b(3), b(3, 32), b(2, 32)), 422, "right"),
    (NODES, npy(b(3), b(3, 31), b(3, 32)), 422, "left"),
    (NODES, npy(np.arange(3), b(3, 32), b(3, 32)), 422, "levels"),
    (NODES, npy(b(3), b(3, 32)), 422, "levels, left and right"),
    (NODES, raw(bytes(66)), 422, "rows of 65 bytes"),
    (TWIGS, json(l1=[[H] * 4, [H] * 3], left_roots=[H, H]), 422, "l1[1]"),
    (TWIGS, json(l1=[[H, H, "0", H]], left_roots=[H]), 422, "l1[0][2]"),
    (TWIGS, json(l1=[[H] * 4], left_roots=[]), 422, "left_roots"),
    (TWIGS, npy(b(2, 3, 32), b(2, 32)), 422, "l1"),
    (TWIGS, npy(b(2, 4, 32), b(2, 32), b(1)), 422, "and more"),
    (TWIGS, raw(bytes(160)), 415, "application/x-npy"),
    (MERKLE, json(scheme="md5", leaves=[H]), 422, "rfc6962"),
    (MERKLE, json(scheme="ssz"), 422, "leaves or messages"),
    (MERKLE, json(scheme="ssz", leaves=[H], messages=[H]), 422, "leaves or messages"),
    (MERKLE, json(scheme="ssz", leaves=[H], encoding="base64"), 422, "encoding"),
    (MERKLE, json(scheme="ssz", leaves=[H, H + "00"]), 422, "leaves[1]"),
    (MERKLE, json(scheme="ssz", messages=[H, "00"]), 422, "messages[1]"),
    (MERKLE, json(scheme="ssz", leaves=[H, H], limit=1), 422, "limit"),
    (MERKLE, json(scheme="ssz", leaves=[], limit=8, prove=[0]), 422, "prove[0]"),
    (MERKLE, json(scheme="ssz", leaves=[H], inactive=[0]), 422, "inactive"),
    (MERKLE, json(scheme="rfc6962", leaves=[H], limit=4), 422, "limit"),
    (MERKLE, json(scheme="rfc6962", leaves=[H], prove=[0, 1]), 422, "prove[1]"),
    (MERKLE, json(scheme="rfc6962", leaves=[H], prove=[-1]), 422, "prove[0]"),
    (MERKLE, json(scheme="qmdb", leaves=[H], inactive=[0, 1]), 422, "inactive[1]"),
    (MERKLE, json(scheme="qmdb", leaves=[H], prove=[0] * 10_000), 413, "JSON"),
    (MERKLE, json(scheme="qmdb", leaves=[H], prove=[0] * 100_000), 413, "prove"),
    (MERKLE, json(scheme="rfc6962", leaves=[H], prove=[0] * 700_000), 413, "prove"),
    (MERKLE, json(scheme="bitcoin", leaves=[]), 422, "leaves"),
    (MERKLE, json(scheme="bittorrent_v2", messages=[]), 422, "leaves"),
    (MERKLE, json(scheme="bittorrent_v2", messages=["00", "00" * 16385]), 422, "messages[1]"),
    (f"{MERKLE}?scheme=ssz", json(scheme="ssz", leaves=[H]), 422, "both the body and the query"),
    (MERKLE, npy(b(2, 32)), 422, "scheme"),
    (f"{MERKLE}?scheme=ssz&prove=0&prove=2", npy(b(2, 32)), 422, "prove[1]"),
    (f"{MERKLE}?scheme=ssz&prove=x", npy(b(2, 32)), 422, "prove"),
    (f"{MERKLE}?scheme=ssz&limit={2**64}", npy(b(2, 32)), 422, "limit"),
    (f"{MERKLE}?scheme=ssz", npy(b(2, 33)), 422, "(n, 32)"),
    (f"{MERKLE}?scheme=ssz", npy(b(2, 32), b(1)), 422, "only for qmdb"),
    (f"{MERKLE}?scheme=qmdb", npy(b(9, 32), b(1)), 422, "active bits"),
    (f"{MERKLE}?scheme=qmdb", npy(b(9), [0, 10]), 422, "offsets[1]"),
]


@pytest.mark.parametrize(
    ("path", "request_", "status", "cause"), REJECTED, ids=[f"{one[0]} {one[3]}" for one in REJECTED]
)
def test_an_error_names_its_cause(http, path, request_, status, cause):
    response = http.post(path, **request_)
    assert (response.status_code, response.headers["Content-Type"]) == (status, "application/problem+json")
    assert cause in response.json()["detail"]


@given(
    st.sampled_from([SHA, NODES, TWIGS, *(f"{MERKLE}?scheme={name}" for name in ("qmdb", "ssz", "bitcoin"))]),
    st.lists(
        arrays.arrays(
            st.sampled_from(["u1", "u1", "u1", ">i8", "i1", "?", "f4"]),
            st.lists(st.sampled_from([0, 1, 2, 4, 32]), max_size=3).map(tuple),
        ),
        max_size=4,
    ),
)
def test_no_arrays_cause_a_500(http, path, body):
    assert http.post(path, **npy(*body)).status_code in (200, 400, 422)


def test_rejected_batches_give_their_memory_back(http):
    nearly_all = npy_declaring(1, Limits().batch_bytes * 2 // 3)
    assert [http.post(SHA, **nearly_all).status_code for _ in range(3)] == [400] * 3


def test_a_batch_that_does_not_fit_beside_another_may_try_again():
    batches = Batches(Limits(), host.memory_budget())
    first, second = MemoryReservation(batches), MemoryReservation(batches)
    first.add(Limits().batch_bytes, "its body")
    second.add(1000, "its body")  # a small one always fits
    with pytest.raises(OutOfMemory, match="other batches"):
        second.add(2**20, "its response")
    first.release()
    second.add(2**20, "its response")
    second.release()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda client: client.sha256(["text"]), "list of bytes"),
        (lambda client: client.sha256(b"one message"), "list of bytes"),
        (lambda client: client.hash_nodes([256], [H], [H]), "levels"),
        (lambda client: client.hash_nodes([1], [H], [H[1:]]), r"right\[0\]"),
        (lambda client: client.hash_nodes(b(1), b(1, 32)), "levels, left and right"),
        (lambda client: client.merkle("ssz"), "leaves or messages"),
        (lambda client: client.merkle("ssz", messages=b(32)), "offsets"),
        (lambda client: client.merkle("ssz", [H], inactive=[0]), "only for the scheme qmdb"),
        (lambda client: client.merkle("qmdb", [H], inactive=[1]), "inactive"),
    ],
)
def test_the_client_names_the_cause_too(client, call, cause):
    with pytest.raises(InvalidRequest, match=cause):
        call(client)
