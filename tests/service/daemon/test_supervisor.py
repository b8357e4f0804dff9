"""The supervisor: what clients get between servers, when it gives up, and how the two processes end."""

import re
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import httpx
import psutil
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect as connect_socket

from ringd.daemon import watchdog
from ringd.daemon.server_process import environment
from ringd.errors import StartupError
from ringd_kernels.cpu.backend import CpuBackend
from ringd_kernels.runtime.device import Device
from tests.service.daemon.faults import faulty_daemon
from tests.service.daemon.wire import BEARER, PATIENCE, TOKEN, Scrape, assert_unavailable, connect, until_status
from tests.wire import FOR_EVER, Sim, assert_problem, ok, wait_for

pytestmark = pytest.mark.timeout(400)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.slow
def test_between_servers_every_request_gets_503_with_the_cause(faulty, api):
    shared = ok(api.post("/v1/buffers", json={"shape": [8], "dtype": "uint8", "location": "shared"}), 201)["path"]
    crashes = Scrape(api)("ringd_restarts_total", cause="crashed")
    faulty.kill_server()

    assert_unavailable(api.get("/health/ready"), "restarting", "signal 9")
    assert api.get("/health/live").status_code == 200
    assert_unavailable(api.post("/v1/transform", content=bytes(8 << 20)), "restarting")
    assert_problem(api.get("/v1/info", headers={"Authorization": ""}), 401)
    url = f"ws://127.0.0.1:{faulty.port}/v1/simulations/any/ws"
    with pytest.raises(InvalidStatus) as rejected:
        connect_socket(url, additional_headers=BEARER, proxy=None)
    assert rejected.value.response.status_code == 503 and rejected.value.response.headers["Retry-After"]

    early = socket.create_connection(("127.0.0.1", faulty.port), PATIENCE)
    statuses = []
    wait_for(lambda: statuses.append(api.get("/health/ready").status_code) or statuses.count(200) == 20, PATIENCE)
    assert statuses == sorted(statuses, reverse=True), "no 503 follows a 200"
    assert Scrape(api)("ringd_restarts_total", cause="crashed") == crashes + 1
    assert not Path(shared).exists()
    with early:
        assert early.recv(1) == b"", "a connection that never asked is let go"


@pytest.mark.slow
def test_a_crash_loop_backs_off_and_is_not_live_until_it_ends(faulty, api):
    before = len(faulty.log())
    faulty.arm("abort", always=True)
    faulty.kill_server()
    assert_unavailable(until_status(api, "/health/live", 503), "restarting", "Aborted")
    faulty.disarm()
    until_status(api, "/health/ready", 200)
    assert api.get("/health/live").status_code == 200
    pauses = [float(pause) for pause in re.findall(r"pause=(\S+)", faulty.log()[before:])]
    assert len(pauses) >= 5 and pauses[1] > 0 and pauses[2:5] == [2 * pause for pause in pauses[1:4]]


@pytest.mark.slow
def test_the_server_is_not_told_the_token_where_others_could_read_it(faulty, api):
    server = psutil.Process(faulty.server_pid)
    assert TOKEN not in repr([server.cmdline(), server.environ()]) and TOKEN not in faulty.log()


@pytest.mark.slow
def test_the_server_dies_with_its_supervisor_and_frees_the_port(faulty, api):
    server = psutil.Process(faulty.server_pid)
    server.suspend()  # so that it cannot notice by itself
    faulty.process.kill()
    faulty.process.wait()
    wait_for(lambda: is_gone(server))
    wait_for(lambda: can_listen(faulty.port))


def can_listen(port):
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True


@pytest.mark.slow
def test_a_gpu_that_stays_unusable_after_a_crash_ends_the_daemon_with_the_cause(faulty):
    before = len(faulty.log())
    faulty.arm("startup_error", always=True)
    faulty.kill_server()
    assert faulty.process.wait(PATIENCE) == 1
    wait_for(lambda: faulty.log().endswith("error: cannot use CUDA: the GPU has fallen off the bus\n"))
    assert faulty.log()[before:].count("off the bus") == 4


