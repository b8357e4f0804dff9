"""A cached property for values that take seconds to compute."""

import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class lazy(Generic[T]):
    """Like `functools.cached_property`, but with a lock for each instance.

    Python 3.11 shares one lock among all instances, so one user's large mesh would hold up everyone else's.
    """

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute, self._name, self.__doc__ = compute, compute.__name__, compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> T:
        cache = vars(instance)
        with cache.setdefault(f"_{self._name}_lock", threading.Lock()):
            if self._name not in cache:
                cache[self._name] = self._compute(instance)
        value: T = cache[self._name]
        return value
