"""Walls fitted to absorption tables: what they absorb on paper, and what they reflect in a tube."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import quad

from ringd.geometry.materials import MATERIALS
from ringd.geometry.walls import material_of
from ringd.rooms.admittance import admittance_of, bank, fit
from ringd_client.models import Absorption, Admittance, Material
from ringd_client.models.walls import THIRDS
from tests.service.geometry.shapes import box, upload
from tests.wire import Sim, assert_problem, ok

CARPET = {"125": 0.08, "250": 0.24, "500": 0.57, "1000": 0.69}


def table_of(bands):
    return tuple(sorted((float(band), absorption) for band, absorption in bands.items()))


def admittance(bands, max_frequency, frequencies):
    return admittance_of(fit(table_of(bands), max_frequency), bank(max_frequency), frequencies)


def diffuse_absorption(y):
    def absorbed(angle):
        return (1 - abs((np.cos(angle) - y) / (np.cos(angle) + y)) ** 2) * np.sin(2 * angle)

    return quad(absorbed, 0, np.pi / 2)[0]


def estimate(http, **spec):
    return http.post("/v1/simulations/estimate", json={"shape": [4, 4, 4], **spec})


@pytest.mark.parametrize("max_frequency", [250, 355, 1000, 1400, 4000])
def test_every_built_in_material_is_met_within_a_few_hundredths(max_frequency):
    for material in MATERIALS.values():
        bands = {float(band): value for band, value in material.absorption.items() if float(band) <= max_frequency}
        absorbed = [diffuse_absorption(y) for y in admittance(material.absorption, max_frequency, list(bands))]
        np.testing.assert_allclose(absorbed, list(bands.values()), atol=0.03, err_msg=material.name)


@settings(max_examples=60)
@given(
    st.dictionaries(st.sampled_from([16, 63, 125, 500, 1000, 16000]), st.floats(0, 1.2), min_size=1), st.floats(1, 1e6)
)
def test_any_table_gives_a_passive_wall(bands, max_frequency):
    assert (admittance(bands, max_frequency, np.geomspace(0.1, 1e7, 200)).real >= 0).all()


def test_a_lower_band_needs_fewer_branches_and_a_flat_table_none():
    assert [len(bank(frequency)) for frequency in (100, 250, 1000, 1400)] == [3, 4, 6, 7]
    flat = fit(table_of({"125": 0.3, "500": 0.3}), 1000)
    assert not flat.banded and diffuse_absorption(flat.admittance) == pytest.approx(0.3)


@pytest.mark.parametrize("meshed", [False, True])
def test_a_tube_reflects_what_the_fitted_admittance_says(http, meshed):
    cells, wall, h = 4000, {"absorption": CARPET}, 343 / 1000 / 40
    if meshed:
        room = {"mesh": upload(http, box((cells * h, h, h))), "materials": {"east": wall, "*": "rigid"}}
    else:
        room = {"shape": [cells, 1, 1], "walls": {"x1": wall}}
    ear = {"name": "ear", "cell": [cells - 200, 0, 0]}
    sim = Sim(http, **room, max_frequency=1000, points_per_wavelength=40, receivers=[ear])
    courant = sim.created["courant"]
    # A pulse on its way to the wall, as it is now and was a step ago.
    pulse = np.exp(-(((np.arange(cells) + np.c_[[0, courant]] - (cells - 300)) / 8) ** 2))
    sim.set_field(pulse.reshape(2, cells, 1, 1))
    sim.run(10_000)
    heard, between = sim.receivers()[0], round(300 / courant)
    frequencies = np.array([63, 125, 250, 500, 1000])
    tones = heard * np.exp(-2j * np.pi * np.outer(frequencies, np.arange(len(heard)) * sim.dt))
    reflection = tones[:, between:].sum(axis=1) / tones[:, :between].sum(axis=1)
    y = admittance(CARPET, 1000, frequencies)
    np.testing.assert_allclose(abs(reflection), abs((1 - y) / (1 + y)), atol=0.015)


def test_the_fit_is_reported_with_its_error(http):
    body = ok(estimate(http, max_frequency=1000, walls={"z0": {"absorption": CARPET}}))
    floor, wanted = body["walls"]["z0"], {"63": 0.08} | CARPET
    absorbed = [diffuse_absorption(y) for y in admittance(CARPET, 1000, [float(band) for band in wanted])]
    assert floor["absorption"] == pytest.approx(dict(zip(wanted, absorbed, strict=True)), abs=1e-3)
    assert floor["fit_error"] == pytest.approx(np.abs(np.subtract(absorbed, list(wanted.values()))).max(), abs=1e-3)
    assert body["walls"]["z1"]["wall"] == "rigid" and not body["warnings"]


@pytest.mark.parametrize(
    ("absorption", "words"),
    [
        (1.0, "clamped"),
        (1.0, '"anechoic"'),
        ({"125": 0.2, "250": 0.2, "315": 0.35, "400": 0.2, "500": 0.2}, "at 315 Hz, where the table has 0.35"),
        ({"125": 0.5, "250": 1.05}, "at 250 Hz is clamped"),
        ({"125": 0, "250": 0.9, "500": 0}, "sharp"),
    ],
)
def test_a_table_that_no_wall_can_meet_gets_a_warning(http, absorption, words):
    assert words in " ".join(ok(estimate(http, walls={"absorption": absorption}))["warnings"])


@pytest.mark.parametrize(
    ("wall", "words"),
    [
        ({"material": "Carpets"}, "'carpet'"),
        ({"absorption": {"110": 0.2}}, "third-octave band"),
        ({"absorption": 0.2, "scattering": 1.1}, "scattering"),
        ({"admittance": 0.2, "scattering": {"110": 0.2}}, "third-octave band"),
        ("carpet", '{"material": "carpet"}'),
        ({"absorption": {"125": 35}}, "1.2"),
        ({"absorption": {}}, "at least 1"),
        ("transparent", "surfaces of a mesh"),
    ],
)
def test_a_wall_that_makes_no_sense_is_rejected(http, wall, words):
    assert_problem(estimate(http, walls=wall), 422, "walls", words)


def test_a_built_in_material_is_its_published_table(http, client):
    materials = client.materials()
    assert len(materials) >= 25 and all("https://" in material.source for material in materials)
    walls = {"x0": {"material": materials[0].name}, "x1": {"absorption": materials[0].absorption}}
    fitted = ok(estimate(http, walls=walls))["walls"]
    assert fitted["x0"]["absorption"] == fitted["x1"]["absorption"]


@pytest.mark.parametrize("curve", [lambda f: 0.9 / (1 + (300 / f) ** 2), lambda f: 0.05 + 0.5 / (1 + (f / 150) ** 2)])
def test_a_third_octave_table_is_met_in_each_of_its_bands(http, curve):
    table = {band: curve(float(band)) for band in THIRDS if 50 <= float(band) <= 5000}
    simulated = [float(band) for band in table if float(band) <= 1000]
    absorbed = [diffuse_absorption(y) for y in admittance(table, 1000, simulated)]
    np.testing.assert_allclose(absorbed, [curve(band) for band in simulated], atol=0.03)
    body = ok(estimate(http, max_frequency=1000, walls={"absorption": dict(list(table.items())[:15])}))
    assert body["walls"]["z0"]["fit_error"] < 0.03 and not body["warnings"]


@pytest.mark.parametrize(
    ("wall", "scattering"),
    [
        ("rigid", 0),
        (Admittance(admittance=0.1), 0.1),
        (Absorption(absorption=0.2, scattering={500: 0.4, 100: 0.2}), ((100, 0.2), (500, 0.4))),
        (Material(material="brick"), 0.1),
        (Material(material="audience"), table_of(MATERIALS["audience"].scattering)),
        (Material(material="audience", scattering=0), 0),
    ],
)
def test_a_wall_scatters_as_given_or_by_default(wall, scattering):
    assert material_of(wall, "walls").scattering == scattering


def test_scattering_reads_back_only_where_it_is_given_and_leaves_the_fit_alone(http):
    walls = {"x0": {"absorption": CARPET}, "x1": {"absorption": CARPET, "scattering": 0.7}}
    fitted = ok(estimate(http, walls=walls))["walls"]
    assert {face: fitted[face]["wall"] for face in walls} == walls
    assert fitted["x0"]["absorption"] == fitted["x1"]["absorption"]
    assert Material(material="brick").model_dump_json() == '{"material":"brick"}'
