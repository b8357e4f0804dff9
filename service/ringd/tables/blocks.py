"""Splits a sheet of materials into blocks: runs of rows under one header, which hold absorption or scattering."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from .cells import as_number
from .rows import Row, Sheet, Warn
from .titles import Meaning, band_of, band_title, meaning, mentioned, only_units

NAME_TITLES = "surface", "surface name", "name", "layer", "material", "material name"  # the likeliest first
BUILT_IN_TITLES = "material", "wall", "built-in", "built in", "builtin", "built_in", "built-in material"

_RATING = re.compile(r"(nrc|saa|α[ _]?w|alpha[ _]?w)\W*")
_FREQUENCY = re.compile(r"\b(freq\w*|fréq\w*|hz|bands?|octaves?)\b", re.IGNORECASE)
_MOST_PERCENT = 200


@dataclass
class Block:
    header: Row | None  # None for the rows above the first header
    above: Row | None  # a row of titles over the header, such as "Absorption" and "Scattering" over their bands
    heading: Meaning
    bands_down: bool = False  # the header names the surfaces, and each row is a band
    rows: list[Row] = field(default_factory=list)


def blocks_of(sheet: Sheet, warn: Warn) -> list[Block]:
    """Split a sheet at its headers, and at headings such as "Scattering". The sheet's name is its first heading."""
    rows = [row for row in sheet.rows if not row.is_comment or mentioned(row.text).quantity]
    blocks = [Block(None, None, mentioned(sheet.name))]
    for index, row in enumerate(rows):
        block, following = blocks[-1], rows[index + 1 : index + 3]
        bands_down = _starts_bands_down(row, following, block)
        if bands_down or _is_header(row, following, block):
            blocks.append(_begin(row, block, bands_down, warn))
        elif _is_heading(row):
            blocks.append(Block(block.header, block.above, _under(row, block.heading), block.bands_down))
        elif not row.is_comment:
            block.rows.append(row)
    # Rows above the first header are titles, unless they are the absorption to a later block of scattering.
    headed = [block for block in blocks if block.header]
    return blocks if all(block.heading.quantity == "scattering" for block in headed) else headed


def has_header(rows: list[Row]) -> bool:
    return any(block.header for block in blocks_of(Sheet("", rows), warn=lambda _: None))


def is_rating(title: str) -> bool:
    """Whether a title is that of a single-number rating, such as NRC."""
    return bool(_RATING.fullmatch(title.lower()))


def _begin(header: Row, before: Block, bands_down: bool, warn: Warn) -> Block:
    """Start a block, and move the titles over its header out of the block before it."""
    heading, above = before.heading, None
    titles = list(_take_titles(before, any_text=bands_down and only_units(header.filled[1:])))
    for row in reversed(titles):
        if len(row.filled) == 1:
            heading = _under(row, heading)
    if titles and len(titles[0].cells) > 1:
        above = titles[0]
    if before.rows and before.header and titles and not any(mentioned(row.text).quantity for row in titles):
        warn(titles[-1].says(f"the rows under {titles[-1].text!r:.80} are read as {heading.quantity or 'absorption'}"))
    return Block(header, above, heading, bands_down)


def _take_titles(block: Block, any_text: bool) -> Iterator[Row]:
    """Remove the rows at a block's end that belong to the next header, and yield them from the last up."""
    while block.rows:
        row = block.rows[-1]
        titles = any(meaning(cell) or _FREQUENCY.search(cell) for cell in row.filled[1:])
        if block.header and (row.numbers or not (any_text or titles or len(row.filled) == 1)):
            return
        any_text = False
        yield block.rows.pop()


def _under(row: Row, heading: Meaning) -> Meaning:
    """Return the heading that holds below a row of text."""
    said = mentioned(row.text)
    return said if said.quantity else said.within(heading)


def _is_heading(row: Row) -> bool:
    """Whether a row only names a quantity. "Scattering panels" does not, since it may head a group of surfaces."""
    if len(row.filled) > 1:
        return False
    text = row.text.removeprefix("# ")
    named = (len(text) > 1 and meaning(text)) or re.search(r"\b(coef\w*|data|table|values)\b", text, re.IGNORECASE)
    return bool(named and mentioned(text).quantity)


def _is_header(row: Row, following: list[Row], block: Block) -> bool:
    if row.is_comment or (block.bands_down and band_of(row.filled[0])):
        return False
    if _has_bands(row, block):
        return True
    # A header without bands gives one value for each surface, unless it is the upper row of a header with bands.
    if row.numbers or (block.header and row.filled[0].lower() not in NAME_TITLES):
        return False
    values = (cell.lower() in BUILT_IN_TITLES or is_rating(cell) or meaning(cell) for cell in row.filled[1:])
    if not any(values) or (following and _has_bands(following[0], block)):
        return False
    return not (following and _starts_bands_down(following[0], following[1:], block, rows_needed=1))


def _has_bands(row: Row, block: Block) -> bool:
    frequencies = [title[0] for cell in row.cells if (title := band_title(cell))]
    bands = [float(band) for cell in row.cells if (band := band_of(cell))]
    titled = row.filled[0].lower() in NAME_TITLES
    if all((as_number(cell) or _MOST_PERCENT) < 2 for cell in row.cells if band_of(cell)) and not titled:
        return False  # coefficients such as 1.000 and 1.250
    if len(bands) < 2:
        return titled and len(bands) == len(frequencies) == 1
    if not block.header:
        return titled or max(bands) > 30
    # Percentages such as 50, 63 and 80 look like bands too.
    repeated = [band_of(cell) for cell in row.cells] == [band_of(cell) for cell in block.header.cells]
    return titled or repeated or max(bands) > _MOST_PERCENT


def _starts_bands_down(row: Row, following: list[Row], block: Block, rows_needed: int = 2) -> bool:
    """Whether a row names surfaces, and the next ones begin with bands."""
    if len(row.cells) < 2 or row.is_comment or len(following) < rows_needed or any(map(band_of, row.filled[:1])):
        return False
    if block.header and not block.bands_down and not _FREQUENCY.search(row.filled[0]):
        return False
    bands = {band_of(below.filled[0]) for below in following}
    if None in bands or len(bands) < rows_needed:
        return False
    # Surfaces may be numbered 10 and 20, under a header that has the bands across it.
    return sum(band_of(cell) is not None for cell in row.cells) < 2 and all(below.numbers for below in following)
