"""Lets long work on a thread stop once nobody waits for it."""

import threading
from contextvars import ContextVar

cancel_event: ContextVar[threading.Event] = ContextVar("cancel_event")  # whoever starts the work may supply one


class Cancelled(Exception):
    """The work stopped halfway, as its result is no longer wanted."""


def raise_if_cancelled() -> None:
    if (event := cancel_event.get(None)) and event.is_set():
        raise Cancelled
