"""Reads and writes single cells of a spreadsheet."""

import re
import unicodedata

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d{1,3})?", re.IGNORECASE | re.ASCII)


def as_number(cell: str) -> float | None:
    """Parse a number with a decimal point or a decimal comma. Return `None` if the cell holds anything else."""
    text = unicodedata.normalize("NFKC", cell).strip().replace("−", "-")
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


def as_text(cell: str) -> str:
    """Escape a cell with an apostrophe if a spreadsheet would otherwise run it as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r")) else cell
