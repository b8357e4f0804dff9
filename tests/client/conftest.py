import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from ringd_client import AsyncClient, Client


@pytest.fixture
async def async_client(daemon):
    async with AsyncClient(daemon.url) as client:
        yield client


@pytest.fixture
def tidy(http):
    """Deletes the jobs and buffers that a test leaves."""
    yield
    for route in "jobs", "buffers":
        for item in http.get(f"/v1/{route}").json()["items"]:
            http.delete(f"/v1/{route}/{item['id']}")


@pytest.fixture
def room(client):
    return client.create_simulation(shape=(8, 6, 4), receivers=[{"name": "ear", "cell": (1, 2, 3)}])


class Stub(ThreadingHTTPServer):
    """Gives the responses that it is told to, for what a healthy daemon of this release never says."""

    def __init__(self, listening=True):
        super().__init__(("127.0.0.1", 0), StubHandler, bind_and_activate=False)
        self.server_bind()
        if listening:
            self.server_activate()
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.responses = []
        self.requests = []

    def respond(self, *pieces, status=200, headers=None, delay=0):
        pieces = [piece if isinstance(piece, bytes) else json.dumps(piece).encode() for piece in pieces]
        self.responses.append((status, headers or {}, pieces, delay))

    def hang_up(self):
        """Read a request, and close the connection without a word."""
        self.respond(status=None)

    def handle_error(self, request, client_address):
        """A client that has timed out is gone before its response."""


class StubHandler(BaseHTTPRequestHandler):
    def respond(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(SimpleNamespace(path=self.path, headers=self.headers, body=body))
        status, headers, pieces, delay = self.server.responses.pop(0)
        time.sleep(delay)
        if status is None:
            return
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        for piece in pieces:
            self.wfile.write(piece)
            time.sleep(0.002)

    do_GET = do_POST = do_PUT = do_DELETE = respond


@pytest.fixture
def stub():
    with Stub() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def stub_room(stub, room):
    """A handle whose requests go to the stub, and time out after a quarter of a second."""
    stub.respond(room.info().model_dump())
    with Client(stub.url, timeout=0.25) as client:
        yield client.simulation(room.id)
