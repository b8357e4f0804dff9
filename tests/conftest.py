"""One suite for both backends: the daemon under test takes a GPU if there is one."""

import fcntl
import gc
import os
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from hypothesis import HealthCheck, settings

from ringd.daemon.launcher import local_daemon
from ringd.devices import Devices
from ringd.rooms.warm_up import warm_up
from ringd.settings import Settings
from ringd_client import Client
from ringd_kernels.diagnosis import gpu_present
from ringd_kernels.util import host
from tests.daemons import own_daemon
from tests.paths import importable

MAX_WORKERS = 4  # each has daemons of its own, whose resident kernels share one GPU by time slicing

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # for the workers, whose idle threads would spin

settings.register_profile(
    "ringd", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("ringd")


def pytest_xdist_auto_num_workers():
    return min(host.cores(), MAX_WORKERS)


@pytest.hookimpl(tryfirst=True)
def pytest_collection(session):
    """Fill Numba's cache while the workers collect their tests, so that they do not all compile the same kernels."""
    if session.config.pluginmanager.has_plugin("dsession"):  # only xdist's controller has it
        with subprocess.Popen([sys.executable, "-m", "tests.warm_up"], env=os.environ | importable()) as tracer:
            Devices(Settings(backend="cpu")).close()
            warm_up()
        assert tracer.returncode == 0


def pytest_collection_finish():
    """Keep the garbage collector from walking all the imported modules and collected tests again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.hookimpl(wrapper=True, tryfirst=True)  # outside pytest-timeout, so that waiting does not count
def pytest_runtest_protocol(item):
    """Hold a lock during each test. Workers share it, except for a test with the mark `alone`."""
    if not hasattr(item.config, "workerinput"):
        return (yield)
    is_alone = item.get_closest_marker("alone") and not _lacks_gpu(item)
    directory = Path(item.config.option.basetemp).parent  # common to all workers
    with (directory / "running.lock").open("w") as running:
        with (directory / "next.lock").open("w") as next_in_line:  # so that no test overtakes one that is waiting
            fcntl.flock(next_in_line, fcntl.LOCK_EX)
            fcntl.flock(running, fcntl.LOCK_EX if is_alone else fcntl.LOCK_SH)
        try:
            return (yield)
        finally:
            fcntl.flock(running, fcntl.LOCK_UN)  # closing would not release it if the test had forked


def pytest_runtest_setup(item):
    if _lacks_gpu(item):
        pytest.skip("there is no NVIDIA GPU")


def _lacks_gpu(item):
    return item.get_closest_marker("gpu") and not gpu_present()


@pytest.fixture(scope="session")
def daemon(tmp_path_factory):
    """Shared by every test that needs no daemon of its own. A traceback in its log fails the run."""
    directory = tmp_path_factory.mktemp("daemon")
    log_path = directory / "log"
    with log_path.open("w") as log, local_daemon("--data-dir", str(directory), log=log) as running:
        yield running
    assert "Traceback" not in log_path.read_text(), log_path.read_text()


@pytest.fixture(scope="session")
def http(daemon):
    with httpx.Client(base_url=daemon.url, trust_env=False, timeout=120) as client:
        yield client


@pytest.fixture
def client(daemon):
    with Client(daemon.url) as client:
        yield client


@pytest.fixture(scope="session")
def wire():
    """An HTTP client of a daemon whose simulations outlive a test, so that several can read one response."""
    with own_daemon() as (_, http):
        yield http


@pytest.fixture(scope="session")
def lab(wire):
    """The Python client of that daemon."""
    with Client(str(wire.base_url)) as client:
        yield client


@pytest.fixture(autouse=True)
def _delete_simulations(request):
    http = request.getfixturevalue("http") if "daemon" in request.fixturenames else None
    yield
    for listing in ("/v1/simulations", "/v1/responses?method=geometric") if http else ():
        for simulation in http.get(listing).json()["items"]:
            http.delete(f"/v1/simulations/{simulation['id']}")
