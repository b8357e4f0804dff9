"""The query parameters and the header that every batch route takes.

They are read with one model. Declared to FastAPI one by one, they would take a third of a small batch's time.
"""

from typing import Any

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field, ValidationError

from ringd_client.models.commands import MAX_KEY_LENGTH

from ..idempotency import KEY_DESCRIPTION, KEY_HEADER

_BUFFER = "a buffer's `ID`, or `ID:start:stop` for those of its rows"


class BatchQuery(BaseModel):
    kernel: str | None = Field(None, description="A hint. Where it does not apply, another runs.")
    device: str | None = Field(None, description="A device's id; by default the least busy.")
    shard: int | None = Field(None, ge=0, description="Or the k-th device, modulo their count.")
    input: list[str] | None = Field(None, description=f"For each array, in place of a body: {_BUFFER}.")
    output: list[str] | None = Field(None, description=f"For each array of the result: {_BUFFER}.")
    key: str | None = Field(
        None, alias=KEY_HEADER, min_length=1, max_length=MAX_KEY_LENGTH, description=KEY_DESCRIPTION
    )


def read_query(request: Request) -> BatchQuery:
    query = request.query_params
    given = {**query, "input": query.getlist("input"), "output": query.getlist("output")}
    try:
        return BatchQuery.model_validate(given | {KEY_HEADER: request.headers.get(KEY_HEADER)})
    except ValidationError as error:
        raise RequestValidationError([{**one, "loc": ("query", *one["loc"])} for one in error.errors()]) from None


def _parameter(name: str, schema: dict[str, Any]) -> dict[str, Any]:
    del schema["default"]
    place = "header" if name == KEY_HEADER else "query"
    return {"name": name, "in": place, "required": False, "schema": schema, "description": schema["description"]}


# For a route's `openapi_extra`.
PARAMETERS = [_parameter(name, schema) for name, schema in BatchQuery.model_json_schema()["properties"].items()]
