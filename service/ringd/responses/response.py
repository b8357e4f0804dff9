"""What an impulse response offers, both while it is computed and once it is stored."""

from abc import abstractmethod
from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from ringd.errors import Conflict
from ringd.simulations.handle import SimulationHandle
from ringd_client import models

HARMLESS = frozenset({"ping", "get_progress", "terminate"})  # the commands that even a completed response takes


class Response(SimulationHandle):
    """An impulse response. Clients also see it as a simulation, which takes only commands that cannot spoil it."""

    spec: models.ResponseSpec

    @abstractmethod
    async def completed(self, *, wait: bool) -> "Response":
        """Return the response to read results from, or raise unless it has completed. `wait` waits for its end."""

    @abstractmethod
    async def read_map(self, number: int) -> NDArray[np.complex64]:
        """Return the DFT sums behind one of its `maps`."""

    def _require_among(self, allowed: Collection[str], command: models.Command) -> None:
        if command.type not in allowed:
            raise Conflict(f"simulation {self.id} is a response, which `{command.type}` would spoil")

    def _require_kept_field(self) -> None:
        if not self.spec.keep_field:
            raise Conflict(f"response {self.id} has no field, because it was created with `keep_field` false")
