"""Fans a simulation's events out to its readers, none of whom can slow it or each other."""

import asyncio
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from ringd import limits
from ringd.errors import QueueFull
from ringd_client.models import Cancelled, Completed, Error, Event

_KEPT_ENDINGS = 256  # twice the runs that can be unfinished when a reader loses its connection


class Subscription:
    """One reader's queue. A reader that lags skips periodic events, and is cut off if the others pile up."""

    def __init__(self) -> None:
        self.closed = False  # nothing more will be queued
        self.overrun = False
        self._queue: deque[tuple[str, bool]] = deque()  # each event's JSON, and whether it is periodic
        self._periodic = 0
        self._changed = asyncio.Event()

    @property
    def queued(self) -> int:
        return len(self._queue)

    @property
    def backlog(self) -> int:
        """Queued events that cannot be skipped."""
        return self.queued - self._periodic

    def put(self, json: str, *, periodic: bool = False) -> None:
        most = limits.current.event_backlog
        if self.closed or (periodic and self._periodic >= most):
            return
        self._queue.append((json, periodic))
        self._periodic += periodic
        if self.backlog > most:
            self.cut_off(f"this reader fell over {most} events behind")
        self._changed.set()

    def cut_off(self, why: str) -> None:
        self._queue = deque([(Error(code="too_slow", detail=why).model_dump_json(), False)])
        self._periodic, self.overrun = 0, True
        self.close()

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
        self.endings: deque[Completed | Cancelled] = deque(maxlen=_KEPT_ENDINGS)
        self._closed = False

    def __bool__(self) -> bool:
        return bool(self._subscriptions)

    @property
    def last_run(self) -> int:
        """The `command_id` of the run that ended last, or 0. Runs end in the order of their ids."""
        return self.endings[-1].command_id if self.endings else 0

    @contextmanager
    def subscribe(self, first: Event, after: int | None = None) -> Iterator[Subscription]:
        """A reader that comes back is also told of the runs that ended `after` the last that it knows of."""
        if len(self._subscriptions) >= limits.current.subscribers:
            raise QueueFull(f"the simulation has {len(self._subscriptions)} subscribers already; close one", "too_many")
        subscription = Subscription()
        missed = [ending for ending in self.endings if after is not None and ending.command_id > after]
        for event in (first, *missed):
            subscription.put(event.model_dump_json())
        if self._closed:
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
        if self._subscriptions:
            json = event.model_dump_json()
            for subscription in self._subscriptions:
                subscription.put(json, periodic=periodic)

    def close(self) -> None:
        self._closed = True
        for subscription in self._subscriptions:
            subscription.close()
