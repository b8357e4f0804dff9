"""Batches that run asynchronously, and their results until those are collected or expire."""

import asyncio
import logging
import uuid
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from datetime import UTC, datetime, timedelta
from typing import Any, Generic, TypeVar

from ringd.errors import EXPECTED, ApiError, NotFound, QueueFull, as_api_error
from ringd.limits import Limits
from ringd_client.models import JobInfo

from .executor import MemoryReservation

T = TypeVar("T")
Work = Callable[
    [Callable[[], Awaitable[None]]], Coroutine[Any, Any, T]
]  # it awaits its argument when it leaves the queue
log = logging.getLogger("ringd")

KEPT, KEPT_ONCE_COLLECTED = 600, 60  # seconds


class Job(Generic[T]):
    def __init__(
        self, route: str, device: str, work: Work[T], reservation: MemoryReservation, forget: Callable[[str], None]
    ) -> None:
        self.id = uuid.uuid4().hex[:16]
        self.state = "queued"
        self.collected = False
        self._route, self._device, self._reservation, self._forget = route, device, reservation, forget
        self._result: asyncio.Future[T | ApiError] = asyncio.get_running_loop().create_future()
        self._error: str | None = None
        self._dropped = False
        self._expiry: asyncio.TimerHandle | None = None
        self._keep_for(KEPT)
        self.task = asyncio.create_task(work(self._start))
        self.task.add_done_callback(self._finish)

    def describe(self) -> JobInfo:
        return JobInfo(
            id=self.id,
            state=self.state,
            route=self._route,
            device=self._device,
            expires_at=self._expires_at,
            error=self._error,
        )

    async def wait(self) -> None:
        await asyncio.wait([self._result])

    async def result(self) -> T:
        """Wait for the result and return it. This marks the job as collected, so it is then kept only briefly."""
        result = await asyncio.shield(self._result)
        if not (self.collected or self._dropped):
            self.collected = True
            self._keep_for(KEPT_ONCE_COLLECTED)
        if isinstance(result, ApiError):
            raise result.anew()
        return result

    def drop(self, error: ApiError) -> None:
        """Discard the job. Queued work never starts, and running work stops soon but holds its buffers until then."""
        self._dropped = True
        if self._expiry:
            self._expiry.cancel()
        if self._result.done():
            self._reservation.release()
            return
        self._result.set_result(error)
        self.task.cancel()

    async def _start(self) -> None:
        self.state = "running"

    def _finish(self, task: asyncio.Task[T]) -> None:
        error = None if task.cancelled() else task.exception()
        if error and not isinstance(error, EXPECTED):
            log.error("job %s failed unexpectedly", self.id, exc_info=error)
        if error or self._dropped:
            self._reservation.release()
        if self._dropped or task.cancelled():
            return
        api_error = as_api_error(error).anew() if error else None
        self.state, self._error = ("failed", api_error.detail) if api_error else ("completed", None)
        self._result.set_result(api_error or task.result())
        self._keep_for(KEPT)

    def _keep_for(self, seconds: float) -> None:
        if self._expiry:
            self._expiry.cancel()
        self._expires_at = datetime.now(UTC) + timedelta(seconds=seconds)
        self._expiry = asyncio.get_running_loop().call_later(seconds, self._expire)

    def _expire(self) -> None:
        if self._result.done():
            self._forget(self.id)
        else:
            self._keep_for(KEPT)


class Jobs(Generic[T]):
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._jobs: dict[str, Job[T]] = {}

    def __iter__(self) -> Iterator[Job[T]]:
        return iter(list(self._jobs.values()))

    def get(self, id: str) -> Job[T]:
        if id not in self._jobs:
            raise NotFound(f"there is no job {id[:64]!r}; it may have expired or been deleted")
        return self._jobs[id]

    def start(self, route: str, device: str, work: Work[T], reservation: MemoryReservation) -> Job[T]:
        """Start a job. It releases `reservation` when it no longer holds a result."""
        if len(self._jobs) >= self._limits.jobs:
            self.drop_collected()
        if len(self._jobs) >= self._limits.jobs:
            raise QueueFull(
                f"there are {self._limits.jobs} uncollected jobs already; collect or delete one", "too_many"
            )
        job = Job(route, device, work, reservation, self.delete)
        self._jobs[job.id] = job
        return job

    def delete(self, id: str) -> None:
        self._jobs.pop(self.get(id).id).drop(NotFound(f"job {id} was deleted or has expired"))

    def drop_collected(self) -> None:
        """Delete the jobs whose results have been read at least once."""
        for job in self:
            if job.collected:
                self.delete(job.id)

    def stop(self, error: ApiError) -> None:
        while self._jobs:
            self._jobs.popitem()[1].drop(error)
