"""A dataset's directory. A shard's own manifest is written last, and lists the files that complete it."""

import fcntl
import io
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic_core import from_json, to_json

from ringd.errors import StartupError
from ringd.export.wav import MAX_CHANNELS, wav_bytes
from ringd_client import Client
from ringd_client.datasets import RoomDataset

Files = dict[str, bytes]  # by their paths within the directory, in the order of writing

_SETTINGS, _MANIFEST = "dataset.json", "manifest.jsonl"


class Recipe(NamedTuple):
    spec: dict[str, Any]
    total: int  # rooms
    seed: int
    format: str


def compute_shard(recipe: Recipe, rooms: range, client: Client) -> Files:
    requests, examples = RoomDataset(recipe.spec, recipe.total, recipe.seed, client=client)._compute(rooms)
    name, rate = _name_of(rooms), recipe.spec["sample_rate"]
    if recipe.format == "wav":
        files = {f"{name}/room-{each['index']:09}.wav": wav_bytes(each["response"], rate) for each in examples}
        places = [{"file": path, "bytes": len(data)} for path, data in files.items()]
    else:
        np.save(array := io.BytesIO(), np.stack([each["response"] for each in examples]))
        files = {f"{name}.npy": array.getvalue()}
        places = [{"file": f"{name}.npy", "row": row, "bytes": array.tell()} for row in range(len(rooms))]
    records = (
        {"index": each["index"], **place, "t30": each["t30"], "drr": each["drr"].tolist(), "request": request}
        for each, place, request in zip(examples, places, requests, strict=True)
    )
    return files | {f"{name}.jsonl": b"".join(to_json(record, inf_nan_mode="null") + b"\n" for record in records)}


class Shards:
    """Holds the directory's lock until it is closed. Threads may write different shards at once."""

    def __init__(self, directory: Path, recipe: Recipe, size: int) -> None:
        if recipe.format == "wav" and len(RoomDataset(recipe.spec, 1).room(0)["receivers"]) > MAX_CHANNELS:
            raise StartupError(f"--format: a WAV file holds at most {MAX_CHANNELS} channels")
        directory.mkdir(parents=True, exist_ok=True)
        self._directory, self._lock = directory, os.open(directory, os.O_RDONLY)
        self._shards = [range(start, min(start + size, recipe.total)) for start in range(0, recipe.total, size)]
        self._settings = {"spec": recipe.spec, "seed": recipe.seed, "format": recipe.format, "shard_size": size}
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise StartupError(f"--out: another `ringd dataset` is writing to {directory}") from None
        if any(directory.glob("shard-*.jsonl")) or (directory / _MANIFEST).exists():
            self._require_same_settings()
        else:
            self._put(_SETTINGS, [json.dumps(self._settings, indent=1).encode()])

    def missing(self) -> list[range]:
        return [rooms for rooms in self._shards if not self._has(rooms)]

    def write(self, rooms: range, files: Files) -> None:
        (self._directory / f"{_name_of(rooms)}.jsonl").unlink(missing_ok=True)
        for path, data in files.items():
            self._put(path, [data])

    def write_manifest(self) -> Path:
        self._put(_MANIFEST, (line for rooms in self._shards for line in self._lines(rooms)))
        return self._directory / _MANIFEST

    def close(self) -> None:
        os.close(self._lock)

    def _require_same_settings(self) -> None:
        try:
            stored = dict(json.loads((self._directory / _SETTINGS).read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):
            stored = {}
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
        with (self._directory / f"{_name_of(rooms)}.jsonl").open("rb") as file:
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


def _name_of(rooms: range) -> str:
    return f"shard-{rooms.start:09}"
