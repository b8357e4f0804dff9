"""Tables in Excel workbooks."""

import io

import pytest
from openpyxl import Workbook

from ringd.tables.materials import read_materials
from ringd.tables.positions import read_positions
from ringd.tables.rows import TableError

ABSORPTION = [["surface", 125, 250], ["Wall", 0.1, 0.2]]
SEATS = [["name", "x", "y", "z"], [7, 3, 2, 1.2]]


def xlsx(percent=(), **sheets):
    book, file = Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        for cell in percent:
            sheet[cell].number_format = "0%"
    book.save(file)
    return file.getvalue()


def test_one_workbook_may_hold_absorption_scattering_and_positions(saved):
    path = saved(xlsx(Walls=ABSORPTION, Scattering=[["surface", 125, 250], ["Wall", 0.3, None]], Seats=SEATS))
    with pytest.warns(UserWarning, match="not read: 'Seats'"):
        assert read_materials(path) == {"Wall": {"absorption": {"125": 0.1, "250": 0.2}, "scattering": {"125": 0.3}}}
    with pytest.warns(UserWarning, match="not read: 'Walls', 'Scattering'"):
        assert read_positions(path) == [("7", (3, 2, 1.2))]


def test_a_cell_formatted_as_a_percentage_is_divided_once(saved):
    path = saved(xlsx(percent=["B2"], Walls=[["surface", "125 (%)", "250 (%)"], ["Wall", 0.1, 20]]))
    assert read_materials(path) == {"Wall": {"absorption": {"125": 0.1, "250": 0.2}}}


@pytest.mark.parametrize(
    ("read", "sheets", "words"),
    [
        (read_materials, {"A": [*ABSORPTION, [], ["Floor", 0.1, "=B2"]]}, "sheet 'A', row 4: '=B2'"),
        (read_materials, {"A": ABSORPTION, "B": [ABSORPTION[0], ["Wall", 0.5, 0.5]]}, "sheet 'B', row 2: .*twice"),
        (read_positions, {"Sources": SEATS, "Seats": SEATS}, "'Sources', 'Seats' all hold positions"),
        (read_positions, {"A": [[1, 2, 3]], "B": [[1, 2, 3]]}, "none of the sheets"),
    ],
)
def test_a_doubtful_workbook_is_rejected(saved, read, sheets, words):
    with pytest.raises(TableError, match=words):
        read(saved(xlsx(**sheets)))
