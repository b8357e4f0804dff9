"""Cooperative cancellation of long work on a thread."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

cancel_event: ContextVar[threading.Event] = ContextVar("cancel_event")  # optional; set by the code that starts the work


class Cancelled(Exception):
    """The work stopped early, because its result is no longer wanted."""


def raise_if_cancelled() -> None:
    if (event := cancel_event.get(None)) and event.is_set():
        raise Cancelled


def on_threads(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Do some work for each of a few items, each on its own thread. Cancelling the caller's work cancels theirs."""
    with ThreadPoolExecutor(len(items), threading.current_thread().name) as pool:
        futures = [pool.submit(copy_context().run, work, item) for item in items]
    return [future.result() for future in futures]
