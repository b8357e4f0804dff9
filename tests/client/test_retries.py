"""What the clients send again, against a stub that fails as it is told to."""

import asyncio
import inspect
import json
import socket
import threading
import time
from email.utils import formatdate

import numpy as np
import pytest

from ringd_client import (
    APIError,
    AsyncClient,
    Client,
    InvalidRequest,
    NotFound,
    Timeout,
    TransportError,
    Unavailable,
    _retries,
)
from tests.client.conftest import Stub
from tests.wire import npy

ACK = {"type": "ack", "command_id": 1, "step": 0, "steps_remaining": 0}
BUFFER = {"id": "b", "shape": [1], "dtype": "float32", "location": "device", "device": "0", "bytes": 4}
ONE = np.ones(1, np.float32)


def completed(command_id):
    return ACK | {"type": "completed", "command_id": command_id, "energy": 0, "sum_squares": 0}


def reject(stub, status, code, retry_after=0):
    problem = {"title": "", "status": status, "code": code, "detail": code}
    stub.respond(problem, status=status, headers={"Retry-After": retry_after})


def frames(*events):
    return "".join(f"data: {json.dumps(event)}\n\n" for event in events).encode()


def keys(stub):
    return [request.headers["Idempotency-Key"] for request in stub.requests]


async def done(result):
    return await result if inspect.isawaitable(result) else result


async def drained(room):
    events = await done(room.events())
    return [event async for event in events] if hasattr(events, "aclose") else list(events)


@pytest.fixture(scope="module")
def info(daemon):
    with Client(daemon.url) as client, client.create_simulation(shape=(2, 2, 2)) as room:
        return room.info().model_dump()


@pytest.fixture(params=[Client, AsyncClient])
async def connect(request):
    clients = []

    def connect(url, **options):
        clients.append(request.param(url, **options))
        return clients[-1]

    yield connect
    for client in clients:
        await done(client.aclose() if isinstance(client, AsyncClient) else client.close())


@pytest.fixture
def handle(connect, stub, info):
    async def handle(**options):
        stub.respond(info)
        room = await done(connect(stub.url, **options).simulation(info["id"]))
        stub.requests.clear()
        return room

    return handle


@pytest.mark.slow
async def test_every_attempt_at_a_command_has_the_same_key_and_body(stub, handle):
    room = await handle()
    stub.hang_up()
    reject(stub, 503, "restarting")
    stub.respond(b"Bad Gateway", status=502)
    stub.respond(b"{", headers={"Content-Length": 100})
    reject(stub, 429, "queue_full")
    stub.respond(ACK)
    assert (await done(room.inject(1, cell=(0, 0, 0)))).command_id == 1
    assert len(stub.requests) == 6
    assert len({(key, request.body) for key, request in zip(keys(stub), stub.requests, strict=True)}) == 1
    assert keys(stub)[0]


async def test_each_create_and_command_has_a_key_of_its_own(stub, connect, info):
    client = connect(stub.url)
    for response in (info, ACK, ACK, BUFFER):
        stub.respond(response)
    room = await done(client.create_simulation(shape=(2, 2, 2)))
    await done(room.pause())
    await done(room.pause())
    await done(client.create_buffer(1, "float32"))
    assert len(set(filter(None, keys(stub)))) == 4


@pytest.mark.slow
@pytest.mark.parametrize("form", [lambda: 1, lambda: formatdate(time.time() + 2, usegmt=True)], ids=["seconds", "date"])
async def test_no_attempt_comes_before_retry_after(stub, handle, form):
    room, began = await handle(), time.monotonic()
    reject(stub, 503, "starting", form())
    stub.respond(ACK)
    await done(room.pause())
    assert time.monotonic() - began >= 1


@pytest.mark.parametrize(
    ("status", "code", "retry_after"),
    [(429, "too_many", 0), (503, "starting", 3600), (409, "wrong_state", 0), (500, "internal", 0), (507, "full", 0)],
)
async def test_what_waiting_would_not_fix_is_raised_at_once(stub, handle, status, code, retry_after):
    room = await handle()
    reject(stub, status, code, retry_after)
    with pytest.raises(APIError, match=code):
        await done(room.pause())
    assert len(stub.requests) == 1


async def test_a_proxys_bare_503_is_waited_out_in_an_outage_or_if_asked(stub, handle):
    usual, patient = await handle(), await handle(retry_for=60)
    stub.respond(status=503)
    with pytest.raises(Unavailable):
        await done(usual.pause())
    for room, statuses in (usual, [502, 503]), (patient, [503]):
        for status in statuses:
            stub.respond(status=status)
        stub.respond(ACK)
        assert (await done(room.pause())).type == "ack"


async def test_retry_for_0_sends_once(stub, handle):
    room = await handle(retry_for=0)
    reject(stub, 503, "starting")
    with pytest.raises(Unavailable):
        await done(room.pause())
    assert len(stub.requests) == 1


async def test_a_timeout_is_not_tried_again(stub, handle):
    room = await handle(timeout=0.5, retry_for=60)
    stub.respond(ACK, delay=2)
    with pytest.raises(Timeout):
        await done(room.pause())
    assert len(stub.requests) == 1


