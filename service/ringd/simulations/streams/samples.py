"""One reader's stream of what the receivers hear, at the reader's own sample rate.

While the simulation runs, a stream only keeps hold of its samples. They are resampled as the reader takes them, so a
slow reader gets longer pieces and costs the simulation nothing.

A resampled value depends on the steps just after it, so the last few wait for the next run, or for the stream's end.
That keeps a stream the same however its runs are split.
"""

import asyncio
import math
from collections import deque
from collections.abc import AsyncIterator, Callable
from functools import partial

import numpy as np

from ringd.errors import Conflict, Invalid
from ringd_client.models import ReceiverStream, SamplesEvent
from ringd_kernels.errors import in_bytes
from ringd_kernels.util.arrays import Float32Array
from ringd_kernels.util.resampling import LOBES, reach, resample

from ..handle import SimulationHandle

_MAX_RATE = 768_000  # hertz, unless steps come faster still
_LOOK_AHEAD = 0.08  # seconds of simulated time, at most; a low rate gets a shorter filter
_PIECE = 250_000  # values in a frame, which stays under the 1 MiB that WebSocket libraries take by default
_LITTLE_WORK = 4096  # values that are resampled sooner than a thread is woken
_ARRAY_BYTES = 200  # what holding an array costs beside its data


class SampleStream:
    """Collects samples from when it is made until `close`, and gives none before `begin`."""

    def __init__(
        self, simulation: SimulationHandle, asked: ReceiverStream, most_bytes: int, overflow: Callable[[str], None]
    ) -> None:
        """`overflow` is called if the reader falls more than `most_bytes` behind."""
        self.heard = asyncio.Event()  # there may be something to `take`
        self._simulation, self._asked, self._overflow = simulation, asked, overflow
        self._most_bytes = most_bytes
        self._receivers = len(simulation.spec.receivers)
        step_rate = 1 / simulation.lattice.dt
        self._rate = asked.sample_rate or step_rate
        self._ratio = 1.0 if math.isclose(self._rate, step_rate, rel_tol=1e-9) else self._rate / step_rate
        self._lobes = min(max(int(_LOOK_AHEAD * min(self._rate, step_rate)), 2), LOBES)
        self._reach = reach(self._ratio, self._lobes)
        self._check(step_rate)
        self._start, self._offset = 0, asked.offset
        self._end: int | None = None
        self._unread: deque[tuple[int, Float32Array]] = deque()  # each a first step and `(steps, receivers)` samples
        self._unread_bytes = 0
        self._known = 0  # the step up to which samples exist
        self._window = np.empty((self._receivers, 0), np.float32)  # the steps that the next samples are made from
        self._first = 0  # the step at which the window begins
        simulation.listeners.add(self._hear)

    def is_as_asked(self, asked: ReceiverStream | None) -> bool:
        """Return whether a new subscription asks for this very stream, which then goes on undisturbed."""
        listening = self._hear in self._simulation.listeners
        return listening and asked == ReceiverStream(sample_rate=self._asked.sample_rate)

    async def prepare(self) -> None:
        """Reject a start that is no longer kept, and compile the resampler."""
        if self._asked.start is not None:
            step = self._asked.start + math.floor(self._offset / self._ratio)
            if step < self._simulation.step:
                self._require_kept(step, (await self._simulation.read_receivers(step, step + 1))[0])
        if self._reach:
            await asyncio.to_thread(resample, np.zeros(1, np.float32), 0, self._ratio, 0, 1, self._lobes)

    def begin(self, step: int) -> None:
        """Start giving samples. `step` is where the subscription took effect."""
        self._start = step if self._asked.start is None else self._asked.start
        self._first = max(self._step - self._reach, 0)
        self._known = max(self._known, step)
        self.heard.set()

    def end(self, step: int) -> None:
        """Let `take` give all that lies before this step, and no more."""
        self._end = step

    def close(self) -> None:
        self._simulation.listeners.discard(self._hear)
        self._unread.clear()
        self._known = 0

    async def take(self) -> AsyncIterator[tuple[SamplesEvent, Float32Array]]:
        """Yield the samples up to now, in pieces of `(receivers, n)`."""
        self.heard.clear()
        end = self._simulation.step if self._end is None and self._simulation.state == "terminated" else self._end
        known = self._known if end is None else min(end, self._known)
        while True:
            more = self._last < known <= self._known
            if more:
                await self._extend(known)
            ahead = 0 if end is not None and not more else self._reach
            stop = math.ceil((min(self._last, known) - ahead - self._start) * self._ratio)
            while self._offset < stop:
                yield await self._cut(min(stop, self._offset + max(_PIECE // self._receivers, 1)))
            if not more:
                return

    @property
    def _step(self) -> int:
        """The step that the next sample lies in."""
        return self._start + math.floor(self._offset / self._ratio)

    @property
    def _last(self) -> int:
        return self._first + self._window.shape[1]

    def _check(self, step_rate: float) -> None:
        if not self._receivers:
            raise Invalid("receivers: the simulation has none to listen to; give it `receivers` when creating it")
        most, limit = max(_MAX_RATE, step_rate), self._most_bytes
        if self._rate > most and self._ratio != 1:
            raise Invalid(f"receivers.sample_rate: {self._rate:g} Hz should be at most {most:g} Hz")
        if 2 * self._reach * self._receivers * np.float32().itemsize > limit:
            raise Invalid(
                f"receivers.sample_rate: {self._rate:g} Hz is so far below the step rate, {step_rate:g} Hz, that "
                f"filtering would take over {in_bytes(limit)}; ask for a higher one"
            )

    def _require_kept(self, step: int, oldest: int) -> None:
        if oldest > step:
            detail = f"receivers.start: step {step} has left the `history`, which now begins at step {oldest}"
            raise Conflict(detail, "samples_gone")

    def _hear(self, first: int, samples: Float32Array) -> None:
        self._known = first + len(samples)
        self._unread.append((first, samples))
        self._unread_bytes += samples.nbytes + _ARRAY_BYTES
        self.heard.set()
        if self._unread_bytes > self._most_bytes and len(self._unread) > 1:
            self.close()
            self._overflow(f"this reader fell over {in_bytes(self._most_bytes)} of samples behind")

    async def _extend(self, known: int) -> None:
        """Lengthen the window: from the recording, until it has caught up with what was heard."""
        last, stored = self._last, min(self._unread[0][0], known) if self._unread else known
        steps = max(_PIECE // self._receivers, 1)
        if last < stored:
            oldest, samples = await self._simulation.read_receivers(last, min(stored, last + steps))
            if oldest == last and not samples.size:
                raise Conflict(f"the samples from step {last} on were never stored", "samples_gone")
            if oldest > last:  # the filter can do without the steps before the first sample
                self._require_kept(self._step, oldest)
                self._first, self._window = oldest, self._window[:, :0]
            pieces = [samples]
        else:
            pieces = []
            while self._unread and self._unread[0][0] < min(known, last + steps):
                first, samples = self._unread.popleft()
                self._unread_bytes -= samples.nbytes + _ARRAY_BYTES
                pieces.append(samples[max(last - first, 0) :].T)
        self._window = np.concatenate([self._window, *pieces], axis=1)

    async def _cut(self, stop: int) -> tuple[SamplesEvent, Float32Array]:
        event = SamplesEvent(step=self._step, start=self._start, offset=self._offset, sample_rate=self._rate)
        work = partial(self._resample, stop)
        values = (stop - self._offset) / min(self._ratio, 1) * self._receivers
        samples = await asyncio.to_thread(work) if values > _LITTLE_WORK else work()
        self._offset = stop
        spent = min(max(self._step - self._reach - self._first, 0), self._window.shape[1])
        self._first, self._window = self._first + spent, self._window[:, spent:]
        return event, samples

    def _resample(self, stop: int) -> Float32Array:
        return resample(self._window, self._first - self._start, self._ratio, self._offset, stop, self._lobes)
