"""A simulation's events as server-sent events, and on a WebSocket that also takes its commands."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import Depends, Query, Response, WebSocket, WebSocketDisconnect
from fastapi.sse import EventSourceResponse, format_sse_event

from ringd.simulations.events import Subscription
from ringd.simulations.handle import SimulationHandle

from ..routing import StateDep, new_router
from ..websocket.session import Session

router = new_router("/v1/simulations", "events")

_KEEP_ALIVE_SECONDS = 15  # a proxy closes a connection that is silent for too long


async def _subscription(
    id: str,
    state: StateDep,
    after: Annotated[
        int | None, Query(ge=0, description="A run's `command_id`: the endings of later runs follow the first `state`.")
    ] = None,
) -> AsyncIterator[Subscription]:
    with state.catalog.find(id).subscribe(after) as subscription:
        yield subscription


# As a dependency it runs before the stream begins, so an error still gets its own status.
SubscriptionDep = Annotated[Subscription, Depends(_subscription)]


@router.get("/{id}/events", response_class=Response, responses={200: {"content": {EventSourceResponse.media_type: {}}}})
async def stream_events(subscription: SubscriptionDep) -> Response:
    """Stream a simulation's events, from a first `state` until the simulation ends."""
    return EventSourceResponse(_chunks(subscription), headers={"Cache-Control": "no-store", "X-Accel-Buffering": "no"})


async def _chunks(subscription: Subscription) -> AsyncIterator[bytes]:
    """Yield all the queued events as one chunk, or a keep-alive comment if none comes for a while.

    A route that yields single events leaves this to FastAPI, which needs several rounds of the event loop for each.
    Beside a busy simulation that measured 600 events a second against 48,000, and a flood of commands cut readers off.
    """
    while True:
        try:
            async with asyncio.timeout(_KEEP_ALIVE_SECONDS):
                if not await subscription.wait():
                    return
        except TimeoutError:
            yield format_sse_event(comment="ping")
        else:
            yield b"".join(format_sse_event(data_str=json) for json in iter(subscription.take, None))


@router.websocket("/{id}/ws")
async def serve_websocket(socket: WebSocket, id: str, state: StateDep, subscription: SubscriptionDep) -> None:
    simulation = state.catalog.find(id)
    await socket.accept("ringd" if "ringd" in socket.scope["subprotocols"] else None)
    if isinstance(simulation, SimulationHandle):
        await Session(socket, simulation, subscription, state.limits).run()
        return
    with contextlib.suppress(WebSocketDisconnect):  # a simulation that could not be restored sends only its `state`
        for json in iter(subscription.take, None):
            await socket.send_text(json)
        await socket.close()
