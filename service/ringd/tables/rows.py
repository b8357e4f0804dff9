"""The rows of a table, and the errors and warnings that name them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from .cells import as_number

T = TypeVar("T")
Warn = Callable[[str], object]

_TOTALS = "total", "totals", "sum"


class TableError(ValueError):
    """A table cannot be read. The message names the place in the file, and what was expected there."""


@dataclass(frozen=True)
class Row:
    place: str  # such as "line 3"
    cells: list[str]  # stripped, and without the empty ones at the end

    def __getitem__(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @property
    def text(self) -> str:
        return ", ".join(self.filled)

    @property
    def is_comment(self) -> bool:
        return self.cells[0].startswith("# ")

    @property
    def numbers(self) -> int:
        """How many of its cells are numbers or percentages."""
        return sum(as_number(cell.removesuffix("%")) is not None for cell in self.cells)

    def says(self, message: str) -> str:
        return f"{self.place}: {message}"

    def error(self, message: str) -> TableError:
        return TableError(self.says(message))


class Sheet(NamedTuple):
    name: str  # empty for a CSV file
    rows: list[Row]


def rows_of(records: Iterable[tuple[str, Iterable[str]]]) -> list[Row]:
    """Make a row of each place and its cells, unless they are all empty."""
    rows = []
    for place, record in records:
        cells = [cell.strip() for cell in record]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            rows.append(Row(place, cells))
    return rows


def without_totals(rows: list[Row]) -> list[Row]:
    return rows[:-1] if rows and rows[-1].filled[0].lower().rstrip(":") in _TOTALS else rows


def with_headers(sheets: list[Sheet], has_header: Callable[[list[Row]], bool], warn: Warn) -> list[Sheet]:
    """Choose the sheets to read: the only one, or else those that have the right header."""
    if len(sheets) < 2:
        return sheets
    chosen = [sheet for sheet in sheets if has_header(sheet.rows)]
    others = ", ".join(repr(sheet.name) for sheet in sheets if sheet not in chosen)
    if not chosen:
        raise TableError(f"none of the sheets {others} has a header that is known; save the right sheet as CSV")
    if others:
        warn(f"these sheets have no header that is known, and are not read: {others}")
    return chosen


def by_name(pairs: Iterable[tuple[str, T]]) -> dict[str, T]:
    """Collect pairs into a dictionary, and reject a name that has two different values."""
    named: dict[str, T] = {}
    for name, value in pairs:
        if name in named and named[name] != value:
            raise TableError(f"{name!r:.80} is given twice, with different values")
        named[name] = value
    return named
