"""What the titles in a table of positions say: an axis and a unit."""

import re
import unicodedata
from typing import NamedTuple

from .aim_columns import vector_columns
from .rows import Row

_SPELLINGS = {
    "mm": r"mm|millim[eè]t\w+",
    "cm": r"cm|[cz]entim[eè]t\w+",
    "m": r"m|m[eè]t(er|re)s?",
    "ft": r"ft|feet|foot",
    "in": r"in|inch(es)?",
}
_OTHER_UNITS = re.compile(r"[kdμu]m|(kilo|deci|micro)m[eè]t\w+|yds?|yards?|px|pixels?|cells?|zoll|pouces?|pieds?")
_AXIS_TITLE = re.compile(
    r"(?:(.*?)[\s_.#-]+|pos|position|coord|coordinate)??([xyz])(?:pos|position|coord\w*)?([\W_\d].*)?"
)
_ORIENTATION = re.compile(r"angle|rot|dir|aim|look|view|normal|orient|target|deg|°")
_DESCRIPTIONS = re.compile(
    r"pos|position|[ck]oord\w*|axis|value|in|east\w*|north\w*|up|right|left|front|forward|back|length|width|depth|height"
)
_DIRECTIONS = {  # words that belong to one axis, or to none
    "x": r"east\w*",
    "y": r"north\w*",
    "z": r"h|up|height|elev\w*|alt|altitude|hauteur|h[oö]e?he|hoogte|altura|altezza",
    "": r"lat|latitude|lon|longitude|az|azim\w*|radius|dist|distance|theta|phi|angle|deg|degrees",
}


class Axis(NamedTuple):
    column: int
    unit: str | None  # None if the title gives none


def is_header(row: Row) -> bool:
    return not row.is_comment and row.numbers < 3 and _names_all_axes(row.cells)


def are_axes(names: list[str]) -> bool:
    """Whether the names of some rows are those of the three axes, such as `x (m)` or `xs`."""
    plain = set(map(_plain, names))
    alike = any({name.replace("x", axis, 1) for axis in "yz"} <= plain for name in plain if "x" in name)
    return alike or _names_all_axes(names)


def axes_of(header: Row) -> list[Axis]:
    """Return the column and the unit of x, y and z."""
    axes: dict[str, Axis] = {}
    described = set()
    directions = {column for columns in vector_columns(header).values() for column in columns}
    for column, title in enumerate(header.cells):
        match = _match(title)
        if not match or column in directions or _ORIENTATION.search(title.lower().replace("coord", "")):
            continue
        if match[2] in axes:
            raise header.error(f"two columns give {match[2]}; keep one x, y and z, with a row for each position")
        axes[match[2]] = Axis(column, _unit_of(header, title, match[3] or ""))
        described |= {match[2]} if match[3] else set()
    if len(axes) < 3:
        raise header.error("these titles give a direction, and no position; title the position's columns x, y and z")
    units = {unit for _, unit in axes.values() if unit and unit != "m"}
    if units and len(described) < 3:
        raise header.error(f"only some axes are in {min(units)}; give each its unit, as in x ({min(units)})")
    return [axes[axis] for axis in "xyz"]


def as_unit(cell: str) -> str | None:
    """Read a cell that holds only a unit, such as `mm` or `(feet)`."""
    word = _plain(cell).strip("()[]. ")
    return next((unit for unit, spelling in _SPELLINGS.items() if re.fullmatch(spelling, word)), None)


def unit_named_in(note: str) -> str | None:
    """Find a unit other than metres in free text."""
    text = re.sub(r"\d[\s-]*[^\W\d]+", " ", _plain(note))  # "1/2 inch microphones" is no unit of the table
    units = [word for word in _words(text) if as_unit(word) not in (None, "m", "in") or _OTHER_UNITS.fullmatch(word)]
    units += re.findall(r"(?<![^\W_])inch(?:es)?\b|(?<=[(\[])in(?=[)\]])|(?<![^\W_])in$", text)
    return next(iter(units), None)


def check_note(row: Row, units_given: bool) -> None:
    """Reject a title or a comment that names a unit other than metres, since it would be ignored."""
    if not units_given and (unit := unit_named_in(row.text)):
        raise row.error(f"it names the unit {unit!r}; title the columns x, y and z with their unit, as in x (mm)")


def check_unknown_header(row: Row) -> None:
    """Reject a row over columns that will be read as x, y and z, if it says that they are something else."""
    letters = "".join(re.findall(r"(?<![^\W_])[xyz](?![^\W\d_])", _plain(row.text)))
    misplaced = len(set(letters)) > 1 and "xyz" not in letters
    if len(row.filled) >= 3 and not row.is_comment:
        titles = [_words(title) for title in row.cells[-3:]]
        misplaced |= sum(any({word[0], word[-1]} & set("xyz") for word in words) for words in titles) > 1
        for axis, words in zip("xyz", titles, strict=True):
            others = "|".join(f"{other}|{names}" for other, names in _DIRECTIONS.items() if other != axis)
            misplaced |= any(re.fullmatch(others, word) for word in words)
    if misplaced:
        raise row.error(f"the axes in {row.text!r:.80} cannot be placed; title the columns x, y and z")


def _unit_of(header: Row, title: str, suffix: str) -> str | None:
    """Read the unit after an axis's letter. Text that may be an unknown unit or a scale is an error."""
    words = _words(suffix)
    units = {as_unit(word) for word in words[:-1] if word != "in"} | set(map(as_unit, words[-1:]))
    units.discard(None)
    unknown = any(map(_OTHER_UNITS.fullmatch, words)) or not (units or all(map(_DESCRIPTIONS.fullmatch, words)))
    if unknown or len(units) > 1 or re.search(r"[\d'\"′″%]", suffix):
        raise header.error(f"the unit in {title!r:.80} is not known; write it as x (m), or in cm, mm, in or ft")
    return next(iter(units), None)


def _names_all_axes(titles: list[str]) -> bool:
    return {match[2] for title in titles if (match := _match(title))} == set("xyz")


def _match(title: str) -> re.Match[str] | None:
    return _AXIS_TITLE.fullmatch(_plain(title))


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).lower()


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", _plain(text))
