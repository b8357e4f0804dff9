"""Polls actors from the event loop, since a kernel cannot wake it.

Just after a command the poller polls on every iteration of the loop, then once a millisecond, and not at all while no
simulation expects an event.
"""

import asyncio
import time
from collections.abc import Callable

_EAGER = 1.5e-3  # seconds: a little over a burst, after which a running kernel replies
_INTERVAL = 1e-3


class Poller:
    def __init__(self) -> None:
        self._polls: set[Callable[[], bool]] = set()
        self._eager_until = 0.0
        self._ticking = False
        self._timer: asyncio.TimerHandle | None = None

    def watch(self, poll: Callable[[], bool]) -> None:
        """Call `poll` until it says that it expects nothing more."""
        self._polls.add(poll)
        self._eager_until = time.monotonic() + _EAGER
        if self._timer:
            self._timer.cancel()
        if self._timer or not self._ticking:
            self._timer, self._ticking = None, True
            asyncio.get_running_loop().call_soon(self._tick)

    def _tick(self) -> None:
        loop = asyncio.get_running_loop()
        try:
            self._polls.difference_update([poll for poll in self._polls if not poll()])
        finally:
            self._timer, self._ticking = None, bool(self._polls)
            if self._ticking and time.monotonic() < self._eager_until:
                loop.call_soon(self._tick)
            elif self._ticking:
                self._timer = loop.call_later(_INTERVAL, self._tick)
