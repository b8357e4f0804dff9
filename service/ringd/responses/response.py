"""What an impulse response offers, both while it is computed and once it is stored."""

from abc import abstractmethod
from collections.abc import Collection, Sequence
from typing import Any

from numpy.typing import NDArray

from ringd.acoustics.rays.geometric import GeometricResponse
from ringd.direction.aimed import Sofas
from ringd.errors import Conflict
from ringd.simulations.handle import Reserve, SimulationHandle
from ringd_client import models
from ringd_kernels.util.arrays import Float32Array

HARMLESS = frozenset({"ping", "get_progress", "terminate"})  # the commands that even a completed response takes


class Response(SimulationHandle):
    """An impulse response. Clients also see it as a simulation, which takes only commands that cannot spoil it."""

    spec: models.ResponseSpec

    @abstractmethod
    async def completed(self, *, wait: bool) -> "Response":
        """Return the response to read results from, or raise unless it has completed. `wait` waits for its end."""

    @abstractmethod
    async def read_map(self, number: int) -> NDArray[Any]:
        """Return what one of its `maps` is read from: DFT sums for tones, or the figures of each point."""

    @abstractmethod
    async def read_rows(self, reserve: Reserve) -> Float32Array:
        """Return all that the wave solver recorded, from which the channels are decoded."""

    @abstractmethod
    async def read_rays(self, rows: Sequence[int], sofas: Sofas, reserve: Reserve) -> GeometricResponse:
        """Return the geometric part at the receivers whose numbers are in `rows`. A `wave` response has none."""

    def _require_among(self, allowed: Collection[str], command: models.Command) -> None:
        if command.type not in allowed:
            raise Conflict(f"simulation {self.id} is a response, which `{command.type}` would spoil")

    def _require_kept_field(self) -> None:
        if not self.spec.keep_field:
            cause = "was created with `keep_field` false" if self.spec.method == "wave" else f"is `{self.spec.method}`"
            raise Conflict(f"response {self.id} keeps no field, because it {cause}")
