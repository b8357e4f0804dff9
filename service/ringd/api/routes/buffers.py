"""Routes that create and delete buffers, and move arrays in and out of them.

An array moves through a copy on the host. So a slow client never holds a buffer's lock, and a client that disconnects
halfway changes nothing.
"""

from typing import Annotated

import numpy as np
from fastapi import Query, Request, Response

from ringd.batches.buffers import BufferLock
from ringd.errors import Invalid
from ringd_client.models import BufferInfo, BufferSpec, Items

from ..codecs.binary_body import Binary
from ..codecs.negotiation import NPY, RAW, preferred, require_content_type
from ..codecs.npy import BINARY, npy_response, raw_response
from ..idempotency import KeyDep, create_once, key_for, until_restart
from ..paging import PageDep
from ..routing import ReservationDep, StateDep, new_router

router = new_router("/v1/buffers", "buffers")
_ARRAY = {"content": {NPY: BINARY, RAW: BINARY}}

Rows = Annotated[str | None, Query(description="`start:stop`, for just those rows of the buffer.")]


@router.post("", status_code=201, response_model=BufferInfo)
async def create_buffer(spec: BufferSpec, state: StateDep, request: Request, key: KeyDep = None) -> Response:
    async def create() -> str:
        return (await state.buffers.create(spec)).describe().model_dump_json(exclude_none=True)

    return await create_once(request, router.prefix, key_for(until_restart(router.prefix), key, spec), create)


@router.get("", response_model_exclude_none=True)
async def list_buffers(state: StateDep, page: PageDep) -> Items[BufferInfo]:
    return Items[BufferInfo](items=[buffer.describe() for buffer in page.of(state.buffers, "buffer")])


@router.get("/{id}", response_model_exclude_none=True)
async def get_buffer(id: str, state: StateDep) -> BufferInfo:
    return state.buffers.get(id).describe()


@router.delete("/{id}", status_code=204)
async def delete_buffer(id: str, state: StateDep) -> None:
    """Delete a buffer. This waits for the batches that already use it."""
    await state.buffers.delete(id)


@router.put("/{id}/data", status_code=204, openapi_extra={"requestBody": {"required": True, **_ARRAY}})
async def put_buffer_data(
    id: str, request: Request, state: StateDep, reservation: ReservationDep, rows: Rows = None
) -> None:
    """Fill a buffer from an array of its shape and dtype, or from the same number of raw bytes."""
    chosen = state.buffers.get(id).select(rows, "rows")
    target = chosen.array
    if require_content_type(request, NPY, RAW) == RAW:
        body, target = Binary.raw(request, reservation, 1), target.reshape(-1).view(np.uint8)
        await body.measure()
        if body.outline.size != target.size:
            raise Invalid(f"the body is {body.outline.size} bytes, but buffer {chosen.name} holds {target.size}")
        target = target.reshape(target.size, 1)
    else:
        body = await Binary.npy(request, reservation)
        chosen.require_like("the array", body.outline.shape, body.outline.dtype)
    (array,) = await body.arrays(1, expected="one array")
    async with BufferLock([], [chosen.buffer]).acquire():
        await state.batches.run(target.__setitem__, ..., array)


@router.get("/{id}/data", response_class=Response, responses={200: _ARRAY})
async def get_buffer_data(
    id: str, request: Request, state: StateDep, reservation: ReservationDep, rows: Rows = None
) -> Response:
    """Read a buffer's array, after the batches already queued to write it have finished."""
    chosen = state.buffers.get(id).select(rows, "rows")
    reservation.add(chosen.array.nbytes, "a copy of the buffer")
    async with BufferLock([chosen.buffer], []).acquire():
        state.require_serving()  # at shutdown, jobs that would have written it are dropped
        array = await state.batches.run(np.asarray, chosen.array)
    return (npy_response if preferred(request, NPY, RAW) == NPY else raw_response)(array, headers={"Vary": "Accept"})
