"""One reader's stream of what the receivers hear, at the reader's own sample rate.

While the simulation runs, a stream only keeps hold of its samples. They are resampled as the reader takes them, so a
slow reader gets longer pieces and costs the simulation nothing. If the simulation has a high band, that is added.

A resampled value depends on the steps just after it, so the last few wait for the next run, or for the stream's end.
That keeps a stream the same however its runs are split.
"""

import asyncio
import math
from collections.abc import AsyncIterator, Callable

import numpy as np

from ringd.errors import Invalid
from ringd_client.models import ReceiverStream, SamplesEvent
from ringd_kernels.errors import in_bytes
from ringd_kernels.util.arrays import Float32Array
from ringd_kernels.util.resampling import LOBES, flat_lobes

from ..handle import SimulationHandle
from .reader import PIECE, Band, BandReader, require_kept

_MAX_RATE = 768_000  # hertz, unless steps come faster still
_FULL_BAND_RATE = 48_000  # the default, with a high band
_LOOK_AHEAD = 0.08  # seconds of simulated time, at most; a low rate gets a shorter filter


class SampleStream:
    """One reader's samples. It buffers them from its creation until `close`, and delivers them after `begin`."""

    def __init__(
        self, simulation: SimulationHandle, asked: ReceiverStream, most_bytes: int, overflow: Callable[[str], None]
    ) -> None:
        """`overflow` is called if the reader falls more than `most_bytes` behind."""
        self.heard = asyncio.Event()  # there may be something to `take`
        self._simulation, self._asked, self._overflow = simulation, asked, overflow
        self._most_bytes = most_bytes
        self._rows, self._step_rate = len(simulation.spec.channels), 1 / simulation.lattice.dt
        self._rate = asked.sample_rate or (_FULL_BAND_RATE if simulation.high_band else self._step_rate)
        self._wave, self._high = self._wave_reader(), self._high_reader()
        self._readers = [reader for reader in (self._wave, self._high) if reader]
        self._check()
        self._start, self._offset = 0, asked.offset
        self._end: int | None = None
        for reader in self._readers:
            reader.listen(self._hear)

    def is_as_asked(self, asked: ReceiverStream | None) -> bool:
        """Return whether a new subscription asks for this very stream, which then goes on undisturbed."""
        return self._wave.is_listening and asked == ReceiverStream(sample_rate=self._asked.sample_rate)

    async def prepare(self) -> None:
        """Reject a start that is no longer kept, and compile the resampler."""
        if self._asked.start is not None:
            step = self._asked.start + math.floor(self._offset / self._wave.ratio)
            if step < self._simulation.step:
                require_kept(step, (await self._simulation.read_receivers(step, step + 1))[0])
        if self._wave.reach or self._high:
            await self._wave.compile()

    def begin(self, step: int) -> None:
        """Start giving samples. `step` is where the subscription took effect."""
        self._start = step if self._asked.start is None else self._asked.start
        self._wave.begin(self._start, self._offset, step)
        if self._high and (band := self._simulation.high_band):
            self._high.begin(self._start * band.rate / self._step_rate, self._offset, band.samples)
        self.heard.set()

    def end(self, step: int) -> None:
        """Let `take` give all that lies before this step, and no more."""
        self._end = step

    def close(self) -> None:
        for reader in self._readers:
            reader.close()

    async def take(self) -> AsyncIterator[tuple[SamplesEvent, Float32Array]]:
        """Yield the samples up to now, in pieces of `(channels, n)`."""
        self.heard.clear()
        wave = self._wave
        end = self._simulation.step if self._end is None and self._simulation.state == "terminated" else self._end
        known = wave.known if end is None else min(end, wave.known)
        while True:
            more = wave.last < known <= wave.known
            if more:
                await wave.extend(known, self._offset)
            ahead = 0 if end is not None and not more else self._held_steps
            stop = math.ceil((min(wave.last, known) - ahead - self._start) * wave.ratio)
            while self._offset < stop:
                if not (piece := await self._cut(min(stop, self._offset + self._piece_size))):
                    return
                yield piece
            if not more:
                return

    @property
    def _held_steps(self) -> int:
        if self._high and (band := self._simulation.high_band):
            seconds = band.hold_back + (self._high.reach + 3) / band.rate
            return max(self._wave.reach, math.ceil(seconds * self._step_rate))
        return self._wave.reach

    @property
    def _piece_size(self) -> int:
        return max(int(PIECE // self._rows * min(self._high.ratio if self._high else 1, 1)), 1)

    def _wave_reader(self) -> BandReader:
        simulation, high_band = self._simulation, self._simulation.high_band
        band = Band(self._step_rate, self._rows, simulation.listeners, simulation.read_receivers)
        if high_band and self._rate > 2 * high_band.edge:
            return BandReader(band, self._rate, high_band.lobes, 2 * high_band.edge / band.rate)
        return BandReader(band, self._rate, _lobes(min(self._rate, band.rate), _LOOK_AHEAD, LOBES))

    def _high_reader(self) -> BandReader | None:
        if not (high := self._simulation.high_band) or self._rate < high.edge:  # which would leave none of it
            return None
        band = Band(high.rate, self._rows, high.listeners, high.read, self._step_rate / high.rate)
        slower = min(self._rate, high.rate)
        return BandReader(band, self._rate, _lobes(slower, _LOOK_AHEAD - high.hold_back, flat_lobes(slower)))

    def _check(self) -> None:
        if not self._rows:
            raise Invalid("receivers: the simulation has none to listen to; give it `receivers` when creating it")
        most, limit = max(_MAX_RATE, self._step_rate), self._most_bytes
        if self._rate > most and self._wave.ratio != 1:
            raise Invalid(f"receivers.sample_rate: {self._rate:g} Hz should be at most {most:g} Hz")
        if 2 * self._wave.reach * self._rows * np.float32().itemsize > limit:
            raise Invalid(
                f"receivers.sample_rate: {self._rate:g} Hz is so far below the step rate, {self._step_rate:g} Hz, that "
                f"filtering would take over {in_bytes(limit)}; ask for a higher one"
            )

    def _hear(self) -> None:
        self.heard.set()
        unread = sum(reader.unread_bytes for reader in self._readers)
        if unread > self._most_bytes and any(reader.is_lagging for reader in self._readers):
            self.close()
            self._overflow(f"this reader fell over {in_bytes(self._most_bytes)} of samples behind")

    async def _cut(self, stop: int) -> tuple[SamplesEvent, Float32Array] | None:
        """Return the samples up to `stop`, unless the stream or the high band ends while this waits for them."""
        offset, high = self._offset, self._high
        event = SamplesEvent(step=self._wave.index(offset), start=self._start, offset=offset, sample_rate=self._rate)
        if high and (band := self._simulation.high_band):
            needed = high.index(stop - 1) + high.reach + 1
            if (draft := await band.require(needed)) is None:
                return None
            while high.is_listening and high.last < (made := needed - draft.shape[1]):
                await high.extend(made, offset)
            if not high.is_listening:
                return None
            high.append(draft[:, max(high.last - made, 0) :])
        samples = await self._wave.cut(offset, stop)
        if high:
            samples += await high.cut(offset, stop)
        self._offset = stop
        return event, samples


def _lobes(rate: float, seconds: float, most: int) -> int:
    """Return the lobes of a filter at this rate that looks so many `seconds` ahead."""
    return min(max(int(seconds * rate), 2), most)
