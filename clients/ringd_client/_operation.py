"""How a method is written once, for both the sync and the async client.

An `@operation` only builds a `Call`. On a `Blocking` object it becomes a method that sends the call and
returns its result; on an `Awaiting` one, a coroutine function that does. Type checkers see both.

To add a group of routes, write a class of operations in a module of its own and list it among the bases of
`_client._Operations`.
"""

import functools
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, overload

from ._call import Call
from ._transport import AsyncTransport, SyncTransport

P = ParamSpec("P")
T = TypeVar("T")


class Blocking:
    _transport: SyncTransport


class Awaiting:
    _transport: AsyncTransport


class operation(Generic[P, T]):
    def __init__(self, build: Callable[Concatenate[Any, P], Call[T]]) -> None:
        @functools.wraps(build)
        def blocking(owner: Blocking, /, *args: P.args, **kwargs: P.kwargs) -> T:
            return owner._transport.send(build(owner, *args, **kwargs))

        @functools.wraps(build)
        async def awaiting(owner: Awaiting, /, *args: P.args, **kwargs: P.kwargs) -> T:
            return await owner._transport.send(build(owner, *args, **kwargs))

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
