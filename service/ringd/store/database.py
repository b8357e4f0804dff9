"""The store's SQLite file. Only the event loop uses it, since a commit is just a write to the page cache."""

import asyncio
import sqlite3
from collections.abc import Hashable
from contextlib import suppress
from typing import Any

from ringd import __version__
from ringd.errors import StartupError, StorageFull

from .disk import Corrupt, Disk, no_space, storing, sync
from .schema import FORMAT, upgrade

Statement = tuple[str, tuple[Any, ...]]

_PAGE = 4096
_LOG_BYTES = 4 << 20  # at which the write-ahead log is folded into the file
_SPARE_BYTES = 256 << 10
# Files, by directory.
_NEEDS_THE_DATABASE = {"simulations": "*/marks", "results": "*.npz", "meshes": "*.npz", "sofas": "*.npz"}


class Database:
    def __init__(self, disk: Disk) -> None:
        """Open the database, and create or migrate it if necessary. Raises `StartupError`."""
        self._disk = disk
        self._path, self._log, self._spare = (disk.root / name for name in ("ringd.db", "ringd.db-wal", "spare"))
        self._deferred: dict[Hashable, Statement] = {}
        self._has_spare = False
        try:
            self._connection = sqlite3.connect(self._path, isolation_level=None)
            self._set_up()
        except sqlite3.Error as error:
            advice = "make room" if error.sqlite_errorcode == sqlite3.SQLITE_FULL else "restore it from a backup"
            raise StartupError(f"cannot open {self._path}: {error}; {advice}, or choose another --data-dir") from None

    def query(self, sql: str, *values: Any) -> list[Any]:
        """Return the rows of a query. Raises `Corrupt`."""
        try:
            return self._connection.execute(sql, values).fetchall()
        except sqlite3.DatabaseError as error:
            raise Corrupt(self._path, error) from None

    def commit(self, what: str, *statements: Statement, urgent: bool = False) -> None:
        """Commit these statements and all deferred ones in one transaction. Raises `StorageFull`.

        An `urgent` commit stops a simulation or frees space. It ignores the disk limits, and if the disk is full,
        a spare file is deleted to make room for it.
        """
        if not urgent:
            self._disk.require_allowance(0, what)
            self._keep_spare(what)
        try:
            self._commit(statements)
        except sqlite3.DatabaseError:
            self._free_space(delete_spare=urgent)
            try:
                self._commit(statements)
            except sqlite3.DatabaseError as error:
                raise no_space(what, error) from None

    async def sync(self) -> None:
        """Wait until every commit so far would survive a power cut. Raises `StorageFull`."""
        with storing("the database"):
            await asyncio.to_thread(sync, self._log, self._disk.root)

    def defer(self, name: Hashable, statement: Statement) -> None:
        """Add a statement to the next commit, in place of any deferred one of that `name`.

        A crash may lose it, so it must be something that a replay would work out again.
        """
        self._deferred[name] = statement

    def deferred(self, name: Hashable) -> Statement | None:
        return self._deferred.get(name)

    def try_commit(self, *statements: Statement) -> bool:
        """Commit housekeeping, unless the disk has no space for it. Return whether it was committed."""
        try:
            self.commit("the journal", *statements, urgent=True)
        except StorageFull:
            return False
        finally:
            self._count()
        return True

    def close(self) -> None:
        self.try_commit()
        self._connection.close()

    def _set_up(self) -> None:
        run = self._connection.execute
        run("PRAGMA locking_mode = EXCLUSIVE")  # first, so that the log needs no shared memory and no locks
        (found,) = run("PRAGMA user_version").fetchone()
        if problem := self._why_unusable(found):
            self._connection.close()
            raise StartupError(problem)
        log_bytes = min(_LOG_BYTES, self._disk.limits.disk_bytes // 8)
        if not found:
            run("PRAGMA auto_vacuum = FULL")
        run("PRAGMA journal_mode = WAL")
        run("PRAGMA synchronous = NORMAL")
        run(f"PRAGMA wal_autocheckpoint = {log_bytes // _PAGE}")
        run(f"PRAGMA journal_size_limit = {log_bytes * 9 // 8}")
        if found < FORMAT:
            upgrade(self._connection, found, self._disk.root)
            run("PRAGMA wal_checkpoint")  # so that no power cut leaves new files beside an old database
        self._has_spare = self._spare.exists() and self._spare.stat().st_size == _SPARE_BYTES
        self._count()

    def _why_unusable(self, found: int) -> str | None:
        root = self._disk.root
        if found > FORMAT:
            return (
                f"the store in {root} has format version {found}, and ringd {__version__} reads up to "
                f"version {FORMAT}; run the newer ringd that wrote it, or choose another --data-dir"
            )
        for directory, files in _NEEDS_THE_DATABASE.items():
            if not found and any((root / directory).glob(files)):  # which an empty database would have deleted
                return (
                    f"{self._path} is missing or empty, but {directory} are stored beside it; restore it from a "
                    f"backup, or delete the directory `{directory}`"
                )
        return None

    def _commit(self, statements: tuple[Statement, ...]) -> None:
        if statements or self._deferred:
            with self._connection as connection:
                connection.execute("BEGIN")
                for statement in (*self._deferred.values(), *statements):
                    connection.execute(*statement)
            self._deferred.clear()

    def _keep_spare(self, what: str) -> None:
        if not self._has_spare:
            with storing(what):
                self._spare.write_bytes(bytes(_SPARE_BYTES))
            self._has_spare = True
            self._count()

    def _free_space(self, *, delete_spare: bool) -> None:
        """Fold the log into the file. The log is then rewritten from its start, which takes no new space."""
        if delete_spare:
            self._has_spare = False
            with suppress(OSError):
                self._spare.unlink()
        with suppress(sqlite3.DatabaseError):
            self._connection.execute("PRAGMA wal_checkpoint(RESTART)")

    def _count(self) -> None:
        for path in (self._path, self._log, self._spare):
            self._disk.count(path)
