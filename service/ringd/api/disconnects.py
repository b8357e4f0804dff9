"""Stops the work of a request whose client has disconnected. The server does not cancel a handler for that."""

import asyncio
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from fastapi import Request
from starlette.requests import ClientDisconnect

from ringd.simulations.planning import abandoned
from ringd_kernels.util.cancellation import Cancelled

T = TypeVar("T")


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


async def while_connected(request: Request, work: Coroutine[Any, Any, T]) -> T:
    """Do some work, and cancel it once the client has gone. The request's body must have been read.

    This ends only when the work has, so the caller can then release the memory that it reserved.
    """
    working, disconnect = asyncio.create_task(work), asyncio.create_task(_disconnect(request))
    try:
        await asyncio.wait([working, disconnect], return_when=asyncio.FIRST_COMPLETED)
    finally:
        disconnect.cancel()
        if working.cancel():
            await asyncio.gather(working, return_exceptions=True)
    if working.cancelled():
        raise ClientDisconnect
    return working.result()


async def _disconnect(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
