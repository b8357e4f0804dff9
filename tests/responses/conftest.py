import pytest

from ringd_client import Client
from tests.daemons import own_daemon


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
