"""Routes that create, read, command and delete simulations."""

from typing import Annotated

from fastapi import Body, Query, Request, Response

from ringd.errors import Invalid
from ringd.store.idempotency import Key
from ringd_client import models
from ringd_client.models import Estimate, EstimateSpec, Items, SimulationInfo, SimulationSpec
from ringd_kernels.fdtd.scene import GridPoint

from ..codecs.negotiation import JSON
from ..idempotency import KeyDep, create_once, key_for
from ..routing import SimulationDep, StateDep, new_router
from ..state import ServerState

router = new_router("/v1/simulations", "simulations")


@router.post("", status_code=201, response_model=SimulationInfo)
async def create_simulation(spec: SimulationSpec, state: StateDep, request: Request, key: KeyDep = None) -> Response:
    """Allocate a room and launch its kernel, idle."""
    return await start_once(spec, state, request, key_for(router.prefix, key, spec))


async def start_once(spec: SimulationSpec, state: ServerState, request: Request, key: Key | None) -> Response:
    async def create() -> str:
        return (await state.simulations.create(spec, key)).model_dump_json()

    return await create_once(request, router.prefix, key, create)


@router.post("/estimate")
async def estimate_simulation(spec: EstimateSpec, state: StateDep) -> Estimate:
    """What a simulation would take, without creating it."""
    return await state.simulations.estimate(spec)


@router.get("")
async def list_simulations(state: StateDep) -> Items[SimulationInfo]:
    return Items[SimulationInfo](items=[simulation.describe() for simulation in state.simulations])


@router.get("/{id}")
async def get_simulation(id: str, state: StateDep) -> SimulationInfo:
    return state.simulations.find(id).describe()


@router.get("/{id}/places")
def get_places(simulation: SimulationDep) -> models.Places:
    """Where its sources and receivers are."""

    def place(name: str, point: GridPoint) -> models.Place:
        return models.Place(name=name, position=simulation.scene.position_of(point))

    sources, heard = simulation.actor.points
    return models.Places(
        sources=[place(name, point) for name, point in sources.items()],
        receivers=[place(each.name, point) for each, point in zip(simulation.spec.receivers, heard, strict=True)],
    )


@router.delete("/{id}", status_code=204)
async def delete_simulation(id: str, state: StateDep) -> None:
    """Cancel its runs, close its streams and free its memory."""
    await state.simulations.delete(id)


@router.post("/{id}/commands", response_model=models.Ack | models.Progress | models.Completed | models.Terminated)
async def send_command(
    simulation: SimulationDep,
    command: Annotated[models.Command, Body(discriminator="type")],
    wait: Annotated[bool, Query(description="Answer a `run` once it has completed.")] = False,
    key: KeyDep = None,
) -> Response:
    """Send one command, and answer with the kernel's own reply."""
    if key is not None:
        if command.idempotency_key not in (None, key):
            raise Invalid("idempotency_key: it differs from the header Idempotency-Key; give only one of them")
        command.idempotency_key = key
    reply = await simulation.execute(command, wait=wait)
    return Response(reply.model_dump_json(), media_type=JSON)
