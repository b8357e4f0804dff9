"""Finds the columns of a table of positions that give types and directions."""

import re
import unicodedata
from pathlib import Path

from .aims import TYPES, Aim, as_type, read_aim
from .rows import Row, Warn

_TITLES = {
    "type": r"((receiver|source|mic|microphone) )?type",
    "directivity": r"directivity|(polar )?pattern",
    "hrtf": r"(hrtf|hrir)( file)?",
    "order": r"(ambisonics? )?order",
    "radius": r"(piston )?radius( m)?",
    "facing": r"(facing|direction|dir|view|forward|front|orientation)( vector)?",
    "up": r"up( vector)?",
    "azimuth": r"(azimuth|azim|az)( (in )?(deg|degrees))?",
    "elevation": r"(elevation|elev|el)( (in )?(deg|degrees))?",
}
_VECTORS = "facing", "up"
_SEEMS_A_DIRECTION = re.compile(
    r"\b(facing|faces?\b|angle|rot|dir\b|direction|aim|look|view|normal|orient|target|heading|bearing|yaw|pan\b|tilt|azim|deg)"
    r"|^[dfnv][xyz]$"
)
_BLANK = "", "-", "–", "n/a", "none", "default"


class AimColumns:
    """The columns under one header. A column of types in which no cell is one is somebody's notes."""

    def __init__(self, header: Row, body: list[Row], folder: Path, warn: Warn) -> None:
        self._header, self._folder = header, folder
        titles = [_plain(title) for title in header.cells]
        self._columns = vector_columns(header)
        for column, title in enumerate(titles):
            if field := next((field for field, words in _TITLES.items() if re.fullmatch(words, title)), None):
                self._columns.setdefault(field, [column])
        if "azimuth" not in self._columns:
            self._columns.pop("elevation", None)  # which is then a height
        if any(len(self._columns.get(field, ())) == 1 for field in _VECTORS) and (
            split := next((row for row in body if len(row.cells) > len(header.cells) and row.numbers > 3), None)
        ):
            raise split.error("it has more cells than the header; write a direction with spaces, as in 1 0 0")
        cells = {field: [self._cell(row, field) for row in body] for field in ("type", "directivity")}
        notes = [field for field, texts in cells.items() if not any(map(as_type, texts))]
        for field in notes:
            columns = self._columns.pop(field, [])
            if any(cells[field]) and len(notes) == len(cells):
                warn(header.says(not_types(f"the column {header[columns[0]]!r}", cells[field])))
        self.typed = {column for field in (*cells, "hrtf") for column in self._columns.get(field, ())}
        used = {column for columns in self._columns.values() for column in columns}
        self._unread = [i for i, title in enumerate(titles) if i not in used and _SEEMS_A_DIRECTION.search(title)]

    def read(self, row: Row) -> Aim:
        try:
            aim = read_aim({field: self._cell(row, field) for field in self._columns}, self._folder)
        except ValueError as error:
            raise row.error(str(error)) from None
        return aim._replace(unread=next((self._header[column] for column in self._unread if row[column]), ""))

    def _cell(self, row: Row, field: str) -> str:
        cells = ["" if row[column].lower() in _BLANK else row[column] for column in self._columns.get(field, ())]
        if len(cells) > 1 and any(cells):
            return " ".join(cell or "0" for cell in [*cells, ""][:3])
        return "".join(cells)


def vector_columns(header: Row) -> dict[str, list[int]]:
    """Find directions that have a column for each axis, such as `facing x`, `facing y` and perhaps `facing z`."""
    found, titles = {}, [_plain(title) for title in header.cells]
    for field in _VECTORS:
        words = _TITLES[field]
        forms = [rf"({words}) ?{axis}" + (rf"|{axis} ?({words})" if field == "facing" else "") for axis in "xyz"]
        x, y, z = (next((i for i, title in enumerate(titles) if re.fullmatch(form, title)), None) for form in forms)
        if x is not None and y is not None:
            found[field] = [x, y] if z is None else [x, y, z]
    return found


def not_types(what: str, texts: list[str]) -> str:
    return f"{what} is taken as notes, since {next(filter(None, texts))!r:.80} is not {TYPES}"


def _plain(title: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", title).lower()))
