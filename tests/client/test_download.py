"""Large responses, which are read from the socket and not through httpx."""

import gzip

import numpy as np
import pytest

from ringd_client import TransportError
from tests.wire import npy

FIELD = np.arange(3_000_000, dtype=np.float32).reshape(300, 100, 100)


@pytest.fixture
def body():
    return npy(FIELD)


def headers(length, **more):
    return {"Content-Length": length, "Ringd-Step": 0, **more}


@pytest.mark.parametrize("first", [0, 1, 100_000])
def test_a_large_response_arrives_whole_wherever_it_is_cut(stub, stub_room, body, first):
    stub.respond(body[:first], body[first:], headers=headers(len(body)))
    np.testing.assert_array_equal(stub_room.field(), FIELD)


def test_a_large_response_that_a_proxy_encoded_is_decoded(stub, stub_room, body):
    stored = gzip.compress(body, compresslevel=0)
    stub.respond(stored, headers=headers(len(stored), **{"Content-Encoding": "gzip"}))
    np.testing.assert_array_equal(stub_room.field(), FIELD)


def test_a_large_response_that_breaks_off_is_an_error(stub, stub_room, body):
    stub.respond(body[:-5], headers=headers(len(body)))
    with pytest.raises(TransportError, match="5 bytes short"):
        stub_room.field()
