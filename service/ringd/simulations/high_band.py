"""What a simulation asks of the band above its kernel's, if it is `hybrid`. `ringd.live` implements it."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import NamedTuple

from ringd.errors import StorageFull
from ringd.rooms.room import Room
from ringd.store.journal import Journal
from ringd.store.npz import Archive
from ringd_client import models
from ringd_kernels.fdtd.sampled_signal import Overlay
from ringd_kernels.util.arrays import Float32Array


class Mix(NamedTuple):
    """The kernel's part of a `feed`. Filtered pieces overlap, so they are added and not appended."""

    name: str
    overlay: Overlay


class Cue(NamedTuple):
    """A command, split between the two bands."""

    low: models.Command | Mix  # what the kernel gets
    follow: Callable[[int, Room], None] | None = (
        None  # called once that has taken effect, with its step and the room as it then is
    )


class Host(NamedTuple):
    """What a high band may use of its simulation. Only the event loop may call these."""

    journal: Journal
    is_paced: Callable[[], bool]  # whether a run with a `speed` is queued
    warn: Callable[[str, str | None], None]
    pause_for_space: Callable[[StorageFull], None]
    fail: Callable[[str], None]


class HighBand(ABC):
    """Sound that is made on the host, a little behind the kernel, and that streams add to the kernel's samples."""

    rate: float  # samples a second. Sample 0 is at step 0.
    hold_back: float  # seconds before the present step that a command can still change
    edge: float  # hertz at which the filter that must end the kernel's band is half closed
    lobes: int  # of that filter; see `resample`
    listeners: set[Callable[[int, Float32Array], None]]  # each is given a first sample and `(samples, channels)`

    @property
    @abstractmethod
    def samples(self) -> int:
        """How many samples have been made so far."""

    @property
    @abstractmethod
    def step_limit(self) -> int:
        """The step at which the kernel must wait for this band."""

    @property
    @abstractmethod
    def files(self) -> list[Path]:
        """What it keeps in the simulation's directory."""

    @abstractmethod
    def describe(self, info: models.SimulationInfo) -> models.SimulationInfo: ...

    @abstractmethod
    def follows(self, command: models.Command) -> bool:
        """Return whether a command must go through `split`."""

    @abstractmethod
    async def split(self, command: models.Command, room: Room) -> Cue:
        """Check a command, and work out what each band gets of it. Every earlier command must have its reply."""

    @abstractmethod
    def advance(self, step: int) -> None:
        """Follow the kernel to a step. Every command that took effect before it has been followed."""

    @abstractmethod
    async def require(self, samples: int) -> Float32Array | None:
        """Wait until so many samples are made. Return None if it has stopped before that.

        Within `hold_back` of the present step they cannot be made yet. For a stream that ends there, this returns a
        draft of those that are missing, as `(channels, samples)`.
        """

    @abstractmethod
    async def read(self, start: int, stop: int) -> tuple[int, Float32Array]:
        """Return what is kept of those samples: the first one's number, and `(channels, samples)`."""

    @abstractmethod
    def save(self) -> Callable[[], Awaitable[Archive]]:
        """Note the state after the commands so far. The function that is returned collects it for a checkpoint."""

    @abstractmethod
    async def restore(self, checkpoint: Archive) -> None: ...

    @abstractmethod
    async def replay(self, commands: Awaitable[None]) -> None:
        """Await the replay of a journal. The band hurries meanwhile, and need not come out as it did before."""

    @abstractmethod
    def stop(self) -> None:
        """Make no more samples. It can still be read and saved."""

    @abstractmethod
    def close(self) -> None: ...
