"""Reads a block of a table of materials as entries: the absorption or the scattering of one surface each."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from .blocks import BUILT_IN_TITLES, NAME_TITLES, Block, is_rating
from .cells import as_number
from .rows import Row, Warn, without_totals
from .titles import Meaning, Quantity, band_at, band_of, band_title, meaning, mentioned, only_units

Value = str | float | dict[str, float]  # a wall's name, one coefficient, or one for each band

MOST_ABSORPTION = 2  # measured values exceed 1, but one as high as this is a percentage or an area
_EMPTY = re.compile(r"[-–—]*|#?n[./]?a\.?|n\.?d\.?|nan|none|null", re.IGNORECASE)


class Entry(NamedTuple):
    row: Row
    name: str
    quantity: Quantity
    value: Value


class Cell(NamedTuple):
    row: Row
    text: str
    meaning: Meaning

    @property
    def quantity(self) -> Quantity:
        return self.meaning.quantity or "absorption"

    def coefficient(self) -> float:
        number = as_number(self.text.removesuffix("%"))
        if number is not None and (self.meaning.percent or self.text.endswith("%")):
            number = round(number / 100, 12)
        if number is not None and (
            0 <= number <= 1 or (self.quantity == "absorption" and 1 < number < MOST_ABSORPTION)
        ):
            return number
        kind = "an absorption" if self.quantity == "absorption" else "a scattering"
        raise self.row.error(f"{self.text!r:.80} should be {kind} coefficient from 0 to 1, such as 0.15 or 15%")

    def value(self) -> Value:
        return self.text if self.text[0].isalpha() and self.quantity == "absorption" else self.coefficient()


def entries_of(block: Block, warn: Warn) -> list[Entry]:
    if not block.header:
        return [_without_header(row, block.heading) for row in block.rows if len(row.filled) > 1]
    rows = without_totals(block.rows)
    if block.bands_down:
        return list(_bands_down(block, block.header, rows, warn))
    return list(_BandsAcross(block, block.header, rows, warn).entries()) if rows else []


def _without_header(row: Row, heading: Meaning) -> Entry:
    name, value, *more = row.filled
    if any(as_number(cell.removesuffix("%")) is not None for cell in more):
        raise row.error("these columns need a header above them that gives their bands, such as name,125,250,500")
    if name.lower() in NAME_TITLES[:3] and not row.numbers:
        raise row.error(f"the title {value!r:.80} should be absorption, material, NRC or a band such as 125")
    cell = Cell(row, value, heading)
    return Entry(row, name, cell.quantity, cell.value())


def _table(cells: dict[str, Cell], warn: Warn) -> dict[str, float]:
    """Read one surface's coefficients by band."""
    table = {band: cell.coefficient() for band, cell in cells.items()}
    first = next(iter(cells.values()))
    if first.meaning.percent and 0 < max(table.values()) < 0.01 and not first.text.endswith("%"):
        warn(first.row.says(f"{first.text!r} is read as {first.text}%, since its title says percent"))
    return table


def _bands_down(block: Block, header: Row, rows: list[Row], warn: Warn) -> Iterator[Entry]:
    """Read a block that has a column for each surface and a row for each band."""
    if not rows:
        return
    first = rows[0].cells.index(rows[0].filled[0])
    two_rows = block.above and only_units(header.cells[first + 1 :])
    names = block.above if block.above and two_rows else header
    heading = mentioned(header[first]).within(block.heading)
    bands: dict[str, tuple[Row, Meaning]] = {}
    for row in rows:
        if title := band_title(row[first]):
            band = band_at(title[0])
            if not band or band in bands:
                raise row.error(f"{row[first]!r:.80} should be an octave or third-octave band of its own")
            if len(row.cells) > max(len(header.cells), len(names.cells)):
                raise row.error("it has more cells than there are surfaces; with decimal commas, separate cells by ;")
            bands[band] = row, title[1].within(heading)
        elif not is_rating(row[first]):
            if row.numbers:
                raise row.error(f"{row[first]!r:.80} should be a band, written as 125 or 125 Hz")
            warn(row.says(f"{row.text!r:.80} is not a band, and is taken as a note"))
    name = ""
    for column in range(first + 1, max(len(header.cells), len(names.cells))):
        if two_rows:
            name, said = names[column] or name, meaning(header[column]) or Meaning()
        else:
            name, said = _split_name(header[column], name)
        cells = {
            band: Cell(row, row[column], said.within(outer))
            for band, (row, outer) in bands.items()
            if not _EMPTY.fullmatch(row[column])
        }
        if cells and not name:
            raise header.error(f"column {column + 1} has values, and should be titled with its surface's name")
        if cells:
            yield Entry(header, name, next(iter(cells.values())).quantity, _table(cells, warn))
        elif names[column]:
            raise header.error(f"{name!r:.80} has no values; give it some, or delete its column")


