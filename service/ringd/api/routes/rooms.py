"""The route that gives the impulse responses of many rooms at once."""

import asyncio
from functools import partial
from typing import Any

import numpy as np
from fastapi import Response
from pydantic import ValidationError
from pydantic_core import to_json

from ringd.errors import Invalid
from ringd.responses.batch.naming import naming, of_room
from ringd.responses.batch.one_room import Solvers
from ringd.responses.batch.render import Rooms
from ringd_client.models import RoomBatch, RoomSpec
from ringd_kernels.fft.spec import ArraySpec
from ringd_kernels.util.cancellation import raise_if_cancelled
from ringd_kernels.util.host import map_pages

from ..batch.context import Batch, BatchDep
from ..batch.query import PARAMETERS
from ..batch.result import BatchResult, documented
from ..codecs.negotiation import JSON, NPY
from ..problems import invalid_body
from ..routing import StateDep, new_router
from ..state import ServerState

router = new_router("/v1/responses", "responses")

_BYTES_PER_ROOM, _BYTES_PER_CHARACTER = 4096, 24  # of a validated room, and for its JSON
_WARNINGS = {"description": "A JSON list of the rooms' warnings, if there are any.", "schema": {"type": "string"}}
_RESPONSES = {
    status: answer | {"headers": answer["headers"] | {"Ringd-Warnings": _WARNINGS}} if "headers" in answer else answer
    for status, answer in documented(RoomBatch, RoomBatch, NPY)["responses"].items()
}
_DOCUMENTED: dict[str, Any] = {
    "response_class": Response,
    "responses": _RESPONSES,
    "openapi_extra": {
        "requestBody": {"required": True, "content": {JSON: {"schema": RoomBatch.model_json_schema()}}},
        "parameters": PARAMETERS,
    },
}


@router.post("/batch", **_DOCUMENTED)
async def respond_in_rooms(batch: BatchDep, state: StateDep) -> Response:
    """Give the impulse responses of many rooms, as float32 `(rooms, channels, samples)`. Nothing is stored."""
    if batch.buffers.inputs:
        raise Invalid("input: this route takes none; the rooms are its JSON body")
    batch.request.negotiate(JSON, responses=(NPY,))
    body = await batch.request.json(RoomBatch)
    shared = _BYTES_PER_CHARACTER * len(to_json(body.model_extra))  # each room gets its own copy of the defaults
    batch.reservation.add(len(body.rooms) * (_BYTES_PER_ROOM + shared), "its rooms")
    first = await batch.run(_rooms_of, body.model_copy(update={"rooms": body.rooms[:1]}))
    result = ArraySpec((len(body.rooms), *first.shape[1:]), np.dtype(np.float32))
    targets = batch.buffers.targets(result)
    batch.reserve_response(0 if targets else result.nbytes, 0)  # before the other rooms take seconds to check
    rooms = await batch.run(_rooms_of, body)
    solvers = await _solvers_for(rooms.specs, batch, state)
    batch.reservation.add(rooms.working_bytes, "its response")

    def work() -> BatchResult:
        samples = targets[0] if targets else np.ndarray(result.shape, result.dtype, map_pages(result.nbytes))
        kernel = rooms.render(solvers, samples, batch.kernel)
        return BatchResult(kernel, dict, [samples], rooms.warnings.summary())

    return await batch.finish(work)


def _rooms_of(body: RoomBatch) -> Rooms:
    return Rooms(_specs_of(body), body.sample_rate)


def _specs_of(body: RoomBatch) -> list[RoomSpec]:
    """Validate each room with the batch's defaults."""
    defaults: dict[str, Any] = {**(body.model_extra or {}), "duration": body.duration}
    if unknown := next((name for name in defaults if name not in RoomSpec.model_fields), None):
        known = ", ".join(["rooms", "sample_rate", *RoomSpec.model_fields])
        raise Invalid(f"{unknown[:80]} is not a known field; the known ones are {known}")
    specs = []
    for index, room in enumerate(body.rooms):
        raise_if_cancelled()
        fields = {**defaults, "seed": body.seed + index, **room}
        try:
            specs.append(spec := RoomSpec.model_validate(fields))
        except ValidationError as error:
            raise of_room(index, invalid_body(error, fields)) from None
        if spec.duration != body.duration:
            raise Invalid(f"rooms[{index}].duration: should be the batch's, {body.duration:g} s; got {spec.duration:g}")
    return specs


async def _solvers_for(specs: list[RoomSpec], batch: Batch, state: ServerState) -> Solvers:
    """Choose the device, and hold the files that the rooms name. Deleting one later does not affect the batch."""
    meshes: set[str] = set()
    sofas: dict[str, Any] = {}
    for index, spec in enumerate(specs):
        with naming(index):
            state.simulations.check_limits(spec)
            if spec.device:
                batch.run_on(state.devices.choose(spec.device))
            for id in spec.mesh_ids:
                if id not in meshes:
                    batch.hold(state.meshes.holding(id))
                    meshes.add(id)
            if missing := spec.sofa_ids - sofas.keys():
                sofas |= await state.sofas.patterns(missing)
    return Solvers(batch.device, partial(state.meshes.room_on_thread, asyncio.get_running_loop()), sofas)
