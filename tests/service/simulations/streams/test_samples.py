import math

import numpy as np
import pytest
from websockets.exceptions import ConnectionClosed

from tests.wire import FOR_EVER, assert_problem, wait_for


def joined(events):
    """The samples among the events, having checked that each piece follows on from the last."""
    pieces = [event for event in events if event["type"] == "samples"]
    counts = [piece["array"].shape[1] for piece in pieces]
    assert all(counts) and {piece["array"].dtype.str for piece in pieces} == {"<f4"}
    assert [piece["offset"] - pieces[0]["offset"] for piece in pieces] == [0, *np.cumsum(counts[:-1])]
    return np.concatenate([piece["array"] for piece in pieces], axis=1)


def subscribe(socket, **parts):
    socket.send("subscribe", request_id="s", **parts)
    events = socket.until("ack")
    assert events[-1]["request_id"] == "s"
    return events[-1]["step"]


def run(socket, steps):
    socket.send("run", steps=steps)
    return socket.until("completed")


@pytest.mark.parametrize("at_step_rate", [False, True])
def test_streamed_samples_equal_the_stored_ones_from_the_step_of_subscribing(humming, at_step_rate):
    humming.run(137)
    with humming.socket() as socket:
        assert subscribe(socket, receivers={"sample_rate": 1 / humming.dt} if at_step_rate else {}) == 137
        events = run(socket, 5000) + run(socket, 1)
    np.testing.assert_array_equal(joined(events), humming.receivers()[:, 137:])
    assert all(event["step"] == 137 + event["offset"] for event in events if event["type"] == "samples")


def test_a_subscription_in_the_midst_of_a_run_has_all_up_to_a_pause(humming):
    humming.do("run", steps=FOR_EVER, speed=2)
    wait_for(lambda: humming.info()["step"])
    with humming.socket() as socket:
        start = subscribe(socket, receivers={})
        events = socket.until("samples")
        socket.send("pause")
        events += socket.until("ack")
    np.testing.assert_array_equal(joined(events), humming.get("receivers", start=start)[0])


@pytest.mark.parametrize("rate", [2000, 8000, 44100, 48000.5])
def test_a_resampled_tone_is_the_tone_at_the_new_times(humming, rate):
    humming.run(3000)  # by which the room has settled
    with humming.socket() as socket:
        subscribe(socket, receivers={"sample_rate": rate})
        streamed = joined(run(socket, 1500))

    def basis(times):
        return np.stack([np.sin(2 * np.pi * 300 * times), np.cos(2 * np.pi * 300 * times), np.ones(len(times))], 1)

    stored = humming.receivers()[:, 3000:]
    tone = np.linalg.lstsq(basis(np.arange(1500) * humming.dt), stored.T)[0]
    expected = (basis(np.arange(streamed.shape[1]) / rate) @ tone).T
    np.testing.assert_allclose(streamed, expected, atol=1e-3 * abs(stored).max())


@pytest.mark.parametrize("rate", [25, 100, 8000, 48000])
def test_samples_lag_the_events_by_at_most_a_tenth_of_a_second(humming, rate):
    with humming.socket() as socket:
        subscribe(socket, receivers={"sample_rate": rate})
        count = 0
        for event in run(socket, 6000):
            if event["type"] == "samples":
                count += event["array"].shape[1]
            else:
                assert event["step"] * humming.dt - count / rate <= 0.1


def test_a_stream_is_the_same_however_it_is_split_or_resumed(humming):
    humming.run(50)
    with humming.socket() as socket:
        subscribe(socket, receivers={"sample_rate": 44100})
        live = joined([event for steps in (1, 3, 700, 2, 300) for event in run(socket, steps)])
    with humming.socket() as socket:
        subscribe(socket, receivers={"sample_rate": 44100, "start": 50, "offset": 1234})
        socket.send("ping")
        np.testing.assert_array_equal(joined(socket.until("ack")), live[:, 1234:])


def test_terminating_brings_the_last_samples_first(humming):
    with humming.socket() as socket:
        subscribe(socket, receivers={"sample_rate": 48000})
        events = run(socket, 1000)
        humming.do("terminate")
        assert joined(events + socket.until("terminated")).shape == (2, math.ceil(1000 * humming.dt * 48000))