def _split_name(title: str, previous: str) -> tuple[str, Meaning]:
    """Split `Walls (%)` or `Walls scattering` into a surface and a meaning. `scattering` alone is of `previous`."""
    rest = title.removeprefix(previous)
    said = meaning(rest) if previous and len(rest.strip()) > 1 else None
    if said and said.quantity == "scattering" and mentioned(rest).quantity:
        return previous, said
    bracketed = re.fullmatch(r"(.+?)\s*[(\[](.{2,}|[%α])[)\]]", title)
    if bracketed and (said := meaning(bracketed[2])) and any(said):
        return bracketed[1], said
    return title, Meaning()


class _BandsAcross:
    """A block that has a row for each surface, and columns for bands or for single values."""

    def __init__(self, block: Block, header: Row, rows: list[Row], warn: Warn) -> None:
        self._header, self._above, self._warn = header, block.above or Row("", []), warn
        self._units = rows[0] if rows[0].filled[1:] and only_units(rows[0].cells) else Row("", [])
        self._rows = rows[1:] if self._units.cells else rows
        self._width = max(len(header.cells), len(self._above.cells))
        self._titles = [(header[column] or self._above[column]).lower() for column in range(self._width + 1)]
        self._band_columns = [column for column, title in enumerate(header.cells) if band_title(title)]
        self._others = [
            column
            for column in range(self._width + 1)
            if column not in self._band_columns and any(row[column] for row in self._rows)
        ]
        self._kinds = next((column for column in self._others if self._holds_quantities(column)), None)
        self._names = self._name_column()
        self._heading = (meaning(self._titles[self._names]) or Meaning()).within(block.heading)
        self._bands = self._read_bands()

    def entries(self) -> Iterator[Entry]:
        name = ""
        for row in self._rows:
            if len(row.cells) > max(self._width, self._names + 1) and as_number(row.cells[-1]) is not None:
                raise row.error(
                    "it has more numbers than the header has bands; with decimal commas, separate cells by ;"
                )
            own, said = _split_name(row[self._names], name)
            said = self._kind(row).within(said).within(self._heading)
            values = dict(self._values(row, said))
            if not values:
                self._skip(row)
            elif not own and not (name and self._kinds is not None and row[self._kinds]):
                raise row.error("the surface has no name")
            name = own or name
            yield from (Entry(row, name, quantity, value) for quantity, value in values.items())

    def _values(self, row: Row, said: Meaning) -> Iterator[tuple[Quantity, Value]]:
        """Yield a row's absorption and its scattering: each by band if it has bands, and else as one value."""
        banded = [
            (band, Cell(row, row[column], title.within(said)))
            for column, (band, title) in self._bands.items()
            if not _EMPTY.fullmatch(row[column])
        ]
        singles = list(self._single_values(row, said))
        quantity: Quantity
        for quantity in "absorption", "scattering":
            cells = {band: cell for band, cell in banded if cell.quantity == quantity}
            single = next(((column, cell) for column, cell in singles if cell.quantity == quantity), None)
            if len(cells) == 1 and isinstance(wall := next(iter(cells.values())).value(), str):
                yield quantity, wall
            elif cells:
                yield quantity, _table(cells, self._warn)
            elif single:
                if is_rating(self._titles[single[0]]):
                    self._warn(
                        f"{self._header[single[0]]} is used at all frequencies, though it rates only the middle ones"
                    )
                yield quantity, single[1].value()

    def _single_values(self, row: Row, said: Meaning) -> Iterator[tuple[int, Cell]]:
        """Yield the cells that hold one value for all bands: coefficients, then built-in materials, then ratings."""
        columns = [at for at in self._others if at not in (self._names, self._kinds) and not _EMPTY.fullmatch(row[at])]
        for column in sorted(columns, key=lambda at: (is_rating(self._titles[at]), not meaning(self._titles[at]))):
            title = self._titles[column]
            if is_rating(title) or title in BUILT_IN_TITLES:
                if said.quantity != "scattering":
                    yield column, Cell(row, row[column], Meaning("absorption", "%" in title))
            elif (own := meaning(title)) and (own.quantity or "coef" in title) and title not in ("a", "s"):
                yield column, Cell(row, row[column], own if self._bands and own.quantity else own.within(said))
            elif title in ("a", "s") and (not self._bands or column > max(self._bands)):  # else it may be an area
                yield column, Cell(row, row[column], own or said)

    def _skip(self, row: Row) -> None:
        """Pass over a row without values. If it is a surface, `*` would cover it, so that is never silent."""
        name = row[self._names]
        if name and any(row.cells[self._names + 1 :]):
            raise row.error(f"{name!r:.80} has no coefficient and no built-in material; give it one, or delete the row")
        if name:
            self._warn(row.says(f"{name!r:.80} has no values, and is taken as a heading"))

    def _kind(self, row: Row) -> Meaning:
        if self._kinds is None or not row[self._kinds]:
            return Meaning()
        said = meaning(row[self._kinds])
        if not said or not said.quantity:
            raise row.error(f"{row[self._kinds]!r:.80} should be absorption or scattering")
        return said

    def _holds_quantities(self, column: int) -> bool:
        """Whether a column says of each row if it is absorption or scattering."""
        cells = [row[column] for row in self._rows if row[column]]
        quantities = [(meaning(cell) or Meaning()).quantity for cell in cells]
        if self._titles[column] in NAME_TITLES[:4] or column == self._others[0]:
            return all(quantities) and len(self._others) > 1 and "scattering" in quantities
        spelled_out = any(
            len(cell) > 1 and quantity == "scattering" for cell, quantity in zip(cells, quantities, strict=True)
        )
        return spelled_out or (all(quantities) and "absorption" in quantities)

    def _is_numeric(self, column: int) -> bool:
        return all(as_number(row[column] or "0") is not None for row in self._rows)

    def _name_column(self) -> int:
        titles, columns = self._titles, [column for column in self._others if column != self._kinds]
        known: tuple[str, ...] = NAME_TITLES
        if not self._band_columns and titles[min(columns, default=0)] != "material":
            known = NAME_TITLES[:4]  # and "material" holds built-in materials
        first_band = min(self._band_columns, default=self._width)
        likeliest = min(columns, key=lambda column: (column > first_band, self._is_numeric(column)), default=0)
        return next((titles.index(title) for title in known if title in titles), likeliest)

    def _read_bands(self) -> dict[int, tuple[str, Meaning]]:
        """Return the band and the meaning of each column that has a band. Other columns, such as notes, are ignored."""
        header, bands, seen = self._header, {}, set()
        for column, cell in enumerate(header.cells):
            if title := band_title(cell):
                over = next((text for text in reversed(self._above.cells[: column + 1]) if text), "")
                said = title[1].within(meaning(self._units[column]) or Meaning()).within(mentioned(over))
                band = band_at(title[0])
                if not band or (band, said.quantity or "absorption") in seen:
                    raise header.error(f"{cell!r:.80} should be an octave or third-octave band of its own")
                seen.add((band, said.quantity or "absorption"))
                bands[column] = band, said
            elif any(band_of(digits) for digits in re.findall(r"\d{2,5}", cell)):
                raise header.error(f"{cell!r:.80} looks like a band, and should be written as 125 or 125 Hz")
        for column in self._others:
            text = header[column] if column > min(bands, default=0) else self._titles[column]
            untitled = text.startswith("#") or _EMPTY.fullmatch(text)
            if self._names < column < max(bands, default=0) and untitled and self._is_numeric(column):
                raise header.error(
                    f"column {column + 1} has numbers, and {header[column]!r:.80} should give their band"
                )
        return bands
