"""Cooperative cancellation of long work on a thread."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from typing import TypeVar

from . import host

T = TypeVar("T")
R = TypeVar("R")

_MAX_THREADS = 16  # more would only wait for the GIL, and each holds its own temporary arrays

cancel_event: ContextVar[threading.Event] = ContextVar("cancel_event")  # optional; set by the code that starts the work


class Cancelled(Exception):
    """The work stopped early, because its result is no longer wanted."""


def raise_if_cancelled() -> None:
    if (event := cancel_event.get(None)) and event.is_set():
        raise Cancelled


def on_threads(work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Do some work for each item, with a thread for each core. Cancelling the caller's work cancels theirs."""

    def unless_cancelled(item: T) -> R:
        raise_if_cancelled()
        return work(item)

    with ThreadPoolExecutor(min(host.cores(), _MAX_THREADS), threading.current_thread().name) as pool:
        futures = [pool.submit(copy_context().run, unless_cancelled, item) for item in items]
    return [future.result() for future in futures]
