"""Asynchronous batches: their results, their order, and work that nobody wants any more."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
import scipy.fft

from tests.daemons import own_daemon
from tests.kernels.fft.signals import assert_close, noise
from tests.kernels.hashing import reference
from tests.kernels.hashing.reference import h, node, random_bytes, rows
from tests.service.batches import cases
from tests.service.batches.wire import Buffer, Gate, Job, arrays, batch, listed, post_job, vanishing
from tests.wire import assert_problem, ok, wait_for

CASES = {
    "sha256": cases.ragged(cases.uneven(700)),
    "nodes": cases.nodes(50_001),
    "twigs": cases.twigs(301),
    "fft": cases.fourier("fft", (5, 4096), "complex64"),
    "transform": cases.transform(1001),
}


def essence(response):
    return response.status_code, response.content, *map(response.headers.get, ["Content-Type", "Ringd-Kernel"])


@pytest.mark.parametrize("name", CASES)
def test_a_result_is_the_direct_response_however_often_it_is_read(http, name):
    case = CASES[name]
    job = Job(http, case.route, *case.inputs, **case.query)
    for got, expected in zip(arrays(job.result()), case.expected, strict=True):
        assert_close(got, expected)
    assert essence(job.result()) == essence(batch(http, case.route, *case.inputs, **case.query))


def test_a_json_request_gets_a_json_result(http):
    accepted = http.post("/v1/hash/sha256", json={"messages": ["6162"]}, headers={"Prefer": "respond-async"})
    assert ok(http.get(f"{accepted.headers['Location']}/result")) == {"digests": [h(b"ab").hex()]}


def test_a_job_describes_itself(http):
    job = Job(http, "hash/nodes", random_bytes(10, 65))
    job.result()
    info = job.info()
    assert job.path == f"/v1/jobs/{info['id']}" and listed(http, "jobs") == [info]
    assert info["state"] == "completed" and info["route"].endswith("hash/nodes")
    assert datetime.fromisoformat(info["expires_at"]) > datetime.now(UTC)


def test_a_deleted_job_is_gone(http):
    job = Job(http, "hash/nodes", random_bytes(10, 65))
    job.delete()
    for response in http.get(job.path), job.result(), http.delete(job.path):
        assert_problem(response, 404)


def test_a_bad_request_makes_no_job(http):
    assert_problem(post_job(http, "hash/nodes", random_bytes(10, 64)), 422)
    assert listed(http, "jobs") == []


def test_a_job_that_fails_has_its_problem_for_a_result(http, gate):
    output = Buffer(http, [1, 32], location="shared")
    job = Job(http, "hash/sha256", gate.buffer, into=[output])
    output.file.unlink()
    gate.open()
    problem = assert_problem(job.result(), 409)
    assert (job.info()["state"], job.info()["error"]) == ("failed", problem["detail"])


def test_a_job_waits_for_those_that_write_its_input(http, gate):
    job = Job(http, "hash/sha256", gate.buffer)
    assert job.info()["state"] == "queued"
    gate.open()
    assert rows(*arrays(job.result())) == [h(gate.DIGEST)]


def test_a_job_waits_for_those_that_read_its_output(http, gate):
    level, right = Buffer(http, [1]), Buffer(http, [1, 32])
    reader = Job(http, "hash/nodes", level, gate.buffer, right)
    writer = Job(http, "hash/sha256", np.zeros((1, 1), np.uint8), into=[right])
    assert writer.info()["state"] == "queued"
    gate.open()
    assert rows(*arrays(reader.result())) == [node(0, gate.DIGEST, bytes(32))]
    assert rows(right.read()) == [h(bytes(1))]


def test_hash_jobs_chain_into_a_tree_without_waiting(http, location):
    nodes = random_bytes(20_001, 65)
    once, twice = (Buffer(http, [len(nodes), 32], location=location) for _ in range(2))
    Job(http, "hash/nodes", nodes, into=[once])
    Job(http, "hash/sha256", once, into=[twice])
    tree = Job(http, "merkle", twice, scheme="rfc6962")
    assert ok(tree.result())["root"] == reference.root("rfc6962", [h(h(row)) for row in rows(nodes)])


def test_fft_jobs_chain_without_waiting(http, location):
    x = noise((2000, 256), "float32")
    signal, spectrum = Buffer.holding(http, x, location=location), Buffer(http, [2000, 129], "complex64")
    Job(http, "transform", signal, into=[signal], bias=1)
    Job(http, "fft/rfft", signal, into=[spectrum])
    Job(http, "transform", signal, into=[signal], scale=0)
    assert_close(spectrum.read(), scipy.fft.rfft(x + 1))
    assert not signal.read().any()


def test_jobs_on_one_buffer_take_effect_in_order(http, location):
    buffer, bits = Buffer(http, [1 << 20], "float32", location=location), "10110011100011110101"
    for bit in bits:
        Job(http, "transform", buffer, into=[buffer], scale=2, bias=bit)
    assert np.all(buffer.read() == int(bits, 2))


def test_a_buffer_deleted_under_a_job_is_hidden_at_once_and_freed_after_it(http, gate, location):
    case = cases.twigs(1)
    l1 = Buffer.holding(http, case.inputs[0], location=location)
    job = Job(http, "hash/twigs", l1, gate.buffer)
    with ThreadPoolExecutor() as pool:
        deletion = pool.submit(l1.delete)
        wait_for(lambda: http.get(l1.path).status_code == 404)
        assert not deletion.done()
        gate.open()
        deletion.result()
    assert np.array_equal(arrays(job.result())[2], case.expected[2])


def test_a_buffer_outlasts_a_running_job_that_was_deleted(http, location):
    for _ in range(3):
        with Buffer(http, [1024, 4096], "complex64", location=location) as buffer:
            job = Job(http, "fft/fft", buffer, into=[buffer])
            wait_for(lambda job=job: job.info()["state"] != "queued")
            job.delete()
    assert ok(http.get("/health/ready"))


def test_a_deleted_job_never_starts(http, gate):
    output = Buffer(http, [1, 32])
    Job(http, "hash/sha256", gate.buffer, into=[output]).delete()
    gate.open()
    assert not output.read().any()


def test_a_batch_whose_client_has_gone_never_starts(http, gate):
    output = Buffer(http, [1, 32])
    with vanishing(http, f"POST /v1/hash/sha256?input={gate.buffer.id}&output={output.id}"):
        pass
    gate.open()
    assert not output.read().any()


def test_a_job_outlives_a_client_that_gave_up_waiting(http, gate):
    job = Job(http, "hash/sha256", gate.buffer)
    with vanishing(http, f"GET {job.path}/result"):
        pass
    gate.open()
    assert rows(*arrays(job.result())) == [h(gate.DIGEST)]


def test_a_client_that_gave_up_waiting_has_not_collected_its_job(http, gate):
    job = Job(http, "hash/sha256", gate.buffer)
    with vanishing(http, f"GET {job.path}/result"):
        pass
    gate.open()
    wait_for(lambda: job.info()["state"] == "completed")
    assert datetime.fromisoformat(job.info()["expires_at"]) > datetime.now(UTC) + timedelta(minutes=5)


@pytest.mark.slow
def test_a_full_queue_rejects_batches_until_it_drains(http, gate):
    limit = ok(http.get("/v1/info"))["limits"]["unfinished_batches"]
    responses = (post_job(http, "hash/sha256", gate.buffer) for _ in range(limit))
    rejected = next(response for response in responses if response.status_code != 202)
    assert assert_problem(rejected, 429) and "Retry-After" in rejected.headers
    gate.open()
    assert rows(*arrays(batch(http, "hash/sha256", gate.buffer))) == [h(gate.DIGEST)]


@pytest.mark.slow
def test_nothing_reads_a_buffer_whose_writers_were_dropped_at_shutdown():
    with own_daemon("--backend", "cpu") as (daemon, http), ThreadPoolExecutor() as pool:
        buffer = Gate(http).buffer
        readers = pool.submit(buffer.get), pool.submit(batch, http, "hash/sha256", buffer)
        time.sleep(1)  # for them to get in line, which nothing shows
        daemon.process.terminate()
        assert [reader.result().status_code for reader in readers] == [503, 503]
