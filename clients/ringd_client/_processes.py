"""Keeps what belongs to one process, such as a connection, away from its forked children and its pickles."""

import ctypes
import os
import weakref
from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class ProcessLocal(Generic[T]):
    """Holds a value that only the process which set it can see. It is empty in a forked child, and when unpickled.

    It has no lock, since a fork could leave one held for ever.
    """

    def __init__(self) -> None:
        self._slot: dict[None, T] = {}  # a dict, because `setdefault` and `pop` are atomic
        _instances.add(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return ProcessLocal, ()

    def get(self, make: Callable[[], T]) -> T:
        """Return the value, which is made first if there is none. Threads that race all get the same one."""
        value = self.peek()
        return self.set(make()) if value is None else value

    def peek(self) -> T | None:
        return self._slot.get(None)

    def set(self, value: T) -> T:
        """Store a value unless there already is one, and return the one that is stored."""
        return self._slot.setdefault(None, value)

    def pop(self) -> T | None:
        return self._slot.pop(None, None)


_instances: weakref.WeakSet[ProcessLocal[Any]] = weakref.WeakSet()


def _abandon_inherited() -> None:
    """Empty every `ProcessLocal` in a new child, and leak the values so that not even its exit finalizes them.

    A finalizer could shut down a socket that the parent is using, or wait for a lock that a parent's thread held.
    """
    for local in list(_instances):
        if (value := local.pop()) is not None:
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(value))


if hasattr(os, "register_at_fork"):  # Windows cannot fork
    os.register_at_fork(after_in_child=_abandon_inherited)
