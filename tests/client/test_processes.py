"""A client on both sides of a fork, and in a pickle."""

import asyncio
import gc
import hashlib
import multiprocessing
import os
import pickle
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest
import scipy.fft

from ringd.daemon.launcher import local_daemon
from ringd_client import Client, NotFound, ScipyBackend, TransportError
from tests.paths import importable
from tests.service.daemon.wire import TOKEN, certificate

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


@contextmanager
def forked(work, count=1):
    """Run `work` in children while the block runs, and require that each succeeds."""
    children = [multiprocessing.get_context("fork").Process(target=work) for _ in range(count)]
    for child in children:
        child.start()
    try:
        yield
        for child in children:
            child.join(30)
        assert [child.exitcode for child in children] == [0] * count
    finally:
        for child in children:
            child.kill()


def in_child(work):
    with forked(work):
        pass


def copy(value):
    return pickle.loads(pickle.dumps(value))


def check_digests(client, count=20):
    for number in range(count):
        message = f"{os.getpid()} {number}".encode()
        assert client.sha256([message]).hex() == [hashlib.sha256(message).hexdigest()]


def next_of(stream, kind):
    return next(event for event in stream if event.type == kind)


def test_parent_and_children_get_their_own_results(client):
    check_digests(client, 1)
    with forked(lambda: check_digests(client), 3):
        check_digests(client)


def test_a_child_does_not_wait_for_a_lock_that_was_held_at_the_fork(client):
    with client._transport._http._transport._pool._optional_thread_lock:
        in_child(lambda: (check_digests(client, 1), client.close()))


def test_no_two_processes_share_an_idempotency_key(room):
    room.run(1)
    with forked(lambda: room.run(1), 3):
        copy(room).run(1)
        room.run(1)
    assert room.info().step == 6


@pytest.mark.parametrize("reads", [False, True])
@pytest.mark.parametrize("live", [False, True])
def test_a_child_leaves_the_parents_stream_alone(client, room, live, reads):
    def child():
        room.run(3)
        assert not reads or next_of(stream, "completed").step == 3
        stream.close()
        client.close()
        gc.collect()

    with room.subscribe(receivers={}) if live else room.events() as stream:
        connection = stream._connection.peek()
        in_child(child)
        room.run(4)
        assert [next_of(stream, "completed").step for _ in range(2)] == [3, 7]
        assert stream._connection.peek() is connection


async def test_an_async_client_works_on_a_childs_own_loop(async_client):
    async def child():
        await room.run(2)
        await stream.aclose()
        await async_client.aclose()

    room = await async_client.create_simulation(shape=(4, 4, 4))
    async with await room.subscribe(changes=True) as stream, copy(async_client) as other:
        connection = stream._connection.peek()
        in_child(lambda: asyncio.run(child()))
        assert (await room.info()).step == (await (await other.simulation(room.id)).info()).step == 2
        assert (await anext(event async for event in stream if event.type == "completed")).step == 2
        assert stream._connection.peek() is connection


EXITING_CHILD = """
import os, sys
from ringd_client import Client

with Client(sys.argv[1]) as client, client.create_simulation(shape=(4, 4, 4)) as room, client.upload([1.0]) as buffer:
    with room.events() as events, room.subscribe(changes=True) as live:
        connections = [stream._connection.peek() for stream in (events, live)]
        if not os.fork():
            room.run(1)
            sys.exit()
        assert os.wait()[1] == 0
        assert room.run(1).step == 2 and buffer.read() == 1
        for stream, connection in zip((events, live), connections):
            assert any(event.type == "completed" and event.step == 2 for event in stream)
            assert stream._connection.peek() is connection
"""


@pytest.mark.slow
def test_a_child_that_exits_through_every_block_ends_nothing_of_the_parents_over_tls(tmp_path):
    cert, key = certificate(tmp_path)
    environment = os.environ | importable() | {"RINGD_CA_FILE": str(cert)}
    with local_daemon("--tls-cert", str(cert), "--tls-key", str(key)) as daemon:
        subprocess.run([sys.executable, "-c", EXITING_CHILD, daemon.url], env=environment, check=True, timeout=60)
        with copy(Client(daemon.url, ca_file=cert)) as client:
            assert client.simulations() == client.buffers() == []


def test_a_pickle_has_the_settings_of_the_original_and_not_of_the_environment(stub, monkeypatch):
    pickles = [pickle.dumps(Client(stub.url, token=token)) for token in (TOKEN, "")]
    monkeypatch.setenv("RINGD_TOKEN", "another")
    for pickled in pickles:
        stub.respond({"items": []})
        with pickle.loads(pickled) as client:
            client.devices()
    assert [request.headers["Authorization"] for request in stub.requests] == [f"Bearer {TOKEN}", None]


def test_closing_a_copy_leaves_the_original_open(client):
    with copy(client) as other:
        check_digests(other, 1)
    check_digests(client, 1)
    with pytest.raises(TransportError, match="closed"):
        other.info()


def test_handles_methods_and_the_scipy_backend_can_be_pickled(client, tidy):
    x = np.arange(4, dtype=np.float32)
    with client.upload(x, location="shared") as buffer:
        assert np.array_equal(buffer.array, x)
        copy(buffer).array[:] = 7
        assert buffer.read().tolist() == [7] * 4
        copy(copy(client.transform.into(buffer)).submit(x, 2)).wait()
        assert np.array_equal(buffer.array, 2 * x)
    with pytest.raises(NotFound):
        copy(buffer).read()
    assert np.allclose(copy(copy(client.fft).submit(x)).wait(), np.fft.fft(x))
    with scipy.fft.set_backend(copy(ScipyBackend(client)), only=True):
        assert np.allclose(scipy.fft.rfft(x), np.fft.rfft(x))
