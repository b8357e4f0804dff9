"""Reads a table of materials: each surface's absorption or built-in material, and perhaps its scattering."""

import warnings
from pathlib import Path
from typing import Any

from ringd_client.models.walls import MAX_COEFFICIENT

from .blocks import blocks_of, has_header
from .cells import as_number
from .coefficients import MOST_ABSORPTION, Entry, entries_of
from .files import Json, read_table
from .rows import Sheet, TableError, Warn, with_headers

_NAMED_WALLS = "rigid", "anechoic", "transparent"
_REST = "*"


def read_materials(path: Path, encoding: str | None = None, warn: Warn = warnings.warn) -> dict[str, Any]:
    """Read a file as the API's `materials` field. Raises `TableError` and `OSError`."""
    table = read_table(path, encoding)
    materials = _from_json(table.document) if isinstance(table, Json) else _from_sheets(table, warn)
    if not materials:
        raise TableError("no surface in it has a value; expected a header such as name,125,250 and a row for each")
    return {name: _clamped(name, wall, warn) for name, wall in materials.items()}


def _from_json(document: Any) -> dict[str, Any]:
    if not isinstance(document, dict):
        raise TableError('expected an object such as {"Floor": {"absorption": {"125": 0.1, "250": 0.2}}}')
    return {name: expand_wall(value) for name, value in document.items()}


def expand_wall(value: Any) -> Any:
    """Expand a wall to the API's form. Its short forms are a built-in name, a coefficient and a table of bands."""
    if isinstance(value, str):
        name = "_".join(value.lower().split())
        return name if name in _NAMED_WALLS else {"material": name}
    bare = not isinstance(value, dict) or all(as_number(key) for key in value)
    return {"absorption": value} if bare else value


def _from_sheets(sheets: list[Sheet], warn: Warn) -> dict[str, Any]:
    """Join each surface's absorption and scattering.

    Scattering in a block of its own is a second table, so `*` in either one covers the surfaces named in the other.
    """
    entries: dict[str, dict[str, Entry]] = {"absorption": {}, "scattering": {}}
    apart = set()  # the names in blocks of scattering alone
    for sheet in with_headers(sheets, has_header, warn):
        for block in blocks_of(sheet, warn):
            found = entries_of(block, warn)
            for entry in found:
                if entries[entry.quantity].setdefault(entry.name, entry).value != entry.value:
                    raise entry.row.error(f"{entry.name!r:.80} is given twice, with different values")
            if all(entry.quantity == "scattering" for entry in found):
                apart |= {entry.name for entry in found}
    walls = {name: expand_wall(entry.value) for name, entry in entries["absorption"].items()}
    scattering = entries["scattering"]
    for name in scattering:
        if name in apart and _REST in walls:
            walls.setdefault(name, walls[_REST])
        if name not in walls and not (name == _REST and name in apart and walls):
            raise scattering[name].row.error(f"{name!r:.80} has scattering, but no absorption")
    rest = scattering.get(_REST) if _REST in apart else None
    for name, wall in walls.items():
        if isinstance(wall, dict) and (given := scattering.get(name, rest)):
            walls[name] = wall | {"scattering": given.value}
        elif name in scattering and scattering[name].value:
            warn(scattering[name].row.says(f"{name!r:.80} is {wall}, so its scattering is not used"))
    return walls


def _clamped(name: str, wall: Any, warn: Warn) -> Any:
    """Clamp absorption to the most that the API takes. A laboratory's value may exceed 1, since edges absorb too."""

    def clamp(value: Any) -> Any:
        return MAX_COEFFICIENT if isinstance(value, float) and MAX_COEFFICIENT < value < MOST_ABSORPTION else value

    if not isinstance(wall, dict) or "absorption" not in wall:
        return wall
    given = wall["absorption"]
    clamped = {band: clamp(value) for band, value in given.items()} if isinstance(given, dict) else clamp(given)
    if clamped != given:
        warn(f"the absorption of {name!r:.80} exceeds {MAX_COEFFICIENT}, and is clamped")
    return wall | {"absorption": clamped}
