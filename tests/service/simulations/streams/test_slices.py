import time

import numpy as np
import pytest

from tests.wire import FOR_EVER


@pytest.mark.parametrize("axis", "xyz")
def test_each_slice_is_that_plane_of_the_field_at_its_step(humming, create, axis):
    twin = create(shape=[8, 9, 10], walls={"admittance": 0.3})
    twin.do("set_source", name="hum", cell=[4, 4, 4], signal={"type": "sine", "frequency": 300})
    humming.do("run", steps=FOR_EVER, speed=0.5)
    with humming.socket() as socket:
        socket.send("subscribe", slice={"axis": axis, "index": 2, "rate": 100})
        slices = [socket.until("slice")[-1] for _ in range(4)]
    humming.do("cancel")
    for event in slices:
        if steps := event["step"] - twin.info()["step"]:
            twin.run(steps)
        np.testing.assert_array_equal(event["array"], twin.field().take(2, "xyz".index(axis)))


def test_slices_come_no_faster_than_their_rate(humming):
    humming.do("run", steps=FOR_EVER, speed=1)
    with humming.socket() as socket:
        began = time.monotonic()
        socket.send("subscribe", slice={"rate": 10})
        steps = [socket.until("slice")[-1]["step"] for _ in range(5)]
        assert time.monotonic() - began > 0.39
    assert steps == sorted(set(steps))


def test_a_still_field_is_read_once_and_again_when_it_is_touched(create):
    sim = create(shape=[4, 5, 6])
    with sim.socket() as socket, sim.socket() as other:
        socket.send("subscribe", slice={"rate": 200})
        first = socket.until("slice")[-1]
        assert (first["axis"], first["index"], first["step"], first["array"].shape) == ("z", 3, 0, (4, 5))
        other.send("subscribe", slice={"rate": 200})
        other.until("slice")
        launches = sim.info()["stats"]["launches"]
        with pytest.raises(TimeoutError):
            socket.raw.recv(timeout=0.1)
        assert sim.info()["stats"]["launches"] == launches
        sim.do("inject", cell=[1, 2, 3], amplitude=5)
        assert socket.until("slice")[-1]["array"][1, 2] == other.until("slice")[-1]["array"][1, 2] == 5
        sim.set_field(np.full((4, 5, 6), 2.0))
        while not (socket.until("slice")[-1]["array"] == 2).all():
            pass
        sim.run(7)
        while socket.until("slice")[-1]["step"] != 7:
            pass


def test_deleting_a_simulation_closes_its_streams(humming):
    humming.do("run", steps=FOR_EVER, speed=1)
    with humming.socket() as socket:
        socket.send("subscribe", slice={"rate": 240}, receivers={"sample_rate": 48000})
        socket.until("slice")
        humming.delete()
        assert any("cancelled" in frame for frame in socket.raw if isinstance(frame, str))
