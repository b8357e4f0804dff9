"""The host's copy of an actor's sources. The kernel loads its own copy from the mailbox.

A `SourceSet` is not thread-safe. Change it only after the kernel has acknowledged the previous update. A method that
raises has changed nothing.
"""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ringd_kernels.errors import BadInput, OutOfMemory, TooLarge, Unknown
from ringd_kernels.mailbox.protocol import Cmd
from ringd_kernels.mailbox.rings import Command
from ringd_kernels.util.arrays import Float32Array

from .io_tables import Source, SourceEntry, emitters_of, write_source_table
from .limits import MAX_SOURCES, MAX_STEP
from .memory import FdtdMemory
from .points import GridPoint
from .release import release
from .sampled_signal import Overlay, SampledSignal
from .structs import MAX_EMITTERS, MAX_INJECTIONS, MAX_WAYPOINTS
from .trajectory import NewPoints

_RESERVED_INJECTIONS = MAX_INJECTIONS * 3 // 4  # the rest is spare, since a ball covers more quads in some places


class SourceSet:
    def __init__(self, memory: FdtdMemory) -> None:
        self._memory = memory
        self._entries: dict[str, SourceEntry] = {}
        self._starting: str | None = None
        self._retired: list[int] = []  # signals and filters to free once the kernel has loaded the new source table

    @property
    def by_name(self) -> Mapping[str, Source]:
        """A copy of the sources. Any thread may read this."""
        return {name: entry.source for name, entry in self._entries.copy().items()}

    def start(self, name: str, source: Source, most: int = MAX_SOURCES) -> None:
        """Add or replace a source, which starts at the step when the kernel loads it.

        If it has filters or a sampled signal, call this on the device's thread. `feed` writes into the signal's buffer.
        """
        playing = {key: entry for key, entry in self._entries.items() if entry.source.stop is None}
        if name not in playing and len(playing) >= most:
            raise TooLarge(f"name: {name!r} would be one more than the {most} sources allowed")
        entry = SourceEntry(source, emitters_of(source, self._memory.plan.boundaries), 0, 0)
        if not _fit((playing | {name: entry}).values()):
            raise _no_room(name)
        if not _fit((self._entries | {name: entry}).values()):
            self._end_releases(MAX_STEP)
        self._install(name, entry)
        self._entries[name] = self._entries.pop(name)  # move it to the end, so that its emitters are the last
        self._starting = name

    def place(self, name: str, source: Source) -> None:
        """Add or replace a source whose `start` is known."""
        before = self._entries.get(name)
        if before and before.source.trajectory is source.trajectory:
            self._install(name, before._replace(source=source))
        else:
            self._install(name, SourceEntry(source, emitters_of(source, self._memory.plan.boundaries), 0, 0))

    def remove(self, name: str) -> None:
        self._find(name, "remove")
        entry = self._entries.pop(name)
        self._retired += entry.table, entry.filters

    def change_gently(self, name: str, source: Source | None, most: int, steps: int) -> None:
        """Do as `start` or `remove` does, and follow the source that goes with a `release` of so many steps.

        The kernel must be parked. A release is left out if the table has no room for it.
        """
        before, step = self._entries.get(name), self._memory.step
        if source:
            self.start(name, source, most)
        else:
            self.remove(name)
        self._end_releases(step)
        if before and (last := release(before.source, step, steps)):
            entry = SourceEntry(last, before.emitters, 0, 0)
            with suppress(TooLarge, OutOfMemory):
                if _fit([*self._entries.values(), entry]):
                    self._install(f"{name}\0{step}", entry)
        if source:
            self._entries[name] = self._entries.pop(name)

    def move(self, name: str, point: GridPoint) -> None:
        source = self._find(name, "move")
        trajectory = source.trajectory.moved(point, self._memory.step, self._memory.plan.scene.dt)
        self.place(name, replace(source, trajectory=trajectory))

    def feed(self, name: str, values: Float32Array, most_steps: int) -> None:
        source = self._find(name, "feed")
        signal, played = source.signal, self._memory.step - source.start
        if not isinstance(signal, SampledSignal):
            raise BadInput(f"name: source {name!r} plays a formula, and only a `samples` source can be fed")
        waiting = max(signal.steps - played, 0) + round(len(values) * signal.ratio)
        if waiting > most_steps:
            raise TooLarge(f"values: source {name!r} would have {waiting} steps to play, and the limit is {most_steps}")
        if played > signal.steps:
            self.place(name, replace(source, signal=SampledSignal.of(values, signal.ratio), start=self._memory.step))
            return
        longer, settled = signal.extended(values, played, source.memory), signal.settled(played)
        if longer.buffer is signal.buffer:
            changed = longer.between(settled, longer.steps)
            self._memory.write_table(self._entries[name].table, settled - longer.first, changed)
        self.place(name, replace(source, signal=longer))

    def mix(self, name: str, overlay: Overlay, most_steps: int) -> None:
        """Add values to what a source is still to play. Its signal must have one value a step."""
        source = self._find(name, "feed")
        signal, played = source.signal, self._memory.step - source.start
        assert isinstance(signal, SampledSignal)
        step, values = overlay(self._memory.step)
        start = step - source.start
        if (waiting := start + len(values) - played) > most_steps:
            raise TooLarge(f"values: source {name!r} would have {waiting} steps to play, and the limit is {most_steps}")
        mixed = signal.mixed(start, values, played, source.memory)
        if mixed.buffer is signal.buffer:
            self._memory.write_table(self._entries[name].table, start - mixed.first, mixed.between(start, mixed.steps))
        self.place(name, replace(source, signal=mixed))

    def follow_walls(self, points: NewPoints) -> None:
        """Recompute the sources' gains for new walls, and move them to these grid points."""
        for name, source in self.by_name.items():
            emitters = emitters_of(source, self._memory.plan.boundaries)
            self._install(name, self._entries[name]._replace(emitters=emitters))
            with suppress(TooLarge):  # the walls have already changed
                if points:
                    self.place(name, replace(source, trajectory=source.trajectory.with_points(points)))

    def stage(self) -> Command:
        """Write the source table to the mailbox, and return the command that makes the kernel load it."""
        emitters = write_source_table(self._memory.mailbox["source_table"], list(self._entries.values()))
        if self._starting is None:
            return Command(Cmd.UPDATE_TABLES)
        return Command(Cmd.SET_SOURCE, value=emitters - len(self._entries[self._starting].emitters))

    def acknowledged(self, step: int) -> None:
        if self._starting is not None:
            entry = self._entries[self._starting]
            self._entries[self._starting] = entry._replace(source=replace(entry.source, start=step))
        for table in filter(None, self._retired):
            self._memory.drop_table(table)
        self._starting, self._retired = None, []

    def _install(self, name: str, entry: SourceEntry) -> None:
        """Add or replace an entry. Its signal and its filters are uploaded, unless they are those of the one before."""
        before, source, buffer = self._entries.get(name), entry.source, _buffer_of(entry.source)
        others = sum(other.injections for key, other in self._entries.items() if key != name)
        if others + entry.injections > MAX_INJECTIONS:
            raise _no_room(name)
        old = (before.table, before.filters) if before else (0, 0)
        table, filters = old
        if not before or _buffer_of(before.source) is not buffer:
            table = 0 if buffer is None else self._memory.add_table(buffer)
        try:
            if not before or before.source.filters is not source.filters:
                filters = self._memory.add_table(np.concatenate(source.filters)) if source.filters else 0
        except BaseException:
            self._retired += {table} - {*old}
            raise
        self._retired += {*old} - {table, filters}
        self._entries[name] = entry._replace(table=table, filters=filters)

    def _end_releases(self, step: int) -> None:
        for name, source in self.by_name.items():
            if source.stop is not None and source.stop <= step:
                self.remove(name)

    def _find(self, name: str, verb: str) -> Source:
        if name not in self._entries:
            raise Unknown(f"name: there is no source {name!r} to {verb}")
        return self._entries[name].source


def _fit(entries: Collection[SourceEntry]) -> bool:
    """Return whether the kernel's table can hold these sources, even while all of them move."""
    emitters = sum(entry.source.trajectory.point.rows for entry in entries) * MAX_WAYPOINTS
    return emitters <= MAX_EMITTERS and sum(entry.injections_in_motion for entry in entries) <= _RESERVED_INJECTIONS


def _no_room(name: str) -> TooLarge:
    return TooLarge(
        f"name: the kernel's table of sources has no room for {name!r}, since each directional source drives many "
        "cells; remove a source, or make some `omni`"
    )


def _buffer_of(source: Source) -> Float32Array | None:
    return source.signal.buffer if isinstance(source.signal, SampledSignal) else None
