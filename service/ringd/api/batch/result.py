"""A batch's result, the response that is made from it, and that response's OpenAPI description."""

import json
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from fastapi import Response
from pydantic import BaseModel
from pydantic_core import to_json

from ringd.errors import TooLarge
from ringd_client.models import JobInfo
from ringd_kernels.buffers.array import Operand
from ringd_kernels.errors import in_bytes

from ..codecs.negotiation import JSON, NPY, RAW
from ..codecs.npy import BINARY, npy_response, raw_response
from .query import PARAMETERS

_KERNEL = {"Ringd-Kernel": {"description": "The kernel that ran.", "required": True, "schema": {"type": "string"}}}
_IN_BUFFERS = {"description": "The result is in the `output` buffers.", "headers": _KERNEL}
ANY_RESULT: dict[int | str, dict[str, Any]] = {
    200: {"content": {JSON: {"schema": {"type": "object"}}, NPY: BINARY, RAW: BINARY}, "headers": _KERNEL},
    204: _IN_BUFFERS,
}


class BatchResult(NamedTuple):
    """The kernel that ran, a function that builds the JSON `document`, and the same result as `arrays`."""

    kernel: str
    document: Callable[[], object]
    arrays: Sequence[Operand] = ()
    warnings: Sequence[str] = ()

    def render(self, media_type: str | None, json_limit: int) -> Callable[[], Response]:
        """Encode the result, and return a function that makes its response.

        A job's result may be read several times, and a `Response` can be sent only once. `media_type` is `None` if the
        result is in output buffers.
        """
        headers = {"Ringd-Kernel": self.kernel, "Vary": "Accept"}
        if self.warnings:
            headers["Ringd-Warnings"] = json.dumps(self.warnings)  # which escapes all but printable ASCII
        if media_type is None:
            return partial(Response, status_code=204, headers=headers)
        if media_type != JSON:
            arrays = map(np.asarray, self.arrays)
            return partial(npy_response if media_type == NPY else raw_response, *arrays, headers=headers)
        text = to_json(self.document(), exclude_none=True, inf_nan_mode="null")
        require_json_fits(len(text), json_limit)
        return partial(Response, text, headers=headers, media_type=JSON)


def require_json_fits(size: int, limit: int) -> None:
    if size > limit:
        raise TooLarge(
            f"the response would be {in_bytes(size)} of JSON, and the limit is {in_bytes(limit)}; "
            f"ask for less, or for {NPY} where the route has it"
        )


def documented(
    request: type[BaseModel], response: type[BaseModel], *binary: str, binary_response: bool = True
) -> dict[str, Any]:
    """Return a route's OpenAPI keywords. FastAPI cannot infer them, since the route reads its own body."""
    others = dict.fromkeys(binary, BINARY)
    body = {
        "description": "Required, unless there is an `input`.",
        "content": {JSON: {"schema": request.model_json_schema()}, **others},
    }
    return {
        "response_model": response,
        "responses": {
            200: {"content": others if binary_response else {}, "headers": _KERNEL},
            202: {"description": "A job, given `Prefer: respond-async`.", "model": JobInfo},
            **({204: _IN_BUFFERS} if binary_response else {}),
        },
        "openapi_extra": {"requestBody": body, "parameters": PARAMETERS},
    }
