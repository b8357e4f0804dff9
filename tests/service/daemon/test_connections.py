"""A crowd of connections costs nobody else a request or a simulation."""

import io
import os
import signal
import socket
import ssl
from contextlib import ExitStack, contextmanager, suppress
from unittest import mock

import httpx
import psutil
import pytest

from ringd.daemon.launcher import local_daemon
from tests.daemons import own_daemon
from tests.paths import importable
from tests.service.daemon import few_files
from tests.service.daemon.wire import BEARER, TOKEN, assert_unavailable, certificate, connect, until_status
from tests.service.store.scripts import upload_rooms
from tests.wire import FOR_EVER, Sim, assert_problem, ok, wait_for

pytestmark = [pytest.mark.slow, pytest.mark.timeout(300)]

CROWD = 400
OPENINGS = {
    "silent": b"",
    "half a request": b"GET /v1/info HTTP/1.1\r\nHo",
    "kept after a 401": b"GET /v1/info HTTP/1.1\r\nHost: localhost\r\n\r\n",
    "kept after a probe": b"GET /health/live HTTP/1.1\r\nHost: localhost\r\n\r\n",
    "half a body": b"POST /v1/meshes HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n1",
    "kept with the token": f"GET /v1/info HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {TOKEN}\r\n\r\n".encode(),
}


@contextmanager
def crowd(daemon, opening=b"", count=CROWD):
    with ExitStack() as stack:
        for _ in range(count):
            connection = stack.enter_context(socket.create_connection(("127.0.0.1", daemon.port), 30))
            with suppress(ConnectionError):
                connection.sendall(opening)
        yield


@pytest.fixture(scope="module")
def cramped():
    log = io.StringIO()
    with ExitStack() as stack:
        with mock.patch.dict(os.environ, importable()):
            daemon = stack.enter_context(local_daemon("--token", TOKEN, log=log, module=few_files.__name__))
        daemon.log = log.getvalue
        yield daemon
    assert "Traceback" not in log.getvalue() and "Too many open files" not in log.getvalue(), log.getvalue()


@pytest.mark.parametrize("kind", OPENINGS)
def test_work_goes_on_in_a_crowd_that_outnumbers_the_open_files(cramped, kind):
    server = psutil.Process(cramped.server_pid)
    with connect(cramped, headers=BEARER) as http:
        sim = Sim(http, shape=[8, 8, 8])
        sim.do("run", steps=FOR_EVER, speed=0.01)
        with http.stream("GET", f"{sim.path}/events") as stream, crowd(cramped, OPENINGS[kind]):
            assert http.get("/health/ready").status_code == 200
            assert server.num_fds() <= few_files.OPEN_FILES - 48
            assert upload_rooms(http)["triangles"]
            assert sim.info()["state"] == "running"
            sim.delete()
            assert '"reason":"deleted"' in stream.read().decode()
    assert cramped.server_pid == server.pid


def test_simulations_and_buffers_leave_the_reserve_too(cramped):
    with connect(cramped, headers=BEARER) as http:
        limits = ok(http.get("/v1/info"))["limits"]
        assert f"only {limits['connections']} connections, {limits['simulations']} simulations" in cramped.log()
        sims = [Sim(http, shape=[4, 4, 4]) for _ in range(limits["simulations"])]
        assert_problem(http.post("/v1/simulations", json={"shape": [4, 4, 4]}), 429)
        for _ in range(limits["buffers"]):
            ok(http.post("/v1/buffers", json={"shape": [8], "dtype": "uint8", "location": "shared"}), 201)
        with crowd(cramped):
            assert upload_rooms(http)["triangles"]
            for sim in sims:
                assert sim.run(3)["step"] == 3
                sim.delete()


def test_the_supervisor_restarts_a_server_in_a_crowd(cramped):
    with connect(cramped) as http:
        cramped.kill_server()
        until_status(http, "/health/ready", 503)
        server = wait_for(psutil.Process(cramped.process.pid).children)[0]
        server.send_signal(signal.SIGSTOP)
        with crowd(cramped):
            assert http.get("/health/live").status_code == 200
            offer = {"Connection": "Upgrade", "Upgrade": "h2c"}
            assert_unavailable(http.post("/v1/hash/sha256", json={}, headers=BEARER | offer), "restarting")
            assert psutil.Process(cramped.process.pid).num_fds() <= few_files.OPEN_FILES - 48
            cramped.kill_server()
            until_status(http, "/health/ready", 200)


def test_when_all_are_in_use_a_probe_is_served_and_the_rest_are_told_to_retry():
    with own_daemon("--max-connections", "3") as (_, http):
        sim = Sim(http, shape=[4, 4, 4])
        with sim.socket() as first, sim.socket(), http.stream("GET", f"{sim.path}/events"):
            assert_unavailable(http.get("/v1/info"), "too_many_connections", "--max-connections")
            assert http.get("/health/ready").status_code == 200
            first.send("run", steps=5)
            assert first.until("completed")[-1]["step"] == 5
        until_status(http, "/v1/info", 200)


def test_connections_that_never_begin_their_tls_handshake_count(tmp_path):
    cert, key = certificate(tmp_path)
    with local_daemon("--max-connections", "40", "--tls-cert", str(cert), "--tls-key", str(key)) as daemon:
        server = psutil.Process(daemon.server_pid)
        before, trust = server.num_fds(), ssl.create_default_context(cafile=cert)
        with crowd(daemon, count=200), crowd(daemon, b"not TLS\r\n\r\n", 100):
            assert httpx.get(f"{daemon.url}/v1/info", verify=trust, trust_env=False, timeout=30).status_code == 200
            assert server.num_fds() <= before + 50
        wait_for(lambda: [each.status for each in server.net_connections()] == ["LISTEN"])
        assert server.num_fds() <= before + 1  # libuv opens one with its first connection
