"""Tables of positions that a guess would misread."""

import re

import pytest

from ringd.tables.positions import read_positions
from ringd.tables.rows import TableError

DESK = [("desk", (3, 2, 1.2))]


@pytest.mark.parametrize(
    ("content", "positions"),
    [
        ("p-header-ignored.csv", DESK),
        ("p-unit-column.csv", [("desk", (0.9144, 0.6096, 0.6096))]),
        ("p-spaces.txt", [("", (3, 2, 1.2)), ("", (2, 2, 1.2))]),
        ("name  x [cm]  z [cm]  y [cm]\n  desk  300 120  200\n", DESK),
        ("desk 3,0 2,0 1,2\n", DESK),
        ("name,mic_z,mic_y,mic_x\ndesk,1.2,2,3\n", DESK),
        ("name,posZ,posY,posX,dir x,dir y,dir z\ndesk,1.2,2,3,1,0,0\n", DESK),
        ("name,x in m,y in m,z in m,cable (ft)\ndesk,3,2,1.2,10\n", DESK),
        ("With 1/2 inch microphones\nname,x,y,z\ndesk,3,2,1.2\n", DESK),
        ("# x y z\ndesk,3,2,1.2\n", DESK),
        ("name,x,y,z\ndesk,3,2,1.2\nname,z (cm),y (cm),x (cm)\ndesk,120,200,300\n", DESK * 2),
        ('[{"name": "desk", "position": [300, 200, 120], "unit": "cm"}]', DESK),
        ('[{"name": "desk", "position": [300, 200, 120], "position_unit": "cm"}]', DESK),
        ("1,3,2,1.2\n2,2,2,1.2\n", [("1", (3, 2, 1.2)), ("2", (2, 2, 1.2))]),
    ],
)
def test_axes_and_units_are_placed(saved, content, positions):
    assert read_positions(saved(content), warn=pytest.fail) == positions


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("p-side-by-side.csv", "line 1: two columns give x"),
        ("p-columns.json", "a list for each of x, y and z"),
        ('{"xs": [1, 2, 1.5], "ys": [2, 2.5, 1], "zs": [1.2, 1.2, 1.2]}', "a list for each of x, y and z"),
        ("Rx,1,2,1.5\nRy,2,2.5,1\nRz,1.2,1.2,1.2\n", "a list for each of x, y and z"),
        ('{"seats_ft": [[3, 2, 2]]}', "'seats_ft' names the unit 'ft'"),
        ('{"seats_inches": [[3, 2, 2]]}', "names the unit 'inches'"),
        ("p-fourth-number.csv", "line 1: .*does not count up"),
        ("1.5,2,1.2,90\n", "line 1: .*does not count up"),
        ("x,1,2,1.5\ny,2,2.5,1\nz,1.2,1.2,1.2\n", "a list for each of x, y and z"),
        ("x,y,z,x.1,y.1,z.1\n1,1,1,2,2,2\n", "line 1: two columns give x"),
        ("name,rx,rz,ry\ndesk,3,1.2,2\n", "line 1: the axes"),
        ("name,width,height,depth\ndesk,3,1.2,2\n", "line 1: the axes"),
        ("name,northing,easting,elevation\ndesk,2,3,1.2\n", "line 1: the axes"),
        ("name,azimuth,elevation,distance\ndesk,30,0,2\n", "line 1: the axes"),
        ("# x z y\n3 1.2 2\n", "line 1: the axes"),
        ("name,length (ft),width (ft),height (ft)\ndesk,3,2,2\n", "line 1: it names the unit 'ft'"),
        ("All in cm\nname,x,y,z\ndesk,3,2,2\n", "line 1: it names the unit 'cm'"),
        ("# unit: in\n3,2,2\n", "line 1: it names the unit 'in'"),
        ("Position (mm),x,y,z\ndesk,3,2,2\n", "line 1: it names the unit 'mm'"),
        ("name,x,y,z (cm)\ndesk,3,2,2\n", "line 1: only some axes are in cm"),
        ("name,x (yd),y (yd),z (yd)\ndesk,3,2,2\n", "line 1: the unit in 'x .yd.'"),
        ("name,x (0.1 m),y (0.1 m),z (0.1 m)\ndesk,3,2,2\n", "line 1: the unit in"),
        ("name,x,y,z,unit\ndesk,3,2,2,yd\n", "line 2: the unit 'yd'"),
        ("name,x,y,z,unit\ndesk,3,2,2,ft\nsofa,3,2,2\n", "line 3: its unit is empty"),
        ("name,x (m),y (m),z (m),unit\ndesk,3,2,2,ft\n", "line 2: its unit is ft, but the header says m"),
    ],
)
def test_what_cannot_be_placed_is_rejected(saved, content, words):
    with pytest.raises(TableError, match=words):
        read_positions(saved(content))


@pytest.mark.parametrize(
    ("content", "count", "words"),
    [
        ("p-pandas.csv", 3, "line 1: .*if it is a header"),
        (",0,1,2\n0,3,2,1.2\n", 2, "line 1: "),
        ("3,2,1.2,0\n", 1, "line 1: .*the first is read as a name"),
        ("name,a,b,c\ndesk,3,2,1.2\n", 1, "line 1: .*does not name x, y and z"),
        ("name,x,y,z\nsofa,,,\ndesk,3,2,1.2\n", 1, "line 2: 'sofa' has no coordinates"),
        ("sofa,1,1,1\nname,x,y,z\ndesk,3,2,1.2\n", 1, "line 1: .*above the header"),
    ],
)
def test_a_row_that_may_be_something_else_gets_a_warning(saved, content, count, words):
    warnings = []
    assert len(read_positions(saved(content), warn=warnings.append)) == count
    assert re.match(words, warnings[0])
