"""Makes a live room's high band, a little behind its kernel: the sum of its voices, block by block."""

import asyncio
import logging
import math
import threading
from collections.abc import Coroutine, Iterable
from typing import Any

import numpy as np

from ringd.errors import EXPECTED, StorageFull
from ringd.simulations.high_band import Host
from ringd.simulations.recording import Recording
from ringd_kernels.fdtd.limits import MAX_STEP
from ringd_kernels.util.arrays import Float32Array

from .acoustics import MAX_SECONDS
from .convolver import MAX_BLOCKS, still_heard
from .crossover import Crossover
from .tracing import Rays
from .voice import Threads, Voice

log = logging.getLogger("ringd")

_MAX_LAG = 0.4  # seconds by which the kernel may be ahead
_BACKLOG = 6  # blocks still to be made, above which a paced run is late
_POSTPONED_SECONDS = 0.25  # for which a late run may put new filters off
_TRACE_SECONDS = 0.3  # the least time between two tracings of a source
_SECONDS_A_TRACE = 0.2  # the least mean time between two tracings of any sources, in a paced run
_REPLAY_TRACE_SECONDS = 3.0
_MAX_RINGING = 64  # voices that are heard after their sources have gone
_CUT_SHORT = f"walls: above `max_frequency` the room rings for over {MAX_SECONDS:g} s, and its sound ends there"


class Mixer:
    """Sums a room's voices into its recording, and is their `Stage`. Only the event loop may use it."""

    def __init__(self, crossover: Crossover, recording: Recording, threads: Threads, host: Host) -> None:
        self.crossover, self.threads, self.recording = crossover, threads, recording
        self.now = self.taken = 0
        self.is_replaying = False
        self.stopped = threading.Event()
        self.voices: dict[str, Voice] = {}
        self.ringing: list[Voice] = []  # whose sources were replaced or removed
        self._host = host
        self._tasks: set[asyncio.Task[None]] = set()
        self._is_mixing = False
        self._progress = asyncio.Event()

    @property
    def is_paced(self) -> bool:
        return self._host.is_paced() and not self.is_replaying

    @property
    def trace_interval(self) -> float:
        """The samples from one tracing of a source to the next, at least."""
        least = _REPLAY_TRACE_SECONDS if self.is_replaying else _TRACE_SECONDS
        return self.crossover.rate * max(least, _SECONDS_A_TRACE * len(self.voices) * self.is_paced)

    @property
    def step_limit(self) -> int:
        if self.stopped.is_set() or not self.recording.receivers:
            return MAX_STEP
        return math.ceil((self.recording.steps / self.crossover.rate + _MAX_LAG) / self.crossover.dt)

    def sample_of(self, step: int) -> int:
        return math.floor(step * self.crossover.dt * self.crossover.rate)

    def advance(self, step: int) -> None:
        self.now = max(self.now, self.sample_of(step))
        self._poll()

    def retire(self, name: str, step: int) -> None:
        """Let a source's sound ring out. It no longer follows any change."""
        if (voice := self.voices.pop(name, None)) and voice.playback.parts and voice.start < self.sample_of(step):
            self.ringing = [*self.ringing, voice][-_MAX_RINGING:]

    async def catch_up(self) -> None:
        """Wait until the sound has been made as far as the kernel's step allows."""
        while self.recording.receivers and self._has_work and not self.stopped.is_set():
            self._progress.clear()
            await self._progress.wait()

    async def require(self, samples: int) -> Float32Array | None:
        """See `HighBand.require`."""
        while (missing := samples - self.recording.steps) > 0:
            if self.stopped.is_set():
                return None
            if not self._has_work:
                self._is_mixing = True
                draft = await asyncio.shield(
                    self.spawn(self._mix(math.ceil(missing / self.crossover.block), final=False))
                )
                return None if draft is None else draft[:, :missing]
            self._progress.clear()
            await self._progress.wait()
        return np.empty((self.recording.receivers, 0), np.float32)

    def spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        """Run some work, and look for more when it ends. If it raises, the simulation fails."""
        task = asyncio.create_task(self._guard(work))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def check(self, rays: Rays) -> None:
        if rays.is_cut_short:
            self._host.warn(_CUT_SHORT, None)

    def stop(self) -> None:
        self.stopped.set()
        self._progress.set()

    @property
    def _all(self) -> Iterable[Voice]:
        return *self.voices.values(), *self.ringing

    @property
    def _has_work(self) -> bool:
        return self._is_mixing or any(voice.is_busy for voice in self._all) or self._may_mix > 0

    @property
    def _may_mix(self) -> int:
        """The number of blocks that nothing can change any more."""
        settled = min([self.now - self.crossover.look_ahead, *(voice.settled for voice in self._all)])
        return max(int((settled - self.taken) // self.crossover.block), 0)

    def _poll(self) -> None:
        if self.stopped.is_set() or not self.recording.receivers:
            return
        is_late = self.is_paced and self._may_mix > _BACKLOG
        for voice in self._all:
            voice.poll(_POSTPONED_SECONDS * self.crossover.rate if is_late and voice.fades else 0)
        if not self._is_mixing and (blocks := min(self._may_mix, MAX_BLOCKS)):
            self._is_mixing = True
            self.spawn(self._mix(blocks, final=True))
            self.taken += blocks * self.crossover.block

    async def _mix(self, blocks: int, *, final: bool) -> Float32Array:
        block, first = self.crossover.block, self.recording.steps
        self.ringing = [it for it in self.ringing if not it.has_died_away(first)]
        parts = [(voice.convolver, voice.playback, voice.fades) for voice in self._all]

        def mix() -> Float32Array:
            output = np.zeros((self.recording.receivers, blocks * block), np.float32)
            with np.errstate(all="ignore"):  # the kernel warns of an overflow
                for convolver, playback, fades in parts:
                    convolver.add(output, first // block, playback, fades, final=final)
            return output

        output = await asyncio.get_running_loop().run_in_executor(self.threads.convolving, mix)
        self._is_mixing = False
        if final and not self.stopped.is_set():
            self._record(output)
        return output

    def _record(self, output: Float32Array) -> None:
        self.recording.append(np.ascontiguousarray(output.T))
        for voice in self._all:
            voice.fades = still_heard(voice.fades, self.recording.steps, self.crossover.rate)
        try:
            self.recording.spill()
        except StorageFull as error:
            self._host.pause_for_space(error)

    async def _guard(self, work: Coroutine[Any, Any, Any]) -> Any:
        try:
            return await work
        except Exception as error:
            if not self.stopped.is_set():
                self._fail(error)
        finally:
            self._progress.set()
            self._poll()

    def _fail(self, error: Exception) -> None:
        if not isinstance(error, EXPECTED):
            log.exception("simulation %s has lost its high band", self._host.journal.id)
        self.stop()
        cause = error if isinstance(error, EXPECTED) else "the daemon's log has the details"
        self._host.fail(f"its sound above `max_frequency` cannot be made: {cause}")