def test_a_new_subscription_takes_over_at_its_step_and_null_ends_it(humming):
    with humming.socket() as socket:
        subscribe(socket, receivers={})
        socket.send("run", steps=FOR_EVER, speed=2)
        first = socket.until("ack") + socket.until("samples")
        socket.send("subscribe", slice={})  # which leaves the samples alone
        first += socket.until("ack") + socket.until("samples")
        socket.send("subscribe", receivers={})  # as does asking for the same
        first += socket.until("ack") + socket.until("samples")
        socket.send("subscribe", receivers={"sample_rate": 1 / humming.dt})
        first += socket.until("ack")
        second = socket.until("samples")
        socket.send("subscribe", receivers=None, slice=None)
        second += socket.until("ack")
        socket.send("cancel")
        assert not {"samples", "slice"} & {event["type"] for event in socket.until("ack")}
    change, end = first[-1]["step"], second[-1]["step"]
    np.testing.assert_array_equal(joined(first), humming.receivers()[:, :change])
    np.testing.assert_array_equal(joined(second), humming.receivers()[:, change:end])


def test_a_short_history_leaves_no_gap_in_a_stream_but_limits_its_start(create):
    specs = {"shape": [6, 6, 6], "receivers": [{"name": "ear", "cell": [1, 2, 3]}]}
    forgetful, whole = create(**specs, history=0.001), create(**specs)
    for sim in forgetful, whole:
        sim.do("inject", cell=[3, 3, 3], amplitude=1)
    whole.run(9000)
    with forgetful.socket() as socket:
        subscribe(socket, receivers={})
        np.testing.assert_array_equal(joined(run(socket, 9000)), whole.receivers())
        socket.send("subscribe", receivers={"start": 0})
        assert socket.until("error")[-1]["code"] == "samples_gone"
    kept, first = forgetful.get("receivers")
    assert kept.shape[1] == pytest.approx(0.001 / whole.dt, abs=1)
    np.testing.assert_array_equal(kept, whole.receivers()[:, first:])


def test_a_reader_that_stops_reading_holds_nobody_up_and_is_cut_off(create):
    ears = [{"name": str(number), "cell": [1, 1, 1]} for number in range(1000)]
    sim = create(shape=[4, 4, 4], receivers=ears, history=0.01, progress_interval=10**6)
    with sim.socket() as socket:
        subscribe(socket, receivers={})
        assert sim.run(40_000)["step"] == 40_000
        events = socket.until("error")
        assert events[-1]["code"] == "too_slow" and joined(events).shape[1] < 40_000
        with pytest.raises(ConnectionClosed, match="1013"):
            socket.receive()


@pytest.mark.parametrize(
    ("parts", "words"),
    [
        ({}, "receivers, slice or changes"),
        ({"receivers": {"sample_rate": 0}}, "receivers.sample_rate"),
        ({"receivers": {"sample_rate": 1e9}}, "768000"),
        ({"receivers": {"rate": 8000}}, "receivers.rate"),
        ({"receivers": {}, "slice": {"axis": "x", "index": 8}}, "slice.index: 8"),
        ({"slice": {"axis": "w"}}, "slice.axis"),
        ({"slice": {"rate": 0}}, "slice.rate"),
    ],
)
def test_a_bad_subscription_is_refused_whole_and_the_socket_stays_open(humming, parts, words):
    with humming.socket() as socket:
        socket.send("subscribe", request_id=7, **parts)
        error = socket.receive()
        assert (error["type"], error["request_id"]) == ("error", 7) and words in error["detail"]
        assert not {"samples", "slice"} & {event["type"] for event in run(socket, 10)}


def test_samples_need_receivers_and_a_websocket(create):
    sim = create(shape=[4, 4, 4])
    assert_problem(sim.post("subscribe", slice={}), 422, "subscribe")
    with sim.socket() as socket:
        socket.send("subscribe", receivers={})
        assert "has none" in socket.receive()["detail"]
