"""A simulation's channels, which are decoded from its recording only when somebody reads them or listens."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable

import numpy as np

from ringd.acoustics.waves.channels import Channels
from ringd_kernels.util.arrays import Float32Array

from .handle import Reserve, SampleListener
from .recording import Recording

ReadRows = Callable[[int, int, Reserve | None], Awaitable[tuple[int, Float32Array]]]


async def read_channels(
    channels: Channels, read_rows: ReadRows, start: int, stop: int, reserve: Reserve | None
) -> tuple[int, Float32Array]:
    """Return the first step from `start` that is still kept, and `(channels, steps)` samples up to `stop`."""
    if channels.are_rows:
        return await read_rows(start, stop, reserve)
    earliest = max(start - channels.memory, 0)
    oldest, rows = await read_rows(earliest, stop, reserve)
    first = start if oldest == earliest else max(start, oldest + channels.memory)
    if reserve:  # for the channels, and for the rows in the order that the filters read them
        size = rows.nbytes + rows.itemsize * channels.count * rows.shape[1]
        reserve(size, f"the channels of steps {first} to {stop} (`start` and `stop` ask for fewer)")
    return first, await asyncio.to_thread(channels.decode, rows, min(first - oldest, rows.shape[1]))


class Decoder:
    """Tells its `listeners` of the channels of a recording's new samples."""

    def __init__(self, channels: Channels, recording: Recording) -> None:
        self.channels, self._recording = channels, recording
        self.listeners: set[SampleListener] = recording.listeners if channels.are_rows else set()
        self._past: deque[Float32Array] = deque()  # pieces of `(steps, rows)` that cover the filters' memory
        self._past_steps = 0
        if not channels.are_rows:
            recording.listeners.add(self._hear)

    async def restore(self) -> None:
        """Continue from a restored recording, whose last samples the filters still need."""
        steps = self._recording.steps
        _, rows = await self._recording.read(max(steps - self.channels.memory, 0), steps, None)
        self._past, self._past_steps = deque([rows.T]), rows.shape[1]

    def _hear(self, first: int, samples: Float32Array) -> None:
        past, memory = self._past, self.channels.memory
        past.append(samples)
        self._past_steps += len(samples)
        if not self.listeners:
            while len(past) > 1 and self._past_steps - len(past[0]) >= memory:
                self._past_steps -= len(past.popleft())
            return
        rows = np.concatenate([piece.T for piece in past], axis=1)
        kept = rows[:, max(rows.shape[1] - memory, 0) :].T
        self._past, self._past_steps = deque([kept]), len(kept)
        decoded = self.channels.decode(rows, rows.shape[1] - len(samples)).T
        for listener in list(self.listeners):
            listener(first, decoded)
