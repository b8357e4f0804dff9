"""Lets a method be written once for both the sync and the async client.

An `@operation` only builds a `Call`. On a `Blocking` object it becomes a method that sends the call and
returns its result; on an `Awaiting` one, a coroutine function that does. Type checkers see both. One that needs
several exchanges is a generator: it yields each `Call`, and gets back the result or has the error raised there.

To add a group of routes, write a class of operations in a module of its own and list it among the bases of
`_client._Operations`.
"""

import functools
from collections.abc import Callable, Coroutine, Generator
from typing import Any, Concatenate, Generic, ParamSpec, TypeAlias, TypeVar, cast, overload

from ._call import Call
from ._errors import RingdError
from ._transport import AsyncTransport, SyncTransport

P = ParamSpec("P")
T = TypeVar("T")
Steps: TypeAlias = Generator[Call[Any], Any, T]


class Blocking:
    _transport: SyncTransport


class Awaiting:
    _transport: AsyncTransport


class operation(Generic[P, T]):
    def __init__(self, build: Callable[Concatenate[Any, P], Call[T] | Steps[T]]) -> None:
        @functools.wraps(build)
        def blocking(owner: Blocking, /, *args: P.args, **kwargs: P.kwargs) -> T:
            return _send(owner._transport, build(owner, *args, **kwargs))

        @functools.wraps(build)
        async def awaiting(owner: Awaiting, /, *args: P.args, **kwargs: P.kwargs) -> T:
            return await _asend(owner._transport, build(owner, *args, **kwargs))

        self._blocking, self._awaiting = blocking, awaiting

    @overload
    def __get__(self, instance: Blocking, kind: type) -> Callable[P, T]: ...

    @overload
    def __get__(self, instance: Awaiting, kind: type) -> Callable[P, Coroutine[Any, Any, T]]: ...

    @overload
    def __get__(self, instance: None, kind: type) -> Callable[..., Any]: ...

    def __get__(self, instance: Any, kind: type) -> Any:
        method = self._awaiting if issubclass(kind, Awaiting) else self._blocking
        return method.__get__(instance, kind)


def _send(transport: SyncTransport, steps: Call[T] | Steps[T]) -> T:
    if isinstance(steps, Call):
        return transport.send(steps)
    try:
        call = next(steps)
        while True:
            try:
                result = transport.send(call)
            except RingdError as error:
                call = steps.throw(error)
            else:
                call = steps.send(result)
    except StopIteration as end:
        return cast(T, end.value)


async def _asend(transport: AsyncTransport, steps: Call[T] | Steps[T]) -> T:
    if isinstance(steps, Call):
        return await transport.send(steps)
    try:
        call = next(steps)
        while True:
            try:
                result = await transport.send(call)
            except RingdError as error:
                call = steps.throw(error)
            else:
                call = steps.send(result)
    except StopIteration as end:
        return cast(T, end.value)