async def test_health_tells_of_the_present(stub, connect):
    reject(stub, 503, "starting")
    with pytest.raises(Unavailable):
        await done(connect(stub.url).health())
    assert len(stub.requests) == 1


async def test_a_command_that_may_have_been_done_is_never_reported_as_rejected(stub, handle):
    room = await handle()
    stub.hang_up()
    reject(stub, 503, "starting", 3600)
    with pytest.raises(TransportError, match="broke") as caught:
        await done(room.pause())
    assert "starting" in caught.value.__notes__[0]


async def test_a_delete_whose_response_was_lost_succeeds(stub, handle):
    room = await handle()
    stub.hang_up()
    reject(stub, 404, "not_found")
    await done(room.delete())
    reject(stub, 503, "starting")
    reject(stub, 404, "not_found")
    with pytest.raises(NotFound):
        await done(room.delete())


async def test_a_large_batch_is_sent_whole_each_time(stub, connect):
    array = np.arange(1 << 19, dtype=np.float32)
    stub.hang_up()
    stub.respond(npy(ONE), headers={"Ringd-Kernel": "stub"})
    await done(connect(stub.url).transform(array))
    assert [request.body for request in stub.requests] == [npy(array)] * 2


async def test_a_batch_that_may_have_written_its_buffer_is_not_repeated(stub, connect):
    client = connect(stub.url)
    stub.respond(BUFFER)
    buffer = await done(client.buffer("b"))
    reject(stub, 429, "queue_full")
    stub.hang_up()
    with pytest.raises(TransportError):
        await done(client.transform.into(buffer)(buffer, 2))
    assert len(stub.requests) == 3


@pytest.mark.slow
async def test_a_wait_that_was_being_served_starts_its_patience_afresh(stub, handle, monkeypatch):
    monkeypatch.setattr(_retries, "_SERVED", 0.1)
    room = await handle(retry_for=0.2)
    for _ in range(3):
        stub.respond(b"Gateway Timeout", status=504, delay=0.3)
    stub.respond(completed(7))
    assert (await done(room.run(1))).command_id == 7


async def test_a_daemon_that_has_never_responded_is_waited_for_only_if_asked(connect, caplog):
    with Stub(listening=False) as late:
        with caplog.at_level("INFO", "ringd_client"), pytest.raises(TransportError, match="cannot reach"):
            await done(connect(late.url).devices())
        assert not caplog.records
        late.respond({"items": []})
        threading.Timer(0.2, lambda: (late.server_activate(), late.handle_request())).start()
        assert await done(connect(late.url, retry_for=60).devices()) == []


async def test_a_daemon_that_was_given_up_on_is_not_waited_for_again(stub, handle, caplog):
    room = await handle(timeout=1)
    stub.shutdown()
    stub.socket.shutdown(socket.SHUT_RDWR)
    with caplog.at_level("INFO", "ringd_client"):
        for attempted_again in (True, False):
            caplog.clear()
            with pytest.raises(TransportError, match="cannot reach"):
                await done(room.info())
            assert bool(caplog.records) == attempted_again


async def test_a_pause_can_be_cancelled(stub):
    reject(stub, 503, "starting", 30)
    async with AsyncClient(stub.url) as client:
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(client.info(), 0.3)


@pytest.mark.parametrize("seconds", [-1, float("nan"), "5"])
def test_a_bad_retry_for_is_rejected(seconds):
    with pytest.raises(InvalidRequest, match="retry_for"):
        Client(retry_for=seconds)


async def test_a_stream_goes_on_after_the_last_run_that_it_saw_end(stub, handle, info):
    room, state = await handle(), info | {"type": "state", "last_run": 3}
    stopping = {"type": "error", "code": "stopping", "detail": "the daemon is stopping"}
    stub.respond(frames(state), b'data: {"type": "comp', headers={"Content-Length": 10_000})
    stub.respond(frames(state | {"last_run": 5}, completed(4), stopping))
    reject(stub, 503, "starting")
    stub.respond(frames(state | {"last_run": 5}, completed(5)))
    events = await drained(room)
    assert [getattr(event, "command_id", event.type) for event in events] == ["state", "state", 4, "state", 5]
    assert [request.path.partition("?")[2] for request in stub.requests] == ["", "after=3", "after=4", "after=4"]


async def test_a_stream_ends_if_its_simulation_was_deleted_meanwhile(stub, handle, info):
    room = await handle()
    stub.respond(frames(info | {"type": "state"}), headers={"Content-Length": 10_000})
    reject(stub, 404, "not_found")
    assert [event.type for event in await drained(room)] == ["state"]


async def test_a_reader_that_was_cut_off_for_lagging_is_told(stub, handle, info):
    room = await handle()
    stub.respond(frames(info | {"type": "state"}, {"type": "error", "code": "too_slow", "detail": "far behind"}))
    with pytest.raises(TransportError, match="far behind"):
        await drained(room)
    assert len(stub.requests) == 1
