"""An impulse response while its solver runs, and until its result is stored.

Clients learn that it has completed only once the result is on disk and the device is free again. If the result cannot
be stored, as on a full disk, the response completes all the same. It is then read from the device until it can be.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ringd.acoustics.impulse_response import count_steps
from ringd.errors import EXPECTED, Conflict, as_api_error
from ringd.simulations.events import Broadcast
from ringd.simulations.handle import Reply, Reserve, Waiter
from ringd.simulations.simulation import Simulation
from ringd.simulations.state import State
from ringd.store.idempotency import Keys
from ringd_client import models
from ringd_kernels.util.arrays import Float32Array

from .response import HARMLESS, Response
from .stored import StoredResponse

log = logging.getLogger("ringd.store")

_WHILE_RUNNING = HARMLESS | {"pause", "resume", "cancel"}
_FIRST_RETRY, _LAST_RETRY = 1.0, 60.0  # seconds between two attempts to store


class RunningResponse(Response):
    """Stands between clients and the simulation. A client that stays connected goes on with the stored result."""

    def __init__(
        self,
        simulation: Simulation,
        spec: models.ResponseSpec,
        events: Broadcast,
        keys: Keys,
        store: Callable[["RunningResponse", models.Completed], Awaitable[StoredResponse]],
    ) -> None:
        """`store` stores the result and retires the simulation, or else raises and changes nothing."""
        self.id, self.spec, self.lattice = simulation.id, spec, simulation.lattice
        self.events, self.listeners = events, simulation.listeners
        self.simulation = simulation
        self._keys, self._store = keys, store
        self._source: Simulation | StoredResponse = simulation
        self._switching = asyncio.Lock()  # held during an attempt to store
        self._storing: asyncio.Task[None] | None = None  # from the last step on
        self._withheld: list[Callable[[], None]] | None = None  # events and replies, until the first attempt ends
        self._unstored: list[str] = []  # the warning, while the result cannot be stored
        self._over = asyncio.Event()  # its run has ended in any way, and clients may know
        simulation.events.relay = self
        for ending in simulation.events.endings:  # if it was restored
            self.publish(ending, periodic=False)
        if simulation.events.closed:
            self.close()

    @property
    def state(self) -> str:
        if self._withheld is not None:
            return State.RUNNING.value
        if self._storing and self._source.state not in (State.TERMINATED, State.FAILED):
            return State.COMPLETED.value
        return str(self._source.state)

    @property
    def step(self) -> int:
        return self._source.step

    def describe(self) -> models.SimulationInfo:
        info = self._source.describe()
        changes = {"state": self.state, "last_run": self.events.last_run, "warnings": info.warnings + self._unstored}
        if self._withheld is not None:  # as for any run, the last step counts only with the event that ends it
            changes |= {"step": info.step - 1, "steps_remaining": 1}
        return info.model_copy(update=changes)

    async def completed(self, *, wait: bool) -> Response:
        if wait or self._storing:
            await self._over.wait()
        source = await self.settled()
        if isinstance(source, StoredResponse):
            return await source.completed(wait=False)
        source.require_readable()
        if not self._storing:
            info = source.describe()
            progress = f"at step {info.step} of {count_steps(self.spec, self.lattice)}"
            advice = "ask again, or with ?wait=true" if info.steps_remaining else "it was cancelled"
            raise Conflict(f"response {self.id} is {progress}; {advice}")
        return self

    async def settled(self) -> Simulation | StoredResponse:
        """Wait out any attempt to store the result, and return whichever then holds the data."""
        async with self._switching:
            return self._source

    async def send(self, command: models.Command, waiter: Waiter, *, wait: bool = False) -> None:
        def pass_on(reply: Reply) -> None:
            self._in_order(partial(waiter, reply))

        async with self._switching:
            if not (command.idempotency_key and self._keys.find(self.id, command.idempotency_key)):
                self._require_among(HARMLESS if self._storing else _WHILE_RUNNING, command)
            await self._source.send(command, pass_on)

    async def read_field(self, reserve: Reserve) -> tuple[int, Float32Array]:
        return await (await self._field_source()).read_field(reserve)

    async def read_slice(self, axis: int, index: int) -> tuple[int, Float32Array]:
        return await (await self._field_source()).read_slice(axis, index)

    async def read_map(self, number: int) -> NDArray[np.complex64]:
        return await (await self.settled()).read_map(number)

    async def read_receivers(
        self, start: int, stop: int | None, reserve: Reserve | None = None
    ) -> tuple[int, Float32Array]:
        return await (await self.settled()).read_receivers(start, stop, reserve)

    async def read_places(self) -> models.Places:
        return await (await self.settled()).read_places()

    async def _field_source(self) -> Simulation | StoredResponse:
        source = await self.settled()
        if self._storing:
            self._require_kept_field()
        return source

    # The simulation's events, for which this is the `Relay`.

    @property
    def has_subscribers(self) -> bool:
        return self.events.has_subscribers

    def publish(self, event: models.Event, *, periodic: bool) -> None:
        if isinstance(event, models.Completed):
            self._withheld = [partial(self.events.publish, event), self.announce]
            self._storing = asyncio.create_task(self._keep_trying_to_store(event))
            self._storing.add_done_callback(lambda _: self._reveal())
        elif not isinstance(event, models.State):
            self._in_order(partial(self.events.publish, event, periodic=periodic))
        elif not self._storing or event.state in (State.TERMINATED, State.FAILED):
            self._in_order(self.announce)
        if isinstance(event, models.Cancelled):
            self._over.set()

    def close(self) -> None:
        if self._storing and not self.simulation.is_readable:
            self._storing.cancel()
        self._in_order(self.events.close)
        self._in_order(self._over.set)

    def _in_order(self, deliver: Callable[[], None]) -> None:
        if self._withheld is None:
            deliver()
        else:
            self._withheld.append(deliver)

    def _reveal(self) -> None:
        """Let clients know that the response has completed, and deliver all that happened since."""
        withheld, self._withheld = self._withheld, None
        for deliver in withheld or ():
            deliver()
        self._over.set()

    # Storing.

    async def _keep_trying_to_store(self, ending: models.Completed) -> None:
        delay = _FIRST_RETRY
        while True:
            try:
                async with self._switching:
                    await self.simulation.drain()
                    self._source, self._unstored = await self._store(self, ending), []
                    self._reveal()
                return
            except Exception as error:
                if not self._unstored:
                    unexpected = not isinstance(error, EXPECTED)
                    log.warning("response %s stays on its device: %s", self.id, error, exc_info=unexpected)
                self._unstored = [f"store: it keeps its device memory until it can be stored: {as_api_error(error)}"]
            self._reveal()
            await asyncio.sleep(delay)
            delay = min(2 * delay, _LAST_RETRY)
