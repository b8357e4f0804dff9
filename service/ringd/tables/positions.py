"""Reads a table of positions. A row has a name, then x, y and z, which are converted to metres."""

import itertools
import math
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ringd_client.models.meshes import METRES

from .axes import Axis, are_axes, as_unit, axes_of, check_note, check_unknown_header, is_header, unit_named_in
from .cells import as_number
from .files import Json, read_table
from .rows import Row, Sheet, TableError, Warn, with_headers, without_totals

Position = tuple[float, float, float]
Named = tuple[str, Position]  # the name is empty where none is given

_NAME_TITLES = "name", "label", "receiver", "source", "id"  # the likeliest first
_UNIT_TITLE = re.compile(r"((length|position|coordinate)[ _]?)?units?|uom|unités?|einheit|unidad", re.IGNORECASE)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_UNITS = "m, cm, mm, in or ft"


def read_positions(path: Path, encoding: str | None = None, warn: Warn = warnings.warn) -> list[Named]:
    """Read a file's positions with their names. Raises `TableError` and `OSError`."""
    table = read_table(path, encoding)
    positions = list(_from_json(table.document) if isinstance(table, Json) else _from_sheets(table, warn))
    if not positions:
        raise TableError("it holds no position; expected rows of a name, then x, y and z")
    if len(positions) <= 4 and are_axes([name for name, _ in positions]):
        raise TableError("it has a list for each of x, y and z; give x, y and z together for each position instead")
    return positions


def _from_json(document: Any) -> Iterator[Named]:
    match list(document.items()) if isinstance(document, dict) else None:
        case [(key, [list() | dict(), *_] as entries)]:  # as in {"receivers": [...]}
            if unit := unit_named_in(key):
                raise TableError(f'the key {key!r:.80} names the unit {unit!r}; give each position a "unit" instead')
            return map(_entry, entries)
    if isinstance(document, dict) and "position" not in document and not isinstance(document.get("x"), int | float):
        return ((name, _entry(entry)[1]) for name, entry in document.items())
    if isinstance(document, list) and all(isinstance(entry, list | dict) for entry in document):
        return map(_entry, document)
    return iter([_entry(document)])


def _entry(entry: Any) -> Named:
    name, point, given = "", entry, "m"
    if isinstance(entry, dict):
        name, point = str(entry.get("name", "")), entry.get("position", [entry.get(axis) for axis in "xyz"])
        given = next((str(value) for key, value in entry.items() if _UNIT_TITLE.fullmatch(key)), "m")
    if not (unit := as_unit(given)):
        raise TableError(f"the unit {given!r:.80} should be {_UNITS}")
    match point:
        case [int() | float(), int() | float(), int() | float()] if all(
            not isinstance(value, bool) and abs(value) < 1e30 for value in point
        ):
            x, y, z = point if unit == "m" else (_in_metres(value, unit) for value in point)
            return name, (x, y, z)
    raise TableError(f'expected [x, y, z] or {{"name": "seat", "position": [x, y, z]}}; got {entry!r:.80}')


def _from_sheets(sheets: list[Sheet], warn: Warn) -> Iterator[Named]:
    sheets = with_headers(sheets, lambda rows: any(map(is_header, rows)), warn)
    if len(sheets) > 1:
        names = ", ".join(repr(sheet.name) for sheet in sheets)
        raise TableError(f"the sheets {names} all hold positions; save the right sheet as CSV")
    for name, rows in sheets:
        notes = [row for row in rows if row.is_comment or len(row.filled) == 1]
        notes += [Row(f"sheet {name!r}", [name])] if name else []
        rows = [row for row in rows if not row.is_comment]
        starts = [index for index, row in enumerate(rows) if is_header(row)]
        if not starts:
            yield from _without_header(rows, notes, warn)
            continue
        for row in rows[: starts[0]]:
            notes.append(row)
            if row.numbers > 2:
                warn(row.says(f"{row.text!r:.80} is above the header, and is not read as a position"))
        for start, end in itertools.pairwise([*starts, len(rows)]):
            yield from _under_header(rows[start], without_totals(rows[start + 1 : end]), notes, warn)


