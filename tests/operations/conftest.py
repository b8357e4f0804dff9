import io

import pytest

from ringd.local import local_daemon
from tests.operations.wire import BEARER, ORIGIN, TOKEN, connect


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
        for simulation in http.get("/v1/simulations").json()["items"]:
            http.delete(f"/v1/simulations/{simulation['id']}")
