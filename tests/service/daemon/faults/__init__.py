"""A daemon whose kernels and starts can be made to fail. The product has no switch for any of it.

`ringd serve` runs unchanged, but its supervisor is given `server` here as its child, which looks in a directory for
the faults that a test has armed.
"""

import io
import os
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest import mock

from ringd.daemon.launcher import local_daemon
from tests.paths import importable

VARIABLE = "FAULTS_DIRECTORY"
ONCE, ALWAYS = "once", "always"


class Faults:
    """The faults that a test has armed.

    `illegal_address` and `hang` strike at a kernel's next launch, and `abort` and `startup_error` at a server's next
    start. `short_timeouts`, armed before the daemon starts, shortens the supervisor's wait for a silent server.
    """

    def __init__(self, directory):
        self._directory = Path(directory)

    def arm(self, name, always=False):
        (self._directory / f"{name}.{ALWAYS if always else ONCE}").touch()

    def disarm(self):
        for path in self._directory.iterdir():
            path.unlink(missing_ok=True)

    def strikes(self, name):
        try:
            (self._directory / f"{name}.{ONCE}").unlink()
        except FileNotFoundError:
            return (self._directory / f"{name}.{ALWAYS}").exists()
        return True


@contextmanager
def faulty_daemon(directory, *flags, armed=()):
    """A `LocalDaemon` that also has `arm`, `disarm` and `log`. Its data is in `directory / "data"`."""
    (directory / "faults").mkdir(exist_ok=True)
    faults, log = Faults(directory / "faults"), io.StringIO()
    for name in armed:
        faults.arm(name)
    with ExitStack() as stack:
        with mock.patch.dict(os.environ, importable() | {VARIABLE: str(directory / "faults")}):
            flags = "--data-dir", str(directory / "data"), *flags
            daemon = stack.enter_context(local_daemon(*flags, log=log, module=__name__))
        daemon.arm, daemon.disarm, daemon.log = faults.arm, faults.disarm, log.getvalue
        yield daemon
