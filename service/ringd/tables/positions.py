"""Reads a table of positions. A row has a name, then x, y and z, which are converted to metres.

Under a header, or in JSON, it may also have a type and a direction.
"""

import itertools
import math
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ringd_client.models.meshes import METRES

from .aim_columns import AimColumns, not_types
from .aims import Aim, as_type, json_fields, read_aim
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


class Place(NamedTuple):
    name: str  # empty where none is given
    position: Position
    aim: Aim = Aim()


def read_positions(path: Path, encoding: str | None = None, warn: Warn = warnings.warn) -> list[Named]:
    """Read only the names and the positions of a file's places."""
    return [(name, position) for name, position, _ in read_places(path, encoding, warn)]


def read_places(path: Path, encoding: str | None = None, warn: Warn = warnings.warn) -> list[Place]:
    """Read a file. The SOFA files that it names are relative to its folder. Raises `TableError` and `OSError`."""
    table = read_table(path, encoding)
    if isinstance(table, Json):
        places = _from_json(table.document, path.parent, warn)
    else:
        places = list(_from_sheets(table, path.parent, warn))
    if not places:
        raise TableError("it holds no position; expected rows of a name, then x, y and z")
    if len(places) <= 4 and are_axes([place.name for place in places]):
        raise TableError("it has a list for each of x, y and z; give x, y and z together for each position instead")
    return places


def _from_json(document: Any, folder: Path, warn: Warn) -> list[Place]:
    entries = _entries(document)
    fields = [json_fields(entry) if isinstance(entry, dict) else {} for _, entry in entries]
    for key in "type", "directivity":
        if (texts := [each[key] for each in fields if each.get(key)]) and not any(map(as_type, texts)):
            warn(not_types(f'"{key}"', texts))
            fields = [each | {key: ""} for each in fields]
    places = []
    for (key, entry), given in zip(entries, fields, strict=True):
        name, position = _entry(entry)
        try:
            places.append(Place(key or name, position, read_aim(given, folder)))
        except ValueError as error:
            raise TableError(f"{key or name or list(position)!r:.80}: {error}") from None
    return places


def _entries(document: Any) -> list[tuple[str, Any]]:
    """Return each place's JSON, after the key that it stands under, if any."""
    match list(document.items()) if isinstance(document, dict) else None:
        case [(key, [list() | dict(), *_] as entries)]:  # as in {"receivers": [...]}
            if unit := unit_named_in(key):
                raise TableError(f'the key {key!r:.80} names the unit {unit!r}; give each position a "unit" instead')
            return [("", entry) for entry in entries]
    if isinstance(document, dict) and "position" not in document and not isinstance(document.get("x"), int | float):
        return list(document.items())
    if isinstance(document, list) and all(isinstance(entry, list | dict) for entry in document):
        return [("", entry) for entry in document]
    return [("", document)]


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


def _from_sheets(sheets: list[Sheet], folder: Path, warn: Warn) -> Iterator[Place]:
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
            yield from itertools.starmap(Place, _without_header(rows, notes, warn))
            continue
        for row in rows[: starts[0]]:
            notes.append(row)
            if row.numbers > 2:
                warn(row.says(f"{row.text!r:.80} is above the header, and is not read as a position"))
        for start, end in itertools.pairwise([*starts, len(rows)]):
            yield from _under_header(rows[start], without_totals(rows[start + 1 : end]), notes, folder, warn)


def _under_header(header: Row, body: list[Row], notes: list[Row], folder: Path, warn: Warn) -> Iterator[Place]:
    axes, titles = axes_of(header), [cell.lower() for cell in header.cells]
    columns = [axis.column for axis in axes]
    if body and all(as_unit(body[0][column]) or body[0][column].strip("()[]") == "-" for column in columns):
        axes = [Axis(column, _unit(body[0], body[0][column].strip("()[]-"), unit)) for column, unit in axes]
        body = body[1:]
    units, aims = _unit_column(header, body), AimColumns(header, body, folder, warn)
    for note in [*notes, *(Row(header.place, [cell]) for cell in header.filled if _is_remark(cell, header, body))]:
        check_note(note, units_given=units is not None or all(axis.unit for axis in axes))
    taken = aims.typed | {units}
    others = (column for column in range(min(columns)) if column not in taken and any(row[column] for row in body))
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
        yield Place("" if names is None else row[names], (x, y, z), aims.read(row))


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
        more = "; more columns need a header, such as name,x,y,z,type,facing" if len(cells) > 4 else ""
        raise row.error(f"expected a name, then x, y and z; got {', '.join(cells)!r:.80}{more}")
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
