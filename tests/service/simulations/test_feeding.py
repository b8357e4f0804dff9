import numpy as np
import pytest

from tests.wire import assert_problem

NOISE = np.random.default_rng(0).standard_normal(2400).astype(np.float32).tolist()


@pytest.fixture
def room(create):
    return lambda: create(shape=[6, 7, 8], walls="anechoic", receivers=[{"name": "ear", "cell": [1, 2, 3]}])


def play(sim, values, rate):
    signal = {"type": "samples", "values": values, "sample_rate": rate, "amplitude": 0.5}
    sim.do("set_source", name="voice", cell=[3, 3, 3], signal=signal)


@pytest.mark.parametrize("rate", [None, 8000, 44100])
def test_values_fed_in_pieces_ahead_of_the_run_equal_one_long_signal(room, rate):
    fed, whole = room(), room()
    play(whole, NOISE, rate)
    play(fed, [], rate)
    steps_a_value = 1 / (rate * fed.dt) if rate else 1
    for first, last in (0, 1), (1, 1), (1, 300), (300, 307), (307, 1500), (1500, 2400):
        fed.do("feed", name="voice", values=NOISE[first:last])
        if (steps := int((last - 100) * steps_a_value) - fed.info()["step"]) > 0:
            fed.run(steps)
    whole.run(fed.run(500)["step"])
    assert whole.receivers().any()
    np.testing.assert_array_equal(fed.receivers(), whole.receivers())


@pytest.mark.parametrize("rate", [None, 44100])
@pytest.mark.parametrize("first", [[], NOISE[:50]], ids=["empty", "ran dry"])
def test_values_fed_to_a_silent_source_start_at_that_step(room, rate, first):
    fed, restarted = room(), room()
    for sim in fed, restarted:
        play(sim, first, rate)
        sim.run(200)
    assert fed.do("feed", name="voice", values=NOISE[50:150])["step"] == 200
    play(restarted, NOISE[50:150], rate)
    fed.run(200)
    restarted.run(200)
    assert fed.receivers()[:, :200].any() == bool(first)
    np.testing.assert_array_equal(fed.receivers(), restarted.receivers())


def test_only_a_samples_source_can_be_fed(humming):
    assert_problem(humming.post("feed", name="hum", values=[1]), 422, "'hum'", "samples")
    assert_problem(humming.post("feed", name="nobody", values=[1]), 404, "'nobody'")
    assert_problem(humming.post("feed", name="hum", values=[1e39]), 422, "values[0]")
