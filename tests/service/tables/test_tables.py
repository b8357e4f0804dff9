"""Tables of materials and positions, in the ways that they are saved."""

import pytest

from ringd.tables.files import MAX_BYTES, TableError
from ringd.tables.materials import read_materials
from ringd.tables.positions import read_positions

MATERIALS = {"Décor, left": {"absorption": {"125": 0.1, "1000": 0.25}}, "Door": {"material": "wood_door"}}
POSITIONS = [("Sièges, 1", (1.5, -2, 0.25)), ("12", (3, 4, 5))]
PLAIN = 'name,125,1000\n"Décor, left",0.1,0.25\nDoor,wood_door\n'


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
        PLAIN.replace("\n", "\r").encode("cp1252"),
        "Surface\t125 Hz\t1 kHz\nDécor, left\t10%\t25%\nDoor\tWood door\t\n".encode("utf-16"),
        "sep=;\nHall 2;;\n;;\nFläche;125;1.000\nDécor, left;0,1;0,25\nDoor;wood_door;\n;;\nTotal;0,1;0,25\n",
        ',,α125,500,"1,000",NRC,Notes\n,Walls\n,"Décor, left",.1,-,2.5E-01,0.2,new\n,Door,wood_door\n',
        "Nº;Paroi;125;1000\n1;Décor, left;0,1;0,25\n2;Door;wood_door\n",
        'Material,Surface,1.25E+02,1000.0\nOak,"Décor, left",0.1,0.25\nwood_door,Door,,\n',
        '{"Décor, left": {"absorption": {"125": 0.1, "1000": 0.25}}, "Door": {"material": "wood_door"}}',
        '{"Décor, left": {"125": 0.1, "1000": 0.25}, "Door": "wood_door"}'.encode("utf-8-sig"),
    ],
)
def test_materials(saved, content):
    assert read_materials(saved(content), warn=print) == MATERIALS


@pytest.mark.parametrize("header", ["", "surface;absorption\n"])
def test_one_value_a_surface_needs_no_bands(saved, header):
    walls = {"Floor": {"absorption": 0.2}, "Door": "transparent", "*": {"material": "brick"}}
    assert read_materials(saved(f"{header}Floor;0,2\nDoor;Transparent\n*;brick\n")) == walls


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("Floor,0.1,0.2\n", "line 1: .*header"),
        ("name,110,125,160,250\nFloor,0.1,0.1,0.1,0.1\n", "'110' should be an octave or third-octave band"),
        ("name,125,250,at 500\nFloor,0.1,0.1,0.1\n", "'at 500' looks like a band"),
        ("name,125,250\nFloor,0,1,0,2\n", "line 2: .*decimal commas"),
        ("name,,250,500\nFloor,0.1,0.1,0.1\n", "line 1: column 2 .*band"),
        ("name,125,#REF!,500\nFloor,0.1,0.1,0.1\n", "line 1: column 3 .*'#REF!'"),
        ("name,125,250\nFloor,10,20\n", "line 2: '10' .*15%"),
        ("name,125,250\n\nFloor,0.1,#REF!\n", "line 3: '#REF!'"),
        ("name,125,250\nFloor,0.1,0.2\nFloor,0.1,0.3\n", "'Floor' is given twice"),
        ("", "no surface"),
        ('{"Floor": 0.1,}', "not JSON"),
        (b"PK\x03\x04", "save the sheet as CSV"),
        pytest.param(b"," * (MAX_BYTES + 1), "limit", id="too long"),
    ],
)
def test_doubtful_materials_are_rejected_with_the_cause(saved, content, words):
    with pytest.raises(TableError, match=words):
        read_materials(saved(content))


@pytest.mark.parametrize(
    "content",
    [
        'name,x,y,z\n"Sièges, 1",1.5,-2,0.25\n12,3,4,5\n',
        '"Sièges, 1", 1.5, −2, 0.25\n12, 3, 4, 5',
        "Mesures\nNom;Longueur;Largeur;Hauteur\nSièges, 1;1,5;-2;0,25\n12;3;4;5\n".encode("cp1252"),
        "Z (mm)\tY (mm)\tX (mm)\tLabel\tNote\n250\t-2000\t1500\tSièges, 1\tfront\n5000\t4000\t3000\t12\n",
        'seat,x,y,z\n,cm,cm,cm\n"Sièges, 1",150,-200,25\n12,300,400,500\nTotal,450,200,525\n',
        'name,Z (up),"x (east, millimetres)",y-coordinate in cm\n"Sièges, 1",0.25,1500,-200\n12,5,3000,400\n',
        'name,x,y,z,x angle\n,(Centimeters),metres,-\n"Sièges, 1",150,-2,0.25,90\n12,300,4,5,0\n',
        '{"receivers": [{"name": "Sièges, 1", "position": [1.5, -2, 0.25]}, {"name": "12", "position": [3, 4, 5]}]}',
        '{"Sièges, 1": [1.5, -2, 0.25], "12": [3, 4, 5]}',
        '[{"name": "Sièges, 1", "position": [1.5, -2, 0.25]}, {"name": 12, "x": 3, "y": 4, "z": 5}]',
    ],
)
def test_positions(saved, content):
    assert read_positions(saved(content), warn=print) == POSITIONS


@pytest.mark.parametrize(
    "content", ["1,2,3\n", "x,y,z\n1,2,3\n", "[1, 2, 3]", "[[1, 2, 3]]", '{"position": [1, 2, 3]}']
)
def test_a_position_needs_no_name(saved, content):
    assert read_positions(saved(content)) == [("", (1, 2, 3))]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("name,x,y,z\nseat,1,,3\n", "line 2: '' should be a coordinate"),
        ("seat,1,2\n", "line 1: expected a name, then x, y and z"),
        ("name,x,y,z\nseat,1,5,2,5,1,2\n", "decimal commas"),
        ("name;x (mm);y (mm);z (mm)\nseat;1.500;200;300\n", "thousands or a fraction"),
        ("name,x,y,z\n", "no position"),
        ('{"seat": [1, NaN, 3]}', "expected"),
    ],
)
def test_doubtful_positions_are_rejected_with_the_cause(saved, content, words):
    with pytest.raises(TableError, match=words):
        read_positions(saved(content))
