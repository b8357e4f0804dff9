"""Tokens, Host and Origin, CORS and TLS."""

import json
import re
import socket
import ssl
import subprocess
import sys

import httpx
import pytest
from websockets.exceptions import InvalidStatus

from ringd.daemon.launcher import local_daemon
from ringd.daemon.server_process import environment
from ringd.errors import StartupError
from ringd.middleware.listener import listen
from ringd.settings import Settings
from ringd_client import Client
from tests.service.daemon.wire import (
    BEARER,
    ORIGIN,
    SUBPROTOCOLS,
    TOKEN,
    assert_unavailable,
    certificate,
    check_health,
    connect,
)
from tests.wire import Sim, Socket, assert_problem, ok


def rejection_of(opener, *arguments, **options):
    with pytest.raises(InvalidStatus) as rejected, opener(*arguments, **options):
        pass
    return rejected.value.response.status_code, json.loads(rejected.value.response.body)["code"]


def test_every_route_but_health_and_the_static_files_needs_the_token(stranger):
    paths = ok(stranger.get("/openapi.json"))["paths"]
    routes = [(method, re.sub(r"{\w+}", "x", path)) for path in paths for method in paths[path]]
    assert ("get", "/metrics") in routes and len(routes) > 30
    statuses = {route: stranger.request(*route).status_code for route in [*routes, ("get", "/no/such/route")]}
    assert {path for (_, path), status in statuses.items() if status != 401} - {"/"} == {
        "/health/live",
        "/health/ready",
    }
    assert stranger.get("/docs").status_code == 200
    assert stranger.post("/docs").status_code == 401


@pytest.mark.parametrize(
    "given",
    ["", "Bearer", f"Bearer {TOKEN[:-1]}", f"Bearer {TOKEN}x", f"Bearer {TOKEN.upper()}", f"Basic {TOKEN}", TOKEN],
)
def test_a_wrong_token_gets_401(stranger, given):
    response = stranger.get("/v1/info", headers={"Authorization": given})
    assert_problem(response, 401, "token")
    assert response.headers["WWW-Authenticate"] == "Bearer" and TOKEN[:6] not in response.text


def test_a_token_that_is_not_text_gets_401(stranger):
    assert_problem(stranger.get("/v1/info", headers={b"Authorization": b"Bearer \xff\xfe"}), 401)


@pytest.mark.parametrize("name", ["token", "access_token"])
def test_the_token_is_never_taken_from_the_query(stranger, owner, name):
    assert_problem(stranger.get("/v1/info", params={name: TOKEN}), 401)
    url = httpx.URL(f"ws://{owner.base_url.netloc.decode()}{Sim(owner, shape=[4, 4, 4]).path}/ws", params={name: TOKEN})
    assert rejection_of(Socket, str(url)) == (401, "unauthorized")


@pytest.mark.parametrize("scheme", ["Bearer", "bearer", "BEARER "])
def test_the_scheme_is_read_in_any_case(stranger, scheme):
    assert stranger.get("/v1/info", headers={"Authorization": f"{scheme} {TOKEN}"}).status_code == 200


