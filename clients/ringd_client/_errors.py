"""Everything that the client raises.

RingdError
├── TransportError      the daemon could not be reached, or the connection broke
│   └── Timeout
├── ProtocolError       what answered does not speak ringd's API
├── NotMappable         a buffer's memory is out of this process's reach
└── APIError            the request was refused
    ├── InvalidRequest  400, 415, 422; also what the client refuses without sending it
    ├── AccessDenied    401, 403
    ├── NotFound        404
    ├── Conflict        409
    ├── TooLarge        413
    └── Unavailable     429, 503
"""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import httpx
from pydantic import ValidationError

from .models import Problem


class RingdError(Exception):
    """The base of every error. Its message is fit to show to a user."""


class TransportError(RingdError):
    """The daemon could not be reached, or the connection broke. A command may still have taken effect."""


class Timeout(TransportError):
    """The daemon did not answer within the client's `timeout`."""


class ProtocolError(RingdError):
    """The answer is not what ringd's API promises."""


class NotMappable(RingdError):
    """A buffer has no `array` here: it is on a device, or its file cannot be opened. `read` and `write` need none."""


class APIError(RingdError):
    """A refusal. `code` is stable, `detail` is for people and `retry_after` is in seconds."""

    def __init__(self, detail: str, status: int = 422, code: str = "invalid", retry_after: float | None = None) -> None:
        super().__init__(detail)
        self.detail = detail
        self.status = status
        self.code = code
        self.retry_after = retry_after


class InvalidRequest(APIError, ValueError):
    """Bad input, which changed nothing."""


class AccessDenied(APIError):
    """The daemon does not serve this caller."""


class NotFound(APIError):
    """Nothing has that id."""


class Conflict(APIError):
    """A simulation's or a buffer's state forbids this, or the run that was waited for was cancelled."""


class TooLarge(APIError):
    """Over a size limit, or more than the device could ever hold."""


class Unavailable(APIError):
    """Not now: a queue or the device is full, or the daemon is starting or stopping."""


_BY_STATUS: dict[int, type[APIError]] = {
    400: InvalidRequest,
    401: AccessDenied,
    403: AccessDenied,
    404: NotFound,
    409: Conflict,
    413: TooLarge,
    415: InvalidRequest,
    422: InvalidRequest,
    429: Unavailable,
    503: Unavailable,
}


def refusal(response: httpx.Response) -> APIError:
    """The error that a response stands for, be it the daemon's or a proxy's."""
    try:
        problem = Problem.model_validate_json(response.content)
        code, detail = problem.code, problem.detail
    except ValidationError:
        code, detail = "unknown", f"{response.url} answered {response.status_code} {response.reason_phrase}"
    kind = _BY_STATUS.get(response.status_code, APIError)
    return kind(detail, response.status_code, code, _seconds(response.headers.get("Retry-After", "")))


def _seconds(retry_after: str) -> float | None:
    """It is a count of seconds, or from some proxies a date."""
    if retry_after.isdecimal():
        return float(retry_after)
    try:
        return max(parsedate_to_datetime(retry_after).timestamp() - time.time(), 0)
    except (ValueError, OverflowError):
        return None


def first_fault(error: ValidationError, sent: object = None) -> str:
    """One line that names the field, what it should be and what it was."""
    fault = error.errors()[0]
    path = list(fault["loc"] if sent is None else _path_within(sent, fault["loc"]))
    if fault["type"] == "missing" and sent is not None:
        path.append(fault["loc"][-1])
    field, message = ".".join(map(str, path)), fault["msg"].removeprefix("Value error, ")
    if isinstance(fault["input"], str | int | float):
        message += f"; got {fault['input']!r:.80}"
    return f"{field}: {message}" if field else message


def _path_within(value: Any, location: Iterable[str | int]) -> Iterator[str | int]:
    """The keys of `location` that `value` has. The others are pydantic's names for the members of unions."""
    for key in location:
        with suppress(LookupError, TypeError):
            value = value[key]
            yield key
