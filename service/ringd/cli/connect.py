"""Connects a command to a daemon, starting a temporary one if no URL is given."""

import signal
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from .options import connect
from .output import console

if TYPE_CHECKING:
    from ringd.daemon.launcher import LocalDaemon
    from ringd_client import Client

OwnBackend = Annotated[
    Literal["auto", "cuda", "cpu"],
    typer.Option("--backend", envvar="RINGD_BACKEND", help="The backend of the daemon that it starts."),
]


def own_daemon(*flags: str) -> AbstractContextManager["LocalDaemon"]:
    """Run a daemon that does not outlive the command."""
    from ringd.daemon.launcher import local_daemon

    return local_daemon(*flags, module="ringd.cli.temporary_daemon")


@contextmanager
def any_daemon(url: str | None, backend: str) -> Iterator["Client"]:
    for number in (signal.SIGTERM, signal.SIGHUP):  # unwind, as Ctrl-C does, so that nothing is left running
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda number, _: sys.exit(128 + number))
    with ExitStack() as stack:
        if url is None:
            with console(stderr=True).status("Starting a daemon (the first start compiles kernels)"):
                url = stack.enter_context(own_daemon("--backend", backend)).url
        yield stack.enter_context(connect(url))
