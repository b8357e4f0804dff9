import pytest

from tests.daemons import DEVICES, own_daemon
from tests.service.batches.wire import LOCATIONS, Gate, clear


@pytest.fixture
def http(http):
    yield http
    clear(http)


@pytest.fixture(scope="package")
def _divided():
    with own_daemon("--backend", "cpu", "--devices", ",".join(DEVICES)) as (_, http):
        yield http


@pytest.fixture
def divided(_divided):
    """A client of a daemon that divides the host into CPU devices, each small enough to fill."""
    yield _divided
    clear(_divided)


@pytest.fixture
def gate(http):
    return Gate(http)


@pytest.fixture(params=LOCATIONS)
def location(request):
    return request.param
