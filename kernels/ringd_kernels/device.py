"""One device and the thread that owns it.

A kernel that never ends makes many CUDA calls wait for ever, so one thread makes them all and knows who is
resident. It runs jobs, parking the resident first for those that need the device alone. It gives tenants turns.
And it renews the resident's lease only by coming round its loop: should a job block by mistake, the lease
lapses, the kernel parks itself, and the job returns.
"""

import contextlib
import logging
import os
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from .backend import Backend
from .errors import DeviceFailed, KernelError, OutOfMemory, TooLarge, in_bytes
from .turns import TURN, Contender, Turns

T = TypeVar("T")
log = logging.getLogger("ringd.device")

WATCHDOG_SLICE = 0.5  # seconds that a launch may last on a card that drives a display
PARK_DEADLINE = 10.0  # seconds, beyond what the tenant says that a burst may take
STALLED_AFTER = 10.0  # seconds without a round of the loop
_CONTESTED_TICK, _RESIDENT_TICK, _EMPTY_TICK = 0.001, 0.1, 1.0


class Tenant(Contender, Protocol):
    """A kernel that stays on the device until it is asked to park."""

    burst_seconds: float  # the longest that it may take to notice a request

    def launch(self) -> None: ...
    def running(self) -> bool: ...
    def renew_lease(self) -> None: ...
    def request_park(self) -> None: ...
    def parked(self) -> None: ...
    def fail(self, cause: str) -> None: ...


@dataclass(frozen=True)
class _Job:
    work: Callable[[], Any]
    alone: bool
    future: Future[Any]


