import httpx
import pytest

from ringd.local import local_daemon
from ringd_client import Client


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    """A client of a daemon whose simulations outlive a test, so that several can read one response."""
    log_path = tmp_path_factory.mktemp("lab") / "log"
    with log_path.open("w") as log, local_daemon(log=log) as running, Client(running.url) as client:
        yield client
    assert "Traceback" not in log_path.read_text(), log_path.read_text()


@pytest.fixture(scope="session")
def wire(lab):
    with httpx.Client(base_url=lab.url, trust_env=False, timeout=120) as client:
        yield client
