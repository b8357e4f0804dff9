"""An impulse response while its solvers run, and until its result is stored.

Its rays, if it has any, are traced first, and its simulation is held meanwhile. So the simulation's state and commands
stand for the whole response: when it is paused or cancelled, so are the rays.

Clients learn that it has completed only once the result is on disk and the device is free again. If the result cannot
be stored, as on a full disk, the response completes all the same. It is then read from the device until it can be.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from enum import Enum, auto
from functools import partial
from typing import Any

from numpy.typing import NDArray

from ringd.acoustics.rays.geometric import GeometricResponse
from ringd.acoustics.waves.lattice import Lattice
from ringd.direction.aimed import Sofas
from ringd.errors import EXPECTED, Conflict, as_api_error
from ringd.simulations.events import Broadcast
from ringd.simulations.handle import Computation, Reply, Reserve, Waiter
from ringd.simulations.simulation import Simulation
from ringd.simulations.state import State
from ringd.store.disk import Corrupt
from ringd.store.idempotency import Keys
from ringd_client import models
from ringd_kernels.util.arrays import Float32Array

from .kernelless import no_grid
from .rays import echograms
from .rays.job import RayJob, RayResult
from .recipe import ResponseRecipe
from .response import HARMLESS, Response
from .stored import StoredResponse

log = logging.getLogger("ringd.store")

_WHILE_RUNNING = HARMLESS | {"pause", "resume", "cancel"}
_FIRST_RETRY, _LAST_RETRY = 1.0, 60.0  # seconds between two attempts to store


class _Phase(Enum):
    SOLVING = auto()  # also once it is cancelled
    STORING = auto()  # its run has completed, but clients are not told until the first attempt to store has ended
    COMPLETED = auto()


class RunningResponse(Response):
    """Stands between clients and the solvers. A client that stays connected goes on with the stored result."""

    def __init__(
        self,
        computation: Computation,
        recipe: ResponseRecipe,
        rays: RayJob | None,
        events: Broadcast,
        keys: Keys,
        store: Callable[["RunningResponse", models.Completed], Awaitable[StoredResponse]],
    ) -> None:
        """`store` stores the result and retires the computation, or else raises and changes nothing."""
        assert isinstance(recipe.spec, models.ResponseSpec)
        self.id, self.spec, self.events, self.listeners = computation.id, recipe.spec, events, computation.listeners
        self.computation = computation
        self.traced: RayResult | None = None
        self._recipe, self._rays, self._keys, self._store = recipe, rays, keys, store
        self._phase = _Phase.SOLVING
        self._source: Computation | StoredResponse = computation
        self._switching = asyncio.Lock()  # held during an attempt to store
        self._withheld: list[Callable[[], None]] = []  # events and replies, while it is `STORING`
        self._store_warnings: list[str] = []
        self._over = asyncio.Event()  # its run has ended in any way, and clients may know
        self._released = False
        self._tracing = asyncio.create_task(self._trace(rays)) if rays else None
        self._storing: asyncio.Task[None] | None = None
        computation.events.relay = self
        for ending in computation.events.endings:  # if it was restored
            self.publish(ending, periodic=False)
        if computation.events.closed:
            self.close()

    def release(self) -> None:
        """Let its solvers start."""
        self._released = True
        if self._rays:
            self._steer_rays()
        else:
            self.computation.release()

    async def finish(self) -> None:
        """Wait until it has let go of the device and the store, after its computation was stopped or closed."""
        if self._rays and self._tracing:
            await self._rays.rest()
            self._tracing.cancel()
            await asyncio.wait([self._tracing])
        await self.settled()

    # What clients see.

    @property
    def state(self) -> str:
        if self._phase == _Phase.STORING:
            return State.RUNNING.value
        if self._phase == _Phase.COMPLETED and self._source.state not in (State.TERMINATED, State.FAILED):
            return State.COMPLETED.value
        return str(self._source.state)

    @property
    def step(self) -> int:
        return self._source.step

    @property
    def lattice(self) -> Lattice:
        return self.computation.lattice

    def describe(self) -> models.SimulationInfo:
        if isinstance(self._source, StoredResponse):
            return self._source.describe()
        info = self.describe_solvers()
        info.state, info.last_run, info.progress = self.state, self.events.last_run, self._progress()
        info.warnings = [*info.warnings, *self._store_warnings]
        if self._phase == _Phase.STORING and info.step:  # as for any run, the last step counts only with its event
            info.step, info.steps_remaining = info.step - 1, 1
        return info

    def describe_solvers(self) -> models.SimulationInfo:
        """Describe it as its solvers do, whatever clients have been told so far."""
        info = self._recipe.describe(self.computation.describe())
        info.warnings = [*info.warnings, *(self.traced.warnings if self.traced else ())]
        return info

    def _progress(self) -> float:
        """Return how far it has come. Each solver has an equal share, and 1 means that it has completed."""
        if self._phase == _Phase.COMPLETED:
            return 1.0
        shares = [self._rays.progress] if self._rays else []
        if isinstance(self.computation, Simulation):
            shares.append(self.computation.step / self._recipe.steps(self.lattice))
        return min(round(sum(shares) / len(shares), 4), 0.9999)

    async def completed(self, *, wait: bool) -> Response:
        if wait or self._phase == _Phase.STORING:
            await self._over.wait()
        source = await self.settled()
        if isinstance(source, StoredResponse):
            return await source.completed(wait=False)
        source.require_readable()
        if self._phase == _Phase.SOLVING:
            advice = "it was cancelled" if self._over.is_set() else "ask again, or with ?wait=true"
            raise Conflict(f"response {self.id} is {self._progress():.0%} done; {advice}")
        return self

    async def settled(self) -> Computation | StoredResponse:
        """Wait out any attempt to store the result, and return whichever then holds the data."""
        async with self._switching:
            return self._source

    async def send(self, command: models.Command, waiter: Waiter, *, wait: bool = False) -> None:
        def pass_on(reply: Reply) -> None:
            self._in_order(partial(waiter, self._with_progress(reply) if isinstance(reply, models.Event) else reply))

        async with self._switching:
            if not (command.idempotency_key and self._keys.find(self.id, command.idempotency_key)):
                self._require_among(_WHILE_RUNNING if self._phase == _Phase.SOLVING else HARMLESS, command)
            await self._source.send(command, pass_on)

    async def read_field(self, reserve: Reserve) -> tuple[int, Float32Array]:
        return await (await self._field_source()).read_field(reserve)

    async def read_slice(self, axis: int, index: int) -> tuple[int, Float32Array]:
        return await (await self._field_source()).read_slice(axis, index)

    async def read_map(self, number: int) -> NDArray[Any]:
        source = await self.settled()
        if isinstance(source, StoredResponse):
            return await source.read_map(number)
        if self.traced and number in self.spec.parameter_maps:
            return self.traced.archive.arrays[f"map_{number}"]
        if isinstance(source, Simulation):
            return await source.read_map(list(self.spec.tone_maps).index(number))
        raise no_grid(self.id)

    async def read_receivers(
        self, start: int, stop: int | None, reserve: Reserve | None = None
    ) -> tuple[int, Float32Array]:
        return await (await self.settled()).read_receivers(start, stop, reserve)

    async def read_rows(self, reserve: Reserve) -> Float32Array:
        source = await self.settled()
        if isinstance(source, Simulation | StoredResponse):
            return await source.read_rows(reserve)
        raise no_grid(self.id)

    async def read_places(self) -> models.Places:
        return await (await self.settled()).read_places()

    async def read_rays(self, rows: Sequence[int], sofas: Sofas, reserve: Reserve) -> GeometricResponse:
        if not self.traced:
            source = await self.settled()
            assert isinstance(source, StoredResponse)
            return await source.read_rays(rows, sofas, reserve)
        return await asyncio.to_thread(echograms.from_archive, self.spec, sofas, self.traced.archive, rows)

    async def _field_source(self) -> Computation | StoredResponse:
        source = await self.settled()
        if self._phase != _Phase.SOLVING:
            self._require_kept_field()
        return source

    # The computation's events, for which this is the `Relay`.

    @property
    def has_subscribers(self) -> bool:
        return self.events.has_subscribers or not (self._tracing is None or self._tracing.done())

    def publish(self, event: models.Event, *, periodic: bool) -> None:
        if isinstance(event, models.Completed):
            self._phase, self._withheld = _Phase.STORING, [partial(self.events.publish, event), self.announce]
            self._storing = asyncio.create_task(self._keep_trying_to_store(event))
            self._storing.add_done_callback(lambda _: self._reveal())
        elif not isinstance(event, models.State):
            self._in_order(partial(self.events.publish, self._with_progress(event), periodic=periodic))
        elif self._phase == _Phase.SOLVING or event.state in (State.TERMINATED, State.FAILED):
            self._in_order(self.announce)
        if isinstance(event, models.Cancelled):
            self._over.set()
            if self._tracing:
                self._tracing.cancel()
        self._steer_rays()

    def close(self) -> None:
        if self._storing and not self.computation.is_readable:
            self._storing.cancel()
        self._steer_rays()
        self._in_order(self.events.close)
        self._in_order(self._over.set)

    def _with_progress(self, event: models.Event) -> models.Event:
        return event.model_copy(update={"progress": self._progress()}) if isinstance(event, models.Progress) else event

    def _in_order(self, deliver: Callable[[], None]) -> None:
        if self._phase == _Phase.STORING:
            self._withheld.append(deliver)
        else:
            deliver()

    def _reveal(self) -> None:
        """Let clients know that the response has completed, and deliver all that happened since."""
        self._phase, withheld, self._withheld = _Phase.COMPLETED, self._withheld, []
        for deliver in withheld:
            deliver()
        self._over.set()

    # Tracing.

    def _steer_rays(self) -> None:
        if not self._rays:
            return
        is_paused = self._phase == _Phase.SOLVING and self.computation.state == State.PAUSED
        if self._released and self.computation.is_readable and not is_paused:
            self._rays.resume()
        else:
            self._rays.pause()

    async def _trace(self, rays: RayJob) -> None:
        try:
            self.traced = await rays.run(self._report_progress)
        except (Corrupt, *EXPECTED) as error:
            self.computation.fail(f"its rays cannot be traced: {error}")
        except Exception:
            log.exception("response %s cannot be traced", self.id)
            self.computation.fail("its rays cannot be traced; the daemon's log has the details")
        else:
            if self.computation.is_readable:
                self.computation.release()

    def _report_progress(self) -> None:
        if self.events.has_subscribers:
            info = self.computation.describe()
            event = models.Progress(step=info.step, steps_remaining=info.steps_remaining, energy=None, sum_squares=None)
            self.events.publish(self._with_progress(event), periodic=True)

    # Storing.

    async def _keep_trying_to_store(self, ending: models.Completed) -> None:
        if self._tracing:  # a restored simulation may have all its steps while its rays are traced again
            await asyncio.wait([self._tracing])
        delay = _FIRST_RETRY
        while True:
            try:
                async with self._switching:
                    await self.computation.drain()
                    self._source, self.traced = await self._store(self, ending), None
                    self._reveal()
                return
            except Exception as error:
                if not self._store_warnings:
                    unexpected = not isinstance(error, EXPECTED)
                    log.warning("response %s stays in memory: %s", self.id, error, exc_info=unexpected)
                self._store_warnings = [f"store: it stays in memory until it can be stored: {as_api_error(error)}"]
            self._reveal()
            await asyncio.sleep(delay)
            delay = min(2 * delay, _LAST_RETRY)
