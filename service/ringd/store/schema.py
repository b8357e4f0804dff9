"""The database's tables, and the migrations from each earlier format."""

import json
import sqlite3
import time
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from pathlib import Path

FORMAT = 2  # of the whole directory. Raise it for any change that an earlier release would misread.

_FORMAT_1 = (
    "CREATE TABLE meshes (id TEXT PRIMARY KEY)",
    """CREATE TABLE simulations (
        id TEXT PRIMARY KEY,
        kind TEXT NOT NULL,
        backend TEXT NOT NULL,
        spec TEXT NOT NULL,
        info TEXT NOT NULL
    )""",
    "CREATE TABLE checkpoints (simulation TEXT PRIMARY KEY, command_id INTEGER NOT NULL) WITHOUT ROWID",
    """CREATE TABLE journal (
        simulation TEXT NOT NULL,
        command_id INTEGER NOT NULL,
        step INTEGER,
        key TEXT,
        command TEXT NOT NULL,
        PRIMARY KEY (simulation, command_id)
    ) WITHOUT ROWID""",
    """CREATE TABLE keys (
        scope TEXT NOT NULL,
        name TEXT NOT NULL,
        digest BLOB NOT NULL,
        time REAL NOT NULL,
        answer TEXT NOT NULL,
        ending TEXT,
        PRIMARY KEY (scope, name)
    )""",
    "CREATE INDEX keys_by_time ON keys (time)",
)
_FORMAT_2 = (
    "ALTER TABLE simulations ADD COLUMN request TEXT NOT NULL DEFAULT ''",
    "ALTER TABLE meshes ADD COLUMN name TEXT",
    "ALTER TABLE meshes ADD COLUMN created_at TEXT NOT NULL DEFAULT ''",
    "ALTER TABLE meshes ADD COLUMN checked TEXT",
    "ALTER TABLE meshes ADD COLUMN info TEXT",
    """CREATE TABLE results (
        id TEXT PRIMARY KEY,
        state TEXT NOT NULL,
        mesh TEXT,
        bytes INTEGER NOT NULL,
        ending TEXT NOT NULL
    ) WITHOUT ROWID""",
    """CREATE TABLE sofas (
        id TEXT PRIMARY KEY,
        name TEXT,
        created_at TEXT NOT NULL,
        checked TEXT,
        info TEXT NOT NULL
    )""",
    """CREATE TABLE sofa_uses (
        simulation TEXT NOT NULL,
        sofa TEXT NOT NULL,
        PRIMARY KEY (simulation, sofa)
    ) WITHOUT ROWID""",
)


def timestamp(seconds: float | None = None) -> str:
    """Return a time, by default the present, in the RFC 3339 form that `created_at` has."""
    moment = datetime.fromtimestamp(time.time() if seconds is None else seconds, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def upgrade(connection: sqlite3.Connection, found: int, root: Path) -> None:
    """Bring a database from the format that was `found`, or 0 if it is new, to the current one.

    This is one transaction, so a process that is killed midway leaves the earlier format whole.
    """
    with connection:
        connection.execute("BEGIN")
        for migrate in _MIGRATIONS[found:]:
            migrate(connection, root)
        connection.execute(f"PRAGMA user_version = {FORMAT}")


def _to_format_1(connection: sqlite3.Connection, root: Path) -> None:
    for statement in _FORMAT_1:
        connection.execute(statement)


def _to_format_2(connection: sqlite3.Connection, root: Path) -> None:
    """Add names, times, requests, results and SOFA files.

    A completed response stays a simulation here. It is restored once more, and is then stored like any other.
    """
    for statement in _FORMAT_2:
        connection.execute(statement)
    rows = connection.execute("SELECT id, info FROM simulations ORDER BY rowid").fetchall()
    times = _creation_times(root.glob(f"simulations/{id}/*") for id, _ in rows)
    for (id, info), created_at in zip(rows, times, strict=True):
        dated = json.dumps(json.loads(info) | {"created_at": created_at})
        connection.execute("UPDATE simulations SET info = ?, request = spec WHERE id = ?", (dated, id))
    ids = [id for (id,) in connection.execute("SELECT id FROM meshes ORDER BY rowid")]
    for id, created_at in zip(ids, _creation_times(root.glob(f"meshes/{id}.npz") for id in ids), strict=True):
        connection.execute("UPDATE meshes SET created_at = ? WHERE id = ?", (created_at, id))


def _creation_times(files_of_each: Iterable[Iterable[Path]]) -> list[str]:
    """Estimate when some things were created, given the files of each, oldest thing first.

    Format 1 has no times. A thing is at least as old as its oldest file, and as everything that came after it.
    """
    times, earliest = [], time.time()
    for files in reversed(list(files_of_each)):
        earliest = min([earliest, *(path.lstat().st_mtime for path in files)])
        times.append(timestamp(earliest))
    return times[::-1]


_MIGRATIONS: tuple[Callable[[sqlite3.Connection, Path], None], ...] = _to_format_1, _to_format_2
