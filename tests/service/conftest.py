import io
from contextlib import ExitStack
from functools import partial

import pytest

from ringd.daemon.launcher import local_daemon
from tests.service.daemon.faults import faulty_daemon
from tests.service.daemon.wire import BEARER, ORIGIN, TOKEN, connect, until_status
from tests.wire import Sim


def delete_simulations(http):
    for simulation in until_status(http, "/v1/simulations", 200).json()["items"]:
        http.delete(f"/v1/simulations/{simulation['id']}")


@pytest.fixture
def create(http):
    return partial(Sim, http)


@pytest.fixture
def sim(create):
    return create(shape=[8, 9, 10], receivers=[{"name": "ear", "cell": [1, 2, 3]}])


@pytest.fixture(scope="session")
def guarded(tmp_path_factory):
    """A daemon as it is deployed: with a token, an allowed origin, a root path and a JSON log, which `log()` gives."""
    token_file, log = tmp_path_factory.mktemp("guarded") / "token", io.StringIO()
    token_file.write_text(f"{TOKEN}\n")
    flags = "--token-file", str(token_file), "--allow-origin", ORIGIN, "--root-path", "/ringd"
    with local_daemon(*flags, "--log-format", "json", "--log-level", "debug", log=log) as daemon:
        daemon.log = log.getvalue
        yield daemon
    assert '"level": "error"' not in log.getvalue(), log.getvalue()
    assert "s3cret" not in log.getvalue() and "czNjcmV0" not in log.getvalue(), "the token, plain or in base64"


@pytest.fixture
def stranger(guarded):
    with connect(guarded) as http:
        yield http


@pytest.fixture
def owner(guarded):
    with connect(guarded, headers=BEARER) as http:
        yield http
        delete_simulations(http)


@pytest.fixture(scope="session")
def _faulty_daemons(tmp_path_factory):
    def daemons():
        while True:
            flags = "--token", TOKEN, "--log-level", "warning"
            daemon = stack.enter_context(faulty_daemon(tmp_path_factory.mktemp("faulty"), *flags))
            while daemon.process.poll() is None:
                yield daemon

    with ExitStack() as stack:
        yield daemons()


@pytest.fixture
def faulty(_faulty_daemons):
    """A daemon that a test may break. The next test gets the same one, unless it has ended."""
    daemon = next(_faulty_daemons)
    daemon.wait_until_ready()
    before = len(daemon.log())
    yield daemon
    daemon.disarm()
    print(daemon.log()[before:])


@pytest.fixture
def api(faulty):
    with connect(faulty, headers=BEARER) as http:
        yield http
        faulty.disarm()
        if faulty.process.poll() is None:
            delete_simulations(http)
