"""The host's copy of an actor's sources. The kernel loads its own copy from the mailbox.

A `SourceSet` is not thread-safe. Change it only after the kernel has acknowledged the previous update. A method that
raises has changed nothing.
"""

from collections.abc import Mapping
from dataclasses import replace

from ringd_kernels.errors import BadInput, TooLarge, Unknown
from ringd_kernels.mailbox.protocol import Cmd
from ringd_kernels.mailbox.rings import Command
from ringd_kernels.util.arrays import Float32Array

from .io_tables import Source, SourceEntry, emitters_of, write_source_table
from .limits import MAX_SOURCES
from .memory import FdtdMemory
from .sampled_signal import SampledSignal
from .scene import GridPoint, Vector


class SourceSet:
    def __init__(self, memory: FdtdMemory) -> None:
        self._memory = memory
        self._entries: dict[str, SourceEntry] = {}
        self._starting: str | None = None
        self._retired: list[int] = []  # signal tables to free once the kernel has loaded the new source table

    @property
    def by_name(self) -> Mapping[str, Source]:
        """A copy of the sources. Any thread may read this."""
        return {name: entry.source for name, entry in self._entries.copy().items()}

    def start(self, name: str, source: Source, most: int = MAX_SOURCES) -> None:
        """Add or replace a source, which starts at the step when the kernel loads it.

        If it plays a sampled signal, call this on the device's thread. `feed` writes into that signal's buffer.
        """
        if name not in self._entries and len(self._entries) >= most:
            raise TooLarge(f"name: {name!r} would be one more than the {most} sources allowed")
        self.place(name, source)
        self._entries[name] = self._entries.pop(name)  # move it to the end, so that its emitter is the last
        self._starting = name

    def place(self, name: str, source: Source) -> None:
        """Add or replace a source whose `start` is known."""
        before, buffer = self._entries.get(name), _buffer_of(source)
        table = before.table if before else 0
        if not before or _buffer_of(before.source) is not buffer:
            retired, table = table, 0 if buffer is None else self._memory.add_table(buffer)
            self._retired.append(retired)
        self._entries[name] = SourceEntry(source, emitters_of(source, self._memory.plan.boundaries), table)

    def remove(self, name: str) -> None:
        self._find(name, "remove")
        self._retired.append(self._entries.pop(name).table)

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
        longer, settled = signal.extended(values, played), signal.settled(played)
        if longer.buffer is signal.buffer:
            changed = longer.between(settled, longer.steps)
            self._memory.write_table(self._entries[name].table, settled - longer.first, changed)
        self.place(name, replace(source, signal=longer))

    def follow_walls(self, points: Mapping[Vector, GridPoint]) -> None:
        """Recompute the sources' gains for new walls, and move them to these grid points."""
        for name, source in self.by_name.items():
            self.place(name, replace(source, trajectory=source.trajectory.with_points(points)))

    def stage(self) -> Command:
        """Write the source table to the mailbox, and return the command that makes the kernel load it."""
        emitters = write_source_table(self._memory.mailbox["source_table"], self._entries.values())
        return Command(Cmd.UPDATE_TABLES) if self._starting is None else Command(Cmd.SET_SOURCE, value=emitters - 1)

    def acknowledged(self, step: int) -> None:
        if self._starting is not None:
            entry = self._entries[self._starting]
            self._entries[self._starting] = entry._replace(source=replace(entry.source, start=step))
        for table in filter(None, self._retired):
            self._memory.drop_table(table)
        self._starting, self._retired = None, []

    def _find(self, name: str, verb: str) -> Source:
        if name not in self._entries:
            raise Unknown(f"name: there is no source {name!r} to {verb}")
        return self._entries[name].source


def _buffer_of(source: Source) -> Float32Array | None:
    return source.signal.buffer if isinstance(source.signal, SampledSignal) else None
