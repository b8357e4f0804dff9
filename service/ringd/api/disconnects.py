"""Stops the planning of a request whose client has disconnected. The server does not cancel a handler for that."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from fastapi import Request
from starlette.requests import ClientDisconnect

from ringd.simulations.planning import abandoned
from ringd_kernels.util.cancellation import Cancelled


@contextmanager
def planning_for(request: Request) -> Iterator[None]:
    """Stop any planning in this block once the client has gone. The request's body must have been read.

    A simulation whose plan was finished by then is still created, so that a retry with its key finds it.
    """
    disconnect = asyncio.create_task(_disconnect(request))
    token = abandoned.set(disconnect)
    try:
        yield
    except Cancelled:
        raise ClientDisconnect from None
    finally:
        abandoned.reset(token)
        disconnect.cancel()


async def _disconnect(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