class Device:
    """Any thread may call it, but for `allocate`, `free`, `admit`, `park` and `dismiss`, which belong in a job."""

    def __init__(self, id: str, open_backend: Callable[[], Backend]) -> None:
        self.id = id
        self.failure: str | None = None
        self._jobs: deque[_Job] = deque()
        self._turns: Turns[Tenant] = Turns()
        self._resident: Tenant | None = None
        self._launched = 0.0
        self._tenants_until = 0.0  # they are due as much time as jobs last kept them off the device
        self._heartbeat = time.monotonic()
        self._reserved = 0
        self._blocks: dict[int, int] = {}  # sizes, by address
        self._unused = 0  # what the backend last reported as free
        self._closing = False
        self._lock = threading.Lock()
        self._stirred = threading.Event()
        opened: Future[Backend] = Future()
        self._thread = threading.Thread(
            target=self._own, args=(open_backend, opened), name=f"ringd-device-{id}", daemon=True
        )
        self._thread.start()
        self.backend = opened.result()

    def submit(self, work: Callable[[], T], *, alone: bool) -> Future[T]:
        """Run `work` on the device's thread: `alone`, with no actor resident, or else beside one."""
        future: Future[T] = Future()
        with self._lock:
            if self.failure or self._closing:
                future.set_exception(self._refusal())
            else:
                self._jobs.append(_Job(work, alone, future))
        self.stir()
        return future

    def call(self, work: Callable[[], T]) -> T:
        """Run `work` beside the resident and wait for it, or run it at once if this is already a job."""
        return work() if threading.current_thread() is self._thread else self.submit(work, alone=False).result()

    def stir(self) -> None:
        """Have the thread look again at who wants the device."""
        self._stirred.set()

    def require_room(self, size: int, purpose: str) -> None:
        """Refuse what would not fit. `purpose` completes "... needs 3 GiB"."""
        capacity, needs = self.backend.description.capacity, f"{purpose} needs {in_bytes(size)}"
        if size > capacity:
            raise TooLarge(f"{needs}, and device {self.id} can hold {in_bytes(capacity)}")
        if size > self.memory_free:
            raise OutOfMemory(f"{needs}, and device {self.id} has {in_bytes(self.memory_free)} free now")

    def reserve(self, size: int, purpose: str) -> None:
        """Claim memory before allocating it."""
        with self._lock:
            self.require_room(size, purpose)
            self._reserved += size

    def release(self, size: int) -> None:
        with self._lock:
            self._reserved -= size

    def allocate(self, size: int, purpose: str) -> int:
        """The address of zeroed memory that counts against the budget until `free`."""
        self.reserve(size, purpose)
        try:
            address = self.backend.allocate(max(size, 1))
        except BaseException:
            self.release(size)
            raise
        self._blocks[address] = size
        return address

    def free(self, address: int) -> None:
        self.backend.free(address)
        self.release(self._blocks.pop(address))

    def free_later(self, address: int) -> Future[None]:
        return self.submit(lambda: self.free(address), alone=not self.backend.description.frees_beside)

    @property
    def memory_free(self) -> int:
        return min(self.backend.description.capacity - self._reserved, self._unused)

    @property
    def load(self) -> tuple[int, int]:
        """Orders devices from the least busy."""
        return len(self._jobs) + self._turns.busy, self._reserved

    @property
    def trouble(self) -> str | None:
        """Why the device is not ready for work, if it is not."""
        silence = time.monotonic() - self._heartbeat
        if not self.failure and silence > STALLED_AFTER:
            return f"it has not answered for {silence:.0f} s"
        return self.failure

    def close(self) -> None:
        """Finish the queued jobs, park the resident and end the thread."""
        with self._lock:
            self._closing = True
        self.stir()
        self._thread.join()

    def admit(self, tenant: Tenant) -> None:
        """Take on a tenant and launch it at once. The job must be running alone."""
        self._launch(tenant)
        self._turns.add(tenant)

    def park(self, tenant: Tenant) -> None:
        """Have a tenant off the device for the rest of the job."""
        if tenant is self._resident:
            self._park()

    def dismiss(self, tenant: Tenant) -> None:
        self.park(tenant)
        self._turns.remove(tenant)

    def _own(self, open_backend: Callable[[], Backend], opened: Future[Backend]) -> None:
        try:
            self.backend = open_backend()
            self._unused = self.backend.memory_free()
        except BaseException as error:
            opened.set_exception(error)
            return
        opened.set_result(self.backend)
        try:
            while self._jobs or not self._closing:
                self._stirred.clear()
                self._stirred.wait(self._round())
            self._park()
        except Exception as error:
            log.exception("device %s failed", self.id)
            self._fail(str(error))

    def _round(self) -> float:
        """Do what is due, and say how long to sleep if nothing stirs."""
        self._tend_resident()
        self._run_jobs()
        held = time.monotonic() - self._launched
        if self._resident and self.backend.description.watchdog and held > WATCHDOG_SLICE:
            self._park()
        if successor := self._turns.successor(self._resident, held):
            self._park()
            self._launch(successor)
        if self._closing or self._may_run_job():
            return 0
        if self._jobs or self._turns.contested(self._resident):
            return _CONTESTED_TICK
        return _RESIDENT_TICK if self._resident else _EMPTY_TICK

    def _tend_resident(self) -> None:
        now = time.monotonic()
        if now - self._heartbeat > _RESIDENT_TICK / 2:  # after a sleep; a busy loop is kept fresh by its jobs
            self._unused = self.backend.memory_free()
        self._heartbeat = now
        if self._resident and self._resident.running():
            self._resident.renew_lease()
        else:
            self._vacate()

    def _may_run_job(self) -> bool:
        """A stream of jobs that need the device alone gets half of its time, and tenants with work the rest."""
        if not self._jobs or not self._jobs[0].alone or not self._turns.busy:
            return bool(self._jobs)
        return time.monotonic() >= self._tenants_until

    def _run_jobs(self) -> None:
        started, displaced = time.monotonic(), False
        while self._jobs and (displaced or self._may_run_job()) and time.monotonic() - started < TURN:
            if self._jobs[0].alone:
                self._park()
                displaced = True
            self._run(self._jobs.popleft())
        if displaced:
            ended = time.monotonic()
            self._tenants_until = ended + min(ended - started, TURN)

    def _run(self, job: _Job) -> None:
        if not job.future.set_running_or_notify_cancel():
            return
        reserved = self._reserved
        try:
            result = job.work()
            if self._reserved != reserved:
                self._unused = self.backend.memory_free()
        except Exception as error:
            job.future.set_exception(error)
            if not isinstance(error, KernelError):
                self.backend.memory_free()  # raises in turn if the error has poisoned the device
        else:
            job.future.set_result(result)

    def _launch(self, tenant: Tenant) -> None:
        tenant.launch()
        self._resident, self._launched = tenant, time.monotonic()

    def _park(self) -> None:
        if not self._resident:
            return
        self._resident.request_park()
        asked = time.monotonic()
        while self._resident.running():
            waited = time.monotonic() - asked
            if waited > PARK_DEADLINE + self._resident.burst_seconds:
                log.critical("a kernel on device %s ignored a park for %.0f s; exiting", self.id, waited)
                os._exit(os.EX_SOFTWARE)  # nothing else ends a kernel, and any cleanup would wait for it
            time.sleep(min(waited / 8, 0.01))
        self._vacate()

    def _vacate(self) -> None:
        if self._resident:
            self._turns.charge(self._resident, time.monotonic() - self._launched)
            self._resident.parked()
            self._resident = None

    def _refusal(self) -> DeviceFailed:
        return DeviceFailed(f"device {self.id} " + (f"failed: {self.failure}" if self.failure else "is closing"))

    def _fail(self, cause: str) -> None:
        with self._lock:
            self.failure = cause
        for tenant in self._turns:
            tenant.fail(str(self._refusal()))
        for job in self._jobs:
            with contextlib.suppress(Exception):  # its caller may have cancelled it
                job.future.set_exception(self._refusal())
        self._jobs.clear()
