"""A dataset's directory. A shard's own manifest is written last, and lists the files that complete it."""

import fcntl
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from ringd.errors import StartupError
from ringd.export.wav import MAX_CHANNELS
from ringd_client.datasets._spec import DatasetSpec

from .contents import File, Recipe, shard_path

_SETTINGS, _MANIFEST = "dataset.json", "manifest.jsonl"
_RESULTS = _MANIFEST, "shard-*.jsonl", "shard-*.npy", "shard-*.warnings.txt", "shard-*/room-*.wav"


class Shards:
    """Holds the directory's lock until it is closed. Threads may write different shards at once."""

    def __init__(self, directory: Path, recipe: Recipe, size: int) -> None:
        if recipe.format == "wav" and DatasetSpec.read(recipe.spec).channels > MAX_CHANNELS:
            raise StartupError(f"--format: a WAV file holds at most {MAX_CHANNELS} channels")
        directory.mkdir(parents=True, exist_ok=True)
        self._directory, self._lock = directory, os.open(directory, os.O_RDONLY)
        self._shards = [range(start, min(start + size, recipe.total)) for start in range(0, recipe.total, size)]
        self._settings = {"spec": recipe.spec, "seed": recipe.seed, "format": recipe.format, "shard_size": size}
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise StartupError(f"--out: another `ringd dataset` is writing to {directory}") from None
        if (directory / _SETTINGS).exists() and self._stored_settings().keys() != self._settings.keys():
            raise StartupError(
                f"--out: {directory} has a {_SETTINGS} that ringd did not write; choose another directory"
            )
        if result := next((path for pattern in _RESULTS for path in directory.glob(pattern)), None):
            self._require_same_settings(result)
        else:
            self._put(_SETTINGS, [json.dumps(self._settings, indent=1).encode()])

    def missing(self) -> list[range]:
        return [rooms for rooms in self._shards if not self._has(rooms)]

    def write(self, files: Iterable[File]) -> None:
        for path, pieces in files:
            self._put(path, pieces)

    def warnings(self, rooms: range) -> list[str]:
        path = self._directory / shard_path(rooms, ".warnings.txt")
        return path.read_text("utf-8").splitlines() if path.exists() else []

    def write_manifest(self) -> Path:
        self._put(_MANIFEST, (line for rooms in self._shards for line in self._lines(rooms)))
        return self._directory / _MANIFEST

    def close(self) -> None:
        os.close(self._lock)

    def _stored_settings(self) -> dict[str, Any]:
        try:
            return dict(json.loads((self._directory / _SETTINGS).read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):
            return {}

    def _require_same_settings(self, result: Path) -> None:
        """Reject a directory that has the files of another run, of which `result` is one."""
        if not (stored := self._stored_settings()):
            raise StartupError(f"--out: {result} exists, with no {_SETTINGS} to describe it; choose another directory")
        if changed := [name for name, value in self._settings.items() if stored.get(name) != value]:
            raise StartupError(
                f"--out: {self._directory} holds a dataset with another {' and '.join(changed).replace('_', ' ')}; "
                f"choose another directory, or use the settings in its {_SETTINGS}"
            )

    def _has(self, rooms: range) -> bool:
        with suppress(OSError, ValueError, KeyError, TypeError):
            records = [from_json(line) for line in self._lines(rooms)]
            sizes = {record["file"]: record["bytes"] for record in records}
            is_whole = all((self._directory / path).stat().st_size == size for path, size in sizes.items())
            return is_whole and [record["index"] for record in records] == list(rooms)
        return False

    def _lines(self, rooms: range) -> list[bytes]:
        """Read a shard's manifest. It has more rooms if an earlier run had a higher count."""
        with (self._directory / shard_path(rooms, ".jsonl")).open("rb") as file:
            return list(islice(file, len(rooms)))

    def _put(self, name: str, pieces: Iterable[bytes]) -> None:
        """Write a file, so that it has its name only once it is whole."""
        path, draft = self._directory / name, self._directory / f"{name}.part"
        path.parent.mkdir(exist_ok=True)
        with draft.open("wb") as file:
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
