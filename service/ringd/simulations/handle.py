"""What the routes can do with a simulation, whether or not it still has a kernel."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ringd.acoustics.waves.lattice import Lattice
from ringd.errors import ApiError, Conflict
from ringd.store.journal import Journal
from ringd_client import models
from ringd_kernels.util.arrays import Float32Array

from .events import Broadcast, Subscription
from .high_band import HighBand

Reply = models.Event | ApiError
Waiter = Callable[[Reply], None]
Reserve = Callable[[int, str], None]  # takes the bytes that a read will need and their purpose, and may reject them
SampleListener = Callable[[int, Float32Array], None]  # takes a first step and `(steps, channels)` samples


class Described(ABC):
    """Anything that is listed under `/v1/simulations`. Only the event loop may use it."""

    id: str
    events: Broadcast

    @abstractmethod
    def describe(self) -> models.SimulationInfo: ...

    @contextmanager
    def subscribe(self, after: int | None = None) -> Iterator[Subscription]:
        """Subscribe to the events, which begin with the present state.

        The subscription keeps this object alive. A stored response needs that, as it exists only while it is in use.
        """
        with self.events.subscribe(self._state_event(), after) as subscription:
            yield subscription

    def announce(self) -> None:
        """Tell the subscribers that the state has changed."""
        if self.events.has_subscribers:
            self.events.publish(self._state_event())

    def _state_event(self) -> models.State:
        return models.State.model_validate(dict(self.describe()))


class SimulationHandle(Described):
    """A simulation or an impulse response that takes commands and has data to read."""

    spec: models.SimulationSpec
    listeners: set[SampleListener]

    @property
    @abstractmethod
    def state(self) -> str: ...

    @property
    @abstractmethod
    def step(self) -> int: ...

    @property
    @abstractmethod
    def lattice(self) -> Lattice:
        """The wave solver's grid. Raises `Conflict` if there is none."""

    @property
    def edits(self) -> int:
        """How often the field has been changed by something other than a step."""
        return 0

    @property
    def high_band(self) -> HighBand | None:
        """What streams add to the receivers' samples, if it is a live `hybrid` simulation."""
        return None

    @abstractmethod
    async def send(self, command: models.Command, waiter: Waiter, *, wait: bool = False) -> None:
        """Post a command, or raise. `waiter` gets its reply, in order with the events.

        With `wait`, the reply to a `run` is the event that ends it. A repeat of a command with an `idempotency_key` is
        not posted, and gets the first reply.
        """

    async def execute(self, command: models.Command, *, wait: bool = False) -> models.Event:
        """Send a command and return its reply."""
        outcome: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()
        await self.send(command, lambda reply: None if outcome.done() else outcome.set_result(reply), wait=wait)
        reply = await outcome
        if isinstance(reply, ApiError):
            raise reply.anew()
        if isinstance(reply, models.Cancelled):
            raise Conflict(f"the run was cancelled at step {reply.step} ({reply.reason})", "cancelled")
        return reply.model_copy(update={"request_id": command.request_id})

    @abstractmethod
    async def read_field(self, reserve: Reserve) -> tuple[int, Float32Array]:
        """Return the step, and the pressure in every cell at that step."""

    @abstractmethod
    async def read_slice(self, axis: int, index: int) -> tuple[int, Float32Array]:
        """Return the step, and one plane of the field at that step."""

    @abstractmethod
    async def read_receivers(
        self, start: int, stop: int | None, reserve: Reserve | None = None
    ) -> tuple[int, Float32Array]:
        """Return the first step from `start` that is still kept, and `(channels, steps)` samples up to `stop`."""

    @abstractmethod
    async def read_places(self) -> models.Places:
        """Return where the sources and receivers are."""


class Computation(SimulationHandle):
    """A handle that has work to do and a journal, as the registry keeps them. It does no work until `release`."""

    journal: Journal

    @property
    @abstractmethod
    def is_readable(self) -> bool:
        """False once it was deleted, has failed, or its server is stopping."""

    @abstractmethod
    def require_readable(self) -> None: ...

    @abstractmethod
    def stamp(self, created_at: str | None) -> None:
        """Set the time of its creation."""

    @abstractmethod
    def release(self) -> None:
        """Let it run."""

    @abstractmethod
    async def drain(self) -> None:
        """Wait until every command so far has its reply."""

    @abstractmethod
    def fail(self, cause: str) -> None:
        """Cancel its runs, and end its streams with an error."""

    @abstractmethod
    def stop(self) -> None:
        """Stop working and dismiss everyone who waits, because the server is stopping. The next server resumes it."""

    @abstractmethod
    async def close(self) -> None:
        """End its runs and streams, and free its memory. Its journal stays open, for whoever opened it."""
