"""One reader's hold on one band of a simulation's samples, which it resamples as they are taken."""

import asyncio
import math
from collections import deque
from collections.abc import Awaitable, Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ringd.errors import Conflict
from ringd_kernels.util.arrays import Float32Array
from ringd_kernels.util.resampling import reach, resample

from ..handle import SampleListener

PIECE = 250_000  # values in a frame, which stays under the 1 MiB that WebSocket libraries take by default
_LITTLE_WORK = 4096  # so few values are quicker to resample in place than on a thread
_ARRAY_BYTES = 200  # what holding an array costs beside its data


class Band(NamedTuple):
    """Samples that a simulation announces to its listeners, and then keeps for its `history`."""

    rate: float
    rows: int
    listeners: set[SampleListener]
    read: Callable[[int, int], Awaitable[tuple[int, Float32Array]]]
    steps_per_sample: float = 1


class BandReader:
    """Buffers a window of one band's samples for a stream, from `listen` until `close`."""

    def __init__(self, band: Band, rate: float, lobes: int, cutoff: float = 1.0) -> None:
        """`rate` is the reader's own. `lobes` and `cutoff` are those of `resample`."""
        self.ratio = 1.0 if math.isclose(rate, band.rate, rel_tol=1e-9) else rate / band.rate
        self.reach = reach(self.ratio, lobes, cutoff=cutoff)
        self.known = 0  # the band's samples that exist
        self.unread_bytes = 0
        self._band, self._lobes, self._cutoff = band, lobes, cutoff
        self._start, self._shift = 0, 0.0  # the stream's sample 0 lies at their sum, in the band's samples
        self._unread: deque[tuple[int, Float32Array]] = deque()  # each a first sample, and `(samples, rows)`
        self._window = np.empty((band.rows, 0), np.float32)  # what the stream's next samples are made from
        self._first = 0  # the sample at which the window begins
        self._on_samples: Callable[[], None] | None = None

    @property
    def last(self) -> int:
        """The sample at which the window ends."""
        return self._first + self._window.shape[1]

    @property
    def is_listening(self) -> bool:
        return self._hear in self._band.listeners

    @property
    def is_lagging(self) -> bool:
        return len(self._unread) > 1

    def listen(self, on_samples: Callable[[], None]) -> None:
        self._on_samples = on_samples
        self._band.listeners.add(self._hear)

    def begin(self, start: float, offset: int, known: int) -> None:
        """Put the stream's sample 0 at `start` in the band, and go to its sample `offset`."""
        self._start = round(start)
        self._shift = 0.0 if math.isclose(start, self._start, rel_tol=0, abs_tol=1e-6) else start - self._start
        self.reach = reach(self.ratio, self._lobes, shift=self._shift, cutoff=self._cutoff)
        self._first = max(self.index(offset) - self.reach, 0)
        self.known = max(self.known, known)

    def close(self) -> None:
        self._band.listeners.discard(self._hear)
        self._unread.clear()
        self.known, self._on_samples = 0, None

    def index(self, offset: int) -> int:
        """Return the band's sample in which one of the stream's lies."""
        return self._start + math.floor(offset / self.ratio + self._shift)

    async def compile(self) -> None:
        await asyncio.to_thread(resample, np.zeros(1, np.float32), 0, 0.5, 0, 1, self._lobes)

    async def extend(self, known: int, offset: int) -> None:
        """Lengthen the window toward `known`: from the recording, until it has caught up with what was heard."""
        last, stored = self.last, min(self._unread[0][0], known) if self._unread else known
        most = max(PIECE // self._band.rows, 1)
        if last < stored:
            oldest, samples = await self._band.read(last, min(stored, last + most))
            if oldest == last and not samples.size:
                raise Conflict(f"the samples from step {self._step(last)} on were never stored", "samples_gone")
            if oldest > last:  # the filter can do without the samples before the first
                require_kept(self._step(self.index(offset)), self._step(oldest))
                self._first, self._window = oldest, self._window[:, :0]
            pieces = [samples]
        else:
            pieces = []
            while self._unread and self._unread[0][0] < min(known, last + most):
                first, samples = self._unread.popleft()
                self.unread_bytes -= samples.nbytes + _ARRAY_BYTES
                pieces.append(samples[max(last - first, 0) :].T)
        self._window = np.concatenate([self._window, *pieces], axis=1)

    def append(self, samples: Float32Array) -> None:
        """Lengthen the window by `(rows, samples)` that the band will never announce."""
        self._window = np.concatenate([self._window, samples], axis=1)

    async def cut(self, offset: int, stop: int) -> Float32Array:
        """Return the stream's samples from `offset` to `stop`, and forget what only they needed."""
        window, first = self._window, self._first - self._start
        work = partial(
            resample, window, first, self.ratio, offset, stop, self._lobes, shift=self._shift, cutoff=self._cutoff
        )
        values = (stop - offset) / min(self.ratio, self._cutoff) * len(window)
        samples = await asyncio.to_thread(work) if values > _LITTLE_WORK else work()
        spent = min(max(self.index(stop) - self.reach - self._first, 0), window.shape[1])
        self._first, self._window = self._first + spent, window[:, spent:]
        return samples

    def _step(self, sample: int) -> int:
        return math.floor(sample * self._band.steps_per_sample)

    def _hear(self, first: int, samples: Float32Array) -> None:
        self.known = first + len(samples)
        self._unread.append((first, samples))
        self.unread_bytes += samples.nbytes + _ARRAY_BYTES
        if self._on_samples:
            self._on_samples()


def require_kept(step: int, oldest: int) -> None:
    if oldest > step:
        detail = f"receivers.start: step {step} has left the `history`, which now begins at step {oldest}"
        raise Conflict(detail, "samples_gone")
