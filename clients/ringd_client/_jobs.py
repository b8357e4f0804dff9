"""Jobs, which are batches that were started without waiting for their results."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from . import _npy
from ._arguments import Integer
from ._call import Call, HttpResponse, Written, as_model, as_nothing, listing, segment
from ._errors import APIError, InvalidRequest, RingdError
from ._operation import Awaiting, Blocking, Steps, operation
from .models import JobInfo

T = TypeVar("T")
Collected = TypeVar("Collected")


class JobsOperations:
    @operation
    def jobs(self, *, limit: Integer | None = None, after: str | None = None) -> Call[list[JobInfo]]:
        """List the jobs, oldest first: at most `limit` of them, starting `after` an id."""
        return listing("/v1/jobs", JobInfo, limit, after)


class _Job(Generic[T]):
    """A handle on a job. Collecting or cancelling the job deletes it, after which every method raises `NotFound`."""

    def __init__(self, transport: Any, info: JobInfo, parse: Callable[[HttpResponse], T]) -> None:
        self.id = info.id
        self._transport = transport
        self._route = f"/v1/jobs/{segment(info.id)}"
        self._parse = parse

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id}>"

    @operation
    def info(self) -> Call[JobInfo]:
        """Get the job's current `state` and other details."""
        return Call("GET", self._route, as_model(JobInfo))

    @operation
    def wait(self) -> Steps[T]:
        """Wait for the job, and return or raise what the direct call would."""
        return self._collect(self._parse)

    @operation
    def wait_into(self, *arrays: NDArray[Any]) -> Steps[Written]:
        """Wait, copy the result into `arrays`, and return the kernel's name. Shapes and dtypes must match."""
        if not all(isinstance(array, np.ndarray) and array.flags.writeable for array in arrays):
            raise InvalidRequest("arrays: should be writable NumPy arrays")
        return self._collect(lambda response: _copy(response, arrays))

    @operation
    def cancel(self) -> Call[None]:
        """Delete the job. If it is still queued, it never starts."""
        return self._delete()

    def _collect(self, parse: Callable[[HttpResponse], Collected]) -> Steps[Collected]:
        """Fetch the job's result. The job is deleted only once its own result or error has reached the caller."""
        try:  # a 503 may be the job's own error, which a retry would not fix
            path = f"{self._route}/result"
            response = yield Call("GET", path, lambda response: response, accept="*/*", waits=True, repeat="never")
        except APIError as error:
            if error.code != "unknown":  # an unknown error is a proxy's, such as its timeout
                yield from self._discard()
            raise
        result = parse(response)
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


def _copy(response: HttpResponse, targets: Sequence[NDArray[Any]]) -> Written:
    sources = _npy.decode(response.body) if response.headers.get("Content-Type") == _npy.MEDIA_TYPE else []
    if _outline(targets) != _outline(sources):
        raise InvalidRequest(f"arrays: should be like the result's, {_outline(sources)}; got {_outline(targets)}")
    for target, source in zip(targets, sources, strict=True):
        target[...] = source
    return response.written()


def _outline(arrays: Sequence[NDArray[Any]]) -> str:
    return ", ".join(f"{array.dtype.name} {array.shape}" for array in arrays) or "none"
