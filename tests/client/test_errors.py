import pickle
import socket

import numpy as np
import pytest

from ringd_client import (
    APIError,
    AsyncClient,
    Client,
    InvalidRequest,
    NotFound,
    ProtocolError,
    Timeout,
    TooLarge,
    TransportError,
    Unavailable,
)


@pytest.fixture
def deaf_url():
    """A port of our own, on which nothing listens."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{bound.getsockname()[1]}"


def test_a_rejection_carries_the_daemons_problem(client, http):
    problem = http.get("/v1/simulations/missing").json()
    with pytest.raises(NotFound) as caught:
        client.simulation("missing")
    assert (caught.value.status, caught.value.code, str(caught.value)) == (
        404,
        problem["code"],
        problem["detail"],
    )


def test_what_the_daemon_finds_invalid_is_an_invalid_request(room):
    with pytest.raises(InvalidRequest, match="99"):
        room.inject(1, cell=(99, 0, 0))


def test_a_grid_that_can_never_fit_is_too_large(client):
    with pytest.raises(TooLarge):
        client.create_simulation(shape=(50_000, 50_000, 50_000))


@pytest.mark.parametrize(
    ("misuse", "words"),
    [
        (lambda room: room.run(0), "steps"),
        (lambda room: room.run(1.5), "1.5"),
        (lambda room: room.inject(np.nan, cell=(0, 0, 0)), "amplitude"),
        (lambda room: room.inject(1), "cell or position"),
        (lambda room: room.inject(object(), cell=(0, 0, 0)), "amplitude"),
        (lambda room: room.send({"type": "ping", "novel": 1}), "novel"),
        (lambda room: room.set_field([None]), "numbers"),
        (lambda room: room.set_field([[1], [1, 2]]), "array"),
    ],
)
def test_bad_arguments_are_rejected_before_anything_is_sent(stub, stub_room, misuse, words):
    stub.requests.clear()
    with pytest.raises(InvalidRequest, match=words):
        misuse(stub_room)
    assert stub.requests == []


@pytest.mark.parametrize(
    ("fields", "path"),
    [
        ({"walls": {"x0": {"absorption": 7}}}, "walls.x0.absorption"),
        ({"receivers": [{"cell": (0, 0, 0)}]}, "receivers.0.name"),
        ({"self": 1}, "self"),
    ],
)
def test_a_bad_field_is_named_by_its_path(client, fields, path):
    with pytest.raises(InvalidRequest, match=f"^{path}: "):
        client.create_simulation(shape=(1, 1, 1), **fields)


@pytest.mark.parametrize("url", ["ftp://127.0.0.1", "http://", "127.0.0.1:port", "127.0.0.1:65536", "[::1"])
def test_a_bad_url_is_an_invalid_request(url):
    with pytest.raises(InvalidRequest, match="url"):
        Client(url)


def test_an_unreachable_daemon_is_named(deaf_url):
    with Client(deaf_url) as client, pytest.raises(TransportError, match=deaf_url):
        client.info()


async def test_an_unreachable_daemon_is_named_by_the_async_client(deaf_url):
    async with AsyncClient(deaf_url) as client:
        with pytest.raises(TransportError, match=deaf_url):
            await client.info()


def test_a_closed_client_says_so(client):
    client.close()
    with pytest.raises(TransportError, match="closed"):
        client.info()


def test_a_silent_daemon_times_out(stub, stub_room):
    stub.respond({}, delay=1)
    with pytest.raises(Timeout):
        stub_room.ping()


def test_a_proxys_error_page_is_understood_by_its_status(stub, stub_room):
    stub.respond(b"<html>", status=503, headers={"Retry-After": 2})
    with pytest.raises(Unavailable, match="503") as caught:
        stub_room.ping()
    assert caught.value.retry_after == 2


@pytest.mark.parametrize("method", ["info", "field", "snapshot"])
def test_a_response_that_is_not_ringds_is_a_protocol_error(stub, stub_room, method):
    stub.respond(b"<html></html>")
    with pytest.raises(ProtocolError):
        getattr(stub_room, method)()


def test_a_failed_clean_up_does_not_hide_the_first_error(stub, stub_room):
    stub.respond(status=500)
    with pytest.raises(KeyError), stub_room:
        raise KeyError


def test_an_error_survives_pickling():
    error = pickle.loads(pickle.dumps(APIError("full", 507, "storage_full")))
    assert (str(error), error.status, error.code) == ("full", 507, "storage_full")
