"""Reads a table of positions. A row has a name, then x, y and z, which are converted to metres."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ringd_client.models.meshes import METRES

from .cells import as_number
from .files import Row, TableError, below, is_json, parse_json, parse_rows, read_text

Position = tuple[float, float, float]
Named = tuple[str, Position]  # the name is empty where none is given

_SPELLINGS = {  # "in" comes last, for "x in mm"
    "mm": r"mm|millim[eè]t\w+",
    "cm": r"cm|[cz]entim[eè]t\w+",
    "m": r"m|m[eè]t(er|re)s?",
    "ft": r"ft|feet|foot",
    "in": r"in|inch(es)?",
}
_AXIS_TITLE = re.compile(r"(?:(?:pos(?:ition)?|coord(?:inate)?)[\s_.]*)?([xyz])(?:[\s_/(\[-]+(.*))?")
_NAME_TITLES = "name", "label", "receiver", "source", "id"  # the likeliest first
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


def read_positions(path: Path) -> list[Named]:
    """Read a file's positions with their names. Raises `TableError` and `OSError`."""
    text = read_text(path)
    positions = list(_from_json(parse_json(text)) if is_json(path, text) else _from_rows(parse_rows(text)))
    if not positions:
        raise TableError("it holds no position; expected rows of a name, then x, y and z")
    return positions


def _from_json(document: Any) -> Iterator[Named]:
    match list(document.values()) if isinstance(document, dict) else None:
        case [[list() | dict(), *_] as entries]:  # as in {"receivers": [...]}
            return map(_entry, entries)
    if isinstance(document, dict) and "position" not in document and not isinstance(document.get("x"), int | float):
        return ((name, _entry(entry)[1]) for name, entry in document.items())
    if isinstance(document, list) and all(isinstance(entry, list | dict) for entry in document):
        return map(_entry, document)
    return iter([_entry(document)])


def _entry(entry: Any) -> Named:
    name, point = "", entry
    if isinstance(entry, dict):
        name, point = str(entry.get("name", "")), entry.get("position", [entry.get(axis) for axis in "xyz"])
    match point:
        case [int() | float(), int() | float(), int() | float()] if all(
            not isinstance(value, bool) and abs(value) < 1e30 for value in point
        ):
            return name, (point[0], point[1], point[2])
    raise TableError(f'expected [x, y, z] or {{"name": "seat", "position": [x, y, z]}}; got {entry!r:.80}')


def _from_rows(rows: list[Row]) -> Iterator[Named]:
    header = next((row for row in rows if len(_axes(row)) == 3), None)
    if not header:
        numbered = [row.line for row in rows if sum(as_number(cell) is not None for cell in row.cells) > 1]
        yield from (_without_header(row) for row in rows if numbered and row.line >= numbered[0] and row.filled[1:])
        return
    axes, titles = _axes(header), [cell.lower() for cell in header.cells]
    body = below(header, rows)
    columns = [column for column, _ in axes.values()]
    if body and all(_only_a_unit(body[0][column]) for column in columns):
        units = body.pop(0)
        axes = {axis: (at, _unit(units[at]) or unit) for axis, (at, unit) in axes.items()}
    others = (column for column in range(min(columns)) if any(row[column] for row in body))
    names = next((titles.index(title) for title in _NAME_TITLES if title in titles), next(others, None))
    for row in body:
        if len(row.cells) > len(titles) and as_number(row.cells[-1]) is not None:
            raise row.error("it has more numbers than the header has columns; with decimal commas, separate cells by ;")
        if any(row[column] for column in columns) and row.filled[1:]:
            x, y, z = (_coordinate(row, row[axes[axis][0]], axes[axis][1]) for axis in "xyz")
            yield "" if names is None else row[names], (x, y, z)


def _axes(row: Row) -> dict[str, tuple[int, str]]:
    """Return each axis's column and unit, from the first title in the row that names the axis."""
    matches = [(column, _AXIS_TITLE.fullmatch(cell.lower())) for column, cell in enumerate(row.cells)]
    return {match[1]: (column, _unit(match[2] or "") or "m") for column, match in reversed(matches) if match}


def _unit(text: str) -> str | None:
    words = re.findall(r"[^\W_]+", text.lower())
    return next((unit for unit, spelling in _SPELLINGS.items() for word in words if re.fullmatch(spelling, word)), None)


def _only_a_unit(cell: str) -> bool:
    word = cell.strip("()[]")
    return word == "-" or (word.isalpha() and _unit(word) is not None)


def _without_header(row: Row) -> Named:
    cells = row.cells[row.cells.index(row.filled[0]) :]
    if len(cells) not in (3, 4) or as_number(cells[-3]) is None:
        raise row.error(f"expected a name, then x, y and z; got {', '.join(cells)!r:.80}")
    x, y, z = (_coordinate(row, cell, "m") for cell in cells[-3:])
    return "".join(cells[:-3]), (x, y, z)


def _coordinate(row: Row, cell: str, unit: str) -> float:
    number = as_number(cell)
    if number is None or not math.isfinite(number):
        raise row.error(f"{cell!r:.80} should be a coordinate, such as 1.5")
    if unit == "mm" and _GROUPED.fullmatch(cell):
        raise row.error(f"{cell!r} mm could be thousands or a fraction; write it without grouping the digits")
    return round(number * METRES[unit], 12)
