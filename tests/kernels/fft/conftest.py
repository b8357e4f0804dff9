import pytest

from ringd_client import Client


@pytest.fixture(scope="session")
def client(daemon):
    with Client(daemon.url) as client:
        yield client
