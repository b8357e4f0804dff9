"""Routes that create, read, command and delete simulations."""

from typing import Annotated

from fastapi import Body, Query, Response

from ringd_client import models
from ringd_client.models import Estimate, EstimateSpec, Items, SimulationInfo, SimulationSpec

from .media import JSON
from .routing import TheRegistry, TheSimulation, new_router

router = new_router("/v1/simulations", "simulations")


@router.post("", status_code=201)
async def create_simulation(spec: SimulationSpec, registry: TheRegistry, response: Response) -> SimulationInfo:
    """Allocate a room and launch its kernel, idle."""
    simulation = await registry.create(spec)
    response.headers["Location"] = f"{router.prefix}/{simulation.id}"
    return simulation.describe()


@router.post("/estimate")
async def estimate_simulation(spec: EstimateSpec, registry: TheRegistry) -> Estimate:
    """What a simulation would take, without creating it."""
    return await registry.estimate(spec)


@router.get("")
async def list_simulations(registry: TheRegistry) -> Items[SimulationInfo]:
    return Items[SimulationInfo](items=[simulation.describe() for simulation in registry])


@router.get("/{id}")
async def get_simulation(simulation: TheSimulation) -> SimulationInfo:
    return simulation.describe()


@router.delete("/{id}", status_code=204)
async def delete_simulation(id: str, registry: TheRegistry) -> None:
    """Cancel its runs, close its streams and free its memory."""
    await registry.delete(id)


@router.post("/{id}/commands", response_model=models.Ack | models.Progress | models.Completed | models.Terminated)
async def send_command(
    simulation: TheSimulation,
    command: Annotated[models.Command, Body(discriminator="type")],
    wait: Annotated[bool, Query(description="Answer a `run` once it has completed.")] = False,
) -> Response:
    """Send one command, and answer with the kernel's own reply."""
    reply = await simulation.execute(command, wait=wait)
    return Response(reply.model_dump_json(), media_type=JSON)
