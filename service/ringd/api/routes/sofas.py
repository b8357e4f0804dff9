"""Routes that take SOFA files: measured heads, and the directivities of sources."""

import asyncio
from dataclasses import replace
from functools import partial
from typing import Annotated

from fastapi import Query, Request, Response

from ringd.direction.sofa.importer import read_sofa
from ringd.errors import Invalid
from ringd.store.idempotency import Key
from ringd_client.models import Items, SofaInfo
from ringd_client.models._base import MAX_LABEL_LENGTH

from ..codecs.negotiation import RAW
from ..codecs.npy import BINARY
from ..idempotency import KeyDep, create_once
from ..paging import PageDep
from ..routing import ReservationDep, StateDep, new_router, read_body

router = new_router("/v1", "rooms")


@router.post(
    "/sofas",
    status_code=201,
    response_model=SofaInfo,
    openapi_extra={"requestBody": {"required": True, "content": {RAW: BINARY}}},
)
async def upload_sofa(
    request: Request,
    state: StateDep,
    reservation: ReservationDep,
    name: Annotated[str | None, Query(max_length=MAX_LABEL_LENGTH, description="Any text to know it by.")] = None,
    key: KeyDep = None,
) -> Response:
    """Read a SOFA file of impulse responses or spectra by direction, which is the body whatever its Content-Type."""
    file = await read_body(  # which holds the file twice as it joins the chunks
        request, state.limits.sofa_bytes, "a SOFA file", lambda chunk: reservation.add(2 * len(chunk), "its file")
    )
    if not file:
        raise Invalid("the body is empty; it should be the SOFA file")
    path = f"{router.prefix}/sofas"
    once = await asyncio.to_thread(Key.of, path, key, f"{name!r}\n", file) if key else None

    async def create() -> str:
        measurements = await state.file_readers.read(partial(read_sofa, file), len(file), reservation)
        return (await state.sofas.add(measurements, name, once)).model_dump_json()

    return await create_once(request, path, once, create)


@router.get("/sofas")
async def list_sofas(state: StateDep, page: PageDep) -> Items[SofaInfo]:
    """List the SOFA files, oldest first."""
    uploads = replace(page, limit=None).of(state.sofas, "SOFA file")  # a damaged one must not use up the limit
    return Items[SofaInfo](items=await state.sofas.describe_each(uploads, page.limit))


@router.get("/sofas/{id}")
async def get_sofa(id: str, state: StateDep) -> SofaInfo:
    return await state.sofas.describe(id)


@router.delete("/sofas/{id}", status_code=204)
async def delete_sofa(id: str, state: StateDep) -> None:
    """Delete a SOFA file. Simulations and responses that use it go on."""
    await state.sofas.delete(id)
