"""An actor's memory, on the device and beside it. Only the device's thread touches it."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.mailbox.rings import Rings
from ringd_kernels.runtime.arena import Arena, Parts
from ringd_kernels.runtime.device import Device
from ringd_kernels.util.arrays import Float32Array, Int64Array

from .grid import QUAD
from .io_tables import wire_receivers
from .limits import MAX_STEP
from .plan import FLOAT, FdtdPlan
from .structs import MAILBOX, SETUP, TONE
from .trajectory import Trajectory


class FdtdMemory:
    """All but the methods on tables need the kernel parked. One that finds no memory changes nothing."""

    def __init__(self, device: Device, plan: FdtdPlan) -> None:
        """Allocate and fill everything and load the program, or else leave nothing behind."""
        self.plan = plan
        self.setup = np.zeros(1, SETUP.dtype)
        self._device = device
        self._backend = backend = device.backend
        self._grid = plan.scene.grid
        self._tables: set[int] = set()
        with ExitStack() as undo:
            self._lasting = lasting = Arena(device, "the simulation", plan.lasting_parts())
            undo.callback(lasting.free)
            mailbox = backend.map(MAILBOX.size)
            undo.callback(backend.unmap, mailbox)
            ring_shape = plan.sample_slots, len(plan.receivers)
            samples = backend.map(ring_shape[0] * ring_shape[1] * FLOAT)
            undo.callback(backend.unmap, samples)
            self.rings = Rings(mailbox, samples.view(np.float32).reshape(ring_shape))
            self.rings.gate = MAX_STEP
            self.mailbox = mailbox.view(MAILBOX.dtype)[0]
            fields = [lasting.get(f"field {number}", 0) for number in range(4)]
            self._set(**plan.constants(), fields=fields, mailbox=mailbox.ctypes.data, samples=samples.ctypes.data)
            self._set(**{part: address for part, address in lasting.items() if part in SETUP.declarations})
            self._upload_tones()
            self._ears = self._wire([Trajectory.at(point) for point in plan.receivers])
            undo.callback(lambda: self._ears.free())
            self._walls = self._line(plan, int(np.prod(plan.lining.states_shape)) * FLOAT)
            undo.callback(lambda: self._unline())
            self._undo = undo.pop_all()

    def free(self) -> None:
        for address in list(self._tables):
            self.drop_table(address)
        self._undo.close()

    @property
    def ledger(self) -> np.void:
        ledger: np.void = self.mailbox["ledger"]
        return ledger

    @property
    def step(self) -> int:
        return int(self.ledger["step"])

    # Sources' tables.

    def add_table(self, values: Float32Array) -> int:
        address = self._device.allocate(values.nbytes, "the signal")
        self._tables.add(address)
        self._backend.upload(address, values)
        return address

    def adopt_wiring(self) -> None:
        """Do as SET_SOURCE does, before the first launch."""
        self._backend.upload(self._lasting["wiring"], np.array([self.mailbox["wiring"]]))

    def drop_table(self, address: int) -> None:
        """Any thread may, once the kernel no longer reads it."""

        def job() -> None:
            if address in self._tables:
                self._tables.remove(address)
                self._device.free(address)

        self._device.submit(job, alone=not self._backend.description.frees_beside)

    # Fields and maps.

    def read_field(self, age: int = 0, room: Float32Array | None = None) -> Float32Array:
        """This step's field or the one before, indexed [x, y, z]. It lies in `room`, if that is given."""
        cells = np.empty(self._grid.padded, np.float32) if room is None else room
        self._backend.download(self._field(age), cells)
        return self._grid.view(cells)

    def read_slice(self, axis: int, index: int) -> Float32Array:
        """One plane of `read_field`, without the copy of the rest."""
        planes, rows, width = self._grid.padded
        across = self._grid.axes.index(axis)
        runs, run = [(1, rows * width), (planes, width), (planes * rows, 1)][across]
        cells = np.empty((runs, run), np.float32)
        pitch = self._grid.cells // runs * FLOAT
        self._backend.download(self._field(0) + index * run * FLOAT, cells, pitch)
        shape = [1 if side == across else count for side, count in enumerate(self._grid.padded)]
        return self._grid.view(cells.reshape(shape)).squeeze(axis)

    def write_field(self, now: Float32Array, before: Float32Array) -> None:
        """Set both fields from contiguous arrays of the grid's `padded` shape, and put the walls at rest."""
        self._backend.upload(self._field(0), now)
        self._backend.upload(self._field(1), before)
        self._backend.upload(self._walls["wall_states"], np.zeros(self.plan.lining.states_shape, np.float32))

    def read_map(self, number: int) -> NDArray[np.complex64]:
        shape = self.plan.monitors[number].shape(self._grid)
        return self._download(self._lasting[f"map {number}"], shape, np.complex64)

    def write_map(self, number: int, sums: NDArray[np.complex64]) -> None:
        self._backend.upload(self._lasting[f"map {number}"], np.ascontiguousarray(sums))

    # Receivers and walls.

    def set_receivers(self, tracks: Sequence[Trajectory]) -> None:
        before, self._ears = self._ears, self._wire(tracks)
        before.free()

    def read_walls(self) -> Float32Array:
        """The branches of the lining's cells, as `(cells, branches, 2)`."""
        lining = self.plan.lining
        return lining.by_cell(self._download(self._walls["wall_states"], lining.states_shape, np.float32))

    def write_walls(self, cells: Int64Array, by_cell: Float32Array) -> None:
        self._backend.upload(self._walls["wall_states"], self.plan.lining.states_from(cells, by_cell))

    def set_walls(self, plan: FdtdPlan) -> None:
        """Change to the walls and program of `FdtdPlan.with_scene`. This may block while another actor is resident."""
        lining = self.plan.lining
        kept = lining.shared_with(plan.lining)
        walls = self._line(plan, plan.lining.states_from(lining.cells[kept], self.read_walls()[kept]))
        self._unline()
        self.plan, self._walls = plan, walls
        self._set(burst=min(int(self.setup["burst"][0]), plan.program.burst))

    def _wire(self, tracks: Sequence[Trajectory]) -> Arena:
        heard, pickups = wire_receivers(self._grid, tracks)
        burst = self.plan.burst(len(heard))
        parts: Parts = {"heard": heard, "pickups": pickups, "taps": burst * len(heard) * QUAD * FLOAT}
        block = Arena(self._device, "the receivers", parts)
        self._set(**block, heard_count=len(heard), burst=burst)
        self.receivers = tracks
        return block

    def _line(self, plan: FdtdPlan, states: Float32Array | int) -> Arena:
        lining, program = plan.lining, plan.program
        parts: Parts = {
            "wall_cells": lining.wall_cells,
            "wall_kinds": lining.kinds,
            "wall_states": states,
            "workspace": program.workspace_bytes,
        }
        block = Arena(self._device, "the walls", parts)
        try:
            program.load(self.setup, block["workspace"], lining)
        except BaseException:
            block.free()
            raise
        self._set(**block, air=lining.rules[0], wall_count=len(lining.cells), branch_count=len(lining.branches))
        self.setup["branches"][0, : len(lining.branches)] = lining.branches
        self._backend.upload(self._lasting["rules"], lining.rules)
        address = self._lasting["codes"]
        for codes in lining.codes():
            self._backend.upload(address, codes)
            address += codes.nbytes
        return block

    def _unline(self) -> None:
        self.plan.program.unload()
        self._walls.free()

    def _upload_tones(self) -> None:
        monitors = enumerate(self.plan.monitors)
        scene, parts = self.plan.scene, self._lasting
        tones = [tone for number, survey in monitors for tone in survey.tones(scene, parts[f"map {number}"])]
        self._backend.upload(parts["tones"], np.array(tones, TONE.dtype))

    def _set(self, **values: Any) -> None:
        for name, value in values.items():
            self.setup[name] = value

    def _field(self, age: int) -> int:
        return int(self.setup["fields"][0, self.ledger["now"] ^ age])

    def _download(self, address: int, shape: tuple[int, ...], dtype: type[np.generic]) -> NDArray[Any]:
        array = np.empty(shape, dtype)
        self._backend.download(address, array)
        return array