def test_a_first_start_that_fails_ends_the_daemon_with_the_cause(tmp_path):
    with pytest.raises(StartupError, match=r"fallen off the bus$"), faulty_daemon(tmp_path, armed=["startup_error"]):
        pass


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_daemon_responds_while_it_starts_and_stops_cleanly_then(tmp_path, number):
    command = sys.executable, "-m", "ringd", "serve", "--port", "0", "--data-dir", tmp_path
    with subprocess.Popen(command, env=environment(), stderr=subprocess.PIPE, text=True) as process:
        try:
            url = re.search(r"starting on (\S+)", process.stderr.readline())[1]
            assert_unavailable(httpx.get(f"{url}/health/ready", trust_env=False), "starting")
            assert httpx.get(f"{url}/health/live", trust_env=False).status_code == 200
            [server] = wait_for(psutil.Process(process.pid).children)
            process.send_signal(number)
            assert process.wait(PATIENCE) == 0 and is_gone(server)
            assert "Traceback" not in process.stderr.read()
        finally:
            process.kill()


@pytest.mark.slow
def test_a_server_that_stops_responding_gives_503_and_is_then_replaced(tmp_path):
    with faulty_daemon(tmp_path, armed=["short_timeouts"]) as daemon, connect(daemon) as http:
        server = psutil.Process(daemon.server_pid)
        server.suspend()
        assert_unavailable(http.get("/health/ready"), "restarting", "has not responded")
        server.resume()
        until_status(http, "/health/ready", 200)
        assert Scrape(http)("ringd_restarts_total") == 0

        server.suspend()
        wait_for(lambda: is_gone(server), PATIENCE)
        until_status(http, "/health/ready", 200)
        assert Scrape(http)("ringd_restarts_total", cause="unresponsive") == 1


@pytest.mark.alone
@pytest.mark.slow
@pytest.mark.gpu
def test_sigterm_checkpoints_a_large_running_grid_in_time(tmp_path):
    with faulty_daemon(tmp_path) as daemon, connect(daemon) as http:
        sim = Sim(http, shape=[512] * 3)
        sim.do("inject", cell=[3, 4, 5], amplitude=1)
        sim.do("run", steps=FOR_EVER)
        step = wait_for(lambda: sim.info()["step"])
        with http.stream("GET", f"{sim.path}/events") as stream:
            daemon.process.terminate()
            assert daemon.process.wait(10) == 0
            assert b'"stopping"' in stream.read()
    assert "did not stop in time" not in daemon.log()
    assert sum(path.stat().st_size for path in tmp_path.rglob("*")) > 2 * 4 * 512**3
    with faulty_daemon(tmp_path) as daemon, connect(daemon) as sim.http:
        assert sim.info()["state"] == "running" and sim.info()["step"] >= step
        sim.delete()


async def test_a_device_thread_that_never_returns_ends_its_server(monkeypatch):
    class Died(Exception):
        pass

    def die(cause, detail):
        raise Died(cause, detail)

    monkeypatch.setattr("ringd_kernels.runtime.device.STALLED_AFTER", 0.2)
    monkeypatch.setattr(watchdog, "HEARTBEAT_SECONDS", 0.01)
    monkeypatch.setattr(watchdog.faulthandler, "dump_traceback", lambda: None)
    device, released = Device("7", CpuBackend), threading.Event()
    device.submit(released.wait, alone=False)
    try:
        with pytest.raises(Died, match=r"device_failed.*device 7 is stuck"):
            await watchdog.run_watchdog([device], SimpleNamespace(report=lambda beat: None, die=die))
    finally:
        released.set()
        device.close()


def test_the_supervisor_imports_nothing_heavy():
    code = "import sys, ringd.cli, ringd.daemon.supervisor; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], env=environment(), capture_output=True, text=True).stdout
    assert "ringd.daemon.supervisor" in modules and not {"numba", "scipy", "cupy", "fastapi"} & set(modules.split())


@pytest.mark.slow
def test_the_server_starts_without_scipys_slowest_modules():
    code = "import sys, ringd.daemon.server; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], env=environment(), text=True).split()
    assert "scipy" in modules and not {"scipy.signal", "scipy.stats"} & set(modules)
