"""Reads the visible sheets of an Excel workbook as rows of text."""

import io
import warnings
import zipfile
from collections.abc import Iterator
from typing import Any

from openpyxl import load_workbook

from ringd_kernels.errors import in_bytes

from .rows import Sheet, TableError, rows_of

_MAX_UNPACKED_BYTES = 64 << 20


def read_sheets(data: bytes) -> list[Sheet]:
    """Return the sheets that are visible and not empty."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MAX_UNPACKED_BYTES:
                raise TableError(f"it unpacks to over {in_bytes(_MAX_UNPACKED_BYTES)}; save the sheet as CSV")
        with warnings.catch_warnings(action="ignore"):  # of styles and extensions that openpyxl lacks
            values, formulas = (load_workbook(io.BytesIO(data), read_only=True, data_only=on) for on in (True, False))
            visible = [sheet for sheet in values.worksheets if sheet.sheet_state == "visible"]
            sheets = [Sheet(sheet.title, rows_of(_records(sheet, formulas[sheet.title]))) for sheet in visible]
    except TableError:
        raise
    except Exception:  # openpyxl passes on whatever its ZIP and XML parsers raise
        raise TableError("this is not an .xlsx workbook, or it is damaged; save the sheet as CSV or as .xlsx") from None
    return [sheet for sheet in sheets if sheet.rows]


def _records(values: Any, formulas: Any) -> Iterator[tuple[str, list[str]]]:
    for sheet in values, formulas:
        sheet.reset_dimensions()  # some programs declare fewer rows than they write
    for number, (cells, sources) in enumerate(zip(values.rows, formulas.rows, strict=True), 1):
        if cells:
            yield f"sheet {values.title!r}, row {number}", list(map(_text, cells, sources))


def _text(cell: Any, source: Any) -> str:
    """Return a cell as text. A formula that was never calculated stays a formula, so that it is not taken as empty."""
    if cell.value is None:
        return str(source.value) if source.data_type == "f" and cell.data_type == "n" else ""
    if cell.data_type == "n" and cell.number_format.endswith("%") and not cell.number_format.endswith("\\%"):
        return f"{cell.value * 100:.12g}%"
    return str(cell.value)
