"""An actor's sources, as the host keeps them. The kernel has a copy, which it takes from the mailbox.

One thread at a time uses a cast, and only once the kernel has adopted what was last staged. A method that raises
has changed nothing.
"""

from collections.abc import Mapping
from dataclasses import replace

from ringd_kernels.errors import BadInput, TooLarge, Unknown
from ringd_kernels.mailbox.protocol import Cmd
from ringd_kernels.mailbox.rings import Command
from ringd_kernels.util.arrays import Float32Array

from .io_tables import Source, Wired, voices_of, write_wiring
from .limits import MAX_SOURCES
from .memory import FdtdMemory
from .sampled_signal import SampledSignal
from .scene import GridPoint, Vector


class SourceSet:
    def __init__(self, body: FdtdMemory) -> None:
        self._body = body
        self._wired: dict[str, Wired] = {}
        self._starting: str | None = None
        self._spent: list[int] = []  # tables that the kernel reads until it adopts the wiring

    @property
    def by_name(self) -> Mapping[str, Source]:
        """Any thread may ask."""
        return {name: wired.source for name, wired in self._wired.copy().items()}

    def start(self, name: str, source: Source, most: int = MAX_SOURCES) -> None:
        """Add or replace a source, from the step at which the kernel hears of it. A tape needs the device's thread."""
        if name not in self._wired and len(self._wired) >= most:
            raise TooLarge(f"name: {name!r} would be one more than the {most} sources allowed")
        self.place(name, source)
        self._wired[name] = self._wired.pop(name)  # to the end, so that its voice is the last
        self._starting = name

    def place(self, name: str, source: Source) -> None:
        """Add or replace a source whose `start` is known."""
        before = self._wired.get(name)
        table = before.table if before else 0
        if not before or before.source.signal is not source.signal:
            spent, table = (
                table,
                self._body.add_table(source.signal.table) if isinstance(source.signal, SampledSignal) else 0,
            )
            self._spent.append(spent)
        self._wired[name] = Wired(source, voices_of(source, self._body.plan.lining), table)

    def remove(self, name: str) -> None:
        self._find(name, "remove")
        self._spent.append(self._wired.pop(name).table)

    def move(self, name: str, point: GridPoint) -> None:
        source = self._find(name, "move")
        self.place(name, replace(source, track=source.track.moved(point, self._body.step, self._body.plan.scene.dt)))

    def feed(self, name: str, values: Float32Array, most_steps: int) -> None:
        source = self._find(name, "feed")
        tape, played = source.signal, self._body.step - source.start
        if not isinstance(tape, SampledSignal):
            raise BadInput(f"name: source {name!r} plays a formula, and only a `samples` source can be fed")
        waiting = max(tape.steps - played, 0) + round(len(values) * tape.ratio)
        if waiting > most_steps:
            raise TooLarge(f"values: source {name!r} would have {waiting} steps to play, and the limit is {most_steps}")
        if played > tape.steps:
            self.place(name, replace(source, signal=SampledSignal.of(values, tape.ratio), start=self._body.step))
        else:
            self.place(name, replace(source, signal=tape.extended(values, played)))

    def follow_walls(self, points: Mapping[Vector, GridPoint]) -> None:
        """Follow a change of the walls, on which the gains and these spots depend."""
        for name, source in self.by_name.items():
            self.place(name, replace(source, track=source.track.respread(points)))

    def stage(self) -> Command:
        """Write the wiring to the mailbox, and return the command that makes the kernel adopt it."""
        voices = write_wiring(self._body.mailbox["wiring"], self._wired.values())
        return Command(Cmd.UPDATE_TABLES) if self._starting is None else Command(Cmd.SET_SOURCE, value=voices - 1)

    def adopted(self, step: int) -> None:
        if self._starting is not None:
            wired = self._wired[self._starting]
            self._wired[self._starting] = wired._replace(source=replace(wired.source, start=step))
        for table in filter(None, self._spent):
            self._body.drop_table(table)
        self._starting, self._spent = None, []

    def _find(self, name: str, verb: str) -> Source:
        if name not in self._wired:
            raise Unknown(f"name: there is no source {name!r} to {verb}")
        return self._wired[name].source
