"""Reads a table of materials. A row has a surface's name, then its octave-band absorption or a wall's name."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ringd_client.models.walls import BANDS

from .cells import as_number
from .files import Row, TableError, below, by_name, is_json, parse_json, parse_rows, read_text

_NAMED_WALLS = "rigid", "anechoic", "transparent"
_NAME_TITLES = "surface", "surface name", "name", "layer", "material", "material name"  # the likeliest first
_WALL_TITLES = "material", "wall", "absorption", "alpha", "α", "coefficient"
_BAND_TITLE = re.compile(r"(?:α|a|alpha|abs|absorption|f|hz)?[\s_(]*(\d[\d.,'’\s]*?)[\s_]*(k?)(?:hz)?\)?")
_MOST_ABSORPTION = 1.2  # measured tables do print values above 1


def read_materials(path: Path) -> dict[str, Any]:
    """Read a file as the API's `materials` field. Raises `TableError` and `OSError`."""
    text = read_text(path)
    materials = _from_json(parse_json(text)) if is_json(path, text) else by_name(_from_rows(parse_rows(text)))
    if not materials:
        raise TableError("it names no surface; expected a header such as name,125,250,500 and then a row a surface")
    return materials


def _from_json(document: Any) -> dict[str, Any]:
    if not isinstance(document, dict):
        raise TableError('expected an object such as {"Floor": {"absorption": {"125": 0.1, "250": 0.2}}}')
    return {name: _wall(value) for name, value in document.items()}


def _wall(value: Any) -> Any:
    """Expand a wall to the API's form. Its short forms are a built-in name, a coefficient and a table of bands."""
    if isinstance(value, str):
        name = "_".join(value.lower().split())
        return name if name in _NAMED_WALLS else {"material": name}
    bare = not isinstance(value, dict) or all(as_number(key) for key in value)
    return {"absorption": value} if bare else value


def _from_rows(rows: list[Row]) -> Iterator[tuple[str, Any]]:
    header = next((row for row in rows if _is_header(row)), None)
    if not header:
        yield from (_without_bands(row) for row in rows if len(row.filled) > 1 and not _is_titles(row))
        return
    bands, titles = _bands(header), [cell.lower() for cell in header.cells]
    body = below(header, rows)
    others = [column for column in range(len(titles) + 1) if column not in bands and any(row[column] for row in body)]
    numeric = [column for column in others if all(as_number(row[column] or "0") is not None for row in body)]
    likeliest = min(others, key=lambda column: (column > min(bands), column in numeric), default=0)
    names = next((titles.index(title) for title in _NAME_TITLES if title in titles), likeliest)
    for column in numeric:
        if names < column < max(bands) and header[column][:1] in ("", "#"):
            raise header.error(f"column {column + 1} has numbers, and {header[column]!r:.80} should give their band")
    walls = [column for column, title in enumerate(titles) if title in _WALL_TITLES and column != names]
    for row in body:
        if len(row.cells) > max(len(titles), names + 1) and as_number(row.cells[-1]) is not None:
            raise row.error("it has more numbers than the header has bands; with decimal commas, separate cells by ;")
        cells = {band: row[column] for column, band in bands.items() if row[column] not in ("", "-", "–", "—")}
        words = list(cells.values()) or [row[column] for column in walls if row[column]]
        if not words:
            continue  # a heading or a note
        if not row[names]:
            raise row.error("the surface has no name")
        if not cells or (len(words) == 1 and words[0][0].isalpha()):
            yield row[names], _one_value(row, words[0])
        else:
            yield row[names], {"absorption": {band: _coefficient(row, cell) for band, cell in cells.items()}}


def _without_bands(row: Row) -> tuple[str, Any]:
    name, value, *more = row.filled
    if any(as_number(cell) is not None for cell in more):
        raise row.error("these columns need a header above them that gives their bands, such as name,125,250,500")
    return name, _one_value(row, value)


def _one_value(row: Row, cell: str) -> Any:
    return _wall(cell if cell[0].isalpha() else _coefficient(row, cell))


def _coefficient(row: Row, cell: str) -> float:
    number = as_number(cell.removesuffix("%"))
    if number is not None and cell.endswith("%"):
        number = round(number / 100, 12)
    if number is None or not 0 <= number <= _MOST_ABSORPTION:
        raise row.error(f"{cell!r:.80} should be an absorption coefficient from 0 to 1, such as 0.15 or 15%")
    return number


def _is_titles(row: Row) -> bool:
    return row.filled[1].lower() in _WALL_TITLES


def _is_header(row: Row) -> bool:
    hertz = [frequency for cell in row.cells if (frequency := _hertz(cell)) is not None]
    octaves = sum(_band(frequency) is not None for frequency in hertz)
    return octaves > 1 or (octaves == len(hertz) == 1 and row.filled[0].lower() in _NAME_TITLES)


def _bands(header: Row) -> dict[int, str]:
    """Return the octave band of each column that has one. Other columns, such as notes, are ignored."""
    bands: dict[int, str] = {}
    for column, cell in enumerate(header.cells):
        if (frequency := _hertz(cell)) is not None:
            band = _band(frequency)
            if not band or band in bands.values():
                raise header.error(f"{cell!r:.80} should be an octave band of its own: {', '.join(BANDS)}")
            bands[column] = band
        elif any(_band(float(digits)) for digits in re.findall(r"\d{2,5}", cell)):
            raise header.error(f"{cell!r:.80} looks like a band, and should be written as 125 or 125 Hz")
    return bands


def _hertz(title: str) -> float | None:
    """Parse the frequency in a column title such as `125`, `125 Hz`, `α125`, `1k` or `1,000`."""
    match = _BAND_TITLE.fullmatch(title.lower())
    if not match:
        return as_number(title)
    digits = match[1] if match[2] else re.sub(r"(?<=[1-9])[.,'’\s](?=000\b)", "", match[1])
    number = as_number(digits)
    return number and number * (1000 if match[2] else 1)


def _band(frequency: float) -> str | None:
    return next((band for band in BANDS if abs(frequency / float(band) - 1) < 0.03), None)
