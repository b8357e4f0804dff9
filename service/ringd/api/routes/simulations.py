"""Routes that create, read, command and delete simulations."""

import json
from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import Body, Query, Request, Response

from ringd.errors import Invalid
from ringd.responses.recipe import KINDS
from ringd.simulations.planning import Recipe
from ringd.store.idempotency import Key
from ringd_client import models
from ringd_client.models import Estimate, EstimateSpec, Items, SimulationDetails, SimulationInfo, SimulationSpec

from ..codecs.negotiation import JSON
from ..disconnects import planning_for
from ..idempotency import KeyDep, create_once, key_for, reply_once
from ..paging import PageDep
from ..routing import SimulationDep, StateDep, new_router

router = new_router("/v1/simulations", "simulations")


@router.post("", status_code=201, response_model=SimulationInfo)
async def create_simulation(spec: SimulationSpec, state: StateDep, request: Request, key: KeyDep = None) -> Response:
    """Allocate a room and launch its kernel, which starts idle."""

    async def start(body: str, key: Key | None) -> SimulationInfo:
        _, info = await state.simulations.create(await state.live.new_recipe(spec), body, key)
        return info

    return await start_once(request, key_for(router.prefix, key, spec), start)


async def start_once(
    request: Request, key: Key | None, start: Callable[[str, Key | None], Awaitable[SimulationInfo]]
) -> Response:
    """Call `start` with the request's body and key, unless the request is a repeat."""

    async def create() -> str:
        with planning_for(request):
            return (await start(json.dumps(await request.json()), key)).model_dump_json()

    return await create_once(request, router.prefix, key, create)


@router.post("/estimate")
async def estimate_simulation(spec: EstimateSpec, state: StateDep, request: Request) -> Estimate:
    """Work out what a simulation or a response would take, without creating it."""
    with planning_for(request):
        return await state.live.estimate(spec)


@router.get("", response_model=Items[SimulationInfo])
async def list_simulations(state: StateDep, page: PageDep) -> Response:
    """List the simulations, oldest first, with the impulse responses that have a grid."""
    return page.stream(state.catalog.pages(page.after, [Recipe.kind, KINDS["wave"], KINDS["hybrid"]]))


@router.get("/{id}")
async def get_simulation(id: str, state: StateDep) -> SimulationDetails:
    """Describe a simulation, with the `request` that created it."""
    request = json.loads(state.catalog.record(id).request)
    return SimulationDetails(**dict(state.catalog.find(id).describe()), request=request)


@router.get("/{id}/places")
async def get_places(simulation: SimulationDep) -> models.Places:
    """Give the positions of its sources and receivers."""
    return await simulation.read_places()


@router.delete("/{id}", status_code=204)
async def delete_simulation(id: str, state: StateDep) -> None:
    """Cancel its runs, close its streams, and free its memory and files."""
    await state.catalog.delete(id)


@router.post("/{id}/retry", response_model=SimulationInfo)
async def retry_simulation(id: str, state: StateDep, request: Request, key: KeyDep = None) -> Response:
    """Restore a `failed` simulation or response from its store. If the cause remains, it is `failed` again."""

    async def retry() -> str:
        return (await state.catalog.retry(id)).model_dump_json()

    state.catalog.find(id)  # so that a key's scope is never anything but a simulation's id
    return Response(await reply_once(request, Key.of(id, key, "retry") if key else None, retry), media_type=JSON)


@router.post("/{id}/commands", response_model=models.Ack | models.Progress | models.Completed | models.Terminated)
async def send_command(
    simulation: SimulationDep,
    command: Annotated[models.Command, Body(discriminator="type")],
    wait: Annotated[bool, Query(description="Reply to a `run` only once it has completed.")] = False,
    key: KeyDep = None,
) -> Response:
    """Send one command, and return the kernel's reply."""
    if key is not None:
        if command.idempotency_key not in (None, key):
            raise Invalid("idempotency_key: it differs from the header Idempotency-Key; give only one of them")
        command.idempotency_key = key
    reply = await simulation.execute(command, wait=wait)
    return Response(reply.model_dump_json(), media_type=JSON)
