"""A completed impulse response, read from the store. It needs no device, no thread and no open file."""

import asyncio
import json
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ringd.acoustics.rays.geometric import GeometricResponse
from ringd.acoustics.waves.channels import Channels
from ringd.acoustics.waves.lattice import Lattice
from ringd.direction.aimed import Sofas
from ringd.errors import Conflict
from ringd.simulations.decoding import read_channels
from ringd.simulations.events import Broadcast
from ringd.simulations.handle import Computation, Reserve
from ringd.simulations.simulation import Simulation
from ringd.store import Store, npz
from ringd.store.disk import Corrupt
from ringd.store.idempotency import Key
from ringd.store.records import Record
from ringd_client import models
from ringd_kernels.util.arrays import Float32Array

from .kernelless import Kernelless, no_grid
from .rays import echograms
from .response import HARMLESS, Response

T = TypeVar("T")

_FLOAT, _COMPLEX = np.float32().itemsize, np.complex64().itemsize
_MAP_COPIES = {"cubic": 1, "fcc": 5}  # on the FCC grid, up to three layers of cells and two copies of their plane


async def collect(computation: Computation, spec: models.ResponseSpec, reserve: Reserve) -> npz.Archive:
    """Copy what a result keeps out of its computation. The names are part of the store's format."""
    arrays: dict[str, NDArray[Any]] = {}
    if isinstance(computation, Simulation):
        arrays["samples"] = await computation.read_rows(reserve)
        for monitor, (number, map) in enumerate(spec.tone_maps.items()):
            reserve(_MAP_COPIES[spec.grid] * _COMPLEX * map_values(map, computation.lattice), "a map")
            arrays[f"map_{number}"] = await computation.read_map(monitor)
        if spec.keep_field:
            _, arrays["field"] = await computation.read_field(reserve)
    return npz.Archive({"places": (await computation.read_places()).model_dump()}, arrays)


def collected_bytes(computation: Computation, spec: models.ResponseSpec) -> int:
    """Return the size of the arrays that `collect` copies."""
    if not isinstance(computation, Simulation):
        return 0
    values = computation.step * computation.rows + spec.keep_field * math.prod(computation.lattice.shape)
    return _FLOAT * values + _COMPLEX * sum(map_values(map, computation.lattice) for map in spec.tone_maps.values())


def map_values(map: models.Map, lattice: Lattice) -> int:
    """Count a map's values: one for each frequency at each cell of its plane."""
    return len(map.frequencies) * math.prod(lattice.shape) // lattice.shape["xyz".index(map.axis)]


class StoredResponse(Kernelless, Response):
    """A completed response, read from its file. It replies to commands as its kernel would have.

    The object exists only while it is in use.
    """

    spec: models.ResponseSpec

    def __init__(self, record: Record, ending: str, store: Store, events: Broadcast) -> None:
        super().__init__(models.SimulationInfo.model_validate_json(record.info), events, store.keys)
        self.spec = models.ResponseSpec.model_validate(json.loads(record.spec))
        self.ending = models.Completed.model_validate_json(ending)
        self._sofas = store.sofas
        self._channels: Channels | None = None
        self._results, self._file = store.results, npz.MappedArchive(store.results.path(self.id))

    @property
    def lattice(self) -> Lattice:
        info = self._info
        if not (info.shape and info.grid and info.cell_size and info.dt):
            raise no_grid(self.id)
        return Lattice(info.shape, info.origin, info.cell_size, info.dt, info.sound_speed, info.grid)

    async def completed(self, *, wait: bool) -> Response:
        self.require_readable()
        return self

    async def read_field(self, reserve: Reserve) -> tuple[int, Float32Array]:
        self._require_kept_field()
        reserve(_FLOAT * math.prod(self.lattice.shape), "a copy of the field")
        return self.step, await self._read(lambda: self._file.read("field"))

    async def read_slice(self, axis: int, index: int) -> tuple[int, Float32Array]:
        self._require_kept_field()
        return self.step, await self._read(lambda: self._file.read("field", (*[slice(None)] * axis, index)))

    async def read_map(self, number: int) -> NDArray[Any]:
        return await self._read(lambda: self._file.read(f"map_{number}"))

    async def read_receivers(
        self, start: int, stop: int | None, reserve: Reserve | None = None
    ) -> tuple[int, Float32Array]:
        stop, channels = self.step if stop is None else min(stop, self.step), await self._open_channels()
        await asyncio.to_thread(lambda: channels.memory)  # designs the filters
        return await read_channels(channels, self._read_rows, min(start, stop), stop, reserve)

    async def read_rows(self, reserve: Reserve) -> Float32Array:
        _, rows = await self._read_rows(0, self.step, reserve)
        return rows

    async def _read_rows(self, start: int, stop: int, reserve: Reserve | None) -> tuple[int, Float32Array]:
        if reserve:
            size = _FLOAT * (await self._open_channels()).rows * (stop - start)
            reserve(size, f"steps {start} to {stop} (`start` and `stop` ask for fewer)")
        return start, await self._read(lambda: self._file.read("samples", np.s_[:, start:stop]))

    async def _open_channels(self) -> Channels:
        if not self._channels:
            lattice, sofas = self.lattice, await self._sofas.patterns(self.spec.sofa_ids, self.id)
            self._channels = await asyncio.to_thread(Channels, self.spec, lattice, sofas)
        return self._channels

    async def read_places(self) -> models.Places:
        return await self._read(lambda: models.Places.model_validate(npz.read_metadata(self._file.path)["places"]))

    async def read_rays(self, rows: Sequence[int], sofas: Sofas, reserve: Reserve) -> GeometricResponse:
        file, share = self._file, len(rows) / max(len(self.spec.receivers), 1)
        size = await self._read(lambda: file.size_of(*echograms.large_arrays(self.spec)))
        reserve(round(share * size), "the rays' energy")
        return await self._read(
            lambda: echograms.unpack(self.spec, sofas, npz.read_metadata(file.path), file.read, rows)
        )

    def _check(self, command: models.Command) -> None:
        self._require_among(HARMLESS, command)

    def _save(self, info: models.SimulationInfo, key: Key | None, reply: str) -> None:
        self._results.update(info, key, reply)

    async def _read(self, read: Callable[[], T]) -> T:
        try:
            return await asyncio.to_thread(read)
        except Corrupt as error:
            self.require_readable()
            advice = "put the file back, or delete the response and compute it again"
            raise Conflict(f"response {self.id} cannot be read, as {error}; {advice}", "failed") from None
