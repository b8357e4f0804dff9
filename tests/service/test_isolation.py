"""The child process that parses an upload."""

import json
import os
import signal
import subprocess
import sys

from ringd.isolation import MAX_BYTES
from tests.paths import importable
from tests.service.direction.sofa_files import SMALL_HEAD


def test_a_reader_whose_server_has_died_leaves_nothing_in_the_log():
    request = json.dumps({"options": {}, "max_seconds": 20, "max_bytes": MAX_BYTES})
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    environment = os.environ | importable()
    with subprocess.Popen([sys.executable, "-m", "ringd.direction.sofa", request], env=environment, **pipes) as child:
        child.stdout.close()
        _, log = child.communicate(SMALL_HEAD)
    assert (child.returncode, log) == (-signal.SIGPIPE, b"")
