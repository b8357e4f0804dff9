"""A completed impulse response, read from the store. It needs no device, no thread and no open file."""

import asyncio
import json
import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ringd.acoustics.lattice import Lattice
from ringd.errors import Conflict, NotFound, stopping
from ringd.simulations import commands
from ringd.simulations.events import Broadcast
from ringd.simulations.handle import Reserve, Waiter
from ringd.simulations.simulation import Simulation
from ringd.simulations.state import State
from ringd.store import Store, npz
from ringd.store.disk import Corrupt
from ringd.store.idempotency import Key
from ringd.store.records import Record
from ringd_client import models
from ringd_kernels.util.arrays import Float32Array

from .response import HARMLESS, Response

T = TypeVar("T")

_FLOAT, _COMPLEX = np.float32().itemsize, np.complex64().itemsize


async def collect(simulation: Simulation, spec: models.ResponseSpec, reserve: Reserve) -> npz.Archive:
    """Copy everything that a result keeps out of a simulation. The names are part of the store's format."""
    arrays: dict[str, NDArray[Any]] = {}
    _, arrays["samples"] = await simulation.read_receivers(0, None, reserve)
    for number, map in enumerate(spec.maps):
        reserve(_COMPLEX * map_values(map, simulation.lattice), "a map")
        arrays[f"map_{number}"] = await simulation.read_map(number)
    if spec.keep_field:
        _, arrays["field"] = await simulation.read_field(reserve)
    return npz.Archive({"places": (await simulation.read_places()).model_dump()}, arrays)


def result_bytes(spec: models.ResponseSpec, lattice: Lattice, steps: int) -> int:
    """Return the size of the arrays that `collect` copies."""
    values = steps * len(spec.receivers) + spec.keep_field * math.prod(lattice.shape)
    return _FLOAT * values + _COMPLEX * sum(map_values(map, lattice) for map in spec.maps)


def map_values(map: models.Map, lattice: Lattice) -> int:
    """Count a map's values: one for each frequency at each cell of its plane."""
    return len(map.frequencies) * math.prod(lattice.shape) // lattice.shape["xyz".index(map.axis)]


class StoredResponse(Response):
    """A completed response, read from its file. It replies to commands as its kernel would have.

    The object exists only while it is in use.
    """

    def __init__(self, record: Record, ending: str, store: Store, events: Broadcast) -> None:
        self.id, self.events, self.listeners = record.id, events, set()
        self.spec = models.ResponseSpec.model_validate(json.loads(record.spec))
        self._info = info = models.SimulationInfo.model_validate_json(record.info)
        self.lattice = Lattice(info.shape, info.origin, info.cell_size, info.dt, info.sound_speed)
        self.ending = models.Completed.model_validate_json(ending)
        self._store, self._file = store, npz.MappedArchive(store.results.path(self.id))
        self._deleted = False

    @property
    def state(self) -> str:
        return self._info.state

    @property
    def step(self) -> int:
        return self._info.step

    def describe(self) -> models.SimulationInfo:
        return self._info

    async def completed(self, *, wait: bool) -> Response:
        self._require_present()
        return self

    async def read_field(self, reserve: Reserve) -> tuple[int, Float32Array]:
        self._require_kept_field()
        reserve(_FLOAT * math.prod(self.lattice.shape), "a copy of the field")
        return self.step, await self._read(lambda: self._file.read("field"))

    async def read_slice(self, axis: int, index: int) -> tuple[int, Float32Array]:
        self._require_kept_field()
        return self.step, await self._read(lambda: self._file.read("field", (*[slice(None)] * axis, index)))

    async def read_map(self, number: int) -> NDArray[np.complex64]:
        return await self._read(lambda: self._file.read(f"map_{number}"))

    async def read_receivers(
        self, start: int, stop: int | None, reserve: Reserve | None = None
    ) -> tuple[int, Float32Array]:
        stop = self.step if stop is None else min(stop, self.step)
        start = min(start, stop)
        if reserve:
            size = _FLOAT * len(self.spec.receivers) * (stop - start)
            reserve(size, f"steps {start} to {stop} (`start` and `stop` ask for fewer)")
        return start, await self._read(lambda: self._file.read("samples", np.s_[:, start:stop]))

    async def read_places(self) -> models.Places:
        return await self._read(lambda: models.Places.model_validate(npz.read_metadata(self._file.path)["places"]))

    async def send(self, command: models.Command, waiter: Waiter, *, wait: bool = False) -> None:
        self._require_present()
        name = command.idempotency_key
        key = Key.of(self.id, name, commands.text(command)) if name else None
        if key and (kept := self._store.keys.first(key)):
            waiter(commands.parse_event(kept.reply))
            return
        if self.state == State.TERMINATED:
            raise Conflict(f"simulation {self.id} is terminated, and takes no more commands")
        self._require_among(HARMLESS, command)
        info = self._info.model_copy(deep=True)
        info.stats.commands += 1
        info.state = State.TERMINATED.value if command.type == "terminate" else info.state
        reply = self._reply_to(command, info.stats.commands)
        self._store.results.update(info, key, reply.model_dump_json())
        self._info = info
        if isinstance(reply, models.Terminated):
            self.announce()
        waiter(reply)
        if isinstance(reply, models.Terminated):
            self.events.publish(reply)
            self.events.close()

    def stop(self) -> None:
        """End its streams, because the server is stopping."""
        self.events.publish_error(stopping())
        self.events.close()

    def close(self) -> None:
        """End its streams, because it was deleted."""
        self._deleted = True
        self.events.close()

    def _reply_to(self, command: models.Command, command_id: int) -> models.Event:
        if command.type == "ping":
            return models.Ack(command_id=command_id, step=self.step, steps_remaining=0)
        measurement = self.ending.model_dump(exclude={"type", "command_id"})
        return models.Terminated(**measurement) if command.type == "terminate" else models.Progress(**measurement)

    async def _read(self, read: Callable[[], T]) -> T:
        try:
            return await asyncio.to_thread(read)
        except Corrupt as error:
            self._require_present()
            advice = "put the file back, or delete the response and compute it again"
            raise Conflict(f"response {self.id} cannot be read, as {error}; {advice}", "failed") from None

    def _require_present(self) -> None:
        if self._deleted:
            raise NotFound(f"simulation {self.id} was deleted")
