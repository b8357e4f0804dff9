"""A live `hybrid` room across a crash and a stop, beside one that is never disturbed."""

import numpy as np
import pytest

from tests.service.live.listening import RATE, ROOM, SOURCE, Recorder, during, ear, level, noise, samples, sine
from tests.service.store.lives import Lives
from tests.wire import Sim

VOICE = noise(1.5)
SCRIPT = {
    0.0: [
        ("set_source", {"name": "voice", "position": SOURCE, "signal": samples(VOICE[: RATE // 2])}),
        ("set_source", {"name": "hum", "position": [3, 1, 1], "directivity": "talker", "signal": sine(330)}),
    ],
    0.1: [("move_receiver", {"name": "ear", "position": [2, 2, 2]}), ("set_wall", {"name": "x1", "wall": "rigid"})],
    0.4: [("feed", {"name": "voice", "values": VOICE[RATE // 2 : RATE].tolist()})],
    0.7: [("set_source", {"name": "hum", "signal": None})],
    0.75: [("feed", {"name": "voice", "values": VOICE[RATE:].tolist()})],
    0.9: [("move_source", {"name": "voice", "position": [1, 2, 2]})],
    1.3: [],
}


def play(sim, disturbances):
    """Return the stream, which is resumed after each disturbance."""
    pieces = [np.empty((1, 0), np.float32)]
    for time, commands in SCRIPT.items():
        if time:
            with Recorder(sim, offset=np.hstack(pieces).shape[1]) as recorder:
                recorder.run_to(time)
            pieces.append(recorder.sound)
        for type, fields in commands:
            sim.do(type, **fields)
        disturbances.get(time, lambda: None)()
    return np.hstack(pieces)[0]


@pytest.mark.slow
def test_a_stream_goes_on_through_a_stop_and_a_crash(tmp_path):
    with Lives(tmp_path) as lives:
        calm = Sim(lives.http, **ROOM, receivers=[ear()])
        expected, wave = play(calm, {}), calm.receivers()
        calm.delete()

        sim = Sim(lives.http, **ROOM, receivers=[ear()])
        heard = play(sim, {0.1: lives.crash, 0.7: lambda: (lives.stop(), lives.start()), 0.9: lives.crash})
        np.testing.assert_array_equal(sim.receivers(), wave)
        assert len(heard) == len(expected) and level(heard - expected) < level(expected) - 12
        for start, stop in (0.45, 0.88), (1.25, 1.27):  # once the rays have caught up with each move
            assert level(during(heard - expected, start, stop)) < level(expected) - 60
        with Recorder(sim) as again:
            again.run_to(1.4)
        assert level(again.sound[0, : len(heard)] - heard) < level(expected) - 60
        assert sim.info()["method"] == "hybrid" and sim.info()["rays"] == ROOM["rays"]
