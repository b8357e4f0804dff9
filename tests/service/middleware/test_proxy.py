"""`--root-path`, and the configuration that we ship in a real nginx."""

import hashlib
import io
import json
import re
import shutil
import socket
import ssl
import subprocess

import httpx
import numpy as np
import pytest

from ringd_client import Client
from tests.service.daemon.wire import BEARER, DOCKER, SUBPROTOCOLS, TOKEN, certificate
from tests.wire import NPY, Sim, Socket, assert_problem, npy, ok, wait_for

pytestmark = pytest.mark.slow

NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
AROUND = """
daemon off; master_process off; pid nginx.pid; events {}
http {
    access_log off;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
    include ringd.conf;
}
"""


def accepts(port):
    with socket.socket() as probe:
        return not probe.connect_ex(("127.0.0.1", port))


@pytest.fixture(scope="module")
def nginx(guarded, tmp_path_factory):
    """Its URL for the daemon, and its certificate."""
    if not NGINX:
        pytest.skip("nginx is not installed")
    directory = tmp_path_factory.mktemp("nginx")
    cert, _ = certificate(directory)
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    shipped = (DOCKER / "nginx.conf").read_text()
    for theirs, ours in (":8470", f":{guarded.port}"), ("listen 443", f"listen 127.0.0.1:{port}"), ("/etc/ringd/", ""):
        assert theirs in shipped
        shipped = shipped.replace(theirs, ours)
    (directory / "ringd.conf").write_text(shipped)
    (directory / "nginx.conf").write_text(AROUND)
    with subprocess.Popen([NGINX, "-p", directory, "-c", directory / "nginx.conf", "-e", "stderr"]) as process:
        try:
            wait_for(lambda: process.poll() is not None or accepts(port))
            assert process.poll() is None
            yield f"https://127.0.0.1:{port}/ringd", cert
        finally:
            process.terminate()


@pytest.fixture
def trust(nginx):
    return ssl.create_default_context(cafile=nginx[1])


@pytest.fixture
def proxied(nginx, trust, owner):
    with httpx.Client(base_url=nginx[0], headers=BEARER, verify=trust, trust_env=False, timeout=60) as http:
        yield http


@pytest.mark.parametrize("prefix", ["", "/ringd"])
def test_a_proxy_may_strip_the_root_path_or_keep_it(owner, stranger, prefix):
    created = owner.post(f"{prefix}/v1/hash/sha256", json={"messages": []}, headers={"Prefer": "respond-async"})
    assert created.headers["Location"] == f"/ringd/v1/jobs/{ok(created, 202)['id']}"
    assert stranger.get(f"{prefix}/health/ready").status_code == 200
    assert_problem(stranger.get(f"{prefix}/v1/info"), 401)
    docs = stranger.get(f"{prefix}/docs")
    script = docs.url.join(re.search(r'src="(.+?)"', docs.text)[1])
    assert script.path.startswith(f"{prefix}/static/") and stranger.get(script).status_code == 200
    assert ok(stranger.get(f"{prefix}/openapi.json"))["servers"] == [{"url": "/ringd"}]


def test_the_bare_root_path_leads_to_the_page(stranger):
    assert stranger.get("/ringd").headers["Location"] == "/ringd/"


def test_events_come_through_nginx_as_they_happen(proxied):
    sim = Sim(proxied, shape=[4, 4, 4])
    with proxied.stream("GET", f"{sim.path}/events") as stream:
        events = (json.loads(line[5:]) for line in stream.iter_lines() if line.startswith("data:"))
        assert next(events)["state"] == "idle"
        sim.do("run", steps=7)
        assert next(event for event in events if event["type"] == "completed")["step"] == 7


def test_a_pages_websocket_comes_through_nginx(nginx, trust, proxied):
    url, origin = f"wss{nginx[0][5:]}{Sim(proxied, shape=[4, 4, 4]).path}/ws", nginx[0].removesuffix("/ringd")
    with Socket(url, ssl=trust, origin=origin, subprotocols=SUBPROTOCOLS) as page:
        page.send("run", steps=7)
        assert page.until("completed")[-1]["step"] == 7 and page.raw.subprotocol == "ringd"


def test_a_large_body_and_its_rejection_come_through_nginx(proxied):
    rows = np.random.default_rng(0).integers(256, size=(3, 4 << 20), dtype=np.uint8)
    response = proxied.post("/v1/hash/sha256", content=npy(rows), headers=NPY)
    assert np.load(io.BytesIO(response.content)).tobytes() == b"".join(hashlib.sha256(row).digest() for row in rows)
    assert_problem(proxied.post("/v1/hash/sha256", content=npy(rows), headers={**NPY, "Authorization": ""}), 401)


def test_the_python_client_works_through_nginx(nginx, owner):
    with Client(nginx[0], token=TOKEN, ca_file=nginx[1]) as client, client.create_simulation(shape=(4, 4, 4)) as room:
        assert room.run(5).step == 5
        with room.events() as events:
            assert next(iter(events)).type == "state"


def test_a_body_comes_through_nginx_with_an_offer_of_h2c(proxied):
    offer = {"Connection": "Upgrade", "Upgrade": "h2c"}
    response = proxied.post("/v1/hash/sha256", json={"messages": ["00"]}, headers=offer)
    assert ok(response)["digests"] == [hashlib.sha256(b"\0").hexdigest()]
