"""Absorption and scattering, in the forms in which they are published."""

import pytest

from ringd.tables.materials import read_materials
from ringd.tables.rows import TableError

OCTAVES = "125", "250", "500", "1000", "2000", "4000"
WALL = {"absorption": {"125": 0.1, "250": 0.63}}
SCATTERS = WALL | {"scattering": {"125": 0.3, "250": 0.5}}


def table(*values, bands=OCTAVES):
    return dict(zip(bands, values, strict=False))


def absorbs(*values, **bands):
    return {"absorption": table(*values, **bands)}


ROUGH = {"scattering": table(0.3, 0.4, 0.5, 0.6, 0.7, 0.7)}
THIRDS = "100", "125", "160", "200", "250", "315", "400", "500", "630"
PLASTER = {"material": "plaster"}


@pytest.mark.parametrize(
    ("content", "materials"),
    [
        ("m-third-octaves.csv", {"*": absorbs(0.1, 0.18, 0.3, 0.45, 0.6, 0.72, 0.85, 0.92, 0.95, bands=THIRDS)}),
        ("m-bands-down.csv", {"Ceiling": absorbs(0.15, 0.11, 0.1), "Walls": absorbs(0.12, 0.08, 0.06)}),
        ("m-percent-header.csv", {"*": absorbs(0.6, 0.7, 0.8)}),
        ("m-na.csv", {"*": absorbs(0.2, 0.6, 0.9, 0.9, 0.9, 0.9)}),
        ("m-empty-row.csv", {"Ceiling": {"material": "mineral_wool"}, "*": PLASTER}),
        ("m-scattering-row.csv", {"*": absorbs(0.6, 0.7, 0.8, 0.85, 0.85, 0.8) | ROUGH}),
        (
            "m-scattering-block.csv",
            {"Ceiling": absorbs(0.3, 0.5, 0.7, 0.8, 0.8, 0.8), "*": PLASTER, "Walls": PLASTER | ROUGH},
        ),
        ("name,125,250\nFoam,1.000,1.000\n", {"Foam": absorbs(1, 1)}),
        ("name,125,250,500\n10,0.1,0.2,0.3\n20,0.1\n", {"10": absorbs(0.1, 0.2, 0.3), "20": absorbs(0.1)}),
        ("name,125,250\nN,0.1,0.63\nS,0.1,0.63\nDiffuser,0.1,0.63\n", dict.fromkeys(["N", "S", "Diffuser"], WALL)),
        ("name,S,125,250\nWall,0.8,0.1,0.63\n", {"Wall": WALL}),
        ("name,125,250,scattering\nWall,0.1,0.63,0.4\n", {"Wall": WALL | {"scattering": 0.4}}),
        ("surface,material,scattering\nWall,plaster,40%\n", {"Wall": PLASTER | {"scattering": 0.4}}),
        ("Fläche;Material\nWall;plaster\n", {"Wall": PLASTER}),
        ("material,absorption (%)\nWall,40\n", {"Wall": {"absorption": 0.4}}),
        ("Wall,plaster\n\nScattering\nWall,0.4\n", {"Wall": PLASTER | {"scattering": 0.4}}),
        ("Wall,plaster\nScattering\nname,125\nWall,0.4\n", {"Wall": PLASTER | {"scattering": {"125": 0.4}}}),
    ],
)
def test_published_tables(saved, content, materials):
    assert read_materials(saved(content), warn=pytest.fail) == materials


@pytest.mark.parametrize(
    "content",
    [
        "name,αs 125,α_p (250 Hz)\nWall,0.1,0.63\n",
        "name,125 Hz α,Absorption at 250 Hz [-]\nWall,0.1,0.63\n",
        "name,α@125Hz,𝛼₂₅₀\nWall,0.1,0.63\n",
        "name,125 [%],250 [%]\nWall,10,63%\n",
        "Absorption (%)\nname,125,250\nWall,10,63\n",
        "Absorption in %,125,250\nWall,10,63\n",
        "name,125,250\n,%,%\nWall,10,63\n",
        "At 50% humidity\nname,125,250,Open area (%)\nWall,0.1,0.63,16\n",
        "Material,Absorption coefficient\n,125,250\nWall,0.1,0.63\n",
        "Frequency,Wall\nHz,[-]\n125,0.1\n250,0.63\n",
        "Hz,Wall (%)\n125,10\n250,63\n",
        "Report 7\n,Wall\n125 Hz,0.1\n250 Hz,0.63\n500 Hz,N/A\nNRC,0.4\n",
    ],
)
def test_titles_may_have_symbols_and_units(saved, content):
    assert read_materials(saved(content), warn=pytest.fail) == {"Wall": WALL}


