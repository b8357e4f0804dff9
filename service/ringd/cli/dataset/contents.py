"""Computes a shard's rooms, and turns them into the contents of its files."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic_core import to_json

from ringd.export.npy import npy_header
from ringd.export.wav import wav_bytes
from ringd_client import Client
from ringd_client.datasets import RoomDataset

File = tuple[str, Iterable[bytes]]  # its path within the directory, and its contents in pieces

_ROOMS_PER_REQUEST = {"cuda": 256, "cpu": 32}  # enough to fill the device, and few enough for the progress to move


class Recipe(NamedTuple):
    spec: dict[str, Any]
    total: int  # rooms
    seed: int
    format: str


def shard_path(rooms: range, suffix: str) -> str:
    return f"shard-{rooms.start:09}{suffix}"


def shard_files(recipe: Recipe, rooms: range, client: Client, advance: Callable[[int], None]) -> Iterator[File]:
    """Yield a shard's files, of which its manifest is the last. Read each to its end before taking the next.

    The rooms are computed while the files are read, so a shard need not fit in memory. `advance` is called with the
    number of rooms that each request has added.
    """
    dataset = RoomDataset(recipe.spec, recipe.total, recipe.seed, client=client)
    step = min(dataset._rooms_at_once, _ROOMS_PER_REQUEST[client.devices()[0].backend])
    records, places, warnings = list[dict[str, Any]](), list[dict[str, Any]](), list[str]()

    def compute() -> Iterator[NDArray[np.float32]]:
        for start in range(0, len(rooms), step):
            computed = dataset._compute(rooms[start : start + step])
            warnings.extend(computed.warnings)
            for example, request in zip(computed.examples, computed.requests, strict=True):
                records.append({"t30": example["t30"], "drr": example["drr"].tolist(), "request": request})
                yield example["response"]
            advance(len(computed.examples))

    responses = compute()
    if recipe.format == "wav":
        for index, response in zip(rooms, responses, strict=True):
            path, data = shard_path(rooms, f"/room-{index:09}.wav"), wav_bytes(response, recipe.spec["sample_rate"])
            places.append({"index": index, "file": path, "bytes": len(data)})
            yield path, [data]
    else:
        path, first = shard_path(rooms, ".npy"), next(responses)
        header = npy_header((len(rooms), *first.shape), first.dtype)
        size = len(header) + len(rooms) * first.nbytes
        places += [{"index": index, "file": path, "row": row, "bytes": size} for row, index in enumerate(rooms)]
        yield path, chain([header, first.tobytes()], (response.tobytes() for response in responses))

    if unmeasured := [index for index, record in zip(rooms, records, strict=True) if math.isnan(record["t30"])]:
        warnings.append(
            f"room {unmeasured[0]}: t30: it cannot be measured, so the manifest has null; it needs a `duration` of "
            "three quarters of the T30, sound up to 1,414 Hz, and reverberation within 25 dB of the direct sound"
        )
    if warnings:
        yield shard_path(rooms, ".warnings.txt"), [f"{warning}\n".encode() for warning in warnings]
    lines = (to_json(place | record, inf_nan_mode="null") for place, record in zip(places, records, strict=True))
    yield shard_path(rooms, ".jsonl"), [line + b"\n" for line in lines]
