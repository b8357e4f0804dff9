"""The test's end of `launcher`."""

import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager

import httpx

from ringd.daemon.launcher import START_SECONDS, STOP_SECONDS
from tests.paths import importable
from tests.wire import wait_for

PATIENCE = 90  # seconds, after which a request has hung
LEAN_HEAP = {"MALLOC_MMAP_THRESHOLD_": "131072"}  # or glibc keeps freed arrays for each thread, which looks like a leak


class Daemon:
    def __init__(self, process, log_path):
        self._process, self.log = process, log_path.read_text
        self._url = wait_for(self._listening, START_SECONDS)[1]

    def connect(self):
        return httpx.Client(base_url=self._url, trust_env=False, timeout=PATIENCE)

    def ask(self, word):
        print(word, file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())

    def _listening(self):
        assert self._process.poll() is None, self.log()
        return re.search(r"listening on (\S+)\n", self.log())


@contextmanager
def launched(directory):
    """A daemon, which must stop cleanly when the block ends."""
    log_path = directory / "log"
    with (
        log_path.open("w") as log,
        subprocess.Popen(
            [sys.executable, "-m", "tests.soak.launcher", directory],
            env=os.environ | LEAN_HEAP | importable(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
        ) as process,
    ):
        try:
            yield Daemon(process, log_path)
            process.stdin.close()
            process.terminate()
            assert process.wait(STOP_SECONDS) == 0
        finally:
            process.kill()
            print(re.sub(r".* INFO request .*\n", "", log_path.read_text()), file=sys.stderr)
