import numpy as np
import pytest
from scipy import signal

from tests.wire import assert_problem

HERE, THERE, FIXED = [0.12, 0.17, 0.2], [0.48, 0.41, 0.33], [0.3, 0.1, 0.1]
TONE = {"type": "sine", "frequency": 400}
SETTLED = 2000  # steps


@pytest.fixture(params=["move_source", "move_receiver"])
def kind(request):
    return request.param


@pytest.fixture
def start(create, grid, kind):
    """Makes a room with a steady tone, in which the thing that will move is at a given place."""

    def start(place):
        source, ear = (place, FIXED) if kind == "move_source" else (FIXED, place)
        receivers = [{"name": "it", "position": ear}]
        sim = create(shape=[12, 11, 10], grid=grid, courant=0.577, walls="anechoic", receivers=receivers)
        sim.do("set_source", name="it", position=source, signal=TONE)
        sim.run(SETTLED)
        return sim

    return start


def splatter(samples, dt):
    """The loudest moment of what lies well above the tone, in dB under the tone."""
    above = signal.sosfiltfilt(signal.butter(10, 900, "highpass", fs=1 / dt, output="sos"), samples)
    return 20 * np.log10(abs(above[300:-300]).max() / abs(samples).max())


def test_a_move_leaves_no_click_where_a_cut_would(start, kind):
    moved, stayed = start(HERE), start(HERE)
    moved.do(kind, name="it", position=THERE)
    moved.run(3000)
    stayed.run(3000)
    heard = moved.receivers()[0, SETTLED - 600 :]
    cut = np.concatenate([stayed.receivers()[0, SETTLED - 600 : -1000], heard[-1000:]])
    assert splatter(heard, moved.dt) < -60 and splatter(cut, moved.dt) > -30


def test_a_move_takes_20_to_200_ms_and_the_signal_goes_on(start, kind):
    rooms = moved, _, _ = start(HERE), start(HERE), start(THERE)
    assert moved.do(kind, name="it", position=THERE)["step"] == SETTLED
    for sim in rooms:
        sim.run(3000)
    heard, here, there = (sim.receivers()[0, SETTLED:] for sim in rooms)
    gap, soon, late = abs(here - there).max(), round(0.02 / moved.dt), round(0.2 / moved.dt)
    assert abs(heard - here)[:10].max() < 0.001 * gap
    assert abs(heard - there)[soon:].max() > 0.5 * gap
    assert abs(heard - there)[late:].max() < 0.01 * gap


def test_a_drag_leaves_no_click_and_ends_at_its_last_place(start, kind):
    dragged, there, chance = start(HERE), start(THERE), np.random.default_rng(0)
    for place in [*chance.uniform(0, 0.5, (30, 3)).tolist(), THERE]:
        if steps := int(chance.choice([0, 1, 50, 300])):
            dragged.run(steps)
        dragged.do(kind, name="it", position=place)
    there.run(dragged.run(round(0.2 / dragged.dt) + 100)["step"] - SETTLED)
    heard, expected = dragged.receivers()[0], there.receivers()[0]
    assert splatter(heard[SETTLED - 600 :], dragged.dt) < -60
    np.testing.assert_allclose(heard[-100:], expected[-100:], atol=0.01 * abs(expected[-100:]).max())


def test_a_move_that_is_refused_changes_nothing(start, kind):
    refused, stayed = start(HERE), start(HERE)
    assert_problem(refused.post(kind, name="nobody", position=THERE), 404, "'nobody'")
    assert_problem(refused.post(kind, name="it", position=[9, 0, 0]), 422, "outside the grid")
    assert_problem(refused.post(kind, name="it"), 422, "cell or position")
    refused.run(100)
    stayed.run(100)
    np.testing.assert_array_equal(refused.receivers(), stayed.receivers())
