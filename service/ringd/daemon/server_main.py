"""The server's process: `python -m ringd.daemon.server_main DESCRIPTOR`, which only the supervisor runs."""

import ctypes
import faulthandler
import os
import signal
import socket
import sys
from multiprocessing.connection import Connection
from typing import Any

from ringd.errors import StartupError

from .ipc import Lifeline, StartConfig, StartupFailed

_PR_SET_PDEATHSIG = 1


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # a terminal sends it to the supervisor too, which decides
    faulthandler.enable()
    faulthandler.register(signal.SIGUSR1)  # shows where each thread is, even while one holds the GIL
    if sys.platform == "linux":  # elsewhere, the next beat finds that the supervisor is gone
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    connection: Connection[Any, Any] = Connection(int(sys.argv[1]))
    orders: StartConfig = connection.recv()
    if connection.poll():  # the line is closed: the supervisor died before we asked to die with it
        return
    for descriptor in (connection.fileno(), orders.listener):
        os.set_inheritable(descriptor, False)

    from . import server

    lifeline = Lifeline(connection, after_fault=orders.after_fault)
    try:
        server.run(orders.settings, socket.socket(fileno=orders.listener), lifeline, orders.restarts)
    except StartupError as error:
        lifeline.report(StartupFailed(str(error)))


if __name__ == "__main__":
    main()