def _under_header(header: Row, body: list[Row], notes: list[Row], warn: Warn) -> Iterator[Named]:
    axes, titles = axes_of(header), [cell.lower() for cell in header.cells]
    columns = [axis.column for axis in axes]
    if body and all(as_unit(body[0][column]) or body[0][column].strip("()[]") == "-" for column in columns):
        axes = [Axis(column, _unit(body[0], body[0][column].strip("()[]-"), unit)) for column, unit in axes]
        body = body[1:]
    units = _unit_column(header, body)
    for note in [*notes, *(Row(header.place, [cell]) for cell in header.filled if _is_remark(cell, header, body))]:
        check_note(note, units_given=units is not None or all(axis.unit for axis in axes))
    others = (column for column in range(min(columns)) if column != units and any(row[column] for row in body))
    names = next((titles.index(title) for title in _NAME_TITLES if title in titles), next(others, None))
    for row in body:
        if len(row.cells) > len(titles) and as_number(row.cells[-1]) is not None:
            raise row.error("it has more numbers than the header has columns; with decimal commas, separate cells by ;")
        if not any(row[column] for column in columns) or (len(row.filled) == 1 and not row.numbers):
            warn(row.says(f"{row.text!r:.80} has no coordinates, and is taken as a note"))
            continue
        if units is not None and not row[units] and not all(axis.unit for axis in axes):
            raise row.error(f"its unit is empty, and should be {_UNITS}")
        own = "" if units is None else row[units]
        x, y, z = (_coordinate(row, row[column], _unit(row, own, unit) or "m") for column, unit in axes)
        yield "" if names is None else row[names], (x, y, z)


def _is_remark(title: str, header: Row, body: list[Row]) -> bool:
    """Whether a title speaks of the whole table, as "Position (mm)" over the names or "in mm" over nothing does."""
    return not any(as_number(row[header.cells.index(title)]) is not None for row in body)


def _unit_column(header: Row, body: list[Row]) -> int | None:
    for column in range(max((len(row.cells) for row in body), default=0)):
        cells = [row[column] for row in body if row[column]]
        # A column of "M" alone is more likely a seat's row or a microphone.
        if cells and (_UNIT_TITLE.fullmatch(header[column]) or all(as_unit(cell) and cell != "M" for cell in cells)):
            return column
    return None


def _unit(row: Row, cell: str, titled: str | None) -> str | None:
    """Return the unit in a cell, or else that of the column's title. The two must not differ."""
    unit = as_unit(cell) if cell else titled
    if cell and not unit:
        raise row.error(f"the unit {cell!r:.80} should be {_UNITS}")
    if titled and unit != titled:
        raise row.error(f"its unit is {unit}, but the header says {titled}")
    return unit


def _without_header(rows: list[Row], notes: list[Row], warn: Warn) -> list[Named]:
    """Read the last three cells of each row as x, y and z in metres."""
    first = next((index for index, row in enumerate(rows) if row.numbers > 1), len(rows))
    titles, body = rows[:first], [row for row in rows[first:] if len(row.filled) > 1]
    if not body:
        return []
    for row in [*titles, *notes]:
        check_note(row, units_given=False)
        check_unknown_header(row)
    positions = [_named(row) for row in body]
    for row in titles:
        if len(row.filled) > 2:
            warn(
                row.says(f"{row.text!r:.80} does not name x, y and z, so the columns are read in that order, in metres")
            )
    numbers = [as_number(cell) for cell in body[0].filled]
    if len(body) > 1 and not titles and numbers in ([0, 1, 2], [1, 2, 3], [0, 1, 2, 3]):
        warn(body[0].says(f"{body[0].text!r} is read as a position; if it is a header, change it to x, y, z"))
    _check_numbered(body, positions, warn)
    return positions


def _named(row: Row) -> Named:
    cells = row.cells[row.cells.index(row.filled[0]) :]
    if len(cells) not in (3, 4) or as_number(cells[-3]) is None:
        raise row.error(f"expected a name, then x, y and z; got {', '.join(cells)!r:.80}")
    x, y, z = (_coordinate(row, cell, "m") for cell in cells[-3:])
    return "".join(cells[:-3]), (x, y, z)


def _check_numbered(rows: list[Row], positions: list[Named], warn: Warn) -> None:
    """Check that in rows of four numbers the first is a name. It could be x, with an angle or a gain at the end."""
    names = [as_number(name) for name, _ in positions if name]
    numbers = [number for number in names if number is not None]
    if not numbers or len(numbers) < len(names):
        return
    first = next(row for row in rows if row.numbers == 4)
    fix = "add a header such as name,x,y,z or x,y,z,angle"
    whole = all(name.isdecimal() for name, _ in positions if name)
    if not whole or numbers != sorted(set(numbers)):
        raise first.error(f"it has four numbers, and the first column does not count up; {fix}")
    counted = numbers[0] <= 1 and numbers[-1] - numbers[0] == len(rows) - 1 == len(numbers) - 1
    if not counted or len(rows) == 1 or not any(z for _, (_, _, z) in positions):
        warn(first.says(f"it has four numbers, and the first is read as a name; if it is x, {fix}"))


def _coordinate(row: Row, cell: str, unit: str) -> float:
    number = as_number(cell)
    if number is None or not math.isfinite(number):
        raise row.error(f"{cell!r:.80} should be a coordinate, such as 1.5")
    if unit == "mm" and _GROUPED.fullmatch(cell):
        raise row.error(f"{cell!r} mm could be thousands or a fraction; write it without grouping the digits")
    return _in_metres(number, unit)


def _in_metres(length: float, unit: str) -> float:
    return round(length * METRES[unit], 12)
