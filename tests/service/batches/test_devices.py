"""Which of several devices takes new work."""

import numpy as np
import pytest

from tests.daemons import DEVICES
from tests.kernels.hashing.reference import random_bytes
from tests.service.batches.cases import hashed
from tests.service.batches.wire import Buffer, Job, arrays, batch, listed, post_buffer
from tests.wire import FOR_EVER, Sim, assert_problem

NODES = random_bytes(1000, 65)


def device_of(job):
    """Where it ran, once it has given the right result."""
    assert np.array_equal(*arrays(job.result()), hashed(NODES))
    return job.info()["device"]


def test_each_entry_makes_a_device(divided):
    assert [device["id"] for device in listed(divided, "devices")] == DEVICES


def test_buffers_spread_over_the_devices(divided):
    assert {Buffer(divided, [1000]).created["device"] for _ in DEVICES} == set(DEVICES)


def test_new_work_avoids_a_running_simulation(divided):
    for device in DEVICES[1:]:
        Buffer(divided, [64 << 20], device=device)  # so that memory alone would choose the first
    Sim(divided, shape=[8, 8, 8], device="0").do("run", steps=FOR_EVER)
    assert device_of(Job(divided, "hash/nodes", NODES)) != "0"
    assert Buffer(divided, [4]).created["device"] != "0"
    assert Sim(divided, shape=[8, 8, 8]).created["device"] != "0"


def test_a_batch_avoids_a_device_with_a_line_of_jobs(divided):
    for device in DEVICES[1:]:
        Buffer(divided, [256 << 20], device=device)  # so that memory alone would choose the first
    message, digest = Buffer(divided, [1, 128 << 20], device="0"), Buffer(divided, [1, 32], device="0")
    for _ in range(32):
        Job(divided, "hash/sha256", message, into=[digest])
    assert device_of(Job(divided, "hash/nodes", NODES)) != "0"


@pytest.mark.parametrize(("query", "device"), [({"device": "5"}, "5"), ({"shard": 3}, "3"), ({"shard": 39}, "7")])
def test_a_batch_runs_where_it_is_pinned(divided, query, device):
    assert device_of(Job(divided, "hash/nodes", NODES, **query)) == device


def test_a_batch_follows_its_device_buffers(divided):
    assert device_of(Job(divided, "hash/nodes", Buffer.holding(divided, NODES, device="5"))) == "5"
    assert Job(divided, "hash/nodes", NODES, into=[Buffer(divided, [1000, 32], device="6")]).created["device"] == "6"


def test_a_shared_buffer_serves_any_device(divided):
    nodes = Buffer.holding(divided, NODES, location="shared", device="5")
    assert device_of(Job(divided, "hash/nodes", nodes, device="6")) == "6"


@pytest.mark.parametrize("query", [{"device": "6"}, {"shard": 6}])
def test_a_batch_cannot_be_pinned_away_from_its_buffer(divided, query):
    assert_problem(batch(divided, "hash/nodes", Buffer.like(divided, NODES, device="5"), **query), 422, "device")


def test_a_batch_cannot_span_two_devices(divided):
    nodes, digests = Buffer.like(divided, NODES, device="5"), Buffer(divided, [1000, 32], device="6")
    assert_problem(batch(divided, "hash/nodes", nodes, into=[digests]), 422, "device")


def test_an_unknown_device_is_not_found(divided):
    assert_problem(post_buffer(divided, [4], device="16"), 404, "16")
    assert_problem(batch(divided, "hash/nodes", NODES, device="16"), 404, "16")
