"""A simulation's events as server-sent events, and on a WebSocket that also takes its commands."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import Depends, Query, WebSocket, WebSocketDisconnect
from fastapi.responses import StreamingResponse

from ringd.simulations.events import Subscription
from ringd.simulations.simulation import Simulation

from ..routing import StateDep, new_router
from ..websocket.session import Conversation

router = new_router("/v1/simulations", "events")

KEEP_AWAKE = 15  # seconds of silence after which a proxy is sent something


class _EventStream(StreamingResponse):
    media_type = "text/event-stream"


async def _subscription(
    id: str,
    state: StateDep,
    after: Annotated[
        int | None, Query(ge=0, description="A run's `command_id`: the endings of later runs follow the first `state`.")
    ] = None,
) -> AsyncIterator[Subscription]:
    with state.simulations.find(id).subscribe(after) as subscription:
        yield subscription


SubscriptionDep = Annotated[Subscription, Depends(_subscription)]  # refused, if at all, before the answer begins


@router.get("/{id}/events", response_class=_EventStream)
async def stream_events(subscription: SubscriptionDep) -> _EventStream:
    """The events, from a first `state` until the simulation ends."""
    return _EventStream(_frames(subscription), headers={"Cache-Control": "no-store", "X-Accel-Buffering": "no"})


async def _frames(subscription: Subscription) -> AsyncIterator[str]:
    while True:
        try:
            async with asyncio.timeout(KEEP_AWAKE):
                if not await subscription.wait():
                    return
        except TimeoutError:
            yield ": awake\n\n"
        else:
            yield "".join(f"data: {json}\n\n" for json in iter(subscription.take, None))


@router.websocket("/{id}/ws")
async def converse(socket: WebSocket, id: str, state: StateDep, subscription: SubscriptionDep) -> None:
    simulation = state.simulations.find(id)
    await socket.accept("ringd" if "ringd" in socket.scope["subprotocols"] else None)
    if isinstance(simulation, Simulation):
        await Conversation(socket, simulation, subscription).run()
        return
    with contextlib.suppress(WebSocketDisconnect):  # one that could not be restored has only its `state` to tell
        for json in iter(subscription.take, None):
            await socket.send_text(json)
        await socket.close()
