"""`buffer[start:stop]`, and `ID:start:stop` on the wire: a range reads and writes its own rows and no others."""

import pickle
from functools import partial

import numpy as np
import pytest
import scipy.fft
import scipy.signal
from numpy.testing import assert_array_equal

from ringd_client import InvalidRequest
from tests.kernels.fft.signals import assert_close, noise
from tests.kernels.hashing.reference import random_bytes, root, rows
from tests.service.batches.cases import hashed, twigs
from tests.wire import assert_problem

pytestmark = pytest.mark.usefixtures("tidy")
RAW = "application/octet-stream"


@pytest.fixture(params=["device", "shared"])
def upload(request, client):
    return partial(client.upload, location=request.param, device=client.devices()[0].id)


@pytest.mark.parametrize("span", [slice(2, 5), slice(3), slice(-2, None), slice(4, 4), slice(np.int64(1), -1)])
def test_a_range_is_read_and_written_like_an_array(upload, span):
    x = noise((7, 3), "f4")
    buffer = upload(x)
    assert buffer[span].shape == x[span].shape
    assert_array_equal(buffer[span].read(), x[span])
    x[span] += 1
    buffer[span].write(x[span])
    assert_array_equal(buffer.read(), x)


def test_a_range_of_a_range_maps_the_same_memory_even_after_pickling(client):
    buffer = client.upload(np.arange(10), location="shared")
    pickle.loads(pickle.dumps(buffer[2:9]))[1:3].array[:] = -1
    assert buffer.read().tolist() == [0, 1, 2, -1, -1, 5, 6, 7, 8, 9]


async def test_the_async_client_takes_ranges(async_client):
    buffer = await async_client.upload(np.arange(4, dtype=np.float32))
    await buffer[:1].write(np.float32([7]))
    await (await async_client.transform.into(buffer[2:]).submit(buffer[:2], scale=2)).wait()
    assert (await buffer[1:].read()).tolist() == [1, 14, 2]


def test_raw_bytes_fill_a_range(client, http):
    path = f"/v1/buffers/{client.upload(np.zeros((3, 2), np.uint8)).id}/data"
    assert http.put(f"{path}?rows=1:2", content=b"ab", headers={"Content-Type": RAW}).status_code == 204
    assert http.get(f"{path}?rows=1:3", headers={"Accept": RAW}).content == b"ab\0\0"
    assert_problem(http.put(f"{path}?rows=1:2", content=b"abc", headers={"Content-Type": RAW}), 422, ":1:2 holds 2")


def test_nodes_are_hashed_from_and_to_unaligned_rows(client, upload):
    nodes, expected = random_bytes(1000, 65), np.zeros((1000, 32), np.uint8)
    digests = upload(expected)
    client.hash_nodes.into(digests[1:701])(upload(nodes)[3:703])
    expected[1:701] = hashed(nodes[3:703])
    assert_array_equal(digests.read(), expected)


def test_a_tree_is_built_over_a_range(client, upload):
    leaves = random_bytes(50, 32)
    assert client.merkle("rfc6962", upload(leaves)[7:30]).root == root("rfc6962", rows(leaves[7:30]))


def test_ranges_of_one_buffer_may_be_inputs_and_outputs(client, upload):
    case = twigs(3)
    l1, left_roots = case.inputs
    hashes, l2 = upload(np.tile(left_roots, (3, 1))), upload(np.zeros((3, 2, 32), np.uint8))
    client.hash_twigs.into(hashes[3:6], l2, hashes[6:])(upload(l1), hashes[:3])
    assert_array_equal(hashes.read(), np.concatenate([left_roots, case.expected[0], case.expected[2]]))


@pytest.mark.parametrize("start", [1, 3])
def test_a_transform_writes_to_its_own_rows_or_to_others(client, upload, start):
    x = noise((5, 16), "c8")
    buffer = upload(x)
    client.fft.into(buffer[start : start + 2])(buffer[1:3])
    x[start : start + 2] = scipy.fft.fft(x[1:3])
    assert_close(buffer.read(), x)


@pytest.mark.parametrize("pairs", [2, pytest.param(400, marks=pytest.mark.gpu)])
def test_a_convolution_writes_only_its_rows_however_they_are_aligned(client, upload, pairs):
    """A GPU keeps the spectra of a large batch in the output's rows."""
    a, b = noise((pairs + 1, 30_001), "f4"), noise((2, 101), "f4")
    expected = np.ones((pairs + 2, 30_101), np.float32)
    target = upload(expected)
    client.convolve.into(target[1:-1])(upload(a)[1:], upload(b)[1:])
    expected[1:-1] = scipy.signal.fftconvolve(a[1:], b[1:], axes=-1)
    assert_close(target.read(), expected)


@pytest.mark.parametrize("start", [0, 2])
def test_an_output_may_not_partly_overlap_its_input(client, start):
    x = noise((5, 4), "c8")
    buffer = client.upload(x)
    with pytest.raises(InvalidRequest, match=f":{start}:{start + 3} partly overlaps {buffer.id}:1:4"):
        client.fft.into(buffer[start : start + 3])(buffer[1:4])
    assert_array_equal(buffer.read(), x)


def test_hashes_may_not_overwrite_their_messages_under_another_name(client):
    buffer = client.upload(random_bytes(4, 32))
    with pytest.raises(InvalidRequest, match="named twice"):
        client.sha256.into(buffer[0:4])(buffer)


@pytest.mark.parametrize(
    ("span", "detail"),
    [
        ("2:5", "past the end"),
        ("3:2", "stop before it starts"),
        *((span, "should be start:stop") for span in ("", "1", "1:", "-1:2", "0:2:1", "a:b", "0:" + "9" * 5000)),
    ],
    ids=lambda value: value[:12],
)
def test_the_daemon_rejects_a_bad_range(client, http, span, detail):
    id = client.create_buffer((4, 2), np.float32).id
    for method in "GET", "PUT":
        assert_problem(http.request(method, f"/v1/buffers/{id}/data", params={"rows": span}), 422, detail)
    assert_problem(http.post("/v1/transform", params={"input": f"{id}:{span}"}), 422, detail)
    assert_problem(http.post("/v1/transform", params={"input": id, "output": f"{id}:{span}"}), 422, detail)


@pytest.mark.parametrize("span", [slice(2, 5), slice(-5, 2), slice(3, 2), slice(0, 4, 2), 1, (slice(1), 0)])
def test_the_client_rejects_a_bad_range(client, span):
    with pytest.raises(InvalidRequest, match="rows: should be a"):
        client.create_buffer((4, 2), np.float32)[span]


def test_a_single_number_has_no_rows(client, http):
    buffer = client.create_buffer((), np.float32)
    assert_problem(http.get(f"/v1/buffers/{buffer.id}/data?rows=0:1"), 422, "has no rows")
    with pytest.raises(InvalidRequest, match="has no rows"):
        buffer[:1]


def test_a_range_cannot_delete_its_buffer(client):
    buffer = client.create_buffer(4, np.uint8)
    with pytest.raises(InvalidRequest, match="only the whole buffer"):
        buffer[:2].delete()
    assert buffer.read().shape == (4,)
