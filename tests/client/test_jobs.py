import time

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from ringd_client import APIError, Client, InvalidRequest, NotFound, TooLarge

pytestmark = pytest.mark.usefixtures("tidy")

X = np.arange(12, dtype=np.float32).reshape(3, 4)
HASHES = np.random.default_rng(0).integers(256, size=(3, 4, 32), dtype=np.uint8)


@pytest.fixture
def stub_job(stub):
    """A job whose requests go to the stub."""
    job = {"id": "j", "state": "queued", "route": "/v1/transform", "device": "0", "expires_at": "2030-01-01T00:00:00Z"}
    stub.respond(job, status=202)
    with Client(stub.url) as client:
        yield client.transform.submit(X)


def test_waiting_gives_the_array_of_the_direct_call(client):
    waited, direct = client.rfft.submit(X, norm="ortho").wait(), client.rfft(X, norm="ortho")
    assert_array_equal(waited, direct, strict=True)
    assert waited.kernel == direct.kernel


def test_waiting_gives_the_tree_of_the_direct_call(client):
    assert client.merkle.submit("ssz", HASHES[0], prove=[1]).wait() == client.merkle("ssz", HASHES[0], prove=[1])


def test_a_job_completes_with_nobody_waiting(client):
    job = client.sha256.submit([b"abc"])
    while (state := job.info().state) in ("queued", "running"):
        time.sleep(0.005)
    assert state == "completed"


def test_a_job_is_listed_until_it_is_collected(client):
    job = client.transform.submit(X)
    assert [listed.id for listed in client.jobs()] == [job.id]
    job.wait()
    assert client.jobs() == []


def test_a_cancelled_job_is_gone(client):
    job = client.transform.submit(X)
    job.cancel()
    with pytest.raises(NotFound):
        job.wait()


def test_jobs_on_one_buffer_take_effect_in_order(client):
    buffer = client.upload(np.zeros(3, np.float32))
    for digit in range(1, 7):
        client.transform.into(buffer).submit(buffer, 10, digit)
    assert_array_equal(buffer.read(), [123456] * 3)


def test_waiting_into_an_array_fills_it_whatever_its_strides(client):
    target = np.zeros((3, 8), np.float32)[:, ::2]
    assert client.transform.submit(X, 2).wait_into(target) == client.transform(X).kernel
    assert_array_equal(target, 2 * X)


def test_waiting_into_several_arrays_fills_each(client):
    tops = client.hash_twigs(HASHES, HASHES[:, 0])
    expected = [tops.roots, tops.l2, tops.l3]
    targets = [np.zeros_like(array) for array in expected]
    client.hash_twigs.submit(HASHES, HASHES[:, 0]).wait_into(*targets)
    np.testing.assert_equal(targets, expected)


@pytest.mark.parametrize("targets", [[], [X.T.copy()], [X.astype(float)], [np.broadcast_to(X, X.shape)], [[0.0]]])
def test_waiting_into_the_wrong_arrays_keeps_the_result(client, targets):
    job = client.transform.submit(X)
    with pytest.raises(InvalidRequest, match="arrays: should be"):
        job.wait_into(*targets)
    assert_array_equal(job.wait(), X)


def test_a_tree_cannot_be_waited_into_an_array(client):
    with pytest.raises(InvalidRequest, match="the result's, none"):
        client.merkle.submit("ssz", HASHES[0]).wait_into(np.zeros(32, np.uint8))


def test_bad_input_is_rejected_as_in_the_direct_call(client):
    with pytest.raises(InvalidRequest, match="offsets"):
        client.sha256.submit(b"abc", [0, 9]).wait()
    assert client.jobs() == []


def test_a_failed_job_raises_its_problem_and_is_deleted(stub, stub_job):
    stub.respond({"title": "Too large", "status": 413, "code": "too_large", "detail": "never fits"}, status=413)
    stub.respond(status=204)
    with pytest.raises(TooLarge, match="never fits"):
        stub_job.wait()
    assert stub.requests[-1].path == "/v1/jobs/j"


def test_a_job_survives_a_proxy_that_tires_of_waiting(stub, stub_job):
    stub.respond(b"Gateway Timeout", status=504)
    with pytest.raises(APIError):
        stub_job.wait()
    assert stub.requests[-1].path == "/v1/jobs/j/result"


async def test_an_async_job_is_awaited(async_client):
    job = await async_client.transform.submit(X, bias=1)
    assert_array_equal(await job.wait(), X + 1)
    assert await async_client.jobs() == []
