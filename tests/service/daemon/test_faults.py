"""Kernels that fault or hang, on whichever backend there is. The supervisor must replace their server."""

import contextlib
import hashlib
import time
from concurrent.futures import ThreadPoolExecutor, as_completed

import httpx
import numpy as np
import psutil
import pytest

from tests.service.daemon.faults import faulty_daemon, kernels
from tests.service.daemon.wire import PATIENCE, Scrape, assert_unavailable, connect, until_status
from tests.wire import FOR_EVER, Sim, assert_problem, ok, wait_for

pytestmark = [pytest.mark.slow, pytest.mark.timeout(400)]


def sounding(http):
    sim = Sim(http, shape=[40, 40, 40], walls={"admittance": 0.1})
    sim.do("set_source", name="hum", cell=[3, 4, 5], signal={"type": "sine", "frequency": 300, "amplitude": 1})
    return sim


def strike(daemon, http, fault, always=False):
    """Have a running simulation's kernel launched again, as that fault. A read of its field parks it."""
    sim = sounding(http)
    sim.run(100)
    sim.do("run", steps=FOR_EVER)
    daemon.arm(fault, always)
    with contextlib.suppress(httpx.TransportError):
        http.get(f"{sim.path}/field")
    return sim


def restart_after(daemon, http, fault, cause):
    """What a probe is told in between. The run must go on unasked, as if nothing had happened."""
    restarts, struck = Scrape(http)("ringd_restarts_total", cause=cause), daemon.server_pid
    sim = strike(daemon, http, fault)
    wait_for(lambda: until_status(http, "/health/ready", 503).json()["code"] == "restarting", PATIENCE)
    rejection = http.get("/health/ready")
    assert http.get("/health/live").status_code == 200

    until_status(http, "/health/ready", 200)
    assert sim.info()["state"] == "running"
    sim.do("cancel")
    assert not psutil.pid_exists(struck)
    assert Scrape(http)("ringd_restarts_total", cause=cause) == restarts + 1
    (field, step), undisturbed = sim.get("field"), sounding(http)
    undisturbed.run(step)
    assert step >= 100 and field.any() and np.array_equal(field, undisturbed.field())
    digests = ok(http.post("/v1/hash/sha256", json={"messages": ["00"]}))["digests"]
    assert digests == [hashlib.sha256(b"\0").hexdigest()]
    return rejection


def on_a_gpu(http):
    return ok(http.get("/v1/devices"))["items"][0]["backend"] == "cuda"


@pytest.mark.gpu
def test_a_poisoned_cuda_context_is_replaced(faulty, api):
    assert on_a_gpu(api)
    rejection = restart_after(faulty, api, "illegal_address", "device_failed")
    assert_unavailable(rejection, "restarting", "device 0 failed", "illegal memory access")


def test_a_server_whose_cpu_kernel_faults_is_replaced(faulty, api):
    if on_a_gpu(api):
        pytest.skip("the daemon has taken a GPU")
    assert_unavailable(restart_after(faulty, api, "illegal_address", "crashed"), "restarting", "Segmentation fault")


def test_a_server_whose_kernel_hangs_is_replaced(faulty, api):
    rejection = restart_after(faulty, api, "hang", "device_failed")
    assert_unavailable(rejection, "restarting", "a kernel hung", "ignored a park for 1")


@pytest.mark.gpu
def test_a_simulation_that_faults_at_every_launch_is_failed_and_the_daemon_serves_again(faulty, api):
    sim = strike(faulty, api, "illegal_address", always=True)
    until_status(api, "/health/ready", 503)
    wait_for(lambda: until_status(api, sim.path, 200).json()["state"] == "failed", PATIENCE)
    faulty.disarm()
    assert sounding(api).run(10)["step"] == 10


def test_commands_for_a_kernel_that_hangs_queue_only_up_to_their_limit(tmp_path):
    with (
        ThreadPoolExecutor() as pool,
        faulty_daemon(tmp_path, "--max-pending-commands", "2", armed=["hang"]) as daemon,
        connect(daemon) as http,
    ):
        sim = Sim(http, shape=[8, 8, 8])
        pings = as_completed([pool.submit(sim.post, "ping") for _ in range(3)], PATIENCE)
        rejected = next(pings).result()
        assert assert_problem(rejected, 429, "2 commands")["code"] == "queue_full" and rejected.headers["Retry-After"]
        daemon.kill_server()
        assert all(isinstance(ping.exception(), httpx.TransportError) for ping in pings)


def test_sigterm_ends_a_daemon_whose_kernel_hangs(faulty, api):
    strike(faulty, api, "hang")
    server, asked = psutil.Process(faulty.server_pid), time.monotonic()
    faulty.process.terminate()
    assert faulty.process.wait(PATIENCE) == 0
    assert time.monotonic() - asked < 10
    wait_for(lambda: not server.is_running() or server.status() == psutil.STATUS_ZOMBIE)


@pytest.mark.nvrtc
@pytest.mark.parametrize("arch", [75, 90, 120])
def test_the_faults_compile(arch):
    from ringd_kernels.cuda.compiler import compile_for

    code = compile_for(kernels.build(), arch)
    assert all(name.encode() in code for name in kernels.NAMES)
