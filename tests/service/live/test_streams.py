"""A live `hybrid` room's requests and streams."""

import math

import numpy as np
import pytest

from tests.service.live.listening import RATE, ROOM, SOURCE, Recorder, during, ear, level, noise, record, samples, sine
from tests.service.simulations.streams.test_samples import joined, subscribe
from tests.wire import assert_problem, ok


@pytest.fixture
def noisy(create):
    def make(**more):
        sim = create(**ROOM | more, receivers=[ear()])
        sim.do("set_source", name="s", position=SOURCE, signal=samples(noise(0.6)))
        return sim

    return make


def test_it_reads_back_what_was_chosen_and_so_does_its_estimate(create, http):
    room = {"size": [4, 3, 2.5], "method": "hybrid", "walls": {"material": "carpet"}, "history": 1}
    info, estimate = create(**room).info(), ok(http.post("/v1/simulations/estimate", json=room))
    assert (info["method"], info["bandwidth"], info["warnings"]) == ("hybrid", 20_000, [])
    assert 80 < info["max_frequency"] < 400 and info["rays"] >= 2000 and "4000" in info["walls"]["x0"]["absorption"]
    for field in "method", "bandwidth", "max_frequency", "rays", "shape", "warnings":
        assert estimate[field] == info[field]


def test_a_room_without_receivers_runs(create):
    sim = create(**ROOM)
    sim.do("set_source", name="s", position=SOURCE, signal=samples(noise(0.1)))
    sim.do("run", steps=5000, speed=100, wait=True)
    assert sim.field().any()


@pytest.mark.slow
@pytest.mark.parametrize("max_frequency", [45, 90, 300])
def test_a_stream_is_held_back_by_at_most_80_ms(create, max_frequency):
    room = ROOM | {"max_frequency": max_frequency, "size": [8, 7, 6]}
    for rate in 48_000, 1000:
        with Recorder(create(**room, receivers=[ear()]), sample_rate=rate) as recorder:
            time = recorder.run_to(0.3)
        assert time - 0.08 <= recorder.sound.shape[1] / rate <= time


def test_a_stream_is_the_same_however_it_is_run_and_can_resume_anywhere(noisy):
    expected, sim = record(noisy(), 0.4), noisy()
    with Recorder(sim) as recorder:
        for time in 0.003, 0.05, 0.21:
            recorder.run_to(time, speed=2)
        recorder.run_to(0.5)
    np.testing.assert_array_equal(during(recorder.sound, 0, 0.4), expected)
    with sim.socket() as socket:
        subscribe(socket, receivers={"start": 0, "offset": 7001})
        socket.send("ping")
        np.testing.assert_array_equal(joined(socket.until("ack")), recorder.sound[:, 7001:])


@pytest.mark.slow
def test_a_stream_that_starts_between_two_samples_keeps_true_times(create):
    sim = create(**ROOM, receivers=[ear()])
    sim.do("set_source", name="s", position=SOURCE, signal=sine(5000))
    whole = during(record(sim, 0.6)[0], 0.5, 0.6)
    start = math.ceil(0.5 / sim.dt)
    with sim.socket() as socket:
        subscribe(socket, receivers={"start": start, "sample_rate": 44_100})
        socket.send("ping")
        later = joined(socket.until("ack"))[0]
    phasor = 2 * np.mean(whole * np.exp(-2j * np.pi * 5000 * np.arange(len(whole)) / RATE))
    expected = (phasor * np.exp(2j * np.pi * 5000 * (start * sim.dt + np.arange(len(later)) / 44_100))).real
    np.testing.assert_allclose(later, expected, atol=0.01 * abs(phasor))


@pytest.mark.slow
def test_the_history_keeps_both_bands_and_no_more(create):
    sim = create(**ROOM, history=0.5, receivers=[ear(), ear([1, 2, 1], "b"), ear([3, 1, 1], "c")])
    sim.do("set_source", name="s", position=SOURCE, signal=sine(1000))
    with Recorder(sim) as recorder:
        recorder.run_to(2.5)
    with sim.socket(max_size=None) as socket:
        socket.send("subscribe", receivers={"start": 0, "offset": round(1.9 * RATE)})
        assert socket.until("error")[-1]["code"] == "samples_gone"
        subscribe(socket, receivers={"start": 0, "offset": round(2.05 * RATE)})
        socket.send("ping")
        np.testing.assert_array_equal(joined(socket.until("ack")), recorder.sound[:, round(2.05 * RATE) :])


