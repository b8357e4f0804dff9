"""The checks of docs/reference/validation.md that need no other people's data, on coarse grids."""

import numpy as np
import pytest

from benchmarks.validation import boxes

pytestmark = pytest.mark.parametrize("grid", ["cubic", "fcc"])


def test_a_box_rings_at_the_closed_forms_modes(lab, grid):
    modes = boxes.modes(lab, grid, max_frequency=250, top=100)
    found, exact = modes["found"], modes["exact"]
    assert len(found["frequency"]) == modes["count"] > 10
    assert found["frequency"] == pytest.approx(exact["frequency"], rel={"cubic": 0.002, "fcc": 0.007}[grid])
    assert found["t60"] == pytest.approx(exact["t60"], rel=0.02)


@pytest.mark.slow
@pytest.mark.parametrize("material", boxes.MATERIALS)
def test_a_wall_reflects_as_its_fitted_admittance_says(lab, grid, material):
    wall = boxes.reflection(lab, grid, material, max_frequency=1000)
    assert np.ptp(wall["exact"]) > 0.03
    assert wall["found"] == pytest.approx(wall["exact"], abs={"cubic": 0.035, "fcc": 0.05}[grid])
    assert wall["found"] == pytest.approx(wall["on_the_grid"], abs=0.004)


@pytest.mark.slow
def test_a_tilted_box_decays_as_the_aligned_one(lab, grid):
    """Were a staircase's whole area to absorb, it would ring a third less long."""
    aligned, tilted = boxes.tilt(lab, grid, max_frequency=250).values()
    assert tilted["t20"] == pytest.approx(aligned["t20"], rel=0.15)
    assert tilted["level"] == pytest.approx(aligned["level"], abs=1)


def test_the_free_field_is_flat_in_every_direction(lab, grid):
    assert np.abs(boxes.free_field(lab, grid, max_frequency=500)["levels"]).max() < 1


@pytest.mark.slow
def test_a_rigid_room_keeps_its_energy(lab, grid):
    for change in boxes.long_run(lab, grid, steps=20_000).values():
        assert change["energy"] == pytest.approx(1, abs=0.002) and 0.5 < change["peak"] < 2
