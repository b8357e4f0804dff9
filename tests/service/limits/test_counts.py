"""Each limit on a number of things takes that many, rejects one more, and takes it once one has gone."""

from contextlib import ExitStack

import numpy as np
import pytest
from websockets.exceptions import InvalidStatus

from ringd.limits import Limits
from ringd.simulations.events import Broadcast
from ringd_client.models import Ack
from tests.service.direction.sofa_files import SMALL_HEAD
from tests.service.limits.tight import LIMITS, begin, read_response
from tests.wire import NPY, Sim, assert_problem, npy, ok, wait_for

SINE = {"type": "sine", "frequency": 100}
TRIANGLE = b"v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n"
MESHES = "/v1/meshes?format=obj&unit=m"
SMALL = {"content": npy(np.ones(1, np.float32)), "headers": NPY}


@pytest.mark.parametrize(
    ("kind", "path", "request_"),
    [
        ("simulations", "/v1/simulations", {"json": {"shape": [2, 2, 2]}}),
        ("meshes", MESHES, {"content": TRIANGLE}),
        ("sofas", "/v1/sofas", {"content": SMALL_HEAD}),
        ("buffers", "/v1/buffers", {"json": {"shape": [1], "dtype": "uint8", "location": "device"}}),
        ("jobs", "/v1/transform", SMALL | {"headers": NPY | {"Prefer": "respond-async"}}),
    ],
)
def test_resources(http, kind, path, request_):
    ids = [http.post(path, **request_).raise_for_status().json()["id"] for _ in range(LIMITS[kind])]
    rejected = http.post(path, **request_)
    assert assert_problem(rejected, 429, str(LIMITS[kind]))["code"] == "too_many"
    assert rejected.headers["Retry-After"]
    http.delete(f"/v1/{kind}/{ids[0]}")
    assert http.post(path, **request_).is_success


def test_triangles(http):
    more = b"v 0 0 1\nf 1 2 4\n"
    assert_problem(http.post(MESHES, content=TRIANGLE + more + b"f 1 3 4\n"), 413, "triangles")
    assert ok(http.post(MESHES, content=TRIANGLE + more), 201)["triangles"] == LIMITS["mesh_triangles"]


@pytest.mark.parametrize("path", ["/v1/simulations", "/v1/simulations/estimate"])
def test_receivers(http, path):
    receivers = [{"name": str(number), "cell": [0, 0, 0]} for number in range(LIMITS["receivers"] + 1)]
    assert_problem(http.post(path, json={"shape": [2, 2, 2], "receivers": receivers}), 422, "receivers", "at most 64")
    assert http.post(path, json={"shape": [2, 2, 2], "receivers": receivers[1:]}).is_success


def test_sources(http):
    sim = Sim(http, shape=[2, 2, 2])
    for name in "aba":
        sim.do("set_source", name=name, cell=[0, 0, 0], signal=SINE)
    assert_problem(sim.post("set_source", name="c", cell=[0, 0, 0], signal=SINE), 413, "2 sources")
    sim.do("set_source", name="a", signal=None)
    sim.do("set_source", name="c", cell=[0, 0, 0], signal=SINE)


def test_steps_of_a_signal(http):
    sim, values = Sim(http, shape=[2, 2, 2]), [0] * LIMITS["signal_steps"]
    source = {"name": "tape", "cell": [0, 0, 0]}
    assert_problem(sim.post("set_source", **source, signal={"type": "samples", "values": [*values, 0]}), 413, "100")
    sim.do("set_source", **source, signal={"type": "samples", "values": values})
    assert_problem(sim.post("feed", name="tape", values=[0]), 413, "100")
    sim.run(1)
    sim.do("feed", name="tape", values=[0])


def test_subscribers_of_either_kind(http):
    sim = Sim(http, shape=[2, 2, 2])

    def may_subscribe():
        with http.stream("GET", f"{sim.path}/events") as stream:
            return stream.is_success

    with sim.socket():
        with http.stream("GET", f"{sim.path}/events"):
            assert assert_problem(http.get(f"{sim.path}/events"), 429, "2 subscribers")["code"] == "too_many"
            with pytest.raises(InvalidStatus, match="429"), sim.socket():
                pass
        wait_for(may_subscribe)


def test_a_readers_backlog():
    broadcast, event = Broadcast(Limits(event_backlog=16)), Ack(command_id=1, step=0, steps_remaining=0)
    with broadcast.subscribe(event) as subscription:
        for _ in range(16):
            assert not subscription.overrun
            broadcast.publish(event)
        assert "over 16 events" in subscription.take()


@pytest.mark.slow
def test_batches_count_from_their_arrival(http):
    with ExitStack() as held:
        arriving = [
            held.enter_context(begin(http, "POST /v1/transform", Content_Type=NPY["Content-Type"], Content_Length=1000))
            for _ in range(LIMITS["unfinished_batches"] + 1)
        ]
        assert sorted(read_response(request).status_code for request in arriving) == [400] * 4 + [429]  # the rest stall
    assert http.post("/v1/transform", **SMALL).is_success
