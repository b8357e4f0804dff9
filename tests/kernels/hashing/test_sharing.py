"""Batches beside one another, and beside a simulation."""

import asyncio
import socket
import time
from types import SimpleNamespace
from urllib.parse import urlsplit

import httpx
import numpy as np
import psutil
import pytest

from ringd.api import routing
from ringd.api.codecs import npy as npy_codec
from ringd.batches.executor import Batches, MemoryReservation
from ringd.daemon.launcher import local_daemon
from ringd.errors import Malformed
from ringd.limits import Limits
from ringd_client import AsyncClient, Client
from ringd_kernels.util import host
from tests.kernels.hashing import reference
from tests.kernels.hashing.reference import h, random_bytes, rows
from tests.kernels.hashing.wire import npy


def request_with(chunks, **limits):
    app = SimpleNamespace(state=SimpleNamespace(server=SimpleNamespace(limits=Limits(**limits))))
    return SimpleNamespace(stream=chunks, headers={}, app=app)


def started(client):
    room = client.create_simulation(shape=(48, 40, 32))
    room.inject(1, cell=(5, 6, 7))
    return room


@pytest.mark.slow
def test_first_use_beside_a_running_simulation_changes_neither(tmp_path):
    nodes, leaves = random_bytes(2000, 65), random_bytes(300_000, 32)
    digests, root = [h(row) for row in rows(nodes)], reference.root("qmdb", rows(leaves))
    with local_daemon("--data-dir", str(tmp_path)) as daemon, Client(daemon.url) as client:
        room = started(client)
        room.submit(10**9)
        assert rows(client.hash_nodes(nodes).array) == rows(client.sha256(nodes).array) == digests
        assert client.merkle("qmdb", leaves).root == root
        steps, alone = room.cancel().step, started(client)
        alone.run(steps)
        assert np.any(room.field())
        np.testing.assert_array_equal(room.field(), alone.field())


@pytest.mark.gpu
def test_a_small_batch_leaves_the_actor_resident(client):
    nodes, room = random_bytes(1000, 65), started(client)
    client.hash_nodes(nodes, kernel="nodes_aos")  # its first use parks the actor
    room.submit(10**9)
    launches = room.info().stats.launches
    results = [client.hash_nodes(nodes, kernel="nodes_aos") for _ in range(20)]
    assert room.info().stats.launches == launches
    assert all(rows(result.array) == [h(row) for row in rows(nodes)] for result in results)


async def test_concurrent_batches_get_their_own_results(daemon):
    batches = [random_bytes(count, 65) for count in (60_000, *range(500, 3000, 200), 70_000)]
    async with AsyncClient(daemon.url) as client:
        results = await asyncio.gather(*map(client.hash_nodes, batches))
    for nodes, result in zip(batches, results, strict=True):
        assert rows(result.array) == [h(row) for row in rows(nodes)]


def test_an_upload_that_stalls_and_vanishes_holds_up_nobody(daemon, client):
    address = urlsplit(daemon.url)
    head = f"Host: {address.netloc}\r\nContent-Type: application/octet-stream\r\nContent-Length: {65 * 10**6}"
    nodes = random_bytes(1000, 65)
    with socket.create_connection((address.hostname, address.port)) as stalled:
        stalled.sendall(f"POST /v1/hash/nodes HTTP/1.1\r\n{head}\r\n\r\n".encode() + bytes(10**7))
        meanwhile = client.hash_nodes(nodes)
    assert rows(meanwhile.array) == rows(client.hash_nodes(nodes).array) == [h(row) for row in rows(nodes)]


@pytest.mark.slow
def test_work_stops_when_its_client_has_gone(daemon, http):
    with pytest.raises(httpx.ReadTimeout):
        http.post("/v1/hash/sha256?kernel=host", **npy(random_bytes(30_000_000, 0)), timeout=0.5)
    time.sleep(1)
    assert psutil.Process(daemon.server_pid).cpu_percent(0.5) < 20


@pytest.mark.parametrize(
    "wait",
    [
        lambda reader: reader.read_into(memoryview(bytearray(1))),
        lambda reader: reader.read_up_to(1),
        lambda reader: reader.require_end(),
    ],
)
@pytest.mark.slow
async def test_a_body_may_be_slow_but_is_rejected_once_it_stalls(wait):
    async def chunks():
        for _ in range(8):
            await asyncio.sleep(0.1)
            yield b"x"
        await asyncio.Event().wait()

    reader = npy_codec.NpyReader(request_with(chunks, stall_seconds=0.5))
    await reader.read_into(memoryview(bytearray(8)))
    with pytest.raises(Malformed, match="nothing more of the body"):
        await wait(reader)


async def test_a_json_body_that_stalls_is_rejected_too():
    async def chunks():
        yield b"{"
        await asyncio.Event().wait()

    reservation = MemoryReservation(Batches(Limits(), host.memory_budget()))
    with pytest.raises(Malformed, match="nothing more of the body"):
        await asyncio.wait_for(routing.read_json(request_with(chunks, stall_seconds=0.05), reservation), 10)


@pytest.mark.slow
async def test_a_long_batch_gets_503_and_lets_the_daemon_stop(tmp_path):
    with local_daemon("--backend", "cpu", "--data-dir", str(tmp_path)) as daemon:
        async with httpx.AsyncClient(base_url=daemon.url, trust_env=False, timeout=60) as http:
            asyncio.get_running_loop().call_later(1, daemon.process.terminate)
            response = await http.post("/v1/hash/sha256", **npy(random_bytes(50_000_000, 0)))
        assert (response.status_code, daemon.process.wait(10)) == (503, 0)
