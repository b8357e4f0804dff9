"""A recording and a section can be interpreted from a spec and a lattice alone."""

import numpy as np
import pytest

from ringd.acoustics.waves.impulse_response import ImpulseResponse, count_steps, pulse_of
from ringd.acoustics.waves.lattice import Lattice
from ringd.errors import Invalid
from ringd_client.models import ResponseSpec

LATTICE = Lattice(shape=(40, 30, 20), origin=(0, 0, 0), cell_size=0.1, dt=1 / 6000, sound_speed=343)


def test_a_delayed_copy_of_the_pulse_has_the_transfer_function_of_that_delay():
    receivers = [{"name": "other", "cell": (0, 0, 0)}, {"name": "ear", "cell": (25, 5, 5)}]
    spec = ResponseSpec(shape=LATTICE.shape, cell_size=0.1, source=(0.55, 0.55, 0.55), duration=1, receivers=receivers)
    pulse, recording = pulse_of(spec, LATTICE).values(), np.zeros((2, count_steps(spec, LATTICE)), np.float32)
    recording[1, 35 : 35 + len(pulse)] = pulse / 2
    response, frequencies = ImpulseResponse(spec, LATTICE, recording, [1]), np.linspace(20, 300, 15)
    assert (response.names, response.arrivals) == (["ear"], [pytest.approx(2 / 343)])
    [transfer] = response.transfer(frequencies)
    np.testing.assert_allclose(transfer, np.exp(-2j * np.pi * frequencies * 35 / 6000) / 2, atol=1e-5)


def test_a_plane_is_the_middle_one_by_default_and_must_be_in_the_grid():
    assert [LATTICE.plane(2, index) for index in (None, 0, 19)] == [10, 0, 19]
    with pytest.raises(Invalid, match="along z it runs from 0 to 19"):
        LATTICE.plane(2, 20)


def test_the_section_of_a_box_is_its_four_side_walls():
    section = LATTICE.section(None, 2, 0)
    lengths = {item.surface: sum(np.hypot(c - a, d - b) for a, b, c, d in item.segments) for item in section.items}
    assert lengths == pytest.approx({"x0": 3, "x1": 3, "y0": 4, "y1": 4})
