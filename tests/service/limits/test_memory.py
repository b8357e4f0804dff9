"""Whatever holds the host's memory reserves it, and a client that stands still does not hold it for ever."""

import time

import pytest

from tests.service.limits.tight import LIMITS, MiB, begin, connect, read_response
from tests.wire import NPY, Sim, assert_problem, npy_header, wait_for

MOST = (128, 256, 256)  # a field of 32 MiB: one fits the limit, and two do not


def status_of_field(sim):
    with sim.http.stream("GET", f"{sim.path}/field") as response:
        return response.status_code


def test_a_field_past_the_limit_is_rejected_but_its_slices_are_not(http):
    sim = Sim(http, shape=[256, 256, 256])
    assert_problem(http.get(f"{sim.path}/field"), 413, "field", "48 MiB")
    header = npy_header((256, 256, 256), "<f4")
    assert_problem(http.put(f"{sim.path}/field", content=header, headers=NPY), 413, "field", "48 MiB")
    assert sim.get("slice")[0].shape == (256, 256)


def test_receivers_past_the_limit_are_read_in_parts(http):
    receivers = [{"name": str(number), "cell": [0, 0, 0]} for number in range(64)]
    sim, steps = Sim(http, shape=[2, 2, 2], receivers=receivers, progress_interval=10**9), 200_000
    sim.run(steps)
    assert_problem(http.get(f"{sim.path}/receivers"), 413, "`start` and `stop`")
    assert sim.get("receivers", start=steps - 10)[0].shape == (64, 10)


@pytest.mark.slow
def test_a_reader_that_stalls_is_dropped_and_its_memory_is_free_again(http):
    sim = Sim(http, shape=MOST)
    with begin(http, f"GET {sim.path}/field") as stalled:
        assert stalled.recv(12) == b"HTTP/1.1 200"
        rejected = http.get(f"{sim.path}/field")
        assert assert_problem(rejected, 503)["code"] == "out_of_memory" and rejected.headers["Retry-After"]
        wait_for(lambda: status_of_field(sim) == 200, 60)


@pytest.mark.slow
def test_a_slow_reader_is_served_to_the_end(http):
    sim, count = Sim(http, shape=MOST), 0
    with begin(http, f"GET {sim.path}/field", Connection="close") as slow:
        until = time.monotonic() + 2.5 * LIMITS["stall_seconds"]
        while piece := slow.recv(MiB):
            count += len(piece)
            time.sleep(0.05 * (time.monotonic() < until))
    assert count > 32 * MiB


@pytest.mark.slow
def test_what_stalls_on_its_way_in_is_rejected_and_frees_its_memory(http):
    sim, size = Sim(http, shape=MOST), 32 * MiB
    header = npy_header((size // 32, 32))
    merkle = begin(
        http, "POST /v1/merkle?scheme=ssz", header, Content_Type="application/x-npy", Content_Length=2 * size
    )
    spec = begin(http, "POST /v1/simulations", b"{", Content_Length=10)
    mesh = begin(http, "POST /v1/meshes?format=obj&unit=m", b"v", Content_Length=10)
    headers, silent = connect(http), connect(http)
    headers.sendall(b"GET /v1/info HTTP/1.1\r\n")
    for request, status in (merkle, 400), (spec, 400), (mesh, 400), (headers, 408):
        assert assert_problem(read_response(request), status, "3 seconds")["code"] == "stalled"
    with silent:
        assert silent.recv(1) == b""
    wait_for(lambda: status_of_field(sim) == 200)
