"""Cooperative cancellation of long work on a thread."""

import threading
from contextvars import ContextVar

cancel_event: ContextVar[threading.Event] = ContextVar("cancel_event")  # optional; set by the code that starts the work


class Cancelled(Exception):
    """The work stopped early, because its result is no longer wanted."""


def raise_if_cancelled() -> None:
    if (event := cancel_event.get(None)) and event.is_set():
        raise Cancelled
