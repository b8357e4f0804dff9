"""How a simulation measures an impulse response."""

from ringd.rooms.excitation import excite
from ringd.rooms.room import Room
from ringd.simulations.planning import Recipe, Script
from ringd_client.models import EstimateSpec, ResponseSpec
from ringd_kernels.fdtd.io_tables import Source
from ringd_kernels.fdtd.sampled_signal import SampledSignal
from ringd_kernels.fdtd.trajectory import Trajectory


class ResponseRecipe(Recipe):
    """Plays a pulse at the source, and runs for the duration. An estimate's spec may lack either."""

    kind = "response"
    spec: ResponseSpec | EstimateSpec

    def __init__(self, spec: ResponseSpec | EstimateSpec) -> None:
        super().__init__(spec)
        self.source = spec.source

    def script(self, room: Room, warnings: list[str]) -> Script | None:
        point = self.source and room.at(self.source, "source")
        if not (point and self.spec.duration):
            return None
        excitation = excite(self.spec, room.lattice, warnings)
        pulse = Source(Trajectory.at(point), SampledSignal.of(excitation.values, 1), 1)
        return Script(pulse, excitation.monitors, excitation.steps)
