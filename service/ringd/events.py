"""Fans a simulation's events out to its readers, none of whom can slow it or each other."""

import asyncio
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from ringd_client.models import Event

from .limits import EVENT_BACKLOG


class Message(NamedTuple):
    type: str
    json: str
    periodic: bool = False

    @classmethod
    def of(cls, event: Event, *, periodic: bool = False) -> "Message":
        return cls(event.type, event.model_dump_json(), periodic)


class Subscription:
    """One reader's queue. A reader that lags skips periodic events, and is cut off if the others pile up."""

    def __init__(self) -> None:
        self.closed = False  # nothing more will be queued
        self.overrun = False
        self._queue: deque[Message] = deque()
        self._periodic = 0
        self._changed = asyncio.Event()

    @property
    def backlog(self) -> int:
        """Queued events that cannot be skipped."""
        return len(self._queue) - self._periodic

    def put(self, message: Message) -> None:
        if self.closed or (message.periodic and self._periodic == EVENT_BACKLOG):
            return
        self._queue.append(message)
        self._periodic += message.periodic
        if self.backlog > EVENT_BACKLOG:
            self._queue.clear()
            self._periodic, self.overrun, self.closed = 0, True, True
        self._changed.set()

    def close(self) -> None:
        self.closed = True
        self._changed.set()

    async def get(self) -> Message | None:
        """The next message, or `None` once the stream has ended."""
        while not self._queue:
            if self.closed:
                return None
            self._changed.clear()
            await self._changed.wait()
        message = self._queue.popleft()
        self._periodic -= message.periodic
        return message


class Broadcast:
    def __init__(self) -> None:
        self._subscriptions: set[Subscription] = set()
        self._closed = False

    def __bool__(self) -> bool:
        return bool(self._subscriptions)

    @contextmanager
    def subscribe(self, first: Event) -> Iterator[Subscription]:
        subscription = Subscription()
        subscription.put(Message.of(first))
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
            message = Message.of(event, periodic=periodic)
            for subscription in self._subscriptions:
                subscription.put(message)

    def close(self) -> None:
        self._closed = True
        for subscription in self._subscriptions:
            subscription.close()
