"""One device and the thread that owns it.

A kernel that never ends makes many CUDA calls wait for ever, so one thread makes them all and knows who is
resident. It runs jobs, parking the resident first for those that need the device alone. It gives tenants turns.
And it renews the resident's lease only by coming round its loop: should a job block by mistake, the lease
lapses, the kernel parks itself, and the job returns.

A fault poisons the whole process, and only the process's end stops a kernel that hangs. Either fails the device
for good, and its owner is the first to hear of it.
"""

import contextlib
import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from ringd_kernels.errors import DeviceFailed, KernelError, OutOfMemory, TooLarge, in_bytes
from ringd_kernels.util.host import MemoryBudget

from .backend import Backend
from .residency import Residency, ResidentKernel
from .scheduler import TURN, FairScheduler

T = TypeVar("T")
log = logging.getLogger("ringd.device")

WATCHDOG_SLICE = 0.5  # seconds that a launch may last on a card that drives a display
PARK_DEADLINE = 10.0  # seconds, beyond what the tenant says that a burst may take
STALLED_AFTER = 10.0  # seconds without a round of the loop
_CONTESTED_TICK, _RESIDENT_TICK, _EMPTY_TICK = 0.001, 0.1, 1.0


class Tally(NamedTuple):
    """What a device has done since it was opened."""

    cell_updates: int = 0
    parks: int = 0
    lease_expiries: int = 0


class _Hung(Exception):
    """The resident will never leave."""


@dataclass(frozen=True)
class _Job:
    work: Callable[[], Any]
    alone: bool
    future: Future[Any]
    submitted: float = field(default_factory=time.monotonic)


