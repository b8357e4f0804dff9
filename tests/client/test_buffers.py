import os

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from ringd_client import Client, Conflict, InvalidRequest, NotFound, NotMappable, Unavailable

pytestmark = pytest.mark.usefixtures("tidy")
everywhere = pytest.mark.parametrize("location", ["device", "shared"])

TABLE = np.arange(12, dtype=np.float32).reshape(3, 4)
ELSEWHERE = {"id": "b", "shape": [4], "dtype": "uint8", "location": "shared", "device": "0", "bytes": 4}


@everywhere
def test_a_new_buffer_holds_its_fill(client, location):
    buffer = client.create_buffer((2, 3), np.int16, fill=7, location=location)
    assert (buffer.shape, buffer.dtype, buffer.location) == ((2, 3), np.int16, location)
    assert_array_equal(buffer.read(), np.full((2, 3), 7, np.int16), strict=True)


def test_a_single_number_is_a_shape(client):
    assert client.create_buffer(np.int64(5), "complex64").shape == (5,)


@pytest.mark.parametrize("dtype", [object, "U3", "no such"])
def test_a_dtype_that_is_no_number_is_rejected(client, dtype):
    with pytest.raises(InvalidRequest, match="dtype"):
        client.create_buffer(4, dtype)


@everywhere
@pytest.mark.parametrize("array", [TABLE, TABLE.T, TABLE.astype(">f4"), TABLE[:0], TABLE[1, 1], [True, False]])
def test_an_uploaded_array_reads_back(client, location, array):
    assert_array_equal(client.upload(array, location=location).read(), array)


def test_an_upload_that_fails_deletes_its_buffer(stub):
    stub.respond(ELSEWHERE, status=201)
    stub.respond(status=503)
    stub.respond(status=204)
    with Client(stub.url) as client, pytest.raises(Unavailable):
        client.upload(np.zeros(4, np.uint8))
    assert stub.requests[-1].path == "/v1/buffers/b"


def test_writing_another_shape_is_rejected(client):
    with pytest.raises(InvalidRequest):
        client.upload(TABLE).write(TABLE.T)


def test_a_listed_buffer_is_found_by_its_id(client):
    client.upload(TABLE)
    (listed,) = client.buffers()
    assert_array_equal(client.buffer(listed.id).read(), TABLE)


def test_leaving_a_with_block_deletes_the_buffer(client):
    with client.upload(TABLE) as buffer:
        pass
    with pytest.raises(NotFound):
        buffer.read()


async def test_leaving_an_async_with_block_deletes_the_buffer(async_client):
    async with await async_client.upload(TABLE) as buffer:
        assert_array_equal(await buffer.read(), TABLE)
    assert await async_client.buffers() == []


def test_the_daemon_sees_what_is_put_in_a_shared_array(client):
    buffer = client.create_buffer(TABLE.shape, TABLE.dtype, location="shared")
    buffer.array[:] = TABLE
    assert_array_equal(buffer.read(), TABLE)


def test_a_shared_array_shows_what_the_daemon_writes(client):
    buffer = client.upload(TABLE, location="shared")
    array = buffer.array
    buffer.write(-TABLE)
    assert_array_equal(array, -TABLE)


def test_a_shared_array_outlives_its_buffer(client):
    with client.upload(TABLE, location="shared") as buffer:
        array = buffer.array
    assert_array_equal(array, TABLE)


def test_an_empty_shared_buffer_has_an_array(client):
    assert client.create_buffer((0, 32), np.uint8, location="shared").array.shape == (0, 32)


def test_a_device_buffer_has_no_array(client):
    with pytest.raises(NotMappable, match="on a device"):
        _ = client.upload(TABLE).array


def test_a_buffer_on_another_host_has_no_array(stub, tmp_path):
    stub.respond(ELSEWHERE | {"path": str(tmp_path / "absent")})
    with Client(stub.url) as client, pytest.raises(NotMappable, match=r"absent.*use read\(\) and write\(\)"):
        _ = client.buffer("b").array


def test_a_file_that_was_cut_short_is_neither_mapped_nor_read(client):
    buffer = client.upload(TABLE, location="shared")
    os.truncate(buffer.path, 8)
    with pytest.raises(NotMappable, match="cut short"):
        _ = buffer.array
    with pytest.raises(Conflict):
        buffer.read()
