"""Decides whether and when a failed call is retried. Nothing here sleeps or sends."""

import logging
import math
import random
import time
import uuid
from dataclasses import replace
from typing import Any, TypeVar

import httpx

from ._call import Call
from ._errors import APIError, InvalidRequest, NotFound, RingdError, Unavailable

T = TypeVar("T")

log = logging.getLogger("ringd_client")
_jitter = random.SystemRandom()  # the caller's seeded sequence is left alone

_USUAL_SECONDS = 60.0
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 1.0  # seconds, where there is no `Retry-After`
_JITTER = 0.25  # of a pause, so that clients do not all come back at once
_SERVED = 5.0  # seconds; a wait that lasted this long was being served, so its failure starts a new outage
_GATEWAY = 502, 504  # what a proxy sends when its connection to the daemon broke
_BROKEN = httpx.NetworkError, httpx.RemoteProtocolError


def keyed(call: Call[T]) -> Call[T]:
    """Return the call with an idempotency key for all its attempts, if it needs one."""
    if call.method != "POST" or call.repeat != "keyed":
        return call
    return replace(call, headers={"Idempotency-Key": uuid.uuid4().hex, **call.headers})


class Retries:
    """The retry state that a client's calls share: how long to retry, and whether the daemon has ever responded."""

    def __init__(self, seconds: float | None, timeout: float | None) -> None:
        if seconds is not None and not (isinstance(seconds, int | float) and seconds >= 0):
            raise InvalidRequest(f"retry_for: should be a number of seconds, at least 0; got {seconds!r:.80}")
        usual = timeout if isinstance(timeout, int | float) else _USUAL_SECONDS
        self.seconds = usual if seconds is None else seconds
        self.responded = False  # the daemon has responded since a call last gave up on it
        self.asked_for = seconds is not None


class Attempts:
    """Tracks the attempts of one call, with their backoff and their deadline."""

    def __init__(self, retries: Retries, call: Call[Any]) -> None:
        self._retries, self._call = retries, call
        self._ambiguous_error: RingdError | None = None  # the first after which the call may have taken effect
        self._sent = time.monotonic()
        self._deadline, self._backoff = math.inf, _FIRST_PAUSE

    def was_done(self, error: RingdError) -> bool:
        """Tell whether this error only means that an earlier attempt succeeded."""
        return self._call.method == "DELETE" and isinstance(error, NotFound) and self._ambiguous_error is not None

    def pause_after(self, error: RingdError) -> float:
        """Return the seconds until the next attempt, or raise if the call should not be retried."""
        if not self._may_repeat(error):
            raise error
        return self.pause(error)

    def pause(self, error: RingdError) -> float:
        """Do as `pause_after` does, for an error that is known to be worth a retry."""
        now = time.monotonic()
        if self._deadline == math.inf or (self._call.params.get("wait") and now - self._sent > _SERVED):
            self._deadline, self._backoff = now + self._retries.seconds, _FIRST_PAUSE
        if not (self._ambiguous_error or _is_unsent(error) or isinstance(error, Unavailable)):
            self._ambiguous_error = error
        pause = max(self._backoff, (error.retry_after or 0) if isinstance(error, APIError) else 0)
        if now + pause >= self._deadline:
            self._retries.responded = isinstance(error, APIError)
            if self._ambiguous_error is None or self._ambiguous_error is error:
                raise error
            self._ambiguous_error.add_note(f"Trying again for {self._retries.seconds:g} s ended in: {error}")
            raise self._ambiguous_error
        pause *= 1 + _JITTER * _jitter.random()
        self._sent, self._backoff = now + pause, min(2 * self._backoff, _LONGEST_PAUSE)
        log.info("%s %s: %s; trying again in %.2f s", self._call.method, self._call.path, error, pause)
        return pause

    def _may_repeat(self, error: RingdError) -> bool:
        if self._call.repeat == "never":
            return False
        expects_daemon = self._retries.asked_for or self._deadline < math.inf  # otherwise a wrong URL fails at once
        if _is_unsent(error):
            return expects_daemon or self._retries.responded
        if isinstance(error, APIError) and error.status == 429:
            return error.code != "too_many"  # a queue drains by itself, but resources wait to be deleted
        if self._call.repeat == "unless_begun":
            return False
        if isinstance(error, Unavailable):
            return expects_daemon or error.retry_after is not None  # without that, it is a proxy's
        if isinstance(error, APIError):
            return error.status in _GATEWAY
        return isinstance(error.__cause__, _BROKEN)


def _is_unsent(error: RingdError) -> bool:
    return isinstance(error.__cause__, httpx.ConnectError)
