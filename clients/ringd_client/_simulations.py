"""The collection of simulations: creating, estimating, listing and finding."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar, Unpack

from pydantic import TypeAdapter

from ._arguments import EstimateFields, Integer, SimulationFields
from ._call import Body, Call, HttpResponse, as_model, listing, segment
from ._operation import operation
from .models import Estimate, EstimateSpec, SimulationInfo, SimulationSpec

Handle = TypeVar("Handle")

_SPEC = TypeAdapter(SimulationSpec)
_ESTIMATE_SPEC = TypeAdapter(EstimateSpec)


class SimulationsOperations(Generic[Handle]):
    _transport: Any
    _handle: Callable[[Any, SimulationInfo], Handle]

    @operation
    def create_simulation(self, /, **fields: Unpack[SimulationFields]) -> Call[Handle]:
        """Start an idle simulation, from a `shape` in cells, a `size` in metres or a `mesh`."""
        body = Body.json(fields, _SPEC)
        return Call("POST", "/v1/simulations", self._as_handle, body=body, waits=True)  # it may compile

    @operation
    def estimate(self, /, **fields: Unpack[EstimateFields]) -> Call[Estimate]:
        """Work out what `create_simulation` would take with these fields. With a `duration`, that includes time."""
        body = Body.json(fields, _ESTIMATE_SPEC)
        path = "/v1/simulations/estimate"
        return Call("POST", path, as_model(Estimate), body=body, waits=True, repeat="freely")  # it may voxelise

    @operation
    def simulations(self, *, limit: Integer | None = None, after: str | None = None) -> Call[list[SimulationInfo]]:
        """List the simulations, oldest first: at most `limit` of them, starting `after` an id."""
        return listing("/v1/simulations", SimulationInfo, limit, after)

    @operation
    def simulation(self, id: str) -> Call[Handle]:
        """Return a handle on a simulation that exists already."""
        return Call("GET", f"/v1/simulations/{segment(id)}", self._as_handle)

    def _as_handle(self, response: HttpResponse) -> Handle:
        return self._handle(self._transport, response.model(SimulationInfo))
