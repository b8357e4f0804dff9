"""How the solvers are set up to measure an impulse response."""

from collections.abc import Callable
from typing import Any

from ringd.acoustics.waves.impulse_response import count_steps
from ringd.acoustics.waves.lattice import Lattice, max_frequency
from ringd.rooms.excitation import excite
from ringd.rooms.room import Room
from ringd.simulations.handle import Computation
from ringd.simulations.planning import KernellessRecipe, Recipe, Script
from ringd.store.journal import Journal
from ringd_client.models import EstimateSpec, ResponseSpec, SimulationInfo, WallInfo
from ringd_client.models.responses import GRID_FIELDS, RAY_FIELDS
from ringd_kernels.fdtd.io_tables import Source
from ringd_kernels.fdtd.sampled_signal import SampledSignal
from ringd_kernels.fdtd.trajectory import Trajectory

KINDS = {"wave": "response", "hybrid": "hybrid", "geometric": "geometric"}  # of each method's records in the store


class ResponseRecipe(Recipe):
    """Plays a pulse at the source, and runs for the duration. An estimate's spec may lack either."""

    spec: ResponseSpec | EstimateSpec
    starts_by_itself = False

    def __init__(
        self,
        spec: ResponseSpec | EstimateSpec,
        known: dict[str, Any] | None = None,
        check: Callable[[Lattice], None] | None = None,
    ) -> None:
        """`known` has the `walls`, `materials` and `warnings` from planning any rays. `check` may reject a grid."""
        super().__init__(spec)
        self.kind, self.source, self._known = KINDS[spec.method], spec.source_position, known or {}
        self.emitter, self._check = spec.emitter, check

    def script(self, room: Room, warnings: list[str]) -> Script | None:
        if self.spec.method == "wave" and (unused := [it for it in RAY_FIELDS if _is_changed(self.spec, it)]):
            warnings.append(f'{", ".join(unused)}: a `wave` response has no rays; "method": "hybrid" adds them')
        if self._check:
            self._check(room.lattice)
        point = self.source and room.at(self.source, "source")
        if not (point and self.spec.duration):
            return None
        excitation = excite(self.spec, room.lattice, warnings)
        pulse = Source(Trajectory.at(point), SampledSignal.of(excitation.values, 1), 1)
        return Script(pulse, excitation.monitors, excitation.steps)

    def steps(self, lattice: Lattice) -> int:
        return count_steps(self.spec, lattice)

    def describe(self, info: SimulationInfo) -> SimulationInfo:
        return info.model_copy(update=self.additions(info.walls, info.materials, info.warnings) | {"progress": 0.0})

    def additions(
        self, walls: dict[str, WallInfo], materials: dict[str, WallInfo], warnings: list[str]
    ) -> dict[str, Any]:
        """Return the fields that a response adds to, or changes in, its wave solver's description."""
        spec, known = self.spec, self._known
        return {
            "method": spec.method,
            "bandwidth": spec.bandwidth or max_frequency(spec),
            "rays": None if spec.method == "wave" else spec.rays,
            "walls": joined_walls(walls, known.get("walls", {})),
            "materials": joined_walls(materials, known.get("materials", {})),
            "warnings": list(dict.fromkeys([*warnings, *known.get("warnings", ())])),
        }


class GeometricRecipe(ResponseRecipe, KernellessRecipe):
    def __init__(self, spec: ResponseSpec, start: Callable[[Journal], Computation]) -> None:
        super().__init__(spec)
        self._start = start

    def start(self, journal: Journal) -> Computation:
        return self._start(journal)

    def stored_spec(self) -> str:
        return self.spec.model_dump_json(exclude=set(GRID_FIELDS))  # which it would reject on being read again


def _is_changed(spec: ResponseSpec | EstimateSpec, field: str) -> bool:
    return bool(getattr(spec, field) != type(spec).model_fields[field].default)


def joined_walls(waves: dict[str, WallInfo], rays: dict[str, WallInfo]) -> dict[str, WallInfo]:
    """Add the rays' absorption in the bands that the waves do not reach."""
    return {
        name: wall.model_copy(update={"absorption": rays[name].absorption | wall.absorption}) if name in rays else wall
        for name, wall in waves.items()
    }
