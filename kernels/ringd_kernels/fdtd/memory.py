"""An actor's memory on the device and in its mailbox. Only the device's thread touches it."""

import itertools
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.errors import TooLarge
from ringd_kernels.mailbox.rings import Rings
from ringd_kernels.runtime.arena import Arena, Parts
from ringd_kernels.runtime.device import Device
from ringd_kernels.util.arrays import Float32Array, Int64Array

from .grid import QUAD, Triple
from .limits import MAX_STEP
from .plan import FLOAT, FdtdPlan
from .receivers import Move, ReceiverTables
from .structs import DFT_BIN, MAILBOX, MAX_RECORDED, SETUP
from .trajectory import Trajectory


class FdtdMemory:
    """Owns an actor's allocations, and reads and writes them.

    The kernel must be parked, except for `add_table` and `drop_table`. A method that runs out of memory changes
    nothing.
    """

    def __init__(self, device: Device, plan: FdtdPlan) -> None:
        """Allocate and fill everything, and load the program. If that fails, nothing stays allocated."""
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
            ring_shape = plan.sample_slots, plan.rows
            samples = backend.map(ring_shape[0] * ring_shape[1] * FLOAT)
            undo.callback(backend.unmap, samples)
            self.rings = Rings(mailbox, samples.view(np.float32).reshape(ring_shape))
            self.rings.step_limit = MAX_STEP
            self.mailbox = mailbox.view(MAILBOX.dtype)[0]
            fields = [lasting.get(f"field {number}", 0) for number in range(4)]
            self._set(**plan.constants(), fields=fields, mailbox=mailbox.ctypes.data, samples=samples.ctypes.data)
            self._set(**{part: address for part, address in lasting.items() if part in SETUP.declarations})
            self._upload_dft_bins()
            self._receivers = ReceiverTables(self._grid, [Trajectory.at(point) for point in plan.receivers])
            self._recordings = self._allocate_recordings(self._receivers)
            undo.callback(lambda: self._recordings.free())
            self._walls = self._load_walls(plan, int(np.prod(plan.boundaries.states_shape)) * FLOAT)
            undo.callback(lambda: self._unload_walls())
            self._undo = undo.pop_all()

    def free(self) -> None:
        for address in list(self._tables):
            self.drop_table(address)
        self._undo.close()

    @property
    def run_state(self) -> np.void:
        run_state: np.void = self.mailbox["run_state"]
        return run_state

    @property
    def step(self) -> int:
        return int(self.run_state["step"])

    # Sources' tables.

    def add_table(self, values: Float32Array) -> int:
        address = self._device.allocate(values.nbytes, "the signal")
        self._tables.add(address)
        self._backend.upload(address, values)
        return address

    def write_table(self, address: int, index: int, values: Float32Array) -> None:
        """Overwrite a signal's table from that index on."""
        self._backend.upload(address + index * FLOAT, values)

    def upload_source_table(self) -> None:
        """Copy the staged source table to the device, as UPDATE_TABLES would. Use it before the first launch."""
        self._backend.upload(self._lasting["source_table"], np.array([self.mailbox["source_table"]]))

    def drop_table(self, address: int) -> None:
        """Free a signal's table that the kernel no longer reads. Any thread may call this."""

        def job() -> None:
            if address in self._tables:
                self._tables.remove(address)
                self._device.free(address)

        self._device.submit(job, alone=not self._backend.description.frees_beside)

    # Fields and DFT monitors.

    def read_field(self, age: int = 0, out: Float32Array | None = None) -> Float32Array:
        """Read the current field, or the previous one if `age` is 1.

        It has the grid's `cell_shape`, and is a view of `out` if that is given.
        """
        cells = np.empty(self._grid.padded, np.float32) if out is None else out
        self._backend.download(self._field(age), cells)
        return self._grid.view(cells)

    def read_layers(self, axis: int, layers: range) -> Float32Array:
        """Read some layers of the current field's cells along an axis, without copying the rest."""
        planes, rows, width = self._grid.padded
        across = self._grid.axes.index(axis)
        runs, run = [(1, rows * width), (planes, width), (planes * rows, 1)][across]
        cells = np.empty((runs, run * len(layers)), np.float32)
        pitch = self._grid.cells // runs * FLOAT
        self._backend.download(self._field(0) + layers.start * run * FLOAT, cells, pitch)
        shape = [len(layers) if side == across else count for side, count in enumerate(self._grid.padded)]
        return self._grid.view(cells.reshape(shape))

    def add_to_field(self, amounts: Mapping[Triple, float], *, kick: bool) -> None:
        """Add to some cells of the current field, and of the previous one too unless this is a `kick`."""
        for age, (cell, amount) in itertools.product(range(1 if kick else 2), amounts.items()):
            address = self._field(age) + self._grid.index(cell) * FLOAT
            with np.errstate(over="ignore", invalid="ignore"):  # the overflow is reported with the energy
                self._backend.upload(address, self._download(address, (1,), np.float32) + np.float32(amount))

    def write_field(self, now: Float32Array, before: Float32Array) -> None:
        """Set both fields from contiguous arrays of the grid's `padded` shape, and put the walls at rest."""
        self._backend.upload(self._field(0), now)
        self._backend.upload(self._field(1), before)
        self._backend.upload(self._walls["wall_states"], np.zeros(self.plan.boundaries.states_shape, np.float32))

    def read_map(self, number: int) -> NDArray[np.complex64]:
        shape = self.plan.monitors[number].shape(self._grid)
        return self._download(self._lasting[f"map {number}"], shape, np.complex64)

    def write_map(self, number: int, sums: NDArray[np.complex64]) -> None:
        self._backend.upload(self._lasting[f"map {number}"], np.ascontiguousarray(sums))

    # Receivers and walls.

    @property
    def receivers(self) -> Sequence[Trajectory]:
        """The receivers' trajectories. Any thread may read this."""
        return self._receivers.trajectories

    def set_receivers(self, trajectories: Sequence[Trajectory]) -> None:
        tables = ReceiverTables(self._grid, trajectories)
        self._replace_recordings(tables)
        self._receivers = tables

    def move_receiver(self, number: int, trajectory: Trajectory) -> None:
        move = self._receivers.plan_move(number, trajectory)
        self._replace_recordings(move)
        self._receivers.apply(move)

    def read_walls(self) -> Float32Array:
        """Read the branch states of the boundary cells, as `(cells, branches, 2)`."""
        boundaries = self.plan.boundaries
        return boundaries.by_cell(self._download(self._walls["wall_states"], boundaries.states_shape, np.float32))

    def write_walls(self, cells: Int64Array, by_cell: Float32Array) -> None:
        self._backend.upload(self._walls["wall_states"], self.plan.boundaries.states_from(cells, by_cell))

    def set_walls(self, plan: FdtdPlan) -> None:
        """Switch to the walls and program of an `FdtdPlan.with_scene`.

        This may block while another actor is resident.
        """
        boundaries = self.plan.boundaries
        kept = boundaries.shared_with(plan.boundaries)
        walls = self._load_walls(plan, plan.boundaries.states_from(boundaries.cells[kept], self.read_walls()[kept]))
        self._unload_walls()
        self.plan, self._walls = plan, walls
        self._set(burst=min(int(self.setup["burst"][0]), plan.program.burst))

    def _allocate_recordings(self, tables: ReceiverTables | Move) -> Arena:
        quads, burst = len(tables.recorded), self.plan.burst(len(tables.recorded))
        if quads > MAX_RECORDED:
            most = MAX_RECORDED * QUAD
            raise TooLarge(f"receivers: they would record over {most} cells; use fewer, or lower orders")
        parts: Parts = {
            "recorded": tables.recorded,
            "taps": tables.taps,
            "terms": tables.terms,
            "recordings": burst * quads * QUAD * FLOAT,
        }
        arena = Arena(self._device, "the receivers", parts)
        self._set(**arena, recorded_count=quads, burst=burst)
        return arena

    def _replace_recordings(self, tables: ReceiverTables | Move) -> None:
        before, self._recordings = self._recordings, self._allocate_recordings(tables)
        before.free()

    def _load_walls(self, plan: FdtdPlan, states: Float32Array | int) -> Arena:
        boundaries, program = plan.boundaries, plan.program
        parts: Parts = {
            "wall_cells": boundaries.wall_cells,
            "wall_kinds": boundaries.kinds,
            "wall_states": states,
            "workspace": program.workspace_bytes,
        }
        arena = Arena(self._device, "the walls", parts)
        try:
            program.load(self.setup, arena["workspace"])
        except BaseException:
            arena.free()
            raise
        self._set(**arena, air=boundaries.rules[0], wall_count=len(boundaries.cells))
        self._set(branch_count=len(plan.scene.live_branches), resonator_count=len(boundaries.branches))
        self.setup["branches"] = 0
        self.setup["branches"][0, : len(boundaries.branches)] = boundaries.branches
        self._backend.upload(self._lasting["rules"], boundaries.rules)
        address = self._lasting["codes"]
        for codes in boundaries.codes():
            self._backend.upload(address, codes)
            address += codes.nbytes
        return arena

    def _unload_walls(self) -> None:
        self.plan.program.unload()
        self._walls.free()

    def _upload_dft_bins(self) -> None:
        monitors = enumerate(self.plan.monitors)
        scene, parts = self.plan.scene, self._lasting
        dft_bins = [
            dft_bin for number, monitor in monitors for dft_bin in monitor.dft_bins(scene, parts[f"map {number}"])
        ]
        self._backend.upload(parts["dft_bins"], np.array(dft_bins, DFT_BIN.dtype))

    def _set(self, **values: Any) -> None:
        for name, value in values.items():
            self.setup[name] = value

    def _field(self, age: int) -> int:
        return int(self.setup["fields"][0, self.run_state["now"] ^ age])

    def _download(self, address: int, shape: tuple[int, ...], dtype: type[np.generic]) -> NDArray[Any]:
        array = np.empty(shape, dtype)
        self._backend.download(address, array)
        return array
