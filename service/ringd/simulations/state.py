"""A simulation's state, and every transition that it can make.

    idle ⇄ running      as steps are queued and run out
    either ⇄ paused     by `pause` and `resume`
    any → terminated    by `terminate`
    any → failed        with its device

The kernel decides all of these but `failed`: each of its events says how many steps remain and whether they are held.
A simulation is also either open or closed. It closes before its kernel has said so, or without its kernel, and the
`Closure` decides what a request gets from then on.
"""

from collections.abc import Callable, Iterable
from enum import Enum, StrEnum, auto

from ringd.errors import ApiError, Conflict, NotFound, StorageFull, stopping
from ringd_client import models

from .events import Broadcast


class State(StrEnum):
    """The `state` that clients see."""

    IDLE = auto()
    RUNNING = auto()
    PAUSED = auto()
    COMPLETED = auto()  # only an impulse response gets here, and `ringd.responses` decides when
    TERMINATED = auto()
    FAILED = auto()


class Closure(Enum):
    """Why a simulation takes no more commands."""

    TERMINATED = auto()  # `terminate` is posted; its results stay readable
    STOPPED = auto()  # the server is stopping, and the next one takes up its runs
    FAILED = auto()
    DELETED = auto()


class Status:
    """The one owner of a simulation's state. Others read its attributes, and change them only through its methods."""

    def __init__(self, id: str, events: Broadcast, warnings: Iterable[str], on_change: Callable[[], object]) -> None:
        """`on_change` is called whenever `state` has changed."""
        self.state = State.IDLE
        self.step = 0
        self.end = 0  # the step at which the queue is empty
        self.closure: Closure | None = None
        self.failure: str | None = None
        self.out_of_space = False  # it was paused for a full disk, and has not been resumed
        self.warnings = tuple(dict.fromkeys(warnings))
        self._id, self._events, self._on_change = id, events, on_change

    # What a request may do.

    @property
    def has_kernel(self) -> bool:
        return self.closure not in (Closure.FAILED, Closure.DELETED)

    @property
    def is_readable(self) -> bool:
        return self.closure in (None, Closure.TERMINATED)

    def error(self) -> ApiError:
        """Return the error that a closed simulation rejects a request with."""
        return closed_error(self._id, self.closure or Closure.TERMINATED, self.failure)

    def require_open(self) -> None:
        if self.closure:
            raise self.error()

    def require_readable(self) -> None:
        if not self.is_readable:
            raise self.error()

    # Transitions that the kernel reports.

    def advance(self, step: int, end: int) -> None:
        """Follow the kernel to a step. The step never goes back."""
        self.step, self.end = max(self.step, step), end

    def settle(self, *, paused: bool) -> None:
        """Become paused, running or idle, as the queue now stands."""
        self._enter(State.PAUSED if paused else State.RUNNING if self.end > self.step else State.IDLE)

    def terminate(self) -> None:
        self.close(Closure.TERMINATED)
        self._enter(State.TERMINATED)

    # Transitions that the host makes.

    def close(self, closure: Closure) -> None:
        """Take no more commands. A graver closure replaces a milder one, in the order in which they are listed."""
        if not self.closure or closure.value > self.closure.value:
            self.closure = closure
        if not self.has_kernel:
            self.end = self.step

    def fail(self, cause: str) -> None:
        self.failure = cause
        self.close(Closure.FAILED)

    def announce_failure(self) -> None:
        """Enter `failed`. This follows `fail`, once the runs have been cancelled."""
        self._events.publish_error(self.error())
        self._enter(State.FAILED)

    def run_out_of_space(self, error: StorageFull) -> None:
        self.out_of_space = True
        self._events.publish_error(error)

    def regain_space(self) -> None:
        self.out_of_space = False

    # Warnings.

    def warn(self, warning: str, code: str | None = None) -> None:
        """Add a warning that is not there yet. With a `code`, subscribers also get it as an `error` event."""
        if warning not in self.warnings:
            self.warnings += (warning,)
            if code:
                self._events.publish(models.Error(code=code, detail=warning))

    def withdraw(self, warning: str) -> None:
        self.warnings = tuple(each for each in self.warnings if each != warning)

    def _enter(self, state: State) -> None:
        if state != self.state:
            self.state = state
            self._on_change()


def closed_error(id: str, closure: Closure, failure: str | None = None) -> ApiError:
    """Return the error that a request gets once a simulation has closed in that way."""
    match closure:
        case Closure.STOPPED:
            return stopping()
        case Closure.FAILED:
            return Conflict(f"simulation {id} failed: {failure}", "failed")
        case Closure.DELETED:
            return NotFound(f"simulation {id} was deleted")
    return Conflict(f"simulation {id} is terminated, and takes no more commands")
