"""One device and the thread that owns it.

Many CUDA calls block for as long as a persistent kernel runs. So one thread makes all CUDA calls, and it tracks which
kernel is resident. It runs jobs, and first parks the resident kernel if a job needs the device alone. It shares the
device among actors in time slices. It also renews the resident kernel's lease on each pass of its loop. If a job blocks
by mistake, the lease expires, the kernel parks itself, and the job can return.

A CUDA fault breaks the whole process, and a hung kernel stops only when the process exits. In both cases the device
fails permanently, and `on_failure` is called first. An error of the host, such as a file that cannot be opened, fails
only the job that met it. The thread tries its own work again.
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
from .scheduler import TIME_SLICE, FairScheduler

T = TypeVar("T")
log = logging.getLogger("ringd.device")

WATCHDOG_SLICE = 0.5  # seconds that a launch may last on a GPU that drives a display
PARK_DEADLINE = 10.0  # seconds, in addition to the kernel's own `burst_seconds`
STALLED_AFTER = 10.0  # seconds without a pass of the loop
_CONTESTED_TICK, _RESIDENT_TICK, _EMPTY_TICK = 0.001, 0.1, 1.0
_LONGEST_POLL = 0.1  # seconds; a longer gap between two polls means that the process was not running
_HOST_ERRORS = OSError, MemoryError, OutOfMemory


class Counters(NamedTuple):
    """Running totals since the device was opened."""

    cell_updates: int = 0
    parks: int = 0
    lease_expiries: int = 0


class _Hung(Exception):
    """The resident kernel has ignored a request to park."""


@dataclass(frozen=True)
class _Job:
    work: Callable[[], Any]
    alone: bool
    future: Future[Any]
    submitted: float = field(default_factory=time.monotonic)


class Device:
    """A device's job queue, scheduler and memory accounting.

    Call `allocate`, `free`, `admit`, `park` and `dismiss` only from within a job. Any thread may call the rest.
    """

    def __init__(self, id: str, open_backend: Callable[[], Backend], host_memory: MemoryBudget | None = None) -> None:
        """Start the thread and open the backend on it. Give `host_memory` if the device's memory is the host's."""
        self.id = id
        self._host_memory = host_memory
        self.failure: str | None = None
        self.faulted = False  # the failure was some kernel's fault or hang
        self.culprit: ResidentKernel | None = None  # that kernel, if it can have been no other
        self.on_failure: Callable[[str], object] = lambda cause: None  # called before kernels and jobs are failed
        self.on_job: Callable[[float], object] = lambda waited: None  # called with each job's seconds in the queue
        self._jobs: deque[_Job] = deque()
        self._scheduler: FairScheduler[ResidentKernel] = FairScheduler()
        self._residency: Residency | None = None
        self._ran_beside = False  # a job has run during the current residency
        self._counters = Counters()  # excludes the current residency
        self._kernels_until = 0.0  # until then, no job may park a kernel that has work
        self._heartbeat = time.monotonic()
        self._reserved = 0
        self._allocations: dict[int, int] = {}  # sizes, by address
        self._backend_free = 0  # what the backend last reported as free
        self._closing = False
        self._lock = threading.Lock()
        self._woken = threading.Event()
        opened: Future[Backend] = Future()
        self._thread = threading.Thread(
            target=self._main, args=(open_backend, opened), name=f"ringd-device-{id}", daemon=True
        )
        self._thread.start()
        self.backend = opened.result()

    def submit(self, work: Callable[[], T], *, alone: bool) -> Future[T]:
        """Queue `work` for the device's thread. With `alone`, the resident kernel is parked before it runs."""
        future: Future[T] = Future()
        with self._lock:
            if self.failure or self._closing:
                future.set_exception(self._unavailable())
            else:
                self._jobs.append(_Job(work, alone, future))
        self.wake()
        return future

    def call(self, work: Callable[[], T]) -> T:
        """Run `work` on the device's thread without parking, and return its result. A job may call this too."""
        return work() if threading.current_thread() is self._thread else self.submit(work, alone=False).result()

    def wake(self) -> None:
        """Wake the device's thread, so that it checks for new jobs and for actors with work."""
        self._woken.set()

    def require_capacity(self, size: int, purpose: str) -> None:
        """Raise `TooLarge` or `OutOfMemory` unless `size` bytes fit. `purpose` is the message's subject."""
        capacity, needs = self.backend.description.capacity, f"{purpose} needs {in_bytes(size)}"
        if size > capacity:
            raise TooLarge(f"{needs}, and device {self.id} can hold {in_bytes(capacity)}")
        if size > self.memory_free:
            raise OutOfMemory(f"{needs}, and device {self.id} has {in_bytes(self.memory_free)} free now")

    def reserve(self, size: int, purpose: str) -> None:
        """Reserve memory before allocating it. Raises as `require_capacity` does."""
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
        """Reserve and allocate zeroed memory, and return its address."""
        self.reserve(size, purpose)
        try:
            address = self.backend.allocate(max(size, 1))
        except BaseException:
            self.release(size)
            raise
        self._allocations[address] = size
        return address

    def free(self, address: int) -> None:
        self.backend.free(address)
        self.release(self._allocations.pop(address))

    def free_later(self, address: int) -> Future[None]:
        """Queue a job that frees an allocation."""
        return self.submit(lambda: self.free(address), alone=not self.backend.description.frees_beside)

    @property
    def memory_free(self) -> int:
        free = min(self.backend.description.capacity - self._reserved, self._backend_free)
        return max(min(free, self._host_memory.free), 0) if self._host_memory else free

    @property
    def load(self) -> tuple[int, int]:
        """The number of queued jobs and busy actors, and the bytes reserved. Less sorts first."""
        return len(self._jobs) + self._scheduler.busy, self._reserved

    @property
    def resident(self) -> ResidentKernel | None:
        residency = self._residency
        return residency.kernel if residency else None

    @property
    def queued_jobs(self) -> int:
        return len(self._jobs)

    @property
    def counters(self) -> Counters:
        with self._lock:
            under_way = self._residency.cell_updates if self._residency else 0
            return self._counters._replace(cell_updates=self._counters.cell_updates + under_way)

    @property
    def problem(self) -> str | None:
        """Why the device is not ready for work, or `None` if it is ready."""
        silence = time.monotonic() - self._heartbeat
        if not self.failure and silence > STALLED_AFTER:
            return f"it has not responded for {silence:.0f} s"
        return self.failure

    def close(self) -> None:
        """Finish the queued jobs, park the resident kernel and stop the thread."""
        with self._lock:
            self._closing = True
        self.wake()
        self._thread.join()

    def admit(self, kernel: ResidentKernel) -> None:
        """Launch a new kernel and add it to the schedule. The calling job must have the device alone."""
        self._launch(kernel)
        self._scheduler.add(kernel)

    def park(self, kernel: ResidentKernel) -> None:
        """Park this kernel if it is resident. It is not launched again before the calling job ends."""
        if kernel is self.resident:
            self._park()

    def dismiss(self, kernel: ResidentKernel) -> None:
        """Park a kernel and remove it from the schedule."""
        self.park(kernel)
        self._scheduler.remove(kernel)

    def _main(self, open_backend: Callable[[], Backend], opened: Future[Backend]) -> None:
        try:
            self.backend = open_backend()
            self._backend_free = self.backend.memory_free()
        except BaseException as error:
            opened.set_exception(error)
            return
        opened.set_result(self.backend)
        try:
            self._loop()
            self._park()
        except Exception as error:
            log.exception("device %s failed", self.id)
            self._find_culprit(error)
            self._fail(str(error))

    def _loop(self) -> None:
        hindered = False
        while self._jobs or not self._closing:
            self._woken.clear()
            try:
                seconds, hindered = self._iterate(), False
            except _HOST_ERRORS as error:
                if not hindered:
                    log.warning("device %s keeps trying after an error of the host: %r", self.id, error)
                seconds, hindered = _RESIDENT_TICK, True
            self._woken.wait(seconds)

    def _iterate(self) -> float:
        """Run one pass of the loop, and return the seconds to sleep unless woken."""
        self._check_resident()
        self._run_jobs()
        held = self._residency.seconds if self._residency else 0.0
        if self.backend.description.watchdog and held > WATCHDOG_SLICE:
            self._park()
        if successor := self._scheduler.successor(self.resident, held):
            self._park()
            self._launch(successor)
        if self._closing or self._may_run_job():
            return 0
        if self._jobs or self._scheduler.contested(self.resident):
            return _CONTESTED_TICK
        return _RESIDENT_TICK if self.resident else _EMPTY_TICK

    def _check_resident(self) -> None:
        now = time.monotonic()
        if now - self._heartbeat > _RESIDENT_TICK / 2:  # after a sleep; in a busy loop, jobs refresh it
            self._refresh_free_memory()
        self._heartbeat = now
        if not (residency := self._residency):
            return
        if not residency.kernel.running():
            self._end_residency(residency)
        elif residency.seems_stuck():
            self._park()  # harmless to a healthy kernel, and it detects a hung one
        else:
            residency.kernel.renew_lease()

    def _refresh_free_memory(self) -> None:
        """Ask the backend for its free memory. This raises if a fault has broken the CUDA context."""
        with contextlib.suppress(*_HOST_ERRORS):  # the last figure serves until the next attempt
            self._backend_free = self.backend.memory_free()

    def _may_run_job(self) -> bool:
        """Whether the next job may start. While actors have work, jobs that park them get half of the time."""
        if not self._jobs or not self._jobs[0].alone or not self._scheduler.busy:
            return bool(self._jobs)
        return time.monotonic() >= self._kernels_until

    def _run_jobs(self) -> None:
        started, displaced = time.monotonic(), False
        while self._jobs and (displaced or self._may_run_job()) and time.monotonic() - started < TIME_SLICE:
            if self._jobs[0].alone:
                self._park()
                displaced = True
            self._run(self._jobs.popleft())
        if displaced:
            ended = time.monotonic()
            self._kernels_until = ended + min(ended - started, TIME_SLICE)

    def _run(self, job: _Job) -> None:
        if not job.future.set_running_or_notify_cancel():
            return
        self.on_job(time.monotonic() - job.submitted)
        reserved, self._ran_beside = self._reserved, True
        try:
            result = job.work()
            if self._reserved != reserved:
                self._refresh_free_memory()
        except Exception as error:
            self._jobs.appendleft(job)  # so that `_fail` fails it too if the error is fatal
            self._raise_if_fatal(error)
            self._jobs.popleft().future.set_exception(error)
        else:
            job.future.set_result(result)

    def _raise_if_fatal(self, error: Exception) -> None:
        """Raise if a job's error means that the device itself has failed."""
        if isinstance(error, _Hung):
            raise error
        if not isinstance(error, KernelError):
            self._refresh_free_memory()

    def _find_culprit(self, error: Exception) -> None:
        """Work out whether a kernel caused the device's failure. CUDA does not say which of several has faulted."""
        try:
            self._raise_if_fatal(error)
        except Exception:
            self.faulted = True
            if isinstance(error, _Hung) or not self._ran_beside:
                self.culprit = self.resident

    def _launch(self, kernel: ResidentKernel) -> None:
        try:
            self._residency, self._ran_beside = Residency(kernel), False
        except _HOST_ERRORS:
            kernel.parked()
            raise

    def _park(self) -> None:
        if not (residency := self._residency):
            return
        residency.kernel.request_park()
        waited, polled = 0.0, time.monotonic()
        while residency.kernel.running():
            now = time.monotonic()
            waited, polled = waited + min(now - polled, _LONGEST_POLL), now
            if waited > PARK_DEADLINE + residency.kernel.burst_seconds:
                raise _Hung(f"a kernel hung, and ignored a park for {waited:.0f} s")
            time.sleep(min(waited / 8, 0.01))
        self._end_residency(residency)

    def _end_residency(self, residency: Residency) -> None:
        self._scheduler.charge(residency.kernel, residency.seconds)
        with self._lock:
            cell_updates, parks, lease_expiries = self._counters
            self._counters = Counters(
                cell_updates + residency.cell_updates, parks + 1, lease_expiries + residency.lease_lapsed
            )
            self._residency = None
        residency.kernel.parked()

    def _unavailable(self) -> DeviceFailed:
        return DeviceFailed(f"device {self.id} " + (f"failed: {self.failure}" if self.failure else "is closing"))

    def _fail(self, cause: str) -> None:
        self.on_failure(f"device {self.id} failed: {cause}")
        with self._lock:
            self.failure = cause
        for kernel in self._scheduler:
            kernel.fail(str(self._unavailable()))
        for job in self._jobs:
            with contextlib.suppress(Exception):  # its caller may have cancelled it
                job.future.set_exception(self._unavailable())
        self._jobs.clear()
