"""A request over a size limit is rejected before the rest of it is sent."""

import hashlib
import json
import re
from pathlib import Path

import numpy as np
import pytest
from websockets.exceptions import ConnectionClosed

from tests.service.limits.tight import LIMITS, MiB, begin, connect, read_response
from tests.wire import Sim, assert_problem, npy_header, ok

JSON, NPY, RAW = "application/json", "application/x-npy", "application/octet-stream"
BOUNDED = [
    ("/v1/simulations", JSON, "json_bytes"),
    ("/v1/hash/sha256", JSON, "json_bytes"),
    ("/v1/meshes?format=obj&unit=m", RAW, "mesh_bytes"),
    ("/v1/sofas", RAW, "sofa_bytes"),
    ("/v1/merkle?scheme=ssz", RAW, "batch_bytes"),
]


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


def in_chunks(data, size=100_003):
    return (data[start : start + size] for start in range(0, len(data), size))


@pytest.mark.parametrize(("path", "media_type", "limit"), BOUNDED)
def test_a_declared_length_is_rejected_unread(http, path, media_type, limit):
    request = begin(http, f"POST {path}", Content_Type=media_type, Content_Length=LIMITS[limit] + 32)
    assert_problem(read_response(request), 413, "limit")


@pytest.mark.parametrize(("path", "media_type", "limit"), BOUNDED)
def test_a_chunked_body_is_rejected_as_it_passes_the_limit(http, path, media_type, limit):
    unended = chunk(b" " * (LIMITS[limit] + 1))
    request = begin(http, f"POST {path}", unended, Content_Type=media_type, Transfer_Encoding="chunked")
    assert_problem(read_response(request), 413, "limit")


def test_json_of_just_the_limit_is_read(http):
    body = b'{"shape": [2, 2, 2]}'.ljust(LIMITS["json_bytes"])
    assert ok(http.post("/v1/simulations/estimate", content=body))["shape"] == [2, 2, 2]


def test_a_response_in_json_has_the_same_limit(http):
    assert_problem(http.post("/v1/hash/sha256", json={"messages": [""] * 2000}), 413, "of JSON", NPY)


def test_a_message_past_the_limit_closes_its_websocket(http):
    with Sim(http, shape=[2, 2, 2]).socket() as socket, pytest.raises(ConnectionClosed, match="1009"):
        socket.raw.send(" " * (LIMITS["json_bytes"] + 1))
        socket.receive()


def test_depth_is_bounded_on_both_wires(http):
    def nested(levels):
        return {"real": np.ones((1,) * (levels - 1)).tolist()}

    ok(http.post("/v1/transform", json=nested(LIMITS["json_depth"])))
    assert_problem(http.post("/v1/transform", json=nested(LIMITS["json_depth"] + 1)), 400, "8 levels")
    with Sim(http, shape=[2, 2, 2]).socket() as socket:
        socket.raw.send(json.dumps(nested(LIMITS["json_depth"] + 1)))
        assert "8 levels" in socket.receive()["detail"]
        socket.send("ping")
        assert socket.receive()["type"] == "ack"


def test_headers_are_bounded(http):
    ok(http.get("/v1/info", headers={"Padding": "x" * (LIMITS["header_bytes"] - 500)}))
    connection = connect(http)
    connection.sendall(b"GET /v1/info HTTP/1.1\r\nPadding: " + b"x" * LIMITS["header_bytes"])
    assert assert_problem(read_response(connection), 431, "4 KiB")["code"] == "headers_too_large"


def test_what_is_not_http_gets_a_problem(http):
    connection = connect(http)
    connection.sendall(b"hello\r\n\r\n")
    assert_problem(read_response(connection), 400, "HTTP")


@pytest.mark.parametrize("path", ["/v1/fft/rfft", "/v1/transform", "/v1/hash/sha256", "/v1/merkle?scheme=ssz"])
@pytest.mark.parametrize("rows", [2**28, 2**45, 2**70])
def test_a_npy_header_past_the_limit_is_rejected_unread(http, path, rows):
    header = npy_header((rows, 32), "|u1" if "fft" not in path and "transform" not in path else "<f4")
    assert_problem(
        read_response(begin(http, f"POST {path}", chunk(header), Content_Type=NPY, Transfer_Encoding="chunked")), 413
    )


@pytest.mark.parametrize("chunked", [False, True])
def test_a_npy_header_that_lies_within_the_limit_takes_no_memory(tight, http, chunked):
    process = Path(f"/proc/{tight[0].server_pid}")

    def peak():
        return int(re.search(r"VmHWM:\s*(\d+) kB", (process / "status").read_text())[1]) << 10

    def lie(rows):
        body = npy_header((rows, 32)) + bytes(10)
        response = http.post(
            "/v1/merkle?scheme=ssz", content=iter([body]) if chunked else body, headers={"Content-Type": NPY}
        )
        assert_problem(response, 400, "short")

    lie(1)
    try:
        (process / "clear_refs").write_text("5")
    except OSError:
        pytest.skip("this system cannot reset a process's peak of memory")
    before = peak()
    lie(44 * MiB // 32)
    assert peak() - before < 4 * MiB


@pytest.mark.parametrize("count", [0, 1, 9000])
def test_chunked_raw_rows_are_hashed(http, count):
    rows = np.random.default_rng(0).integers(256, size=(count, 1000), dtype=np.uint8)
    response = http.post(
        "/v1/hash/sha256?length=1000", content=in_chunks(rows.tobytes()), headers={"Content-Type": RAW}
    )
    assert response.content == b"".join(hashlib.sha256(row).digest() for row in rows)


def test_chunked_raw_bytes_fill_a_buffer(http):
    data, spec = bytes(range(256)) * 1000, {"shape": [64_000], "dtype": "float32", "location": "device"}
    path = f"/v1/buffers/{ok(http.post('/v1/buffers', json=spec), 201)['id']}/data"
    assert_problem(http.put(path, content=in_chunks(data[1:]), headers={"Content-Type": RAW}), 422, "255999 bytes")
    assert http.put(path, content=in_chunks(data), headers={"Content-Type": RAW}).status_code == 204
    assert http.get(path, headers={"Accept": RAW}).content == data


@pytest.mark.parametrize("path", ["/v1/hash/nodes", "/v1/merkle?scheme=ssz"])
def test_chunked_raw_rows_must_be_whole(http, path):
    assert_problem(http.post(path, content=iter([bytes(100)]), headers={"Content-Type": RAW}), 422, "whole rows")
