"""Delivers a simulation's events to its subscribers, none of whom can slow it or each other."""

import asyncio
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from ringd.errors import ApiError, QueueFull
from ringd.limits import Limits
from ringd_client.models import Cancelled, Change, Completed, Error, Event

_KEPT_ENDINGS = 256  # twice the runs that can be unfinished when a subscriber loses its connection


class Subscription:
    """One subscriber's queue. A subscriber that lags skips periodic events, and is cut off if the others pile up."""

    def __init__(self, capacity: int) -> None:
        self.closed = False  # nothing more will be queued
        self.overrun = False
        self.wants_changes = False
        self._capacity = capacity
        self._queue: deque[tuple[str, bool]] = deque()  # each event's JSON, and whether it is periodic
        self._periodic = 0
        self._changed = asyncio.Event()

    @property
    def queued(self) -> int:
        return len(self._queue)

    @property
    def backlog(self) -> int:
        """How many of the queued events cannot be skipped."""
        return self.queued - self._periodic

    def put(self, json: str, *, periodic: bool = False) -> None:
        if self.closed or (periodic and self._periodic >= self._capacity):
            return
        self._queue.append((json, periodic))
        self._periodic += periodic
        if self.backlog > self._capacity:
            self.cut_off(f"this reader fell over {self._capacity} events behind")
        self._changed.set()

    def cut_off(self, why: str) -> None:
        """Replace the queue with a `too_slow` error, and close."""
        self._queue = deque([(Error(code="too_slow", detail=why).model_dump_json(), False)])
        self._periodic, self.overrun = 0, True
        self.close()

    def close(self) -> None:
        self.closed = True
        self._changed.set()

    def take(self) -> str | None:
        """Return the next event's JSON, if there is one now."""
        if not self._queue:
            return None
        json, periodic = self._queue.popleft()
        self._periodic -= periodic
        return json

    async def wait(self) -> bool:
        """Wait until there is an event to take. Return false if there never will be one."""
        while not (self._queue or self.closed):
            self._changed.clear()
            await self._changed.wait()
        return bool(self._queue)


class Relay(Protocol):
    """Takes all of a broadcast's events, in order to pass them on to subscribers of its own."""

    @property
    def has_subscribers(self) -> bool: ...

    def publish(self, event: Event, *, periodic: bool) -> None: ...

    def close(self) -> None: ...


class Broadcast:
    def __init__(self, limits: Limits) -> None:
        self.endings: deque[Completed | Cancelled] = deque(maxlen=_KEPT_ENDINGS)
        self.relay: Relay | None = None
        self.closed = False
        self._limits = limits
        self._subscriptions: set[Subscription] = set()

    @property
    def has_subscribers(self) -> bool:
        """Whether it is worth building an event that only subscribers need."""
        return self.relay.has_subscribers if self.relay else bool(self._subscriptions)

    @property
    def last_run(self) -> int:
        """The `command_id` of the run that ended last, or 0. Runs end in the order of their ids."""
        return self.endings[-1].command_id if self.endings else 0

    @contextmanager
    def subscribe(self, first: Event, after: int | None = None) -> Iterator[Subscription]:
        """Add a subscriber. One that reconnects is also told of the runs that ended `after` the last it knows of."""
        if len(self._subscriptions) >= self._limits.subscribers:
            raise QueueFull(f"the simulation has {len(self._subscriptions)} subscribers already; close one", "too_many")
        subscription = Subscription(self._limits.event_backlog)
        missed = [ending for ending in self.endings if after is not None and ending.command_id > after]
        for event in (first, *missed):
            subscription.put(event.model_dump_json())
        if self.closed:
            subscription.close()
        self._subscriptions.add(subscription)
        try:
            yield subscription
        finally:
            self._subscriptions.remove(subscription)
            subscription.close()

    def publish(self, event: Event, *, periodic: bool = False) -> None:
        if isinstance(event, Completed | Cancelled):
            self.endings.append(event)
        if self.relay:
            self.relay.publish(event, periodic=periodic)
        subscribers = [each for each in self._subscriptions if each.wants_changes or not isinstance(event, Change)]
        if subscribers:
            json = event.model_dump_json()
            for subscription in subscribers:
                subscription.put(json, periodic=periodic)

    def publish_error(self, error: ApiError) -> None:
        self.publish(Error(code=error.code, detail=error.detail))

    def close(self) -> None:
        self.closed = True
        if self.relay:
            self.relay.close()
        for subscription in self._subscriptions:
            subscription.close()
