"""The forms that a request and its response may take."""

import base64
import io

import httpx
import numpy as np
import pytest

from ringd.daemon.launcher import local_daemon
from tests.kernels.hashing import reference
from tests.kernels.hashing.reference import h, node, random_bytes, rows
from tests.kernels.hashing.wire import JSON, NPY, RAW, accepting, npy, raw

NODES = random_bytes(300, 65)
DIGESTS = [h(row) for row in rows(NODES)]
LEAVES = random_bytes(21, 32)


def hexes(array):
    return [row.hex() for row in rows(array)]


def digests_in(response):
    assert response.status_code == 200, response.text
    match response.headers["Content-Type"]:
        case "application/json":
            return [bytes.fromhex(digest) for digest in response.json()["digests"]]
        case "application/x-npy":
            return rows(np.load(io.BytesIO(response.content)))
    return rows(np.frombuffer(response.content, np.uint8).reshape(-1, 32))


@pytest.mark.parametrize(
    "body",
    [
        {"messages": ["", "c3a9"]},
        {"messages": ["0x", "0XC3a9"], "encoding": "hex"},
        {"messages": ["", "é"], "encoding": "utf8"},
        {"messages": ["", base64.b64encode("é".encode()).decode()], "encoding": "base64"},
    ],
)
def test_messages_in_each_encoding(http, body):
    assert http.post("/v1/hash/sha256", json=body).json() == {"digests": [h().hex(), h("é".encode()).hex()]}


@pytest.mark.parametrize("accept", ["*/*", "text/html", JSON, NPY, RAW])
@pytest.mark.parametrize("given", [JSON, NPY, RAW])
def test_the_response_has_the_requests_type_unless_accept_names_another(http, given, accept):
    in_json = {"levels": NODES[:, 0].tolist(), "left": hexes(NODES[:, 1:33]), "right": hexes(NODES[:, 33:])}
    request = {JSON: {"json": in_json}, NPY: npy(NODES), RAW: raw(NODES.tobytes())}[given]
    response = http.post("/v1/hash/nodes", **accepting(accept, request))
    assert response.headers["Content-Type"] == (accept if accept in (JSON, NPY, RAW) else given)
    assert digests_in(response) == DIGESTS


def test_raw_messages_take_their_length_from_the_query(http):
    assert digests_in(http.post("/v1/hash/sha256?length=65", **raw(NODES.tobytes()))) == DIGESTS


def test_a_body_may_come_in_chunks_of_any_size_with_no_length(http):
    for request in npy(NODES), raw(NODES.tobytes()):
        body = request.pop("content")
        chunks = (body[start : start + 777] for start in range(0, len(body), 777))
        assert digests_in(http.post("/v1/hash/nodes", content=chunks, **request)) == DIGESTS


def test_empty_batches_in_json_and_raw(http):
    assert digests_in(http.post("/v1/hash/sha256", json={"messages": []})) == []
    assert digests_in(http.post("/v1/hash/nodes", json={"levels": [], "left": [], "right": []})) == []
    assert digests_in(http.post("/v1/hash/nodes", **raw(b""))) == []
    twigs = http.post("/v1/hash/twigs", json={"l1": [], "left_roots": []})
    assert twigs.json() == {"roots": [], "l2": [], "l3": []}


def test_twigs_in_json(http):
    a, b, c, d, left_root = rows(LEAVES[:5])
    body = {"l1": [hexes(LEAVES[:4])], "left_roots": [left_root.hex()]}
    l2 = node(9, a, b), node(9, c, d)
    assert http.post("/v1/hash/twigs", json=body).json() == {
        "roots": [node(11, left_root, node(10, *l2)).hex()],
        "l2": [[l2[0].hex(), l2[1].hex()]],
        "l3": [node(10, *l2).hex()],
    }


@pytest.mark.parametrize("scheme", reference.SCHEMES)
def test_a_tree_is_the_same_in_every_form(http, scheme):
    leaves = np.array([list(reference.LEAF_RULES[scheme](record)) for record in rows(LEAVES)], np.uint8)
    written = hexes(np.fliplr(leaves) if scheme == "bitcoin" else leaves)
    options = {"scheme": scheme, "prove": [20, 3]}
    responses = [
        http.post("/v1/merkle", json={"leaves": written, **options}),
        http.post("/v1/merkle", json={"messages": hexes(LEAVES), **options}),
        http.post("/v1/merkle", json={"leaves": written}, params=options),
        http.post("/v1/merkle", **npy(np.asfortranarray(leaves)), params=options),
        http.post("/v1/merkle", **npy(LEAVES.ravel(), np.arange(22) * 32), params=options),
        http.post("/v1/merkle", **raw(leaves.tobytes()), params=options),
    ]
    tree = responses[0].json()
    assert [response.json() for response in responses] == [tree] * len(responses)
    assert tree["root"] == reference.root(scheme, rows(leaves))
    assert set(tree) == {"root", "size", "proofs"} | ({"mutated"} if scheme == "bitcoin" else set())
    assert len(tree["proofs"][0]) == (4 if scheme == "qmdb" else 2)


def test_qmdb_takes_inactive_leaves_as_indices_or_bits(http):
    bits = np.array([0b11111110, 0b11111101, 0b11111111], np.uint8)  # those past the last leaf do not count
    responses = [
        http.post("/v1/merkle", json={"scheme": "qmdb", "leaves": hexes(LEAVES), "inactive": [0, 9]}),
        http.post("/v1/merkle?scheme=qmdb&inactive=0&inactive=9", **npy(LEAVES)),
        http.post("/v1/merkle?scheme=qmdb", **npy(LEAVES, bits)),
    ]
    assert {one.json()["root"] for one in responses} == {reference.root("qmdb", rows(LEAVES), inactive={0, 9})}


def test_the_device_lists_the_kernels_that_results_name(http):
    kernels = http.get("/v1/devices").json()["items"][0]["kernels"]
    named = {http.post(f"/v1/hash/nodes?kernel={one}", **npy(NODES)).headers["Ringd-Kernel"] for one in kernels}
    assert named == {kernel for kernel in kernels if kernel == "host" or kernel.startswith("nodes_")}


@pytest.mark.slow
def test_a_batch_may_be_pinned_to_any_device(tmp_path):
    with local_daemon("--backend", "cpu", "--devices", "3,5", "--data-dir", str(tmp_path)) as daemon:
        for query in "device=3", "device=5", "shard=0", "shard=7":
            response = httpx.post(f"{daemon.url}/v1/hash/nodes?{query}", **npy(NODES), trust_env=False)
            assert digests_in(response) == DIGESTS


def test_the_schema_describes_each_form(http):
    route = http.get("/openapi.json").json()["paths"]["/v1/hash/sha256"]["post"]
    assert set(route["requestBody"]["content"]) == set(route["responses"]["200"]["content"]) == {JSON, NPY, RAW}
    query = {one["name"] for one in route["parameters"] if one["in"] == "query"}
    assert query == {"length", "kernel", "device", "shard", "input", "output"}
