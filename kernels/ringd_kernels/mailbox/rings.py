"""The host's end of a mailbox's rings: commands go in, and events and receiver samples come out.

Only the event loop's thread reads events and samples. The device's thread reads counters, and writes only `parks` and
`lease`. It may also post a command for the event loop, which posts nothing meanwhile.
"""

import struct
import time
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.util.arrays import Bytes
from ringd_kernels.util.atomics import ordered_words

from .protocol import RINGS, SLOT_BYTES, SLOTS

_COMMAND = struct.Struct("<IIQQ32s8x")
_EVENT = struct.Struct("<IIQQQdI4xd8x")
_COMMANDS, _EVENTS = RINGS.offset("commands"), RINGS.offset("events")
_COMMANDS_HEAD = RINGS.offset("commands_head") // 8
_COMMANDS_TAIL = RINGS.offset("commands_tail") // 8
_EVENTS_HEAD = RINGS.offset("events_head") // 8
_EVENTS_TAIL = RINGS.offset("events_tail") // 8
_SAMPLES_TAIL = RINGS.offset("samples_tail") // 8
_STEP_LIMIT = RINGS.offset("step_limit") // 8
_STEP = RINGS.offset("step") // 8
_HALO_MESSAGES = RINGS.offset("halo_messages") // 8
_RUNNABLE = RINGS.offset("runnable") // 8
_PARKS = RINGS.offset("parks") // 8
_LEASE = RINGS.offset("lease") // 8
assert _COMMAND.size == _EVENT.size == SLOT_BYTES


class Command(NamedTuple):
    cmd: int
    flags: int = 0
    value: int = 0
    amounts: bytes = b""  # eight float32


class RawEvent(NamedTuple):
    type: int
    flags: int
    cmd_id: int
    step: int
    steps_remaining: int
    energy: float
    error: int
    sum_squares: float


class Rings:
    def __init__(self, mailbox: Bytes, samples: NDArray[np.float32]) -> None:
        self._bytes = mailbox.data
        self._samples = samples
        self._counters = ordered_words(mailbox)
        self.posted = 0
        self._full_at = SLOTS  # the count of posted commands that fills the ring, given the last tail read
        self.received = 0
        self._sampled = 0

    def resume(self, step: int, runnable: int) -> None:
        """Make new rings continue from a step, with the step limit at that step."""
        self._sampled = self.step_limit = self._counters[_STEP] = self._counters[_SAMPLES_TAIL] = step
        self._counters[_RUNNABLE] = runnable

    def post(self, cmd_id: int, command: Command) -> bool:
        """Put a command in the ring. Return False if the ring is full."""
        if self.posted == self._full_at:
            self._full_at = self._counters[_COMMANDS_TAIL] + SLOTS
            if self.posted == self._full_at:
                return False
        slot = _COMMANDS + self.posted % SLOTS * SLOT_BYTES
        _COMMAND.pack_into(self._bytes, slot, command.cmd, command.flags, cmd_id, command.value, command.amounts)
        self.posted += 1
        self._counters[_COMMANDS_HEAD] = self.posted
        return True

    def await_events(self, seconds: float) -> None:
        """Spin until there are events, or the time is up."""
        deadline = time.perf_counter() + seconds
        while self._counters[_EVENTS_HEAD] == self.received and time.perf_counter() < deadline:
            pass

    def take_events(self) -> list[RawEvent]:
        head = self._counters[_EVENTS_HEAD]
        if head == self.received:
            return []
        events = []
        while self.received < head:
            slot = _EVENTS + self.received % SLOTS * SLOT_BYTES
            events.append(tuple.__new__(RawEvent, _EVENT.unpack_from(self._bytes, slot)))
            self.received += 1
        self._counters[_EVENTS_TAIL] = head
        return events

    @property
    def step(self) -> int:
        """The step that the kernel has reached. An event may show a later one first."""
        return self._counters[_STEP]

    @property
    def halo_messages(self) -> int:
        return self._counters[_HALO_MESSAGES]

    @property
    def step_limit(self) -> int:
        return self._counters[_STEP_LIMIT]

    @step_limit.setter
    def step_limit(self, step: int) -> None:
        self._counters[_STEP_LIMIT] = step

    def take_samples(self, until: int) -> NDArray[np.float32]:
        """Return the new `(steps, receivers)` samples, up to a step that the kernel has reached."""
        samples = self._samples.take(np.arange(self._sampled, until) % len(self._samples), axis=0)
        self._sampled = until
        self._counters[_SAMPLES_TAIL] = until
        return samples

    @property
    def has_commands(self) -> bool:
        """Whether any command still waits for the kernel's reply."""
        return self._counters[_COMMANDS_TAIL] != self.posted

    @property
    def has_steps(self) -> bool:
        """Whether the kernel has steps queued, is allowed to take them, and has space for their samples."""
        has_space = not self._samples.size or self.step - self._sampled < len(self._samples)
        return has_space and self.step < self.step_limit and bool(self._counters[_RUNNABLE])

    @property
    def parks(self) -> int:
        return self._counters[_PARKS]

    def request_park(self) -> None:
        self._counters[_PARKS] += 1

    def renew_lease(self) -> None:
        self._counters[_LEASE] += 1
