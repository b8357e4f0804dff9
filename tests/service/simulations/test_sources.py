"""Signals, read back exactly from a room of one cell, which hears nothing but its source."""

import numpy as np
import pytest

from tests.reference import assert_close
from tests.wire import assert_problem

ORIGIN = [0, 0, 0]
GAIN = 4 * np.pi * 0.577**2 / 0.05


@pytest.fixture
def cell(create):
    return create(shape=[1, 1, 1], damping=1e-30, receivers=[{"name": "a", "cell": ORIGIN}])


def played(sim, steps):
    """The signal over the next steps."""
    first = sim.info()["step"]
    sim.run(steps + 1)
    return sim.receivers()[0, first + 1 :] / GAIN


def play(sim, name="s", **signal):
    return sim.do("set_source", name=name, cell=ORIGIN, signal=signal)


@pytest.mark.parametrize(
    ("signal", "formula"),
    [
        ({"type": "sine", "frequency": 130}, lambda t: np.sin(2 * np.pi * 130 * t) * np.minimum(130 * t, 1)),
        (
            {"type": "ricker", "frequency": 200, "delay": 0.01},
            lambda t: (1 - 2 * (np.pi * 200 * (t - 0.01)) ** 2) * np.exp(-((np.pi * 200 * (t - 0.01)) ** 2)),
        ),
        ({"type": "gaussian", "width": 0.002, "delay": 0}, lambda t: np.exp(-((t / 0.002) ** 2) / 2)),
        ({"type": "gaussian", "width": 0.002}, lambda t: np.exp(-((t / 0.002 - 5) ** 2) / 2)),
    ],
)
def test_a_signal_follows_its_formula_from_the_step_of_its_command(cell, signal, formula):
    cell.run(37)
    assert play(cell, **signal, amplitude=-2.5)["step"] == 37
    assert_close(played(cell, 400), -2.5 * formula(np.arange(400) * cell.dt), 1e-6)


def test_a_sine_keeps_its_phase_for_good(cell):
    play(cell, type="sine", frequency=441.7)
    cell.run(300_000)
    assert_close(played(cell, 50), np.sin(2 * np.pi * 441.7 * cell.dt * np.arange(300_000, 300_050)), 1e-6)


def test_samples_without_a_rate_play_one_a_step_and_then_fall_silent(cell):
    play(cell, type="samples", values=[1, -2, 3.5])
    assert_close(played(cell, 6), [1, -2, 3.5, 0, 0, 0], 1e-6)


@pytest.mark.parametrize("rate", [2000, 8000, 44100, 48000])
def test_samples_are_resampled_without_delay(cell, rate):
    def tone(t):
        return np.sin(2 * np.pi * 300 * t) * np.sin(np.pi * t / 0.1) ** 2

    play(cell, type="samples", values=tone(np.arange(rate // 10) / rate).tolist(), sample_rate=rate)
    assert_close(played(cell, 1180), tone(np.arange(1180) * cell.dt), 1e-3)


def test_what_the_grid_cannot_carry_does_not_alias(cell):
    whistle = np.sin(2 * np.pi * 11_500 * np.arange(4800) / 48000) * np.hanning(4800)
    play(cell, type="samples", values=whistle.tolist(), sample_rate=48000)
    assert abs(played(cell, 1180)).max() < 1e-3


def test_sources_add_and_each_keeps_its_own_start(cell):
    play(cell, "a", type="samples", values=list(range(100)))
    cell.run(10)
    play(cell, "b", type="samples", values=[1000] * 3)
    assert_close(played(cell, 4), [1010, 1011, 1012, 13], 1e-6)


def test_a_source_is_replaced_and_removed_by_name(cell):
    play(cell, type="samples", values=[1] * 100)
    play(cell, type="samples", values=[5] * 100)
    assert_close(played(cell, 2), [5, 5], 1e-6)
    cell.do("set_source", name="s", signal=None)
    assert abs(played(cell, 2)).max() < 1e-20
    assert_problem(cell.post("set_source", name="s", signal=None), 404, "'s'")


def test_sources_sent_at_once_all_play_up_to_the_limit(cell, http):
    limit = http.get("/v1/info").json()["limits"]["sources"]
    with cell.socket() as socket:
        for number in range(limit + 1):
            socket.send(
                "set_source",
                name=f"{number}",
                cell=ORIGIN,
                signal={"type": "gaussian", "width": 1, "delay": 0},
            )
        replies = socket.until("error")
    assert len(replies) == limit + 1 and replies[-1]["code"] == "too_large"
    assert played(cell, 1)[0] == pytest.approx(limit, rel=1e-5)
