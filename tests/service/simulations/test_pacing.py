import time

import pytest

from ringd.simulations import pacing
from ringd_kernels.fdtd.limits import MAX_STEP
from tests.wire import FOR_EVER, assert_problem, wait_for


@pytest.mark.parametrize("speed", [1, 0.1])
def test_a_paced_run_is_never_ahead_of_the_clock(humming, speed):
    steps = round(0.5 * speed / humming.dt)
    with humming.socket() as socket:
        began = time.monotonic()
        socket.send("run", steps=steps, speed=speed)
        while (event := socket.receive())["type"] != "completed":
            assert (event.get("step", 0) - 1) * humming.dt <= (time.monotonic() - began) * speed
        assert time.monotonic() - began > 0.49


def test_only_the_paced_run_of_a_queue_is_held_back(humming):
    with humming.socket() as socket:
        socket.send("run", steps=20_000)
        socket.send("run", steps=1000, speed=1e-6)
        socket.send("run", steps=20_000)
        socket.until("completed")
        assert humming.do("ping")["step"] in (20_000, 20_001)
        assert humming.do("cancel")["step"] in (20_000, 20_001)
    assert humming.run(20_000)["steps_remaining"] == 0


def test_a_run_that_cannot_keep_its_pace_says_so_each_time(create):
    sim = create(shape=[8, 8, 8], progress_interval=FOR_EVER)
    with sim.socket() as socket:
        for _ in range(2):
            socket.send("run", steps=FOR_EVER, speed=1e6)
            assert wait_for(lambda: socket.receive().get("code")) == "behind_pace"
            assert any("speed" in warning for warning in sim.info()["warnings"])
            sim.do("cancel")
    sim.do("run", steps=FOR_EVER, speed=1e-6)
    assert sim.info()["warnings"] == []


@pytest.mark.parametrize("speed", [0, -1, "1", 1e39])
def test_a_speed_is_a_positive_number(humming, speed):
    assert_problem(humming.post("run", steps=1, speed=speed), 422, "speed")


def test_the_step_limit_follows_the_clock_and_makes_up_for_no_pause_or_long_stall(monkeypatch):
    pacer = pacing.Pacer(dt=1 / 1024)

    def limit(seconds, step, paused=False):
        monkeypatch.setattr(pacing, "monotonic", lambda: seconds)
        return pacer.step_limit(step, paused=paused)

    pacer.add(1, 0, 5000, speed=2)
    assert [limit(10, 0), limit(10.125, 0), limit(10.25, 256)] == [0, 256, 512] and not pacer.behind
    assert [limit(11, 512, paused=True), limit(50, 512), limit(50.125, 512)] == [512, 512, 768] and not pacer.behind
    assert limit(60, 768) == pytest.approx(768 + 2048 * pacing.MAX_LAG, abs=1) and pacer.behind
    assert limit(62, 4990) == 5000
    pacer.remove(1)
    assert limit(62, 5000) == MAX_STEP
