"""What is stored of one simulation: its last checkpoint, the commands since, and how far it has come.

A command is committed *before* the kernel gets it, so a full disk rejects it while nothing has changed. Its step is
known only afterwards, and goes to the progress file as a receipt, which needs no space. The next commit copies it to
the database. A command with a step in neither place was never acknowledged, and is not replayed.
"""

import asyncio
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ringd_kernels.fdtd.snapshot import Arrays

from . import npz
from .database import Database
from .disk import Corrupt, Disk, sync
from .npz import Archive
from .progress_file import BLOCK, ProgressFile, Slot

_LONG_COMMAND = 1 << 14  # characters; a shorter one may use the space that is kept free
_FORGIVEN_AFTER = 3600  # seconds between two faults that are taken to be unrelated


class Entry(NamedTuple):
    command_id: int
    step: int
    key: str | None
    command: str  # JSON


class Journal:
    def __init__(self, id: str, directory: Path, disk: Disk, database: Database) -> None:
        """Open the journal of a simulation that exists. Raises `Corrupt`."""
        self.id, self.directory, self.disk = id, directory, disk
        self._database = database
        self._checkpoint, self._rays = directory / "checkpoint.npz", directory / "rays.npz"
        self._progress = progress = ProgressFile(directory / "marks")
        self._found = dict(numbers for slot, numbers in progress.found.items() if slot >= Slot.RECEIPTS)
        command_id, step = progress.found[Slot.POSITION]
        self.last_receipt = max(self._found, default=0)  # the id of the last command that a replay should reach
        self.position = max(command_id, self.last_receipt), max([step, *self._found.values()])
        self.faults, self._fault_time = progress.found.get(Slot.FAULTS, (0, 0))
        self.restores, self.restoring = progress.found.get(Slot.RESTORES, (0, 0))
        self._slot = int(Slot.RECEIPTS)  # for the next receipt
        self._unwritten: list[tuple[int, int]] = []
        self._attachments: dict[str, int] = {}  # the id of the command that each belongs to

    @classmethod
    async def create(cls, id: str, directory: Path, disk: Disk, database: Database) -> "Journal":
        def make() -> None:
            directory.mkdir()
            ProgressFile.create(marks)
            sync(marks, directory, directory.parent)

        marks = directory / "marks"
        with disk.writing(marks, BLOCK, "the simulation"):
            await asyncio.to_thread(make)
        return cls(id, directory, disk, database)

    def close(self) -> None:
        self._progress.close()

    # As the simulation goes.

    def append(self, command_id: int, command: str, key: str | None, *, pending: int, urgent: bool) -> None:
        """Commit a command, which will be posted behind so many `pending` ones. Raises `StorageFull`."""
        if len(command) > _LONG_COMMAND:
            self.disk.require(2 * len(command), "the command")  # in the log, and then in the file
        if Slot.RECEIPTS + pending >= self._progress.slots:
            with self.disk.writing(self._progress.path, self._progress.size + BLOCK, "the command"):
                self._progress.grow()
        row = self.id, command_id, key, command
        statement = "INSERT OR REPLACE INTO journal VALUES (?, ?, NULL, ?, ?)", row
        self._database.commit("the command", statement, urgent=urgent)
        self._slot = Slot.RECEIPTS  # every receipt so far went with that commit
        self._unwritten.clear()

    def acknowledge(self, command_id: int, step: int) -> None:
        """Note the step at which a command took effect. The next `reach` writes it."""
        self._unwritten.append((command_id, step))
        self._defer_step(command_id, step)

    def reach(self, command_id: int, step: int) -> None:
        """Write the position and the receipts. Call this before any client is shown them.

        Raises `OSError` on a full disk whose file system copies on write.
        """
        while self._unwritten:
            self._progress.write(self._slot, *self._unwritten[0])
            self._slot += 1
            del self._unwritten[0]
        position = max(command_id, self.position[0]), max(step, self.position[1])
        if step > self.position[1]:
            self._progress.write(Slot.POSITION, *position)
        elif position != self.position:  # only a ping's id could be lost, so its reply need not wait for the write
            asyncio.get_running_loop().call_soon(self._write_position)
        self.position = position

    def _write_position(self) -> None:
        with suppress(OSError, ValueError):  # it may have just been deleted
            self._progress.write(Slot.POSITION, *self.position)

    async def attach(self, arrays: Arrays, what: str) -> str:
        """Store arrays that a command refers to, and return their file's name. Then `adopt` or `detach` it."""
        name = f"{uuid.uuid4().hex}.npz"
        await npz.write(self.disk, self.directory / name, Archive({}, arrays), what)
        return name

    def adopt(self, name: str, command_id: int) -> None:
        self._attachments[name] = command_id

    async def detach(self, name: str) -> None:
        self._attachments.pop(name, None)
        await self.disk.remove(self.directory / name)

    async def checkpoint(self, checkpoint: Archive, command_id: int) -> None:
        """Replace the checkpoint with one from after that command, and drop what led to it. Raises `StorageFull`."""
        self._database.commit("a checkpoint")  # for the replies that no replay will bring again
        await npz.write(self.disk, self._checkpoint, checkpoint, "a checkpoint")
        self._database.commit(
            "a checkpoint",
            ("INSERT OR REPLACE INTO checkpoints VALUES (?, ?)", (self.id, command_id)),
            ("DELETE FROM journal WHERE simulation = ? AND command_id <= ?", (self.id, command_id)),
            urgent=True,
        )
        for name in [name for name, owner in self._attachments.items() if owner <= command_id]:
            await self.detach(name)

    async def write_rays(self, checkpoint: Archive) -> None:
        """Replace the checkpoint of a response's rays. Raises `StorageFull`."""
        await npz.write(self.disk, self._rays, checkpoint, "a checkpoint")

    async def read_rays(self) -> Archive | None:
        """Return the checkpoint of a response's rays, if there is one. Raises `Corrupt`."""
        return await asyncio.to_thread(npz.read, self._rays) if self._rays.exists() else None

    def blame(self) -> None:
        """Count a crash of the server against the simulation. This is thread-safe."""
        now = int(time.time())
        self.faults, self._fault_time = 1 + self.faults * (now - self._fault_time < _FORGIVEN_AFTER), now
        with suppress(OSError, ValueError):  # it may have just been deleted
            self._progress.write(Slot.FAULTS, self.faults, now)

    # After a restart.

    def forgive(self) -> None:
        """Clear the counts of crashes."""
        self.faults = self.restores = self.restoring = 0
        self.count_restores(0)
        with suppress(OSError):
            self._progress.write(Slot.FAULTS, 0)

    def count_restores(self, restores: int, *, under_way: bool = False) -> None:
        with suppress(OSError, ValueError):  # it may have just been deleted
            self._progress.write(Slot.RESTORES, restores, under_way)

    async def read_checkpoint(self) -> Archive | None:
        """Return the last checkpoint, if there is one. Raises `Corrupt`."""
        dropped = self._database.query("SELECT command_id FROM checkpoints WHERE simulation = ?", self.id)
        if not dropped and not self._checkpoint.exists():
            return None
        checkpoint = await asyncio.to_thread(npz.read, self._checkpoint)
        if dropped and checkpoint.metadata["actor"]["commands"] < dropped[0][0]:
            raise Corrupt(self._checkpoint, "it is older than the journal")
        return checkpoint

    def entries(self, after: int) -> list[Entry]:
        """Return the acknowledged commands whose ids follow `after`."""
        sql = "SELECT command_id, step, key, command FROM journal WHERE simulation = ? AND command_id > ? ORDER BY 1"
        entries = []
        for command_id, step, key, command in self._database.query(sql, self.id, after):
            if step is None and command_id in self._found:
                step = self._found[command_id]
                self._defer_step(command_id, step)
            if step is not None:
                entries.append(Entry(command_id, step, key, command))
        return entries

    async def read_attachment(self, name: str, command_id: int) -> Arrays:
        self.adopt(name, command_id)
        return (await asyncio.to_thread(npz.read, self.directory / name)).arrays

    async def sweep(self, *others: Path) -> None:
        """Remove any file that the replay had no use for."""
        attachments = (self.directory / name for name in self._attachments)
        await self.disk.keep_only(
            self.directory, {self._progress.path, self._checkpoint, self._rays, *attachments, *others}
        )

    def _defer_step(self, command_id: int, step: int) -> None:
        sql = "UPDATE journal SET step = ? WHERE simulation = ? AND command_id = ?"
        self._database.defer((self.id, command_id), (sql, (step, self.id, command_id)))