class Device:
    """Any thread may call it, but for `allocate`, `free`, `admit`, `park` and `dismiss`, which belong in a job."""

    def __init__(self, id: str, open_backend: Callable[[], Backend], host_memory: MemoryBudget | None = None) -> None:
        """Start the thread and open the backend on it. Give `host_memory` if the device's memory is the host's."""
        self.id = id
        self._host_memory = host_memory
        self.failure: str | None = None
        self.on_failure: Callable[[str], object] = lambda cause: None  # before any tenant or job is told
        self.on_job: Callable[[float], object] = lambda waited: None  # given its seconds in the queue
        self._jobs: deque[_Job] = deque()
        self._turns: FairScheduler[ResidentKernel] = FairScheduler()
        self._stay: Residency | None = None
        self._tally = Tally()  # of the stays that have ended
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
        self.wake()
        return future

    def call(self, work: Callable[[], T]) -> T:
        """Run `work` beside the resident and wait for it, or run it at once if this is already a job."""
        return work() if threading.current_thread() is self._thread else self.submit(work, alone=False).result()

    def wake(self) -> None:
        """Have the thread look again at who wants the device."""
        self._stirred.set()

    def require_capacity(self, size: int, purpose: str) -> None:
        """Refuse what would not fit. `purpose` completes "... needs 3 GiB"."""
        capacity, needs = self.backend.description.capacity, f"{purpose} needs {in_bytes(size)}"
        if size > capacity:
            raise TooLarge(f"{needs}, and device {self.id} can hold {in_bytes(capacity)}")
        if size > self.memory_free:
            raise OutOfMemory(f"{needs}, and device {self.id} has {in_bytes(self.memory_free)} free now")

    def reserve(self, size: int, purpose: str) -> None:
        """Claim memory before allocating it."""
        with self._lock:
            self.require_capacity(size, purpose)
            if self._host_memory and not self._host_memory.take(size):
                raise OutOfMemory(f"{purpose} needs {in_bytes(size)}, and the host has too little free now")
            self._reserved += size

    def release(self, size: int) -> None:
        with self._lock:
            self._reserved -= size
            if self._host_memory:
                self._host_memory.give(size)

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
        free = min(self.backend.description.capacity - self._reserved, self._unused)
        return max(min(free, self._host_memory.free), 0) if self._host_memory else free

    @property
    def load(self) -> tuple[int, int]:
        """Orders devices from the least busy."""
        return len(self._jobs) + self._turns.busy, self._reserved

    @property
    def resident(self) -> ResidentKernel | None:
        stay = self._stay
        return stay.tenant if stay else None

    @property
    def queued_jobs(self) -> int:
        return len(self._jobs)

    @property
    def counters(self) -> Tally:
        with self._lock:
            under_way = self._stay.cell_updates if self._stay else 0
            return self._tally._replace(cell_updates=self._tally.cell_updates + under_way)

    @property
    def problem(self) -> str | None:
        """Why the device is not ready for work, if it is not."""
        silence = time.monotonic() - self._heartbeat
        if not self.failure and silence > STALLED_AFTER:
            return f"it has not answered for {silence:.0f} s"
        return self.failure

    def close(self) -> None:
        """Finish the queued jobs, park the resident and end the thread."""
        with self._lock:
            self._closing = True
        self.wake()
        self._thread.join()

    def admit(self, tenant: ResidentKernel) -> None:
        """Take on a tenant and launch it at once. The job must be running alone."""
        self._launch(tenant)
        self._turns.add(tenant)

    def park(self, tenant: ResidentKernel) -> None:
        """Have a tenant off the device for the rest of the job."""
        if tenant is self.resident:
            self._park()

    def dismiss(self, tenant: ResidentKernel) -> None:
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
        held = self._stay.seconds if self._stay else 0.0
        if self.backend.description.watchdog and held > WATCHDOG_SLICE:
            self._park()
        if successor := self._turns.successor(self.resident, held):
            self._park()
            self._launch(successor)
        if self._closing or self._may_run_job():
            return 0
        if self._jobs or self._turns.contested(self.resident):
            return _CONTESTED_TICK
        return _RESIDENT_TICK if self.resident else _EMPTY_TICK

    def _tend_resident(self) -> None:
        now = time.monotonic()
        if now - self._heartbeat > _RESIDENT_TICK / 2:  # after a sleep; a busy loop is kept fresh by its jobs
            self._unused = self.backend.memory_free()
        self._heartbeat = now
        if not (stay := self._stay):
            return
        if not stay.tenant.running():
            self._vacate(stay)
        elif stay.seems_stuck():
            self._park()  # which costs a sound kernel nothing, and shows up one that hangs
        else:
            stay.tenant.renew_lease()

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
        self.on_job(time.monotonic() - job.submitted)
        reserved = self._reserved
        try:
            result = job.work()
            if self._reserved != reserved:
                self._unused = self.backend.memory_free()
        except Exception as error:
            self._jobs.appendleft(job)  # to fail with the device, if that has
            self._require_sound(error)
            self._jobs.popleft().future.set_exception(error)
        else:
            job.future.set_result(result)

    def _require_sound(self, error: Exception) -> None:
        if isinstance(error, _Hung):
            raise error
        if not isinstance(error, KernelError):
            self.backend.memory_free()  # raises in turn if the error has poisoned the device

    def _launch(self, tenant: ResidentKernel) -> None:
        self._stay = Residency(tenant)

    def _park(self) -> None:
        if not (stay := self._stay):
            return
        stay.tenant.request_park()
        asked = time.monotonic()
        while stay.tenant.running():
            waited = time.monotonic() - asked
            if waited > PARK_DEADLINE + stay.tenant.burst_seconds:
                raise _Hung(f"a kernel hung, and ignored a park for {waited:.0f} s")
            time.sleep(min(waited / 8, 0.01))
        self._vacate(stay)

    def _vacate(self, stay: Residency) -> None:
        self._turns.charge(stay.tenant, stay.seconds)
        with self._lock:
            cell_updates, parks, lease_expiries = self._tally
            self._tally = Tally(cell_updates + stay.cell_updates, parks + 1, lease_expiries + stay.lease_lapsed)
            self._stay = None
        stay.tenant.parked()

    def _refusal(self) -> DeviceFailed:
        return DeviceFailed(f"device {self.id} " + (f"failed: {self.failure}" if self.failure else "is closing"))

    def _fail(self, cause: str) -> None:
        self.on_failure(f"device {self.id} failed: {cause}")
        with self._lock:
            self.failure = cause
        for tenant in self._turns:
            tenant.fail(str(self._refusal()))
        for job in self._jobs:
            with contextlib.suppress(Exception):  # its caller may have cancelled it
                job.future.set_exception(self._refusal())
        self._jobs.clear()
