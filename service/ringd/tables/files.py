"""Reads a table's file as a JSON document or as sheets of rows."""

import csv
import io
import json
import re
from pathlib import Path
from typing import Any, NamedTuple

from ringd.text import decode
from ringd_kernels.errors import in_bytes

from .rows import Row, Sheet, TableError, by_name, rows_of

__all__ = ["MAX_BYTES", "Json", "TableError", "read_table"]

MAX_BYTES = 4 << 20
_DELIMITERS = "\t;|,"  # the comma comes last, since it also occurs in numbers
_WORKBOOKS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_SPACED_CELL = re.compile(r'"[^"]*"|\S+(?:\s+[(\[][^()\[\]]*[)\]])?')  # a unit in brackets stays with its title


class Json(NamedTuple):
    document: Any


def read_table(path: Path, encoding: str | None) -> Json | list[Sheet]:
    """Read a file. `encoding` is for text that is neither UTF-8 nor UTF-16."""
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise TableError(f"it is over {in_bytes(MAX_BYTES)}, the limit for a table")
    if data.startswith(_WORKBOOKS):
        from .workbooks import read_sheets  # openpyxl is slow to import

        return read_sheets(data)
    text = decode(data, legacy=encoding)
    if "\0" in text:
        raise TableError("it is not text; save it as CSV in UTF-8")
    suffix = path.suffix.lower()
    if suffix == ".json" or (suffix != ".csv" and text.lstrip().startswith(("{", "["))):
        return Json(_parse_json(text))
    return [Sheet("", _parse_rows(text))]


def _parse_json(text: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=by_name)
    except TableError:
        raise
    except (ValueError, RecursionError) as error:
        raise TableError(f"this is not JSON: {error}") from None


def _parse_rows(text: str) -> list[Row]:
    """Split text into its non-empty rows, at whichever delimiter gives the most numbers.

    Names hold spaces too, so spaces separate cells only if nothing else gives a row of three numbers.
    """

    def score(rows: list[Row]) -> tuple[int, int]:
        numbers = sum(row.numbers for row in rows)
        return sum(len(row.filled) > 1 for row in rows) + numbers, numbers

    def has_numbers(rows: list[Row]) -> bool:
        return any(row.numbers > 2 and not row.is_comment for row in rows)

    rows = max((_split(text, delimiter) for delimiter in _DELIMITERS), key=score)
    if has_numbers(rows):
        return rows
    spaced = _split_at_spaces(text)
    numeric = [row for row in spaced if row.numbers > 2 and not any(cell[-1:] in ",;|" for cell in row.cells)]
    return (
        spaced
        if has_numbers(numeric) and len(numeric) >= sum(0 < row.numbers < len(row.cells) for row in rows)
        else rows
    )


def _split(text: str, delimiter: str) -> list[Row]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    try:
        rows = rows_of((f"line {reader.line_num}", record) for record in reader)
    except csv.Error as error:
        raise TableError(f"line {reader.line_num}: {error}") from None
    return [row for row in rows if not row[0].startswith("sep=")]


def _split_at_spaces(text: str) -> list[Row]:
    def cells(line: str) -> list[str]:
        return [line] if line.startswith("# ") else [cell.strip('"') for cell in _SPACED_CELL.findall(line)]

    return rows_of((f"line {number}", cells(line)) for number, line in enumerate(io.StringIO(text, newline=None), 1))
