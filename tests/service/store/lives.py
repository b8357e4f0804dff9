"""A daemon that outlives its processes, and a client that does not notice."""

import io
import itertools
import time
from contextlib import ExitStack

import httpx
import psutil

from ringd.daemon.launcher import local_daemon
from tests.wire import wait_for

PATIENCE = 240  # seconds for a restart


class Lives:
    """One data directory, served by one daemon after another. `http` follows them, and repeats what they drop."""

    def __init__(self, directory, *flags, module="ringd"):
        self.directory, self.flags, self._module = directory, flags, module
        self._log, self._life = io.StringIO(), ExitStack()
        self.http = httpx.Client(transport=_Insistent(self), base_url="http://127.0.0.1", timeout=PATIENCE)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *failure):
        self.http.close()
        self._life.close()
        print(self.log)
        assert "Traceback" not in self.log

    @property
    def log(self):
        return self._log.getvalue()

    def start(self, *flags):
        flags = "--data-dir", str(self.directory), *self.flags, *flags
        self.daemon = self._life.enter_context(local_daemon(*flags, log=self._log, module=self._module))
        self.http.base_url = self.daemon.url

    def stop(self):
        """By SIGTERM."""
        self._life.close()
        assert self.daemon.process.returncode == 0

    def kill(self):
        """Both processes, by SIGKILL."""
        servers = psutil.Process(self.daemon.process.pid).children()
        self.daemon.process.kill()
        wait_for(lambda: all(map(_has_ended, servers)), PATIENCE)
        self._life.close()

    def crash(self):
        """Kill the server alone, and wait for the next."""
        self.daemon.kill_server()
        self.daemon.wait_until_ready()

    def files(self, sim):
        return self.directory / "simulations" / sim.created["id"]


def _has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class _Insistent(httpx.HTTPTransport):
    """Gives each request a key, and sends it until a server answers."""

    def __init__(self, lives):
        super().__init__()
        self._lives, self._keys = lives, itertools.count()

    def handle_request(self, request):
        request.headers.setdefault("Idempotency-Key", f"{id(self)} {next(self._keys)}")
        deadline = time.monotonic() + PATIENCE
        while True:
            request.url = request.url.copy_with(port=self._lives.daemon.port)
            try:
                response = super().handle_request(request)
                response.read()
                if response.status_code != 503 or time.monotonic() > deadline:
                    return response
            except httpx.TransportError:
                if time.monotonic() > deadline:
                    raise
            time.sleep(0.1)
