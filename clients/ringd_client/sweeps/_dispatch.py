"""Assigns cases to Dask workers, one case per worker at a time.

Dask would send a failed task back to the worker whose daemon is gone, because that worker is idle first. So each task
is pinned to a worker here, and a worker that has lost its daemon gets no case for a while.
"""

import hashlib
import os
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from .._errors import InvalidRequest
from ._case import Case, Outcome
from ._results import ResultStore
from ._task import Lost, Refused, run_case

_ATTEMPTS = 3  # a case fails once a daemon or a worker has died in it this many times
_REST_SECONDS = 10
_POLL_SECONDS = 0.5  # between checks of which workers exist


def sweep(
    cluster: Any,
    cases: Iterable[Case],
    directory: str | os.PathLike[str],
    *,
    sample_rate: int = 48_000,
    patience: float = 120,
    on_outcome: Callable[[Outcome], object] | None = None,
) -> list[Outcome]:
    """Run the cases that `directory` lacks, and return an outcome for each, in their order.

    `cluster` is a `distributed.Client`. Each of its workers uses the daemon at its own `RINGD_URL`. Results are written
    on this machine as they arrive, and `on_outcome` is called for each. A case that fails stops no other. Once no
    worker has had a daemon for `patience` seconds, the rest fail too.
    """
    cases = list(cases)
    if repeated := [name for name, count in Counter(case.name for case in cases).items() if count > 1]:
        raise InvalidRequest(f"cases: each needs a name of its own, but {repeated[0]!r:.80} is repeated")
    outcomes = {}
    with closing(_Dispatcher(cluster, Path(directory), int(sample_rate), patience)) as dispatcher:
        for outcome in dispatcher.run(cases):
            outcomes[outcome.name] = outcome
            if on_outcome:
                on_outcome(outcome)
    return [outcomes[case.name] for case in cases]


@dataclass(frozen=True)
class _Task:
    case: Case
    request: dict[str, Any]
    future: Any


class _Dispatcher:
    def __init__(self, cluster: Any, directory: Path, sample_rate: int, patience: float) -> None:
        self._cluster, self._sample_rate, self._patience = cluster, sample_rate, patience
        self._results = ResultStore(directory, sample_rate)
        self._waiting: deque[Case] = deque()
        self._running: dict[str, _Task] = {}  # by worker
        self._resting: dict[str, float] = {}  # by worker, the time until which it gets no case
        self._crashes: Counter[str] = Counter()  # by case
        self._last_served, self._last_loss = time.monotonic(), "the cluster has no workers"

    def run(self, cases: list[Case]) -> Iterator[Outcome]:
        digest = cache(lambda file: _digest(file and file.read_bytes()))
        digests = [digest(case.file) for case in cases]  # a missing file raises before anything has run
        for case, mesh in zip(cases, digests, strict=True):
            if self._results.has(case, self._results.request(case, mesh)):
                yield Outcome(case.name, "skipped", self._results.directory(case))
            else:
                self._waiting.append(case)
        self._last_served = time.monotonic()
        while self._waiting or self._running:
            self._hand_out()
            self._wait()
            yield from self._collect()
            if not self._running and time.monotonic() - self._last_served > self._patience:
                while self._waiting:
                    yield self._failed(self._waiting.popleft(), f"no worker has a daemon: {self._last_loss}")

    def close(self) -> None:
        for task in self._running.values():
            with suppress(OSError):
                task.future.cancel()

    def _hand_out(self) -> None:
        for worker in self._cluster.nthreads():
            if self._waiting and worker not in self._running and self._resting.get(worker, 0) < time.monotonic():
                case = self._waiting.popleft()
                mesh = case.file.read_bytes() if case.file else None
                future = self._cluster.submit(run_case, case, mesh, self._sample_rate, workers=[worker], pure=False)
                self._running[worker] = _Task(case, self._results.request(case, _digest(mesh)), future)

    def _wait(self) -> None:
        deadline = time.monotonic() + _POLL_SECONDS
        while time.monotonic() < deadline and not any(task.future.done() for task in self._running.values()):
            time.sleep(0.02)

    def _collect(self) -> Iterator[Outcome]:
        for worker, task in list(self._running.items()):
            result = self._result(worker, task.future)
            if result is None:
                continue
            case = self._running.pop(worker).case
            if not isinstance(result, Lost) or result.begun:
                self._last_served = time.monotonic()
            if isinstance(result, Refused):
                yield self._failed(case, result.cause)
            elif isinstance(result, Lost):
                self._resting[worker], self._last_loss = time.monotonic() + _REST_SECONDS, result.cause
                self._crashes[case.name] += result.begun
                if self._crashes[case.name] < _ATTEMPTS:
                    self._waiting.appendleft(case)
                else:
                    yield self._failed(case, f"it was cut off {_ATTEMPTS} times, last by this: {result.cause}")
            else:
                self._results.put(case, task.request, result)
                yield Outcome(case.name, "done", self._results.directory(case))

    def _result(self, worker: str, future: Any) -> dict[str, bytes] | Refused | Lost | None:
        """Return a task's result, or `None` while it runs. The fetch has a timeout, since its worker may die."""
        if worker not in self._cluster.nthreads():
            future.cancel()
            return Lost(f"the worker at {worker} has gone", begun=True)
        if not future.done():
            return None
        try:
            result: dict[str, bytes] | Refused | Lost = future.result(timeout=_REST_SECONDS)
        except TimeoutError:
            return None
        except Exception as error:  # such as a worker that lacks this package
            return Lost(f"the worker at {worker} raised {error!r}", begun=True)
        return result

    def _failed(self, case: Case, cause: str) -> Outcome:
        return Outcome(case.name, "failed", self._results.directory(case), cause)


def _digest(mesh: bytes | None) -> str | None:
    return None if mesh is None else hashlib.sha256(mesh).hexdigest()
