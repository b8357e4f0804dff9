"""Creating, filling, reading and deleting buffers."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.kernels.fft.signals import assert_close, noise
from tests.kernels.hashing.reference import random_bytes
from tests.kernels.hashing.wire import RAW, raw
from tests.service.batches.wire import Buffer, Gate, clear, listed, metric, no_content, post_buffer, vanishing
from tests.wire import assert_problem, ok, wait_for


def test_a_buffer_describes_itself(http, location):
    buffer = Buffer(http, [3, 5], "complex64", location=location)
    assert buffer.created.items() >= {"shape": [3, 5], "dtype": "complex64", "location": location, "bytes": 120}.items()
    assert bool(buffer.created.get("path")) == (location == "shared")
    assert listed(http, "buffers") == [ok(http.get(buffer.path))] == [buffer.created]


def test_a_new_buffer_shows_nothing_of_an_old_one(http, location):
    Buffer(http, [100_000], location=location, fill=255).delete()
    assert not Buffer(http, [100_000], location=location).read().any()


@pytest.mark.parametrize(
    ("count", "dtype", "fill"),
    [(3, "bool", 1), (1001, "int16", -2), (7, "uint64", 2**53 - 1), (1001, "complex128", 0.1), (7_000_001, "f4", 1.5)],
)
def test_fill_sets_every_element(http, count, dtype, fill, location):
    assert np.array_equal(
        Buffer(http, [count], dtype, location=location, fill=fill).read(), np.full(count, fill, dtype)
    )


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [((), "float64"), ((0, 3), "int32"), ((5,), "bool"), ((3, 4, 5), "float16"), ((1001, 3001), "complex64")],
)
def test_an_array_comes_back_as_it_went(http, shape, dtype, location):
    array = np.asarray(noise(shape, dtype))
    np.testing.assert_array_equal(Buffer.holding(http, array, location=location).read(), array, strict=True)


@pytest.mark.parametrize(("dtype", "order"), [(">f4", "C"), ("<f4", "F"), (">f4", "F")])
def test_any_byte_and_memory_order_is_read(http, dtype, order, location):
    array = noise((30, 40), "float32")
    buffer = Buffer.like(http, array, location=location)
    no_content(buffer.put(array.astype(dtype, order)))
    assert_close(buffer.read(), array)


def test_raw_bytes_go_in_and_out(http, location):
    array = random_bytes(30, 40)
    buffer = Buffer.like(http, array, location=location)
    no_content(http.put(f"{buffer.path}/data", **raw(array.tobytes())))
    assert np.array_equal(buffer.read(), array)
    assert buffer.get(headers={"Accept": RAW}).content == array.tobytes()


@pytest.mark.parametrize(("shape", "dtype"), [((4, 3), "float32"), ((12,), "float32"), ((3, 4), "int32")])
def test_another_shape_or_dtype_is_rejected_and_changes_nothing(http, shape, dtype, location):
    buffer = Buffer(http, [3, 4], "float32", location=location, fill=7)
    assert_problem(buffer.put(np.zeros(shape, dtype)), 422)
    assert np.all(buffer.read() == 7)


@pytest.mark.parametrize("size", [11, 13])
def test_raw_bytes_of_another_size_are_rejected(http, size):
    assert http.put(f"{Buffer(http, [3, 4]).path}/data", **raw(bytes(size))).status_code in (400, 422)


@pytest.mark.parametrize(
    ("spec", "field"),
    [
        ({"shape": [-1]}, "shape"),
        ({"dtype": "object"}, "dtype"),
        ({"location": "disk"}, "location"),
        ({"fill": 256}, "fill"),
        ({"fill": 0.5}, "fill"),
        ({"path": "mine"}, "path"),
    ],
)
def test_a_bad_spec_is_rejected_by_name(http, spec, field):
    assert_problem(post_buffer(http, **{"shape": [4], **spec}), 422, field)


def test_a_deleted_buffer_is_gone(http, location):
    with Buffer(http, [4], location=location) as buffer:
        pass
    for response in http.get(buffer.path), buffer.get(), buffer.put(random_bytes(4)), http.delete(buffer.path):
        assert_problem(response, 404)


def test_a_client_that_vanishes_while_uploading_lets_go_of_the_buffer(http, location):
    array = random_bytes(1 << 20)
    buffer = Buffer.like(http, array, location=location)
    headers = f"Content-Type: {RAW}", f"Content-Length: {array.size}"
    with vanishing(http, f"PUT {buffer.path}/data", *headers, body=bytes(1000)):
        pass
    no_content(buffer.put(array))
    assert np.array_equal(buffer.read(), array)


def host_bytes(http):
    return metric(http, "ringd_batch_memory_bytes")


def device_bytes(http):
    return metric(http, "ringd_device_memory_used_bytes")


def test_a_buffer_deleted_during_a_download_is_freed_at_once_and_its_copy_when_the_client_leaves(http, location):
    size = 32 << 20  # more than the sockets between the two can hold
    clear(http)
    wait_for(lambda: host_bytes(http) == 0)
    baseline = device_bytes(http)
    buffer = Buffer(http, [size], location=location)
    with vanishing(http, f"GET {buffer.path}/data"):
        wait_for(lambda: host_bytes(http) + device_bytes(http) == baseline + 2 * size)
        buffer.delete()
        assert (host_bytes(http), device_bytes(http)) == (size, baseline)
    wait_for(lambda: host_bytes(http) == 0)


def test_a_buffer_deleted_under_a_waiting_read_is_freed_only_after_that_read(http, gate):
    buffer, size = gate.buffer, len(Gate.DIGEST)
    host, device = host_bytes(http), device_bytes(http)
    with ThreadPoolExecutor() as pool:
        try:
            read = pool.submit(buffer.read)
            wait_for(lambda: host_bytes(http) == host + size)  # the read has reserved its copy, and is queued
            deletion = pool.submit(buffer.delete)
            wait_for(lambda: http.get(buffer.path).status_code == 404)
            assert device_bytes(http) == device and not read.done()
        finally:
            gate.open()
        assert read.result().tobytes() == Gate.DIGEST
        deletion.result()
    assert device_bytes(http) == device - size
