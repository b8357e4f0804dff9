"""Batches that were started without waiting: a handle on one, and the list of all."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from . import _npy
from ._call import Answer, Call, as_model, as_nothing, segment
from ._errors import APIError, InvalidRequest, RingdError
from ._operation import Awaiting, Blocking, Steps, operation
from .models import Items, JobInfo

T = TypeVar("T")
Collected = TypeVar("Collected")


class JobsOperations:
    @operation
    def jobs(self) -> Call[list[JobInfo]]:
        """Every job, as it reads now."""
        return Call("GET", "/v1/jobs", lambda answer: answer.model(Items[JobInfo]).items)


class _Job(Generic[T]):
    """Collecting a job deletes it, as cancelling does. After either, every method raises `NotFound`."""

    def __init__(self, transport: Any, info: JobInfo, parse: Callable[[Answer], T]) -> None:
        self.id = info.id
        self._transport = transport
        self._route = f"/v1/jobs/{segment(info.id)}"
        self._parse = parse

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id}>"

    @operation
    def info(self) -> Call[JobInfo]:
        """The job as it reads now, with its `state`."""
        return Call("GET", self._route, as_model(JobInfo))

    @operation
    def wait(self) -> Steps[T]:
        """Return what the direct call would, or raise what it would."""
        return self._collect(self._parse)

    @operation
    def wait_into(self, *arrays: NDArray[Any]) -> Steps[str]:
        """Wait, copy the answer into `arrays` of just its shapes and dtypes, and name the kernel that ran."""
        if not all(isinstance(array, np.ndarray) and array.flags.writeable for array in arrays):
            raise InvalidRequest("arrays: should be writable NumPy arrays")
        return self._collect(lambda answer: _copy(answer, arrays))

    @operation
    def cancel(self) -> Call[None]:
        """Drop the job. If it is still queued, it never starts."""
        return self._delete()

    def _collect(self, parse: Callable[[Answer], Collected]) -> Steps[Collected]:
        """The job stays for another try unless its own result or problem has reached the caller."""
        try:  # a 503 may be the job's own problem, which asking again would not mend
            path = f"{self._route}/result"
            answer = yield Call("GET", path, lambda answer: answer, accept="*/*", waits=True, repeat="never")
        except APIError as error:
            if error.code != "unknown":  # or it is a proxy that has tired of waiting
                yield from self._discard()
            raise
        result = parse(answer)
        yield from self._discard()
        return result

    def _discard(self) -> Steps[None]:
        with suppress(RingdError):  # it expires soon in any case
            yield replace(self._delete(), repeat="never")

    def _delete(self) -> Call[None]:
        return Call("DELETE", self._route, as_nothing)


class Job(_Job[T], Blocking):
    """A pending batch, from a `Client`."""


class AsyncJob(_Job[T], Awaiting):
    """A pending batch, from an `AsyncClient`."""


def _copy(answer: Answer, targets: Sequence[NDArray[Any]]) -> str:
    sources = _npy.decode(answer.body) if answer.headers.get("Content-Type") == _npy.MEDIA_TYPE else []
    if _outline(targets) != _outline(sources):
        raise InvalidRequest(f"arrays: should be like the answer's, {_outline(sources)}; got {_outline(targets)}")
    for target, source in zip(targets, sources, strict=True):
        target[...] = source
    return answer.kernel


def _outline(arrays: Sequence[NDArray[Any]]) -> str:
    return ", ".join(f"{array.dtype.name} {array.shape}" for array in arrays) or "none"
