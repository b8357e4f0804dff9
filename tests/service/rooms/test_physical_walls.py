"""Porous and impedance walls: what they reflect in a duct, in size and phase, and what they report."""

import numpy as np
import pytest

from tests.service.geometry.shapes import box, upload
from tests.service.rooms.physical import miki, paris, porous, tabulated
from tests.wire import Sim, assert_problem, ok

WOOL = 0.1, 10_000, 0.05
CEILING = 0.02, 30_000, 0.6
BRICK = {"material": "brick"}


def estimate(http, **spec):
    return http.post("/v1/simulations/estimate", json={"size": [3, 3, 3], "max_frequency": 500} | spec)


def reflection_in_duct(http, wall, max_frequency, frequencies, *, meshed=False, later=False, cells=2400, **fields):
    """Send a pulse down a duct, and divide the wall's echo by that of a rigid end."""
    h, near = 343 / max_frequency / fields.get("points_per_wavelength", 10.5), 150
    width, heard = 4 if fields.get("grid") == "fcc" else 1, []
    ear = {"name": "ear", "position": [(cells - near) * h, width * h / 2, width * h / 2]}
    for end in "rigid", "anechoic", wall:
        first = BRICK if later else end
        room = {"shape": [cells, width, width], "walls": {"x1": first}}
        if meshed:
            room = {"mesh": upload(http, box((cells * h, h, h))), "materials": {"east": first, "*": "rigid"}}
        if end == "anechoic":  # the pulse alone, in a duct that goes on
            room = {"shape": [2 * cells, width, width]}
        sim = Sim(http, **room, max_frequency=max_frequency, receivers=[ear], **fields)
        if later and end != "anechoic":
            sim.do("set_wall", name="east" if meshed else "x1", wall=end)
        for number, frequency in enumerate([max_frequency / 2, max_frequency / 8]):
            position = [(cells - 2 * near) * h, *ear["position"][1:]]
            signal = {"type": "ricker", "frequency": frequency}
            sim.do("set_source", name=str(number), position=position, signal=signal)
        sim.run(round(1.5 * cells / sim.created["courant"]))
        samples = sim.receivers()[0]
        heard.append(np.exp(-2j * np.pi * np.outer(frequencies, np.arange(len(samples)) * sim.dt)) @ samples)
    rigid, direct, walled = heard
    return (walled - direct) / (rigid - direct)


@pytest.mark.parametrize(
    ("layer", "max_frequency", "how"),
    [
        ((0.05, 10_000), 250, {}),
        pytest.param((0.2, 5_000), 500, {"meshed": True}, marks=pytest.mark.slow),
        pytest.param((0.05, 10_000, 0.2), 1000, {}, marks=pytest.mark.slow),
        ((0.025, 40_000, 0.05), 1400, {"later": True}),
        pytest.param(CEILING, 1000, {"later": True, "cells": 7000}, marks=pytest.mark.slow),
        pytest.param((0.05, 10_000, 0.4), 2000, {"grid": "fcc", "points_per_wavelength": 7.7}, marks=pytest.mark.slow),
        pytest.param(WOOL, 500, {"points_per_wavelength": 6}, marks=pytest.mark.slow),
        pytest.param(WOOL, 500, {"grid": "fcc", "points_per_wavelength": 7.7}, marks=pytest.mark.slow),
    ],
)
def test_a_porous_wall_reflects_as_mikis_model_says(http, layer, max_frequency, how):
    frequencies = np.geomspace(63, max_frequency, 60)
    impedance = miki(frequencies, *layer)
    reflected = reflection_in_duct(http, porous(*layer), max_frequency, frequencies, **how)
    assert np.abs(reflected - (impedance - 1) / (impedance + 1)).max() < 0.06


def test_a_tabulated_resonator_reflects_as_its_formula_says(http):
    def membrane(frequencies):
        return 0.8 + 4j * (frequencies / 110 - 110 / frequencies)

    given, frequencies = np.geomspace(40, 630, 25), np.geomspace(63, 500, 60)
    reflected = reflection_in_duct(http, tabulated(given, membrane(given)), 500, frequencies)
    assert np.abs(reflected - (membrane(frequencies) - 1) / (membrane(frequencies) + 1)).max() < 0.02


@pytest.mark.parametrize("method", ["wave", "geometric", "hybrid"])
def test_the_random_incidence_absorption_is_reported(http, method):
    given = np.geomspace(30, 9000, 200)
    walls = {"x0": porous(*WOOL), "x1": tabulated(given, miki(given, *WOOL)), "y0": porous(0.03, 30_000), "y1": BRICK}
    grid = {"max_frequency": None if method == "geometric" else 500}
    body = ok(estimate(http, method=method, walls=walls, source=[1, 1, 1], **grid))
    for face, layer in ("x0", WOOL), ("x1", WOOL), ("y0", (0.03, 30_000)):
        wall = body["walls"][face]
        assert wall["wall"] == walls[face] and len(wall["absorption"]) == (4 if method == "wave" else 8)
        wanted = {band: paris(miki(float(band), *layer)) for band in wall["absorption"]}
        assert wall["absorption"] == pytest.approx(wanted, abs=0.02)
        assert method == "geometric" or wall["fit_error"] < 0.03
    assert not [warning for warning in body["warnings"] if warning.startswith("walls")]


