"""A request that offers an upgrade to h2c is served as HTTP/1.1, with its body."""

import hashlib
import json
import shutil
import subprocess
import time
from http.client import HTTPResponse

import pytest

from tests.service.limits.tight import connect

MESSAGE = bytes(range(256)) * 600  # as JSON, longer than the limit on headers
BODY = json.dumps({"messages": [MESSAGE.hex()]}).encode()
DIGESTS = [hashlib.sha256(MESSAGE).hexdigest()]
FRAMINGS = {
    "sized": (f"Content-Length: {len(BODY)}", BODY),
    "chunked": (
        "Transfer-Encoding: chunked",
        b"5\r\n%s\r\n%x\r\n%s\r\n0\r\n\r\n" % (BODY[:5], len(BODY) - 5, BODY[5:]),
    ),
}


def head(*headers, request="POST /v1/hash/sha256", connection="Upgrade, HTTP2-Settings"):
    offer = f"Connection: {connection}", "Upgrade: h2c", "HTTP2-Settings: AAMAAABk"
    lines = f"{request} HTTP/1.1", "Host: localhost", "Content-Type: application/json", *offer, *headers
    return "\r\n".join([*lines, "", ""]).encode()


def read_json(connection):
    with HTTPResponse(connection) as response:
        response.begin()
        assert response.status == 200, response.read()
        return json.load(response)


@pytest.mark.parametrize("framing", FRAMINGS)
def test_a_body_is_read_however_it_arrives_on_a_kept_connection(http, framing):
    header, body = FRAMINGS[framing]
    whole, split = head(header) + body, len(head(header))
    with connect(http) as connection:
        for cut in 0, 60, split - 1, split, split + 3:
            connection.sendall(whole[:cut])
            time.sleep(0.02)
            connection.sendall(whole[cut:])
            assert read_json(connection)["digests"] == DIGESTS
        connection.sendall(head(header, "Expect: 100-continue"))
        assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(body)
        assert read_json(connection)["digests"] == DIGESTS
        connection.sendall(head(request="GET /health/live"))
        assert read_json(connection) == {"status": "live"}


def test_pipelined_requests_are_all_served_up_to_one_that_closes(http):
    body = b'{"messages": ["00"]}'
    length = f"Content-Length: {len(body)}"
    with connect(http) as connection, connection.makefile("rb") as responses:
        connection.sendall((head(length) + body) * 2 + head(length, connection="Upgrade, close") + body)
        assert responses.read().count(hashlib.sha256(b"\0").hexdigest().encode()) == 3


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_curl_with_http2(http):
    command = "curl", "-sS", "--noproxy", "*", "--http2", "-H", "Content-Type: application/json", "--data-binary", "@-"
    output = subprocess.check_output([*command, str(http.base_url.join("/v1/hash/sha256"))], input=BODY)
    assert json.loads(output)["digests"] == DIGESTS
