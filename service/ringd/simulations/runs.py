"""A simulation's unfinished runs: who waits for each, and how fast it may go."""

from dataclasses import dataclass, field
from typing import Any

from ringd.errors import ApiError
from ringd.store.idempotency import Keys
from ringd_client import models

from .handle import Waiter
from .pacing import Pacer
from .state import Status

_BEHIND = "a run cannot keep its `speed`, and goes as fast as it can; lower the speed or `max_frequency`"


@dataclass(slots=True)
class _Run:
    speed: float | None
    key: tuple[str, str] | None  # the name of its idempotency key, and the reply that was kept under it
    waiters: list[Waiter] = field(default_factory=list)


class Runs:
    """The runs that the kernel has acknowledged and not yet ended, by command id."""

    def __init__(self, id: str, status: Status, keys: Keys, dt: float) -> None:
        self.pacer = Pacer(dt)
        self._id, self._status, self._keys = id, status, keys
        self._runs: dict[int, _Run] = {}

    @property
    def ids(self) -> list[int]:
        return list(self._runs)

    def add(self, id: int, start: int, end: int, speed: float | None, key: tuple[str, str] | None) -> None:
        self._runs[id] = _Run(speed, key)
        if speed:
            if not self.pacer.running:
                self._status.withdraw(_BEHIND)
            self.pacer.add(id, start, end, speed)

    def end(self, ending: models.Completed | models.Cancelled) -> None:
        """Remove a run, and tell those who wait for it."""
        self.pacer.remove(ending.command_id)
        run = self._runs.pop(ending.command_id)
        if run.key and self._status.has_kernel:  # otherwise the store may yet bring the run back
            self._keys.keep_ending(self._id, *run.key, ending.model_dump_json())
        for waiter in run.waiters:
            waiter(ending)

    def follow(self, id: int, waiter: Waiter) -> bool:
        """Have `waiter` told of a run's end. Return false if the run has ended already."""
        if id not in self._runs:
            return False
        if self._status.is_readable:
            self._runs[id].waiters.append(waiter)
        else:
            waiter(self._status.error())
        return True

    def dismiss_waiters(self, error: ApiError) -> None:
        """Give an error to everyone who waits. The runs themselves stay."""
        for run in self._runs.values():
            waiters, run.waiters = run.waiters, []
            for waiter in waiters:
                waiter(error)

    def step_limit(self, reached: int, *, paused: bool) -> int:
        """Return how far the kernel may go for now, and warn if a run has fallen behind its pace."""
        limit = self.pacer.step_limit(reached, paused=paused)
        if self.pacer.behind:
            self._status.warn(_BEHIND, "behind_pace")
        return limit

    def save(self) -> dict[str, Any]:
        """Return, as JSON, what the kernel's own snapshot does not say about the runs."""
        return {str(id): {"speed": run.speed, "key": run.key} for id, run in self._runs.items()}

    def restore(self, step: int, ends: list[tuple[int, int]], saved: dict[str, Any]) -> int:
        """Add the runs that were queued at `step`, given each one's id and last step. Return where they end."""
        for id, end in ends:
            run = saved[str(id)]
            self.add(id, step, end, run["speed"], run["key"] and tuple(run["key"]))
            step = end
        return step
