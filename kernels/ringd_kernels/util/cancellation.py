"""Lets long work on a thread stop once nobody waits for it."""

import threading
from contextvars import ContextVar

abandoned: ContextVar[threading.Event] = ContextVar("abandoned")  # whoever starts the work may supply one


class Cancelled(Exception):
    """The work stopped halfway, as its result is no longer wanted."""


def stop_if_abandoned() -> None:
    if (event := abandoned.get(None)) and event.is_set():
        raise Cancelled
