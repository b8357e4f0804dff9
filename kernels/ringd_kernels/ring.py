"""The host's end of an actor's mailbox: commands in; events and receiver samples out.

One thread, the event loop's, posts and drains. The device's thread only reads counters, and writes the two that
are its own: `parks` and `lease`.
"""

import math
import struct
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .atomics import load, store
from .backend import Bytes
from .protocol import COMMAND, CORNERS, EVENT, MAILBOX, SLOTS, Reply

_COMMAND = struct.Struct("<IIQQ8f8x")
_EVENT = struct.Struct("<IIQQQdI4xd8x")
_COMMANDS, _EVENTS = MAILBOX.offset("commands"), MAILBOX.offset("events")
_MEASURED = {Reply.PROGRESS, Reply.ENERGY, Reply.COMPLETED, Reply.TERMINATED}
assert (_COMMAND.size, _EVENT.size) == (COMMAND.size, EVENT.size)


class Command(NamedTuple):
    cmd: int
    flags: int = 0
    value: int = 0
    amounts: Sequence[float] = (0.0,) * CORNERS


class Event(NamedTuple):
    type: int
    flags: int
    cmd_id: int
    step: int
    steps_remaining: int
    energy: float
    error: int
    sum_squares: float

    @property
    def overflowed(self) -> bool:
        """Whether the field was measured, and holds an infinity or a NaN."""
        return self.type in _MEASURED and not math.isfinite(self.sum_squares)


class Rings:
    def __init__(self, mailbox: Bytes, samples: NDArray[np.float32]) -> None:
        self.record = mailbox.view(MAILBOX.dtype)[0]
        self._bytes = mailbox.data
        self._samples = samples
        base = mailbox.ctypes.data
        self._commands_head = base + MAILBOX.offset("commands_head")
        self._commands_tail = base + MAILBOX.offset("commands_tail")
        self._events_head = base + MAILBOX.offset("events_head")
        self._events_tail = base + MAILBOX.offset("events_tail")
        self._samples_tail = base + MAILBOX.offset("samples_tail")
        self._step = base + MAILBOX.offset("step")
        self._runnable = base + MAILBOX.offset("runnable")
        self._parks = base + MAILBOX.offset("parks")
        self._lease = base + MAILBOX.offset("lease")
        self.posted = 0
        self.received = 0
        self._sampled = 0

    def post(self, cmd_id: int, command: Command) -> bool:
        """Put a command in the ring, unless the ring is full."""
        if self.posted - load(self._commands_tail) == SLOTS:
            return False
        slot = _COMMANDS + self.posted % SLOTS * _COMMAND.size
        cmd, flags, value, amounts = command
        _COMMAND.pack_into(self._bytes, slot, cmd, flags, cmd_id, value, *amounts)
        self.posted += 1
        store(self._commands_head, self.posted)
        return True

    @property
    def has_events(self) -> bool:
        return bool(load(self._events_head) != self.received)

    def take_events(self) -> list[Event]:
        head = load(self._events_head)
        if head == self.received:
            return []
        events = [
            Event._make(_EVENT.unpack_from(self._bytes, _EVENTS + index % SLOTS * _EVENT.size))
            for index in range(self.received, head)
        ]
        self.received = head
        store(self._events_tail, head)
        return events

    @property
    def step(self) -> int:
        """The step that the kernel has reached. An event may show a later one first."""
        return int(load(self._step))

    def take_samples(self, until: int) -> NDArray[np.float32]:
        """The `(steps, receivers)` samples from those last taken up to a step that the kernel has shown."""
        samples = self._samples.take(np.arange(self._sampled, until) % len(self._samples), axis=0)
        self._sampled = until
        store(self._samples_tail, until)
        return samples

    @property
    def has_commands(self) -> bool:
        """Whether commands wait that the kernel has not yet answered."""
        return bool(load(self._commands_tail) != self.posted)

    @property
    def has_steps(self) -> bool:
        """Whether the kernel could step: it has steps queued, is not paused, and has room for their samples."""
        room = not self._samples.size or self.step - self._sampled < len(self._samples)
        return room and bool(load(self._runnable))

    @property
    def parks(self) -> int:
        return int(load(self._parks))

    def request_park(self) -> None:
        store(self._parks, self.parks + 1)

    def renew_lease(self) -> None:
        store(self._lease, load(self._lease) + 1)
