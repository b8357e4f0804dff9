"""Reads a list of objects to put in a room."""

import warnings
from pathlib import Path
from typing import Any

from .files import Json, read_table
from .materials import expand_wall
from .rows import TableError, Warn

_EXAMPLE = '[{"name": "trap", "box": [[0, 0, 0], [0.5, 0.5, 2.8]], "wall": "mineral_wool"}]'


def read_objects(path: Path, encoding: str | None = None, warn: Warn = warnings.warn) -> list[dict[str, Any]]:
    """Read a file as the API's `objects` field, in which walls may have their short forms.

    Raises `TableError` and `OSError`.
    """
    table = read_table(path, encoding)
    found = table.document if isinstance(table, Json) else None
    if isinstance(found, dict):  # a request's field with its name, or a single object
        found = found["objects"] if found.keys() == {"objects"} else [found] if "name" in found else None
    if not isinstance(found, list) or not all(isinstance(each, dict) for each in found):
        raise TableError(f"expected a JSON list of objects, such as {_EXAMPLE}")
    if not found:
        warn("it lists no objects")
    return [each | {"wall": expand_wall(each["wall"])} if "wall" in each else each for each in found]