@pytest.mark.parametrize("path", ["/static/../v1/info", "/static/%2e%2e/v1/info", "/health/live/../../v1/info"])
def test_a_public_path_leads_to_no_other(guarded, path):
    with socket.create_connection(("127.0.0.1", guarded.port)) as raw:
        raw.sendall(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        assert raw.recv(4096).split()[1] in (b"401", b"404")


def test_a_websocket_takes_the_token_in_a_header_or_a_subprotocol(owner):
    sim = Sim(owner, shape=[4, 4, 4])
    with sim.socket(additional_headers=BEARER) as plain:
        assert plain.first["type"] == "state"
    for offered in (SUBPROTOCOLS, SUBPROTOCOLS[::-1]):
        with sim.socket(subprotocols=offered) as browser:
            assert browser.first["type"] == "state" and browser.raw.subprotocol == "ringd"
    for offered in (None, ["ringd"], ["ringd", "bearer."], ["ringd", SUBPROTOCOLS[1][:-1]]):
        assert rejection_of(sim.socket, subprotocols=offered) == (401, "unauthorized")


def test_with_a_token_any_host_is_served_but_the_origin_is_still_checked(owner):
    assert owner.get("/v1/info", headers={"Host": "node.example"}).status_code == 200
    assert owner.get("/v1/info", headers={"Host": "node.example", "Origin": "https://node.example"}).status_code == 200
    for origin in ("https://elsewhere.example", f"{ORIGIN}.elsewhere.example", f"{ORIGIN}:444", "null"):
        assert_problem(owner.get("/v1/info", headers={"Origin": origin}), 403, origin)
        assert owner.get("/health/ready", headers={"Origin": origin}).status_code == 200
    sim = Sim(owner, shape=[4, 4, 4])
    assert rejection_of(sim.socket, subprotocols=SUBPROTOCOLS, origin="https://else.example") == (403, "wrong_origin")
    with sim.socket(subprotocols=SUBPROTOCOLS, origin=ORIGIN) as allowed:
        assert allowed.first["type"] == "state"


def test_without_a_token_a_websocket_for_another_host_is_rejected(daemon):
    with socket.create_connection(("127.0.0.1", daemon.port)) as raw:
        assert rejection_of(Socket, "ws://elsewhere.example/v1/simulations/any/ws", sock=raw) == (403, "wrong_host")


def test_an_allowed_page_passes_its_preflight_and_can_read_a_rejection(stranger):
    asks = {"Access-Control-Request-Method": "PUT", "Access-Control-Request-Headers": "authorization, idempotency-key"}
    preflight = stranger.options("/v1/simulations", headers={"Origin": ORIGIN, **asks})
    assert preflight.is_success and preflight.headers["Access-Control-Allow-Origin"] == ORIGIN
    assert "authorization" in preflight.headers["Access-Control-Allow-Headers"]
    rejection = stranger.get("/v1/info", headers={"Origin": ORIGIN})
    assert rejection.status_code == 401 and rejection.headers["Access-Control-Allow-Origin"] == ORIGIN
    assert "Ringd-Step" in rejection.headers["Access-Control-Expose-Headers"]
    other = stranger.options("/v1/simulations", headers={"Origin": "https://elsewhere.example", **asks})
    assert other.status_code == 403 and "Access-Control-Allow-Origin" not in other.headers


@pytest.mark.slow
def test_the_command_line_takes_the_token_from_a_flag_a_file_or_the_environment(guarded, tmp_path):
    def run(*arguments, **variables):
        command = sys.executable, "-m", "ringd", *arguments, "--url", guarded.url
        return subprocess.run(command, env=environment("RINGD_TOKEN") | variables, capture_output=True, text=True)

    (tmp_path / "token").write_text(TOKEN)
    assert run("devices", "--token", TOKEN).returncode == 0
    assert run("sim", "list", "--token-file", tmp_path / "token").returncode == 0
    assert run("sim", "list", RINGD_TOKEN=TOKEN).returncode == 0
    rejected = run("devices")
    assert rejected.returncode == 1 and "needs its token" in rejected.stderr


@pytest.mark.slow
def test_tls_covers_requests_websockets_and_the_time_between_servers(tmp_path):
    cert, key = certificate(tmp_path)
    trust = ssl.create_default_context(cafile=cert)
    with local_daemon("--tls-cert", str(cert), "--tls-key", str(key)) as daemon, connect(daemon, verify=trust) as http:
        assert daemon.url.startswith("https://")
        with Client(daemon.url, ca_file=cert) as client:
            assert client.devices()
        path = Sim(http, shape=[4, 4, 4]).path
        with Socket(f"wss://127.0.0.1:{daemon.port}{path}/ws", ssl=trust) as socket:
            assert socket.first["type"] == "state"
        with pytest.raises(httpx.TransportError):
            http.get(f"http://127.0.0.1:{daemon.port}/health/live")
        assert check_health(daemon, RINGD_TLS_CERT=str(cert)).returncode == 0

        daemon.kill_server()
        assert_unavailable(http.get("/health/ready"), "restarting")
        unhealthy = check_health(daemon, RINGD_TLS_CERT=str(cert))
        assert unhealthy.returncode == 1 and "signal 9" in unhealthy.stdout


def test_a_certificate_that_cannot_be_used_is_rejected_by_name(tmp_path):
    cert, key = certificate(tmp_path)
    for files in ((key, cert), (tmp_path / "missing.pem", key)):
        with pytest.raises(StartupError, match=f"--tls-cert {files[0]}"):
            listen(Settings(port=0, tls_cert=files[0], tls_key=files[1]))
