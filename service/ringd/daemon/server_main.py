"""The server's process: `python -m ringd.daemon.server_main DESCRIPTOR`, which only the supervisor runs."""

import faulthandler
import gc
import os
import signal
import socket
import sys
from multiprocessing.connection import Connection
from typing import Any

from ringd.errors import StartupError

from .ipc import StartConfig, StartupFailed, SupervisorPipe
from .parent import signal_when_parent_dies


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # a terminal sends it to the supervisor too, which decides
    faulthandler.enable()
    faulthandler.register(signal.SIGUSR1)  # shows where each thread is, even while one holds the GIL
    signal_when_parent_dies(signal.SIGKILL)  # outside Linux, the next heartbeat finds that the supervisor is gone
    connection: Connection[Any, Any] = Connection(int(sys.argv[1]))
    config: StartConfig = connection.recv()
    if connection.poll():  # the pipe is closed, so the supervisor died before it could be watched
        return
    for descriptor in (connection.fileno(), config.listener):
        os.set_inheritable(descriptor, False)

    gc.disable()  # the imports leave little garbage, and collecting meanwhile would slow the start
    from . import server

    gc.freeze()
    gc.enable()

    supervisor = SupervisorPipe(connection, after_fault=config.after_fault)
    try:
        server.run(config.settings, socket.socket(fileno=config.listener), supervisor, config.restarts)
    except StartupError as error:
        supervisor.report(StartupFailed(str(error)))


if __name__ == "__main__":
    main()
