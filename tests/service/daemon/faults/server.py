"""The supervised server, with its armed faults."""

import os
import resource
from types import SimpleNamespace

import ringd
from ringd.daemon import server_main
from ringd.errors import StartupError
from tests.service.daemon.faults import VARIABLE, Faults

faults = Faults(os.environ[VARIABLE])


def fail_to_open(*arguments):
    raise StartupError("cannot use CUDA: the GPU has fallen off the bus")


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if faults.strikes("abort"):
        os.abort()
    elif faults.strikes("startup_error"):
        ringd.daemon.server = SimpleNamespace(run=fail_to_open)
    else:
        from tests.service.daemon.faults import kernels  # only now, since its imports take seconds

        kernels.install(faults)
    server_main.main()
