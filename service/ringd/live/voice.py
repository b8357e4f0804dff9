"""One source of a live room: what it plays, and when its filters are made again. Times are the high band's samples.

New filters are *due* at the sample of the command that changed them. They are made once the kernel has passed it, so
that all commands of one step count as one. Rays are much slower than filters, so they are traced less often, and the
last ones serve meanwhile. The sound waits for both, and so depends only on the commands and their steps. But in a
paced run it waits for filters only briefly, and never for rays.
"""

import asyncio
import math
import time
from collections import deque
from collections.abc import Callable, Coroutine
from concurrent.futures import Executor
from typing import Any, NamedTuple, Protocol

from ringd_client.models.direction import Emitter
from ringd_kernels.fdtd.trajectory import FADE_SECONDS

from .convolver import Convolver, Fade
from .crossover import Crossover
from .filters import FilterMaker
from .playback import Playback
from .setting import Setting
from .tracing import RayFinder, Rays

# In a paced run, new rays wait this long for a change, so that one set of new filters serves both.
_SHARING_SECONDS = 0.12
_PATIENCE = 0.06  # seconds by which a paced kernel may pass filters that are due, before the sound goes on without them


class Threads(NamedTuple):
    """A pool of threads for each kind of work, so that none waits for a slower kind."""

    convolving: Executor
    filtering: Executor
    tracing: Executor


class Stage(Protocol):
    """What a voice knows of its room."""

    crossover: Crossover
    threads: Threads
    now: int  # where the kernel is
    taken: int  # samples that are made, or being made

    @property
    def trace_interval(self) -> float: ...

    @property
    def is_paced(self) -> bool: ...

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]: ...

    def check(self, rays: Rays) -> None: ...


class Voice:
    """A source's signal, its filters, and the changes that still need new ones. Only the event loop may use it."""

    def __init__(
        self,
        stage: Stage,
        name: str,
        emitter: Emitter,
        setting: Setting,
        start: int,
        maker: FilterMaker,
        finder: RayFinder,
    ) -> None:
        self.name, self.emitter, self.setting, self.start = name, emitter, setting, start  # the setting is the latest
        self.playback = Playback()
        self.convolver = Convolver(stage.crossover, start)
        self.fades: tuple[Fade, ...] = ()
        self._stage, self._maker, self._finder = stage, maker, finder
        self._changes = deque([(start, setting)])
        self._first_taken = stage.taken
        self._heard = setting  # that of the last filters
        self._rays: Rays | None = None
        self._updating: float | None = None  # when the filters that are being made were due
        self._is_changing = False  # whether those are for a change, and not just for new rays
        self._making = asyncio.Lock()
        self._is_tracing = False  # whether rays are being traced while the sound goes on
        self._refresh = math.inf  # when filters are due without a change, for the sake of their rays
        self._next_change = self._next_trace = -math.inf  # the earliest sample for each

    def change(self, sample: int, setting: Setting) -> None:
        if self._changes and sample <= max(self._changes[-1][0], self._next_change):
            sample = max(sample, self._changes.pop()[0])
        self.setting = setting
        if setting.receivers:  # without any, no filter is ever made
            self._changes.append((sample, setting))

    @property
    def settled(self) -> float:
        """The sample up to which the sound may be made."""
        due, crossover = self._due, self._stage.crossover
        if self._stage.is_paced:
            due = min(
                self._change_due, self._updating if self._is_changing and self._updating is not None else math.inf
            )
            if self._stage.now > due + _PATIENCE * crossover.rate:
                return math.inf
        return due if self.fades else due - crossover.look_ahead

    @property
    def is_busy(self) -> bool:
        """Whether filters are due that the kernel has passed."""
        return self._due < self._stage.now

    def has_died_away(self, sample: int) -> bool:
        crossover = self._stage.crossover
        blocks = max((each.shape[1] for fade in self.fades for each in fade.filters), default=0)
        is_final = self._due == math.inf and not self._is_tracing
        return is_final and sample > self.playback.end * crossover.rate + (blocks + 1) * crossover.block

    def poll(self, overdue: float) -> None:
        """Begin to make new filters, if they have been due for more than `overdue` samples."""
        if self._updating is None and self._due + overdue < self._stage.now:
            self._updating = due = self._due
            self._is_changing = self._change_due <= due
            while self._change_due <= due:
                _, self._heard = self._changes.popleft()
            self._stage.spawn(self._update(due))

    async def prepare(self) -> None:
        """Trace the rays and make the filters for the latest setting now, before the kernel reaches it."""
        self._next_trace = min(self._next_trace, self._stage.now + self._stage.trace_interval)
        if not (self.is_busy or self._is_tracing) and self._due < math.inf:
            async with self._making:
                setting = self.setting
                if self._is_stale(setting):
                    await self._trace(setting)
                    self._refresh = math.inf if self._changes else self._stage.now
                await self._run(self._stage.threads.filtering, self._maker.make, setting, self._rays)

    @property
    def _due(self) -> float:
        return min(self._change_due, self._refresh) if self._updating is None else self._updating

    @property
    def _change_due(self) -> float:
        return max(self._changes[0][0], self._next_change) if self._changes else math.inf

    def _is_stale(self, setting: Setting) -> bool:
        return not self._rays or self._rays.key != self._finder.key(setting)

    async def _update(self, due: float) -> None:
        stage, rate = self._stage, self._stage.crossover.rate
        async with self._making:
            if self._is_stale(self._heard) and not self._is_tracing and due >= self._next_trace:
                self._next_trace = max(due, stage.taken) + stage.trace_interval
                if stage.is_paced:
                    self._is_tracing = True
                    stage.spawn(self._trace_meanwhile(self._heard))
                else:
                    await self._trace(self._heard)
            is_owed = self._is_stale(self._heard) and not self._is_tracing
            self._refresh = self._next_trace + stage.is_paced * _SHARING_SECONDS * rate if is_owed else math.inf
            filters = await self._run(stage.threads.filtering, self._maker.make, self._heard, self._rays)
        if not self.fades and stage.taken <= max(due - stage.crossover.look_ahead, self._first_taken):
            self.fades = (Fade(-math.inf, filters),)
        elif not self.fades or any(new is not old for new, old in zip(filters, self.fades[-1].filters, strict=True)):
            start = max(due, stage.taken, *(fade.start for fade in self.fades))
            self.fades = *self.fades, Fade(start, filters)
            if self._is_changing:
                self._next_change = start + FADE_SECONDS * rate
        self._updating = None

    async def _trace(self, setting: Setting) -> None:
        self._rays = await self._run(self._stage.threads.tracing, self._finder.trace, setting)
        self._stage.check(self._rays)

    async def _trace_meanwhile(self, setting: Setting) -> None:
        """Trace while the sound goes on, and then rest for as long, so that the kernel keeps half of the device."""
        began = time.monotonic()
        await self._trace(setting)
        now, rate = self._stage.now, self._stage.crossover.rate
        is_moving = self._is_stale(self.setting)
        self._is_tracing, self._refresh = False, now + is_moving * _SHARING_SECONDS * rate
        self._next_trace = max(self._next_trace, now + (time.monotonic() - began) * rate)

    @staticmethod
    async def _run(threads: Executor, work: Callable[..., Any], *arguments: Any) -> Any:
        return await asyncio.get_running_loop().run_in_executor(threads, work, *arguments)
