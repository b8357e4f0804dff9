"""What all batch methods share: choosing a device, using buffers in place of arrays, and running as a job."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Concatenate, Generic, ParamSpec, TypeAlias, TypedDict, TypeVar, overload

from numpy.typing import ArrayLike

from . import _npy
from ._arguments import Integer
from ._buffer import BaseBuffer
from ._call import Body, Call, HttpResponse, Written
from ._errors import InvalidRequest
from ._jobs import AsyncJob, Job
from ._operation import Awaiting, Blocking, operation
from ._transport import AsyncTransport, SyncTransport
from .models import JobInfo

P = ParamSpec("P")
T = TypeVar("T")
Pending = TypeVar("Pending")
Input: TypeAlias = ArrayLike | BaseBuffer


class Placement(TypedDict, total=False):
    """Keywords that choose where a batch runs. The daemon decides those that are omitted."""

    kernel: str | None  # a hint: where it does not apply, another runs
    device: str | None
    shard: Integer | None  # the k-th device, modulo their count


def batch_call(
    path: str, inputs: Sequence[Input], parse: Callable[[HttpResponse], T], options: Mapping[str, object]
) -> Call[T]:
    """Build the call of a batch on arrays or buffers. It has no timeout, since it may queue or compile a kernel."""
    arrays = [one for one in inputs if not isinstance(one, BaseBuffer)]
    ids = [one._name for one in inputs if isinstance(one, BaseBuffer)]
    if arrays and ids:
        raise InvalidRequest("give a batch's inputs all as arrays or all as buffers; got some of each")
    body = Body.arrays(*arrays) if arrays else None
    params = {**options, "input": ids}
    return Call("POST", path, parse, params, body, accept=_npy.MEDIA_TYPE, waits=True, repeat="freely")


class _BatchMethod(Generic[P, T]):
    def __init__(self, transport: Any, build: Callable[P, Call[T]], origin: tuple[Any, ...]) -> None:
        """`origin` is the function and the arguments that made this method, which is how it is pickled."""
        self._transport, self._build, self._origin = transport, build, origin

    def __reduce__(self) -> tuple[Any, ...]:
        return self._origin

    def _writing(self, outputs: Sequence[BaseBuffer]) -> Callable[P, Call[Written]]:
        if not outputs or not all(isinstance(one, BaseBuffer) for one in outputs):
            raise InvalidRequest("into: should be given a buffer for each array of the response")

        def build(*args: P.args, **kwargs: P.kwargs) -> Call[Written]:
            call: Call[Any] = self._build(*args, **kwargs)
            params = {**call.params, "output": [one._name for one in outputs]}
            return replace(call, params=params, parse=HttpResponse.written, repeat="unless_begun")

        return build

    def _as_job(self, call: Call[Any], handle: Callable[..., Pending]) -> Call[Pending]:
        def parse(response: HttpResponse) -> Pending:
            return handle(self._transport, response.model(JobInfo), call.parse)

        return replace(call, parse=parse, headers={"Prefer": "respond-async"}, waits=False)


class BatchMethod(_BatchMethod[P, T]):
    """A batch method of a `Client`."""

    _transport: SyncTransport

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._transport.send(self._build(*args, **kwargs))

    def submit(self, *args: P.args, **kwargs: P.kwargs) -> Job[T]:
        """Start the batch without waiting for it."""
        return self._transport.send(self._as_job(self._build(*args, **kwargs), Job))

    def into(self, *outputs: BaseBuffer) -> "BatchMethod[P, Written]":
        """Return a form of this method that writes its arrays to `outputs`, and returns the kernel's name."""
        return BatchMethod(self._transport, self._writing(outputs), (self.into, outputs))


class AsyncBatchMethod(_BatchMethod[P, T]):
    """A batch method of an `AsyncClient`."""

    _transport: AsyncTransport

    async def __call__(self, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._transport.send(self._build(*args, **kwargs))

    async def submit(self, *args: P.args, **kwargs: P.kwargs) -> AsyncJob[T]:
        """Start the batch without waiting for it."""
        return await self._transport.send(self._as_job(self._build(*args, **kwargs), AsyncJob))

    def into(self, *outputs: BaseBuffer) -> "AsyncBatchMethod[P, Written]":
        """Return a form of this method that writes its arrays to `outputs`, and returns the kernel's name."""
        return AsyncBatchMethod(self._transport, self._writing(outputs), (self.into, outputs))


class batch(Generic[P, T]):
    """An `@operation` whose method also has `submit` and `into`."""

    def __init__(self, build: Callable[Concatenate[Any, P], Call[T]]) -> None:
        self._build = build

    @overload
    def __get__(self, instance: Blocking, kind: type) -> BatchMethod[P, T]: ...

    @overload
    def __get__(self, instance: Awaiting, kind: type) -> AsyncBatchMethod[P, T]: ...

    @overload
    def __get__(self, instance: None, kind: type) -> Callable[..., Any]: ...

    def __get__(self, instance: Any, kind: type) -> Any:
        if instance is None:
            return operation(self._build).__get__(None, kind)
        method = AsyncBatchMethod if isinstance(instance, Awaiting) else BatchMethod
        build = self._build.__get__(instance)
        return functools.update_wrapper(
            method(instance._transport, build, (getattr, (instance, build.__name__))), build
        )
