"""One budget a device: what can never fit, what cannot fit now, and what running out leaves alone."""

import numpy as np
import psutil
import pytest
import scipy.fft

from tests.kernels.fft.signals import assert_close, noise
from tests.kernels.hashing.reference import random_bytes
from tests.service.batches.cases import hashed
from tests.service.batches.wire import Buffer, Job, arrays, batch, listed, no_content, post_buffer
from tests.wire import NPY, Sim, assert_problem, npy, npy_header, ok, wait_for

LONG_ROW = 1 << 21  # too long for the memory that a GPU keeps for passing batches
REQUESTS = {
    "buffer": lambda http: post_buffer(http, [32 << 20], device="0"),
    "simulation": lambda http: http.post("/v1/simulations", json={"shape": [160] * 3, "device": "0"}),
    "batch": lambda http: batch(http, "fft/fft", np.ones(8, "complex64"), n=LONG_ROW, device="0"),
}


@pytest.fixture(
    params=["divided", pytest.param("http", marks=[pytest.mark.gpu, pytest.mark.alone])], ids=["cpu", "gpu"]
)
def fillable(request):
    """A client of a daemon whose first device can be filled without harm to the host."""
    return request.getfixturevalue(request.param)


def first_device(http):
    return listed(http, "devices")[0]


def fill(http):
    """Take all but about a MiB of the first device, and return the paths of the buffers that did it."""
    paths, size = [], first_device(http)["memory_free"]
    while size >= 1 << 20:
        response = post_buffer(http, [size], device="0")
        if response.status_code == 503:
            size //= 2
        else:
            paths.append(f"/v1/buffers/{ok(response, 201)['id']}")
    return paths


def test_a_buffer_counts_against_its_device_until_it_is_deleted(divided):
    free = first_device(divided)["memory_free"]
    with Buffer(divided, [1 << 20], "float64", device="0"):
        assert first_device(divided)["memory_free"] == free - (8 << 20)
    assert first_device(divided)["memory_free"] == free


@pytest.mark.parametrize("shape", [[1 << 45], [1 << 52] * 4])
def test_a_buffer_that_no_machine_could_hold_is_too_large(http, shape, location):
    assert_problem(post_buffer(http, shape, location=location), 413)


def test_a_buffer_the_size_of_its_device_is_too_large(fillable):
    assert_problem(post_buffer(fillable, [first_device(fillable)["memory_total"]], device="0"), 413)


@pytest.mark.parametrize("kind", REQUESTS)
def test_what_cannot_fit_now_fits_once_memory_is_free(fillable, kind):
    ballast = fill(fillable)
    rejected = REQUESTS[kind](fillable)
    assert assert_problem(rejected, 503)["code"] == "out_of_memory" and "Retry-After" in rejected.headers
    for path in ballast:
        no_content(fillable.delete(path))
    assert REQUESTS[kind](fillable).is_success


def test_running_out_harms_nothing_that_is_there(fillable):
    nodes, field = random_bytes(1000, 65), noise((20, 21, 22), "float32")
    source, digests = Buffer.holding(fillable, nodes, device="0"), Buffer(fillable, [1000, 32], device="0")
    room, twin = (Sim(fillable, shape=field.shape, device="0") for _ in range(2))
    for sim in room, twin:
        sim.set_field(field)
    twin.run(200)
    room.run(100)
    batch(fillable, "hash/nodes", source)  # which loads its kernel

    fill(fillable)
    for request in REQUESTS.values():
        assert_problem(request(fillable), 503)

    room.run(100)
    assert np.array_equal(room.field(), twin.field())
    no_content(batch(fillable, "hash/nodes", source, into=[digests]))
    assert np.array_equal(digests.read(), hashed(nodes))
    assert ok(fillable.get("/health/ready"))


@pytest.mark.slow
def test_a_result_is_freed_though_its_client_leaves_midway(daemon, http):
    def leave():
        with http.stream("POST", "/v1/fft/fft?n=4096", content=npy(rows), headers=NPY) as response:
            assert int(response.headers["content-length"]) > 64 << 20
        return psutil.Process(daemon.server_pid).memory_info().rss

    rows = np.ones((2048, 2), "complex64")
    first, *_, last = (leave() for _ in range(8))
    assert last - first < 200 << 20


def test_an_error_reserves_nothing(divided):
    Buffer(divided, [first_device(divided)["memory_free"] - (1 << 20)], device="0")
    for request in REQUESTS.values():
        assert_problem(request(divided), 503)
    assert first_device(divided)["memory_free"] == 1 << 20


def test_a_full_device_leaves_the_others_their_memory(divided):
    fill(divided)
    x = noise((5, 4096), "complex64")
    assert_close(*arrays(batch(divided, "fft/fft", x)), scipy.fft.fft(x))
    assert Buffer(divided, [32 << 20]).created["device"] != "0"


def test_a_job_that_has_ended_reserves_only_its_result(divided):
    def fits(size):
        """Whether such a body gets its memory. That is reserved at the header, and the missing data then gives 400."""
        header = npy_header((size,))
        return divided.post("/v1/fft/fft", content=header, headers=NPY).status_code == 400

    budget = ok(divided.get("/v1/info"))["limits"]["batch_bytes"]
    job = Job(divided, "hash/sha256", np.zeros((1, 4 << 20), np.uint8))
    wait_for(lambda: job.info()["state"] == "completed")
    assert fits(budget - 4096) and not fits(budget)
