"""A batch's outcome: the answer that is made of it, and how the OpenAPI schema describes that."""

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

_KERNEL = {"Ringd-Kernel": {"description": "What ran.", "required": True, "schema": {"type": "string"}}}
_IN_BUFFERS = {"description": "The answer is in the `output` buffers.", "headers": _KERNEL}
ANY_OUTCOME: dict[int | str, dict[str, Any]] = {
    200: {"content": {JSON: {"schema": {"type": "object"}}, NPY: BINARY, RAW: BINARY}, "headers": _KERNEL},
    204: _IN_BUFFERS,
}


class Outcome(NamedTuple):
    """What a batch's work gives: the answer's `arrays`, and the way to the same as a JSON `document`."""

    kernel: str
    document: Callable[[], object]
    arrays: Sequence[Operand] = ()

    def render(self, media_type: str | None, json_limit: int) -> Callable[[], Response]:
        """A response serves once, and a job's answer may be asked for again. One left in buffers has no media type."""
        headers = {"Ringd-Kernel": self.kernel, "Vary": "Accept"}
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
            f"the answer would be {in_bytes(size)} of JSON, and the limit is {in_bytes(limit)}; "
            f"ask for less, or for {NPY} where the route has it"
        )


def documented(
    request: type[BaseModel], answer: type[BaseModel], *binary: str, binary_answer: bool = True
) -> dict[str, Any]:
    """A route's keywords for the OpenAPI schema, which cannot see a body that the route reads itself."""
    others = dict.fromkeys(binary, BINARY)
    body = {
        "description": "Required, unless there is an `input`.",
        "content": {JSON: {"schema": request.model_json_schema()}, **others},
    }
    return {
        "response_model": answer,
        "responses": {
            200: {"content": others if binary_answer else {}, "headers": _KERNEL},
            202: {"description": "A job, given `Prefer: respond-async`.", "model": JobInfo},
            **({204: _IN_BUFFERS} if binary_answer else {}),
        },
        "openapi_extra": {"requestBody": body},
    }
