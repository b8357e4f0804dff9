"""Everything that the client raises.

RingdError
├── TransportError      the daemon could not be reached, or the connection broke
│   └── Timeout
├── ProtocolError       the response does not follow ringd's API
├── NotMappable         a buffer's memory cannot be mapped into this process
└── APIError            the request was rejected
    ├── InvalidRequest  400, 415, 422; also what the client rejects without sending it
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
    """The daemon did not respond within the client's `timeout`."""


class ProtocolError(RingdError):
    """The response does not follow ringd's API."""


class NotMappable(RingdError):
    """A buffer has no `array`, because it is on a device or its file cannot be opened. Use `read` and `write`."""


class APIError(RingdError):
    """The request was rejected. `code` is stable, `detail` is for people and `retry_after` is in seconds."""

    def __init__(self, detail: str, status: int = 422, code: str = "invalid", retry_after: float | None = None) -> None:
        super().__init__(detail)
        self.detail = detail
        self.status = status
        self.code = code
        self.retry_after = retry_after


class InvalidRequest(APIError, ValueError):
    """The input is invalid. Nothing was changed."""


class AccessDenied(APIError):
    """The daemon does not serve this caller."""


class NotFound(APIError):
    """Nothing has that id."""


class Conflict(APIError):
    """A simulation's or a buffer's state forbids this, or the run that was waited for was cancelled."""


class TooLarge(APIError):
    """The request is over a size limit, or needs more memory than the device has."""


class Unavailable(APIError):
    """The request may succeed later: a queue or the device is full, or the daemon is starting or stopping."""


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


def error_from(response: httpx.Response) -> APIError:
    """Convert an error response from the daemon or from a proxy to an exception."""
    try:
        problem = Problem.model_validate_json(response.content)
        code, detail = problem.code, problem.detail
    except ValidationError:
        code, detail = "unknown", f"{response.url} answered {response.status_code} {response.reason_phrase}"
    kind = _BY_STATUS.get(response.status_code, APIError)
    return kind(detail, response.status_code, code, _seconds(response.headers.get("Retry-After", "")))


def _seconds(retry_after: str) -> float | None:
    """Parse a `Retry-After` header, which is a number of seconds or, from some proxies, a date."""
    if retry_after.isdecimal():
        return float(retry_after)
    try:
        return max(parsedate_to_datetime(retry_after).timestamp() - time.time(), 0)
    except (ValueError, OverflowError):
        return None


def describe_first_error(error: ValidationError, sent: object = None) -> str:
    """Describe the first validation error in one line: the field, what it should be and what it was."""
    first = error.errors()[0]
    path = list(first["loc"] if sent is None else _path_within(sent, first["loc"]))
    if first["type"] == "missing" and sent is not None:
        path.append(first["loc"][-1])
    field, message = ".".join(map(str, path)), first["msg"].removeprefix("Value error, ")
    if isinstance(first["input"], str | int | float):
        message += f"; got {first['input']!r:.80}"
    return f"{field}: {message}" if field else message


def _path_within(value: Any, location: Iterable[str | int]) -> Iterator[str | int]:
    """Yield the keys of `location` that exist in `value`. The others are Pydantic's names for union members."""
    for key in location:
        with suppress(LookupError, TypeError):
            value = value[key]
            yield key
