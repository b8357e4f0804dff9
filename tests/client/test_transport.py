import os
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

from ringd_client import AsyncClient, Client, NotFound
from ringd_client._call import Body
from tests.paths import importable


def test_importing_the_client_loads_nothing_of_the_daemon():
    script = "import sys, ringd_client; print(*sys.modules)"
    environment = os.environ | importable()
    loaded = set(subprocess.check_output([sys.executable, "-c", script], env=environment, text=True).split())
    assert "ringd_client" in loaded
    assert not loaded & {"cupy", "numba", "fastapi", "scipy", "ringd", "ringd_kernels"}


def test_the_url_defaults_to_the_environment_and_then_to_loopback(monkeypatch):
    monkeypatch.setenv("RINGD_URL", "localhost:1234/")
    assert Client().url == "http://localhost:1234"
    monkeypatch.delenv("RINGD_URL")
    assert Client().url == "http://127.0.0.1:8470"


def test_a_url_may_have_a_path(stub):
    stub.respond({"items": []})
    with Client(f"{stub.url}/behind/a/proxy/") as client:
        client.devices()
    assert stub.requests[0].path == "/behind/a/proxy/v1/devices"


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
async def test_loopback_never_goes_through_a_proxy(daemon, stub, monkeypatch, host):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", stub.url)
    url = daemon.url.replace("127.0.0.1", host)
    with Client(url) as client:
        client.info()
    async with AsyncClient(url) as client:
        await client.info()
    assert stub.requests == []


@pytest.mark.parametrize(("id", "quoted"), [("..", "%2E%2E"), ("a/b?c#d", "a%2Fb%3Fc%23d"), ("é %", "%C3%A9%20%25")])
def test_an_id_stays_one_segment_of_the_path(stub, id, quoted):
    stub.respond(status=404)
    with Client(stub.url) as client, pytest.raises(NotFound):
        client.simulation(id)
    assert stub.requests[0].path == f"/v1/simulations/{quoted}"


def test_a_wait_outlasts_the_timeout(stub, stub_room):
    done = {
        "type": "completed",
        "command_id": 1,
        "step": 5,
        "steps_remaining": 0,
        "energy": 0,
        "sum_squares": 0,
    }
    stub.respond(done, delay=0.5)
    assert stub_room.run(5).step == 5


def test_an_array_is_cut_into_views_of_a_mebibyte():
    array = np.zeros((3, 1 << 18), np.float32)
    _, *pieces = Body.arrays(array).pieces()
    assert [len(piece) for piece in pieces] == [1 << 20] * 3
    assert all(np.shares_memory(piece, array) for piece in pieces)


def test_an_upload_is_never_copied_whole(client):
    room = client.create_simulation(shape=(200, 200, 200))
    field = np.ones(room.shape, np.float32)
    tracemalloc.start()
    try:
        room.set_field(field)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < field.nbytes / 4
