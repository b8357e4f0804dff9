"""Routes that start, list and delete impulse responses. `results.py` has the routes that read them."""

import json
from functools import partial
from typing import Annotated

from fastapi import Query, Request, Response

from ringd.errors import NotFound
from ringd.responses.recipe import KINDS
from ringd.store.records import Record
from ringd_client.models import Items, ResponseInfo, ResponseSpec, SimulationInfo
from ringd_client.models.simulations import Method

from ..idempotency import KeyDep, key_for
from ..paging import PageDep
from ..routing import StateDep, new_router
from ..state import ServerState
from .simulations import start_once

router = new_router("/v1/responses", "responses")

_MEASURED = "source", "duration", "air", "maps"


@router.post("", status_code=201, response_model=SimulationInfo)
async def create_response(spec: ResponseSpec, state: StateDep, request: Request, key: KeyDep = None) -> Response:
    """Start an impulse response from `source`. It runs for `duration`, is stored, and is then `completed`."""
    return await start_once(request, key_for(router.prefix, key, spec), partial(state.responses.create, spec))


@router.get("", response_model=Items[SimulationInfo])
async def list_responses(
    state: StateDep,
    page: PageDep,
    methods: Annotated[
        list[Method] | None, Query(alias="method", description="Which to list; by default `wave` and `hybrid`.")
    ] = None,
) -> Response:
    """List the impulse responses, oldest first."""
    return page.stream(
        state.catalog.pages(page.after, [KINDS[method] for method in set(methods or ("wave", "hybrid"))])
    )


@router.get("/{id}")
async def get_response(id: str, state: StateDep) -> ResponseInfo:
    """Describe an impulse response, with what it was asked to measure."""
    record = require_response(state, id)
    spec, info = json.loads(record.spec), state.catalog.find(id).describe()
    return ResponseInfo(**dict(info), **{name: spec[name] for name in _MEASURED}, request=json.loads(record.request))


@router.delete("/{id}", status_code=204)
async def delete_response(id: str, state: StateDep) -> None:
    """Delete an impulse response, whether it is running or stored."""
    require_response(state, id)
    await state.catalog.delete(id)


def require_response(state: ServerState, id: str) -> Record:
    """Return the record of an id under `/v1/responses`, where a plain simulation does not exist."""
    record = state.catalog.record(id)
    if record.kind not in KINDS.values():
        raise NotFound(f"simulation {id} is not an impulse response; GET /v1/responses lists those")
    return record