@pytest.mark.slow
def test_a_stream_that_ends_gets_all_its_samples_and_disturbs_no_other(noisy):
    expected, sim = record(noisy(), 0.4), noisy()
    with Recorder(sim) as staying:
        with Recorder(sim) as leaving:
            time = staying.run_to(0.2)
            leaving.socket.send("subscribe", receivers=None)
            left = joined(leaving.socket.until("ack"))
        end = staying.run_to(0.4)
        staying.socket.send("terminate")
        staying.events += staying.socket.until("terminated")
    assert (left.shape[1], staying.sound.shape[1]) == (math.ceil(time * RATE), math.ceil(end * RATE))
    assert level(left - expected[:, : left.shape[1]]) < level(expected) - 30
    np.testing.assert_array_equal(during(staying.sound, 0, 0.37), during(expected, 0, 0.37))


@pytest.mark.parametrize(
    ("change", "status", "words"),
    [
        ({"method": "geometric"}, 422, "method"),
        ({"method": "wave"}, 422, "rays"),
        ({"bandwidth": 200}, 422, "should lie below `bandwidth`"),
        ({"image_order": 21}, 422, "at most 20"),
        ({"rays": 10**8}, 422, "at most 10000000"),
        ({"receivers": [ear([9, 1, 1])]}, 422, "receivers[0].position"),
        ({"receivers": [ear(type="binaural", hrtf="nothing")]}, 404, "nothing"),
        ({"receivers": [ear(name=str(n), type="ambisonic", order=7) for n in range(9)]}, 413, "576 channels"),
    ],
)
def test_a_bad_room_is_refused(http, change, status, words):
    assert_problem(http.post("/v1/simulations", json=ROOM | change), status, words)


def test_a_bad_command_changes_neither_band(noisy):
    expected, sim = record(noisy(), 0.2), noisy()
    late = {"type": "ricker", "frequency": 5000, "delay": 1e9}
    for command, fields, status, words in [
        ("set_source", {"name": "s", "position": SOURCE, "signal": sine(21_000)}, 422, "above `bandwidth`"),
        ("set_source", {"name": "s", "position": SOURCE, "signal": late}, 413, "signal.delay"),
        ("set_source", {"name": "s", "position": [9, 9, 9], "signal": sine(900)}, 422, "outside"),
        ("set_source", {"name": "nobody", "signal": None}, 404, "nobody"),
        ("feed", {"name": "nobody", "values": [1]}, 404, "nobody"),
        ("move_source", {"name": "s", "position": [9, 9, 9]}, 422, "outside"),
        ("move_source", {"name": "s", "up": [1, 0, 0]}, 422, "along facing"),
        ("move_receiver", {"name": "nobody", "facing": [0, 1, 0]}, 404, "nobody"),
        ("set_wall", {"name": "roof", "wall": "rigid"}, 404, "roof"),
    ]:
        assert_problem(sim.post(command, **fields), status, words)
    np.testing.assert_array_equal(record(sim, 0.2), expected)
    sim.do("set_source", name="s", position=SOURCE, signal=sine(900))
    assert_problem(sim.post("feed", name="s", values=[1]), 422, "formula")


def test_signals_at_the_ends_of_their_ranges_play_at_once(create):
    sim = create(**ROOM | {"bandwidth": 1000}, history=3e38, receivers=[ear()])
    slowest, fastest = 2e-5 / sim.dt, 6e4 / sim.dt
    for signal in [
        samples([1, 2], slowest),
        samples([1, 2], fastest),
        samples([], 100),
        {"type": "ricker", "frequency": 1e-30, "delay": 1e38},
        {"type": "gaussian", "width": 1e30},
        sine(1e-30),
    ]:
        sim.do("set_source", name="s", position=SOURCE, signal=signal)
        if signal["type"] == "samples":
            sim.do("feed", name="s", values=[1])
        sim.run(40)
    assert np.isfinite(record(sim, 0.15)).all() and sim.info()["state"] == "idle"


def test_a_listener_may_walk_through_a_source(noisy):
    sim = noisy()
    sim.do("move_receiver", name="ear", position=SOURCE)
    assert level(record(sim, 0.2)) == pytest.approx(40, abs=2)  # as from 1 cm


@pytest.mark.slow
def test_a_room_that_rings_for_too_long_gets_a_warning(noisy):
    sim = noisy(walls="rigid", air=False, rays=500)
    record(sim, 0.1)
    assert any("rings for over 6 s" in warning for warning in sim.info()["warnings"])
