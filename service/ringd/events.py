"""Fans a simulation's events out to its readers, none of whom can slow it or each other."""

import asyncio
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from ringd_client.models import Error, Event

from .limits import EVENT_BACKLOG

_TOO_SLOW = Error(code="too_slow", detail=f"this reader fell over {EVENT_BACKLOG} events behind").model_dump_json()


class Subscription:
    """One reader's queue. A reader that lags skips periodic events, and is cut off if the others pile up."""

    def __init__(self) -> None:
        self.closed = False  # nothing more will be queued
        self.overrun = False
        self._queue: deque[tuple[str, bool]] = deque()  # each event's JSON, and whether it is periodic
        self._periodic = 0
        self._changed = asyncio.Event()

    @property
    def backlog(self) -> int:
        """Queued events that cannot be skipped."""
        return len(self._queue) - self._periodic

    def put(self, json: str, *, periodic: bool = False) -> None:
        if self.closed or (periodic and self._periodic == EVENT_BACKLOG):
            return
        self._queue.append((json, periodic))
        self._periodic += periodic
        if self.backlog > EVENT_BACKLOG:
            self._queue = deque([(_TOO_SLOW, False)])
            self._periodic, self.overrun, self.closed = 0, True, True
        self._changed.set()

    def close(self) -> None:
        self.closed = True
        self._changed.set()

    def take(self) -> str | None:
        """The next event's JSON, if there is one now."""
        if not self._queue:
            return None
        json, periodic = self._queue.popleft()
        self._periodic -= periodic
        return json

    async def wait(self) -> bool:
        """Until there is something to take; or false, once there never will be."""
        while not (self._queue or self.closed):
            self._changed.clear()
            await self._changed.wait()
        return bool(self._queue)


class Broadcast:
    def __init__(self) -> None:
        self._subscriptions: set[Subscription] = set()
        self._closed = False

    def __bool__(self) -> bool:
        return bool(self._subscriptions)

    @contextmanager
    def subscribe(self, first: Event) -> Iterator[Subscription]:
        subscription = Subscription()
        subscription.put(first.model_dump_json())
        if self._closed:
            subscription.close()
        self._subscriptions.add(subscription)
        try:
            yield subscription
        finally:
            self._subscriptions.remove(subscription)
            subscription.close()

    def publish(self, event: Event, *, periodic: bool = False) -> None:
        if self._subscriptions:
            json = event.model_dump_json()
            for subscription in self._subscriptions:
                subscription.put(json, periodic=periodic)

    def close(self) -> None:
        self._closed = True
        for subscription in self._subscriptions:
            subscription.close()
