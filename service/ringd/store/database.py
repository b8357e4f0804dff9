"""The store's SQLite file. Only the event loop uses it: a commit is a write to the page cache."""

import sqlite3
from collections.abc import Hashable
from contextlib import suppress
from typing import Any

from ringd import __version__, limits
from ringd.errors import StartupError, StorageFull

from .disk import Corrupt, Disk, no_room, storing

FORMAT = 1  # of the whole directory. Raise it for any change that an earlier release would misread.

Statement = tuple[str, tuple[Any, ...]]

_SCHEMA = f"""
BEGIN;
CREATE TABLE meshes (id TEXT PRIMARY KEY);
CREATE TABLE simulations (
    id TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    backend TEXT NOT NULL,
    spec TEXT NOT NULL,
    info TEXT NOT NULL
);
CREATE TABLE checkpoints (simulation TEXT PRIMARY KEY, command_id INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE journal (
    simulation TEXT NOT NULL,
    command_id INTEGER NOT NULL,
    step INTEGER,
    key TEXT,
    command TEXT NOT NULL,
    PRIMARY KEY (simulation, command_id)
) WITHOUT ROWID;
CREATE TABLE keys (
    scope TEXT NOT NULL,
    name TEXT NOT NULL,
    digest BLOB NOT NULL,
    time REAL NOT NULL,
    answer TEXT NOT NULL,
    ending TEXT,
    PRIMARY KEY (scope, name)
);
CREATE INDEX keys_by_time ON keys (time);
PRAGMA user_version = {FORMAT};
COMMIT;
"""
_PAGE = 4096
_LOG_BYTES = 4 << 20  # at which the write-ahead log is folded into the file
_SPARE_BYTES = 256 << 10


class Database:
    def __init__(self, disk: Disk) -> None:
        """Raises `StartupError`."""
        self._disk = disk
        self._path, self._log, self._spare = (disk.root / name for name in ("ringd.db", "ringd.db-wal", "spare"))
        self._deferred: dict[Hashable, Statement] = {}
        self._has_spare = False
        try:
            self._connection = sqlite3.connect(self._path, isolation_level=None)
            self._set_up()
            for table in ("simulations", "meshes"):  # without these nothing can be restored, or safely swept
                self._connection.execute(f"SELECT * FROM {table}").fetchall()
        except sqlite3.Error as error:
            advice = "make room" if error.sqlite_errorcode == sqlite3.SQLITE_FULL else "restore it from a backup"
            raise StartupError(f"cannot open {self._path}: {error}; {advice}, or choose another --data-dir") from None

    def query(self, sql: str, *values: Any) -> list[Any]:
        """Raises `Corrupt`."""
        try:
            return self._connection.execute(sql, values).fetchall()
        except sqlite3.DatabaseError as error:
            raise Corrupt(self._path, error) from None

    def commit(self, what: str, *statements: Statement, relief: bool = False) -> None:
        """Make these and all that were deferred last, or none. Raises `StorageFull`.

        A `relief` stops a simulation or frees room. It is held to no limit, and a spare file makes way for it.
        """
        if not relief:
            self._disk.require_allowance(0, what)
            self._keep_spare(what)
        try:
            self._commit(statements)
        except sqlite3.DatabaseError:
            self._make_way(spend_spare=relief)
            try:
                self._commit(statements)
            except sqlite3.DatabaseError as error:
                raise no_room(what, error) from None

    def defer(self, name: Hashable, statement: Statement) -> None:
        """Add to the next commit what a replay could work out again. It replaces any other of that `name`."""
        self._deferred[name] = statement

    def deferred(self, name: Hashable) -> Statement | None:
        return self._deferred.get(name)

    def tidy(self, *statements: Statement) -> None:
        """Commit what can wait if there is no room for it."""
        with suppress(StorageFull):
            self.commit("the journal", *statements, relief=True)
        self._count()

    def close(self) -> None:
        self.tidy()
        self._connection.close()

    def _set_up(self) -> None:
        run = self._connection.execute
        run("PRAGMA locking_mode = EXCLUSIVE")  # first, so that the log needs no shared memory and no locks
        (found,) = run("PRAGMA user_version").fetchone()
        if found > FORMAT:
            self._connection.close()
            raise StartupError(
                f"the store in {self._disk.root} has format version {found}, and ringd {__version__} reads up to "
                f"version {FORMAT}; run the newer ringd that wrote it, or choose another --data-dir"
            )
        if not found and any(self._disk.root.glob("simulations/*/marks")):  # which would all be swept away
            self._connection.close()
            raise StartupError(
                f"{self._path} is missing or empty, but simulations are stored beside it; restore it from a backup, "
                "or delete the directory `simulations`"
            )
        log_bytes = min(_LOG_BYTES, limits.current.disk_bytes // 8)
        if not found:
            run("PRAGMA auto_vacuum = FULL")
        run("PRAGMA journal_mode = WAL")
        run("PRAGMA synchronous = NORMAL")
        run(f"PRAGMA wal_autocheckpoint = {log_bytes // _PAGE}")
        run(f"PRAGMA journal_size_limit = {log_bytes * 9 // 8}")
        if not found:
            self._connection.executescript(_SCHEMA)
            run("PRAGMA wal_checkpoint")  # so that no power cut leaves simulations beside an empty file
        self._has_spare = self._spare.exists() and self._spare.stat().st_size == _SPARE_BYTES
        self._count()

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

    def _make_way(self, *, spend_spare: bool) -> None:
        """Once the log is folded into the file, it is written again from its start, which takes no new room."""
        if spend_spare:
            self._has_spare = False
            with suppress(OSError):
                self._spare.unlink()
        with suppress(sqlite3.DatabaseError):
            self._connection.execute("PRAGMA wal_checkpoint(RESTART)")

    def _count(self) -> None:
        for path in (self._path, self._log, self._spare):
            self._disk.count(path)