@pytest.mark.parametrize(
    "content",
    [
        "name,125,250\nWall,0.1,0.63\nscattering,0.3,0.5\n",
        "name,125,250\nWall,0.1,0.63\nWall (scattering),0.3,0.5\n",
        "name,,125,250\nWall,α,0.1,0.63\n,s,0.3,0.5\n",
        "kind,name,125,250\nScattering (%),Wall,30,50\nAbsorption,Wall,0.1,0.63\n",
        "name,a125,a250,s125,s250\nWall,0.1,0.63,0.3,0.5\n",
        ",Absorption,,Scattering,\nname,125,250,125,250\nWall,0.1,0.63,0.3,0.5\n",
        "name,125,250\nWall,0.1,0.63\nScattering coefficients\nWall,0.3,0.5\n",
        "name,125,250\nWall,0.1,0.63\n# Scattering\nname,125,250\n*,0.3,0.5\n",
        "Scattering,125,250\nWall,0.3,0.5\nAbsorption,125,250\nWall,0.1,0.63\n",
        "Absorption (%)\nname,125,250\nWall,10,63\n2. Scattering of the walls\nname,125,250\nWall,0.3,0.5\n",
        "Hz,Wall,Wall scattering\n125,0.1,0.3\n250,0.63,0.5\n",
        ",Wall,\nHz,absorption,scattering\n125,0.1,0.3\n250,0.63,0.5\n",
        "Hz,Wall\n125,0.1\n250,0.63\nScattering\nHz,Wall\n125,0.3\n250,0.5\n",
    ],
)
def test_scattering_is_kept_apart_from_absorption(saved, content):
    assert read_materials(saved(content), warn=pytest.fail) == {"Wall": SCATTERS}


@pytest.mark.parametrize(
    ("content", "materials", "words"),
    [
        ("m-above-1.2.csv", {"*": absorbs(0.8, 1.2, 1.2, 1.1, 1.02, 0.98)}, "clamped"),
        ('{"*": 1.3}', {"*": {"absorption": 1.2}}, "clamped"),
        ("m-nrc-only.csv", {"Ceiling": {"absorption": 0.9}, "Walls": {"absorption": 0.05}}, "NRC is used at all"),
        ("name,125,250\nCeiling,,\n*,plaster\n", {"*": PLASTER}, "line 2: 'Ceiling' has no values"),
        ("name,125 (%),250 (%)\n*,0.1,0.2\n", {"*": absorbs(0.001, 0.002)}, "is read as 0.1%"),
        (
            "name,125,250\n*,plaster\nOther\nname,125,250\nWall,0.1,0.63\n",
            {"*": PLASTER, "Wall": WALL},
            "as absorption",
        ),
    ],
)
def test_a_doubtful_reading_gets_a_warning(saved, content, materials, words):
    with pytest.warns(UserWarning, match=words):
        assert read_materials(saved(content)) == materials


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("name,125,250,product\nCeiling,,,Rockfon\n*,plaster\n", "line 2: 'Ceiling' has no coefficient"),
        ("name,125,250\nCeiling,n/a,n/a\n*,plaster\n", "line 2: 'Ceiling' has no coefficient"),
        ("Scattering\nname,125,250\nWall,0.1,0.2\n", "line 3: 'Wall' has scattering, but no absorption"),
        ("name,125,250\nWall,0.1,0.2\nscattering,0.3,1.1\n", "line 3: '1.1' should be a scattering coefficient"),
        ("name,kind,125,250\nWall,scattering,0.1,0.2\n,transmission,0.1,0.1\n", "line 3: 'transmission'"),
        ("name,125,250,125,250\nWall,0.1,0.2,0.3,0.4\n", "line 1: '125' .* of its own"),
        ("Hz,Wall\n125,0.1\n250,0.2\n300,0.3\n", "line 4: '300'"),
        ("Hz,Wall\n125,0,1\n250,0,2\n", "line 2: .*decimal commas"),
        ("Hz,Wall,Floor\n125,0.1\n250,0.2\n", "'Floor' has no values"),
        ("name,NaN,250,500\nWall,0.1,0.2,0.3\n", "line 1: column 2 has numbers"),
        ("surface,area\nWall,0.5\n", "line 1: the title 'area'"),
    ],
)
def test_a_table_that_could_be_misread_is_rejected(saved, content, words):
    with pytest.raises(TableError, match=words):
        read_materials(saved(content))


@pytest.mark.parametrize("encoding", ["gbk", "utf-8"])
def test_an_encoding_applies_to_a_table_that_is_not_in_utf_8(saved, encoding):
    assert read_materials(saved("墙壁,plaster".encode(encoding)), "gbk") == {"墙壁": PLASTER}
