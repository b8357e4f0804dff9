"""Reads a table's file as a JSON document or as rows of cells."""

import csv
import io
import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from ringd.text import decode
from ringd_kernels.errors import in_bytes

from .cells import as_number

T = TypeVar("T")

MAX_BYTES = 4 << 20
_DELIMITERS = "\t;|,"  # the comma comes last, since it also occurs in numbers
_TOTALS = "total", "totals", "sum"
_WORKBOOKS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


class TableError(ValueError):
    """A table cannot be read. The message names the place in the file, and what was expected there."""


@dataclass(frozen=True)
class Row:
    line: int
    cells: list[str]  # stripped, and without the empty ones at the end

    def __getitem__(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    def error(self, message: str) -> TableError:
        return TableError(f"line {self.line}: {message}")


def read_text(path: Path) -> str:
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if data.startswith(_WORKBOOKS):
        raise TableError("this is a workbook; save the sheet as CSV")
    if len(data) > MAX_BYTES:
        raise TableError(f"it is over {in_bytes(MAX_BYTES)}, the limit for a table")
    text = decode(data)  # in the same way as a mesh, whose names the table must match
    if "\0" in text:
        raise TableError("it is not text; save it as CSV in UTF-8")
    return text


def is_json(path: Path, text: str) -> bool:
    return path.suffix.lower() == ".json" or (path.suffix.lower() != ".csv" and text.lstrip().startswith(("{", "[")))


def parse_json(text: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=by_name)
    except TableError:
        raise
    except (ValueError, RecursionError) as error:
        raise TableError(f"this is not JSON: {error}") from None


def parse_rows(text: str) -> list[Row]:
    """Split CSV text into its non-empty rows, at whichever delimiter gives the most numbers."""

    def score(rows: list[Row]) -> tuple[int, int]:
        numbers = sum(as_number(cell.removesuffix("%")) is not None for row in rows for cell in row.cells)
        return sum(len(row.filled) > 1 for row in rows) + numbers, numbers

    return max((_split(text, delimiter) for delimiter in _DELIMITERS), key=score)


def below(header: Row, rows: list[Row]) -> list[Row]:
    """Return the data rows below a header, without repeats of the header and without a last row of totals."""
    body = [row for row in rows if row.line > header.line and row.cells != header.cells]
    return body[:-1] if body and body[-1].filled[0].lower().rstrip(":") in _TOTALS else body


def by_name(pairs: Iterable[tuple[str, T]]) -> dict[str, T]:
    """Collect pairs into a dictionary, and reject a name that has two different values."""
    named: dict[str, T] = {}
    for name, value in pairs:
        if name in named and named[name] != value:
            raise TableError(f"{name!r:.80} is given twice, with different values")
        named[name] = value
    return named


def _split(text: str, delimiter: str) -> list[Row]:
    reader, rows = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True), []
    try:
        for record in reader:
            cells = [cell.strip() for cell in record]
            while cells and not cells[-1]:
                cells.pop()
            if cells and not cells[0].startswith(("# ", "sep=")):
                rows.append(Row(reader.line_num, cells))
    except csv.Error as error:
        raise TableError(f"line {reader.line_num}: {error}") from None
    return rows
