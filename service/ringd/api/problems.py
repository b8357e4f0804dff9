"""Writes errors as RFC 9457 problems. A detail names the field, its value and what would be accepted."""

import json
from collections.abc import Mapping, Sequence
from decimal import Decimal
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Response
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, HTTPConnection

from ringd.errors import EXPECTED, ApiError, Invalid, Malformed, as_api_error
from ringd_client.models import Problem
from ringd_client.models._base import FLOAT32_MAX

MEDIA_TYPE = "application/problem+json"
_FLOAT32_MAX_IN_FULL = f"{Decimal(str(FLOAT32_MAX)):f}"  # as pydantic writes a bound
_SHOWN_ERRORS, _SHOWN_CHARACTERS = 5, 80


def install(app: FastAPI) -> None:
    for kind in (*EXPECTED, RequestValidationError, HTTPException, ClientDisconnect, Exception):
        app.add_exception_handler(kind, _handle)


def problem(error: ApiError, headers: Mapping[str, str] | None = None) -> Response:
    status = error.status
    detail = error.detail.encode(errors="backslashreplace").decode()
    body = Problem(title=HTTPStatus(status).phrase, status=status, code=error.code, detail=detail)
    retry = {"Retry-After": "1"} if status in (429, 503) else {}
    return Response(body.model_dump_json(), status, {**retry, **(headers or {})}, MEDIA_TYPE)


def _invalid(errors: Sequence[Mapping[str, Any]], body: Any) -> Invalid:
    """Describe Pydantic's errors in one message. Each `loc` must start with the value's source, as FastAPI's do."""
    details = [_explain(error, body) for error in errors[:_SHOWN_ERRORS]]
    if len(errors) > _SHOWN_ERRORS:
        details.append(f"and {len(errors) - _SHOWN_ERRORS} more")
    return Invalid("; ".join(details))


def invalid_body(error: ValidationError, body: Any) -> Invalid:
    """Describe the errors in a body that a route has validated itself."""
    return _invalid([{**one, "loc": ("body", *one["loc"])} for one in error.errors()], body)


async def _handle(connection: HTTPConnection, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        return problem(_invalid(error.errors(), error.body))
    if isinstance(error, ClientDisconnect):
        return problem(Malformed("the body ended early"))
    if isinstance(error, HTTPException):
        request = f"{connection.scope.get('method', 'GET')} {connection.scope['path'][:256]!r}"
        rejection = ApiError(f"{request}: {error.detail}", HTTPStatus(error.status_code).name.lower())
        rejection.status = error.status_code
        return problem(rejection, error.headers)
    return problem(as_api_error(error))


def _explain(error: Mapping[str, Any], body: Any) -> str:
    source, *location = error["loc"]
    kind = error["type"]
    field = _path(location, body, missing=kind == "missing") if source == "body" else str(location[0])
    if kind == "missing":
        return f"{field or 'the body'} is required"
    if kind == "extra_forbidden":
        return f"{field} {error['msg']}"
    if kind == "union_tag_not_found":
        return f"{field}{'.' if field else ''}type is required"
    reason = error["msg"].removeprefix("Value error, ").removeprefix("Input ")[: 4 * _SHOWN_CHARACTERS]
    reason = reason.replace(_FLOAT32_MAX_IN_FULL, f"{FLOAT32_MAX:.3g}, the range of float32")
    if kind == "union_tag_invalid":
        tag, expected = error["ctx"]["tag"], error["ctx"]["expected_tags"]
        return f"{field}{'.' if field else ''}type: should be one of {expected}; got {_show(tag)}"
    whole = kind == "value_error" and isinstance(error["input"], dict | list)  # the reason says what is wrong
    return f"{field or 'the body'}: {reason}" + ("" if whole else f"; got {_show(error['input'])}")


def _path(location: list[Any], value: Any, *, missing: bool) -> str:
    """Return a field's path in the body, such as `walls.x0.admittance`, without Pydantic's names for union members."""
    path = ""
    for position, step in enumerate(location, 1):
        if step in (range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ()):
            value = value[step]
        elif not (missing and position == len(location)):
            continue
        path += f"[{step}]" if isinstance(step, int) else f".{step[:_SHOWN_CHARACTERS]}"
    return path.removeprefix(".")


def _show(value: Any) -> str:
    text = ""
    for piece in json.JSONEncoder(ensure_ascii=False, default=repr).iterencode(value):
        text += piece[: _SHOWN_CHARACTERS + 1]
        if len(text) > _SHOWN_CHARACTERS:
            return f"{text[:_SHOWN_CHARACTERS]}..."
    return text
