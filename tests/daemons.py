"""Daemons for the tests that cannot use the common one."""

import io
from contextlib import contextmanager

import httpx

from ringd.daemon.launcher import local_daemon

DEVICES = [str(number) for number in range(16)]


@contextmanager
def own_daemon(*flags):
    """The daemon, and a client of it. A traceback in its log fails the test."""
    log = io.StringIO()
    with (
        local_daemon(*flags, log=log) as daemon,
        httpx.Client(base_url=daemon.url, trust_env=False, timeout=120) as http,
    ):
        yield daemon, http
    assert "Traceback" not in log.getvalue(), log.getvalue()