def test_a_layer_is_in_the_rooms_air(http):
    body = ok(estimate(http, sound_speed=200, walls=porous(*WOOL)))
    assert body["walls"]["x0"]["absorption"]["125"] == pytest.approx(paris(miki(125, *WOOL, 200)), abs=0.02)


def test_a_table_is_fitted_alike_beside_a_porous_wall(http):
    alone, beside = (ok(estimate(http, walls={"x0": BRICK} | more)) for more in ({}, {"x1": porous(*WOOL)}))
    assert alone["walls"]["x0"] == beside["walls"]["x0"]


@pytest.mark.parametrize(
    ("gaps", "max_frequency"), [([0.4], 500), pytest.param([0.2, 0.4, 0.6], 2000, marks=pytest.mark.slow)]
)
def test_suspended_ceilings_fit_beside_a_table_and_a_thin_layer(http, gaps, max_frequency):
    ceilings = {face: porous(0.02, 30_000, gap) for face, gap in zip(("z1", "y1", "x1"), gaps, strict=False)}
    body = ok(estimate(http, walls={"x0": BRICK, "y0": porous(*WOOL)} | ceilings, max_frequency=max_frequency))
    for face, gap in zip(ceilings, gaps, strict=True):
        wall = body["walls"][face]
        wanted = {band: paris(miki(float(band), 0.02, 30_000, gap)) for band in wall["absorption"]}
        assert wall["fit_error"] < 0.05 and wall["absorption"] == pytest.approx(wanted, abs=0.05)
    assert body["walls"]["y0"]["fit_error"] < 0.05 and not body["warnings"]


@pytest.mark.slow
def test_a_room_of_physical_walls_never_gains_energy_though_they_change(http):
    noise = np.random.default_rng(0).normal(size=(3, 12))
    jagged = tabulated(np.geomspace(30, 900, 12), noise[0] ** 2 + 5j * noise[1])
    sim = Sim(http, shape=[7, 6, 5], walls={"x0": porous(0.01, 500, 0.4), "y1": porous(0.005, 1e6)})
    sim.do("inject", cell=[1, 2, 3], amplitude=1)
    energies = []
    for name, wall in ("z0", jagged), ("x1", BRICK), ("y0", porous(*CEILING)), ("z0", "rigid"), ("x1", "rigid"):
        energies += [sim.run(steps)["energy"] for steps in (1, 10, 30, 100)]
        sim.do("set_wall", name=name, wall=wall)
    energies.append(sim.run(100_000)["energy"])
    assert (np.diff(energies) < 1e-5 * energies[0]).all() and energies[-1] < 1e-3 * energies[0]
    assert np.abs(sim.field()).max() < 0.1


@pytest.mark.parametrize(
    ("wall", "words"),
    [
        (tabulated([63, 125, 250, 500], np.conj(miki([63, 125, 250, 500], *WOOL))), "exp(+jωt)"),
        (tabulated([63, 125, 250, 500], 413 * miki([63, 125, 250, 500], *WOOL)), "Pa·s/m"),
        pytest.param(porous(0.02, 30_000, 5), "lower max_frequency", marks=pytest.mark.slow),
    ],
)
def test_a_wall_that_cannot_be_what_was_meant_gets_a_warning(http, wall, words):
    top = 2000 if "porous" in wall else 500
    assert words in " ".join(ok(estimate(http, walls={"x0": wall}, max_frequency=top))["warnings"])


@pytest.mark.parametrize(
    ("wall", "words"),
    [
        (porous(50, 10_000), "thickness"),
        (porous(0.05, 10), "flow_resistivity"),
        (porous(0.05, 10_000, -1), "gap"),
        (tabulated([100, 200], [1]), "equally long"),
        (tabulated([200, 100], [1, 1]), "100 follows 200"),
        (tabulated([0, 100], [1, 1]), "above 0"),
        (tabulated([100], [-1]), "give out energy"),
    ],
)
def test_a_wall_that_makes_no_sense_is_rejected(http, wall, words):
    assert_problem(estimate(http, walls=wall), 422, "walls", words)


@pytest.mark.parametrize(
    "wall", [tabulated([100], [0]), tabulated([1e-30, 1e38], [3e38j, 3e38]), porous(5, 1e9, 5), porous(1e-4, 100)]
)
@pytest.mark.parametrize("grid", [{}, {"max_frequency": 5, "size": [99] * 3}, {"points_per_wavelength": 2}])
@pytest.mark.slow
def test_extreme_walls_are_fitted_too(http, wall, grid):
    assert all(0 <= it <= 1 for it in ok(estimate(http, walls=wall, **grid))["walls"]["x0"]["absorption"].values())
