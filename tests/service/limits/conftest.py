import os
from contextlib import ExitStack
from unittest import mock

import pytest

from tests.daemons import own_daemon
from tests.service.batches.wire import clear
from tests.service.limits.tight import LIMITS


@pytest.fixture(scope="package")
def tight():
    """A daemon with `LIMITS`, every other one from a flag and the rest from the environment; and a client of it."""
    settings = list(LIMITS.items())
    flags = [f"--max-{name.replace('_', '-')}={value}" for name, value in settings[::2]]
    variables = {f"RINGD_MAX_{name.upper()}": str(value) for name, value in settings[1::2]}
    with ExitStack() as stack:
        with mock.patch.dict(os.environ, variables):
            running = stack.enter_context(own_daemon(*flags))
        yield running


@pytest.fixture
def http(tight):
    _, http = tight
    yield http
    clear(http)
    for route in "simulations", "meshes", "sofas":
        for item in http.get(f"/v1/{route}").json()["items"]:
            http.delete(f"/v1/{route}/{item['id']}")
