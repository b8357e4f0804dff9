"""The state of a `geometric` response until its result is stored. It has no kernel, and takes no steps."""

from ringd.acoustics.waves.lattice import Lattice
from ringd.simulations.events import Broadcast
from ringd.simulations.handle import Computation, Reserve
from ringd.simulations.state import Closure, State
from ringd.store import Store
from ringd.store.idempotency import Key
from ringd.store.journal import Journal
from ringd_client import models
from ringd_client.models.direction import DEFAULT_FACING, Vector
from ringd_kernels.util.arrays import Float32Array

from .kernelless import RUN, Kernelless, no_grid


class RayRun(Kernelless, Computation):
    """Stands in for a simulation in a `geometric` response. It completes once its `RayJob` has traced the rays."""

    spec: models.ResponseSpec

    def __init__(
        self, spec: models.ResponseSpec, info: models.SimulationInfo, journal: Journal, store: Store, events: Broadcast
    ) -> None:
        super().__init__(info, events, store.keys)
        self.spec, self.journal, self._records = spec, journal, store.records
        if info.last_run:  # it was cancelled before a restart
            self._publish_cancellation("terminated" if info.state == State.TERMINATED else "cancelled")
        if info.state == State.TERMINATED:
            events.close()

    @property
    def lattice(self) -> Lattice:
        raise no_grid(self.id)

    def stamp(self, created_at: str | None) -> None:
        self._info.created_at = created_at

    def release(self) -> None:
        """End its run, since the rays are all the work that it has."""
        if self.is_readable and not self._info.last_run:
            self._info.last_run, self._info.state = RUN, State.IDLE.value
            self.events.publish(
                models.Completed(command_id=RUN, step=0, steps_remaining=0, energy=None, sum_squares=None)
            )

    def fail(self, cause: str) -> None:
        if self.is_readable:
            self._closure, self._info.error = Closure.FAILED, cause
            self._cancel_unfinished("failed")
            self.events.publish_error(self._error())
            self._info.state = State.FAILED.value
            self.announce()
            self.events.close()

    async def drain(self) -> None:
        """Do nothing, as its commands get their replies at once."""

    async def read_field(self, reserve: Reserve) -> tuple[int, Float32Array]:
        raise no_grid(self.id)

    async def read_slice(self, axis: int, index: int) -> tuple[int, Float32Array]:
        raise no_grid(self.id)

    async def read_receivers(
        self, start: int, stop: int | None, reserve: Reserve | None = None
    ) -> tuple[int, Float32Array]:
        raise no_grid(self.id)

    async def read_places(self) -> models.Places:
        def place(name: str, position: Vector, it: models.Source | models.Receiver) -> models.Place:
            facing = (it.facing or DEFAULT_FACING) if it.is_directional else None
            return models.Place(name=name, position=position, facing=facing)

        source = self.spec.emitter
        return models.Places(
            sources=[place("source", source.position, source)] if source else [],
            receivers=[place(it.name, it.position, it) for it in self.spec.receivers if it.position],
        )

    def _save(self, info: models.SimulationInfo, key: Key | None, reply: str) -> None:
        if not self._has_completed:  # a restart traces the rays again, and must then find the run unfinished
            self._records.update(info, key, reply)

    @property
    def _has_completed(self) -> bool:
        return any(isinstance(ending, models.Completed) for ending in self.events.endings)
