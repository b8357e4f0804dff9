"""One suite for both backends: the daemon under test takes a card if there is one."""

import httpx
import pytest
from hypothesis import HealthCheck, settings

from ringd.daemon.launcher import local_daemon
from ringd_client import Client
from ringd_kernels.diagnosis import gpu_present
from tests.daemons import own_daemon

settings.register_profile(
    "ringd", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("ringd")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not gpu_present():
        pytest.skip("there is no NVIDIA card")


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
    for simulation in http.get("/v1/simulations").json()["items"] if http else ():
        http.delete(f"/v1/simulations/{simulation['id']}")
