"""The daemon as a whole: health, sharing, resting, access and stopping."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import psutil
import pytest
from websockets.exceptions import InvalidStatus

from ringd.daemon.launcher import local_daemon
from ringd.errors import StartupError
from tests.daemons import own_daemon
from tests.wire import FOR_EVER, Sim, assert_problem, ok, wait_for


def test_the_daemon_describes_itself(http):
    assert http.get("/health/live").status_code == http.get("/health/ready").status_code == 200
    assert http.head("/health/live").status_code == http.head("/health/ready").status_code == 200
    assert ok(http.get("/v1/info"))["limits"]["unfinished_runs"] == 128
    device = ok(http.get("/v1/devices"))["items"][0]
    assert 0 < device["memory_free"] <= device["memory_total"]
    assert ("sm_count" in device) == (device["backend"] == "cuda")
    assert "/v1/simulations/{id}/commands" in ok(http.get("/openapi.json"))["paths"]


def test_simulations_on_one_device_all_advance_and_still_respond(create):
    sims = [create(shape=[40, 40, 40], device="0") for _ in range(3)]
    for sim in sims:
        sim.do("run", steps=FOR_EVER)
    for _ in range(3):
        steps = [sim.do("ping")["step"] for sim in sims]
        wait_for(lambda steps=steps: all(sim.info()["step"] > step for sim, step in zip(sims, steps, strict=True)))
    assert create(shape=[4, 4, 4], device="0").run(10)["step"] == 10


@pytest.mark.slow
def test_an_idle_daemon_rests_and_its_kernel_stays(daemon, create):
    sim = create(shape=[100, 100, 100])
    sim.run(10)
    process = psutil.Process(daemon.server_pid)
    with sim.socket():
        time.sleep(0.2)
        before = sum(process.cpu_times()[:2])
        time.sleep(3)  # longer than the lease
        assert sum(process.cpu_times()[:2]) - before < 0.02 * 3
    assert sim.info()["resident"] and sim.info()["stats"]["launches"] == 1


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:1"}, 200),
        ({"Host": "[::1]:8470"}, 200),
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
        ({"Host": "elsewhere.example"}, 403),
        ({"Host": "127.0.0.1.elsewhere.example"}, 403),
        ({"Host": "localhost:1", "Origin": "http://localhost:2"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_host_and_origin_are_checked_but_for_health(http, headers, status):
    assert http.get("/v1/info", headers=headers).status_code == status
    assert http.get("/health/ready", headers=headers).status_code == 200


def test_a_websocket_from_another_origin_is_rejected(sim):
    with pytest.raises(InvalidStatus) as rejected, sim.socket(origin="https://elsewhere.example"):
        pass
    assert rejected.value.response.status_code == 403


@pytest.mark.slow
def test_flags_add_devices_hosts_and_origins(tmp_path):
    flags = "--backend", "cpu", "--devices", "0,3", "--data-dir", str(tmp_path)
    with own_daemon(*flags, "--allow-host", "Node.example", "--allow-origin", "https://tool.example/") as (
        _,
        http,
    ):
        response = http.get("/v1/devices", headers={"Host": "node.example:80", "Origin": "https://tool.example"})
        assert [device["id"] for device in ok(response)["items"]] == ["0", "3"]
        assert response.headers["Access-Control-Allow-Origin"] == "https://tool.example"
        with ThreadPoolExecutor(6) as pool:
            sims = list(pool.map(lambda _: Sim(http, shape=[8, 8, 8]), range(6)))
        assert 2 <= [sim.created["device"] for sim in sims].count("0") <= 4
        busy = Sim(http, shape=[8, 8, 8], device="0")
        busy.do("run", steps=FOR_EVER)
        assert Sim(http, shape=[8, 8, 8]).created["device"] == "3"


def test_only_loopback_is_served():
    with pytest.raises(StartupError, match="loopback"), local_daemon("--host", "0.0.0.0"):
        pass


@pytest.mark.slow
def test_a_request_that_outlasts_the_grace_gets_503(tmp_path):
    with (
        own_daemon("--data-dir", str(tmp_path)) as (daemon, http),
        closing(HTTPConnection("127.0.0.1", daemon.port)) as create,
        closing(HTTPConnection("127.0.0.1", daemon.port)) as batch,
    ):
        for slow, path in (create, "/v1/simulations"), (batch, "/v1/transform"):
            slow.request("POST", path, b"{", {"Content-Type": "application/json", "Content-Length": "99"})
        wait_for(lambda: 'ringd_requests_in_progress{protocol="http"} 3' in http.get("/metrics").text)
        daemon.process.terminate()
        assert create.getresponse().status == batch.getresponse().status == 503


@pytest.mark.slow
def test_sigterm_lets_go_of_every_waiter_and_exits_cleanly(tmp_path):
    with own_daemon("--data-dir", str(tmp_path)) as (daemon, http), ThreadPoolExecutor() as pool:
        sim = Sim(http, shape=[30, 30, 30])
        waiting = pool.submit(sim.post, "run", steps=FOR_EVER, wait=True)
        wait_for(lambda: sim.info()["state"] == "running")
        with sim.socket() as socket, http.stream("GET", f"{sim.path}/events") as stream:
            daemon.process.terminate()
            assert [event["code"] for event in socket.rest() if event["type"] != "progress"] == ["stopping"]
            assert b'"stopping"' in stream.read()
        assert_problem(waiting.result(), 503, "stopping")
        assert daemon.process.wait(10) == 0
