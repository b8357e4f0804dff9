"""Sends everything that leaves by one WebSocket: events, samples and slices.

One task at a time holds the socket, so nothing comes between an event and its array. Samples go out before any event
that was queued after them: whoever has a run's `completed` has its samples too.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import ExitStack, suppress

from fastapi import WebSocket, WebSocketDisconnect, status

from ringd.errors import EXPECTED, as_api_error
from ringd.export.npy import npy_header
from ringd.limits import Limits
from ringd.simulations.events import Subscription
from ringd.simulations.handle import Reply, SimulationHandle, Waiter
from ringd.simulations.streams.samples import SampleStream
from ringd.simulations.streams.slices import slices
from ringd_client import models
from ringd_kernels.util.arrays import Float32Array

_PEER_GONE = WebSocketDisconnect, RuntimeError  # one or the other, depending on who noticed first
_GATHER = 0.004  # seconds between two frames of samples, unless an event brings one forward


class Sender:
    """Sends for as long as its `with` block lasts."""

    def __init__(
        self, socket: WebSocket, simulation: SimulationHandle, subscription: Subscription, limits: Limits
    ) -> None:
        self._socket = socket
        self._simulation = simulation
        self._subscription = subscription
        self._limits = limits
        self._sending = asyncio.Lock()
        self._samples: SampleStream | None = None
        self._relays: dict[str, asyncio.Task[None]] = {}

    def __enter__(self) -> None:
        self._relays["events"] = asyncio.create_task(self._relay_events())

    def __exit__(self, *_: object) -> None:
        self._listen(None)
        for relay in self._relays.values():
            relay.cancel()

    @property
    def busy(self) -> bool:
        return self._sending.locked()

    async def flush(self) -> None:
        """Send what is there now."""
        async with self._sending:
            await self._send_events(self._subscription.queued)

    async def subscribe(self, command: models.Subscribe, waiter: Waiter) -> None:
        """Change the streams at a step that the kernel names, or raise. The reply separates the old from the new."""
        planes = slices(self._simulation, command.slice) if command.slice else None
        replied: asyncio.Future[tuple[Reply, int]] = asyncio.get_running_loop().create_future()

        def on_reply(reply: Reply) -> None:
            waiter(reply)
            if isinstance(reply, models.Ack) and "changes" in command.model_fields_set:
                self._subscription.wants_changes = bool(command.changes)
            if not replied.done():
                replied.set_result((reply, self._subscription.queued))

        async with self._sending:
            going_on = self._samples and self._samples.is_as_asked(command.receivers)
            replacing = "receivers" in command.model_fields_set and not going_on
            with ExitStack() as undo:
                samples = None
                if replacing and command.receivers:
                    samples = SampleStream(
                        self._simulation, command.receivers, self._limits.stream_bytes, self._subscription.cut_off
                    )
                    undo.callback(samples.close)
                    await samples.prepare()
                await self._simulation.send(models.Ping(), on_reply)
                ack, events = await replied
                if not isinstance(ack, models.Ack):
                    return
                if replacing and self._samples:
                    self._samples.end(ack.step)
                await self._send_events(events)
                undo.pop_all()
            if samples:
                samples.begin(ack.step)
            if replacing:
                self._listen(samples)
            if "slice" in command.model_fields_set:
                self._watch(planes)

    def _listen(self, samples: SampleStream | None) -> None:
        if self._samples:
            self._samples.close()
            self._relays.pop("samples").cancel()
        self._samples = samples
        if samples:
            self._relays["samples"] = asyncio.create_task(self._relay_samples(samples))

    def _watch(self, planes: AsyncIterator[tuple[models.Event, Float32Array]] | None) -> None:
        if relay := self._relays.pop("slices", None):
            relay.cancel()
        if planes:
            self._relays["slices"] = asyncio.create_task(self._relay_slices(planes))

    async def _relay_events(self) -> None:
        while await self._subscription.wait():
            await self.flush()
        async with self._sending:
            with suppress(*_PEER_GONE):
                overrun = self._subscription.overrun
                await self._socket.close(status.WS_1013_TRY_AGAIN_LATER if overrun else status.WS_1000_NORMAL_CLOSURE)

    async def _relay_samples(self, samples: SampleStream) -> None:
        while await samples.heard.wait():
            await self.flush()
            await asyncio.sleep(_GATHER)

    async def _relay_slices(self, planes: AsyncIterator[tuple[models.Event, Float32Array]]) -> None:
        try:
            async for event, plane in planes:
                async with self._sending:
                    if self._subscription.closed:
                        return
                    await self._send(event.model_dump_json(), plane)
        except EXPECTED as error:
            self._report(error)

    async def _send_events(self, count: int) -> None:
        if stream := self._samples:
            try:
                async for event, samples in stream.take():
                    if not await self._send(event.model_dump_json(), samples):
                        return
            except EXPECTED as error:
                stream.close()
                self._report(error)
        for _ in range(count):
            if json := self._subscription.take():
                await self._send(json)

    async def _send(self, json: str, array: Float32Array | None = None) -> bool:
        """Send an event and its array. Return false if the peer is gone."""
        try:
            await self._socket.send_text(json)
            if array is not None:
                await self._socket.send_bytes(npy_header(array.shape, array.dtype) + array.tobytes())
        except _PEER_GONE:
            self._subscription.close()
            self._listen(None)
            return False
        return True

    def _report(self, error: BaseException) -> None:
        reported = as_api_error(error)
        self._subscription.put(models.Error(code=reported.code, detail=reported.detail).model_dump_json())
