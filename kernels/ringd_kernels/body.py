"""An actor's memory, on the device and beside it. Only the device's thread touches it."""

from contextlib import ExitStack

import numpy as np
from numpy.typing import NDArray

from .blueprint import Blueprint
from .device import Device
from .protocol import MAILBOX
from .ring import Rings

Floats = NDArray[np.float32]
_FLOAT = 4


class Body:
    """The methods on fields need the kernel parked."""

    def __init__(self, device: Device, blueprint: Blueprint) -> None:
        """Allocate and fill everything and load the program, or else leave nothing behind."""
        self._device = device
        self._backend = backend = device.backend
        self._grid = blueprint.scene.grid
        self._tables: set[int] = set()
        with ExitStack() as undo:
            base = device.allocate(blueprint.memory_bytes, "the simulation")
            undo.callback(device.free, base)
            mailbox = backend.map(MAILBOX.size)
            undo.callback(backend.unmap, mailbox)
            ring_shape = blueprint.sample_slots, len(blueprint.pickups)
            samples = backend.map(ring_shape[0] * ring_shape[1] * _FLOAT)
            undo.callback(backend.unmap, samples)
            self.rings = Rings(mailbox, samples.view(np.float32).reshape(ring_shape))
            self.setup = blueprint.setup(base, mailbox.ctypes.data, samples.ctypes.data)
            self._fill(blueprint, blueprint.addresses(base))
            blueprint.program.load(self.setup)
            undo.callback(blueprint.program.unload)
            self._undo = undo.pop_all()

    def free(self) -> None:
        for address in list(self._tables):
            self.drop_table(address)
        self._undo.close()

    def add_table(self, values: Floats) -> int:
        """Keep a source's samples on the device."""
        address = self._device.allocate(values.nbytes, "the signal")
        self._tables.add(address)
        self._backend.upload(address, values)
        return address

    def drop_table(self, address: int) -> None:
        self._tables.remove(address)
        self._device.free(address)

    @property
    def step(self) -> int:
        return int(self.rings.record["ledger"]["step"])

    def read_field(self) -> Floats:
        """This step's field, indexed [x, y, z]."""
        cells = np.empty(self._grid.padded, np.float32)
        self._backend.download(self._field(0), cells)
        return self._grid.view(cells)

    def read_slice(self, axis: int, index: int) -> Floats:
        """One plane of `read_field`, without the copy of the rest."""
        planes, rows, width = self._grid.padded
        across = self._grid.axes.index(axis)
        runs, run = [(1, rows * width), (planes, width), (planes * rows, 1)][across]
        cells = np.empty((runs, run), np.float32)
        pitch = self._grid.cells // runs * _FLOAT
        self._backend.download(self._field(0) + index * run * _FLOAT, cells, pitch)
        shape = [1 if side == across else count for side, count in enumerate(self._grid.padded)]
        return self._grid.view(cells.reshape(shape)).squeeze(axis)

    def write_field(self, now: Floats, before: Floats) -> None:
        """Set both fields from contiguous arrays of the grid's `padded` shape, whose padding is zero."""
        self._backend.upload(self._field(0), now)
        self._backend.upload(self._field(1), before)

    def _field(self, age: int) -> int:
        return int(self.setup["fields"][0, self.rings.record["ledger"]["now"] ^ age])

    def _fill(self, blueprint: Blueprint, addresses: dict[str, int]) -> None:
        address = addresses["codes"]
        for codes in blueprint.scene.codes():
            self._backend.upload(address, codes)
            address += codes.nbytes
        self._backend.upload(addresses["rules"], blueprint.scene.rules)
        self._backend.upload(addresses["heard"], blueprint.heard)
        self._backend.upload(addresses["pickups"], blueprint.pickups)
