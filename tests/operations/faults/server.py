"""The supervised server, with its armed faults."""

import os
import resource

from ringd import supervised
from ringd.errors import StartupError

from . import VARIABLE, Faults

faults = Faults(os.environ[VARIABLE])


def refuse_to_open(settings):
    raise StartupError("cannot use CUDA: the card has fallen off the bus")


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if faults.strikes("abort"):  # before the imports, which take seconds
        os.abort()

    from ringd import server

    from . import kernels

    if faults.strikes("unfit"):
        server.Devices = refuse_to_open
    kernels.install(faults)
    supervised.main()
