"""Steering across a crash. Each step of a live run is repeated, at the same step, in a room that is never disturbed."""

import time

import numpy as np
import pytest

from ringd.daemon.launcher import local_daemon
from ringd_client import Client
from ringd_client.models import Completed, Samples, SamplesEvent, Sine, SliceEvent
from tests.service.geometry.shapes import obj, two_rooms

ROOM = {"shape": (10, 9, 8), "walls": {"x1": "anechoic"}, "receivers": [{"name": "ear", "cell": (1, 2, 3)}]}
BANDS = {"absorption": {"125": 0.05, "500": 0.6}}
VOICE = np.diff(np.random.default_rng(0).standard_normal(6001)).astype(np.float32)
TOKEN = "open-sesame-0123456789"


@pytest.fixture(scope="module")
def frail():
    with local_daemon("--token", TOKEN) as daemon:
        yield daemon


@pytest.fixture
def patient(frail):
    with Client(frail.url, token=TOKEN, retry_for=150) as client:
        yield client


@pytest.mark.slow
def test_a_steered_run_and_its_stream_go_on_through_a_crash_as_if_there_were_none(frail, patient, client):
    room, calm = patient.create_simulation(**ROOM), client.create_simulation(**ROOM)
    script = [
        lambda room: room.set_source("voice", Samples(values=VOICE[:3000], sample_rate=8000), cell=(5, 5, 5)),
        lambda room: room.set_wall("y0", BANDS),
        lambda room: room.feed("voice", VOICE[3000:]),
        lambda room: room.move_source("voice", position=(0.11, 0.32, 0.2)),
        lambda room: room.set_wall("x1", "rigid"),
        lambda room: room.move_receiver("ear", position=(0.4, 0.1, 0.33)),
    ]
    with room.subscribe(receivers={"sample_rate": 44100}, slice={}) as stream:
        room.submit(10**9, speed=0.1)
        events = [next(event for event in stream if isinstance(event, SamplesEvent))]
        steps = [command(room).step for command in script]
        frail.kill_server()  # while both moves are under way
        room.ping()
        began, resumed = time.monotonic(), room.ping().step
        assert resumed >= steps[-1]
        for event in stream:
            events.append(event)
            if isinstance(event, SliceEvent) and event.step > resumed + 1000:
                break
        cancelled = room.cancel().step
        assert (cancelled - resumed) * room.dt <= 0.1 * (time.monotonic() - began) + 0.03  # it kept its pace
        last = room.submit(9000)
        for event in stream:
            events.append(event)
            if isinstance(event, Completed):
                break

    for step, command in zip([*steps, last.step + 9000], [*script, lambda room: None], strict=True):
        if step > calm.info().step:
            calm.run(step - calm.info().step)
        command(calm)
    np.testing.assert_array_equal(room.field(), calm.field())
    np.testing.assert_array_equal(room.receivers(), calm.receivers())
    calm_stream = calm.subscribe(receivers={"sample_rate": 44100, "start": 0})
    calm.terminate()
    streamed, expected = (
        np.hstack([event.array for event in source if isinstance(event, SamplesEvent)])
        for source in (events, calm_stream)
    )
    assert 0 <= expected.shape[1] - streamed.shape[1] < 50 and streamed.any()
    np.testing.assert_array_equal(streamed, expected[:, : streamed.shape[1]])


@pytest.mark.slow
def test_steering_that_is_under_way_goes_on_from_a_checkpoint(tmp_path, client):
    def before(room):
        room.set_source("voice", Samples(values=VOICE[:3000], sample_rate=8000), cell=(5, 5, 5))
        room.set_wall("y0", BANDS)
        room.run(300)
        room.feed("voice", VOICE[3000:3100])
        for place in (0.11, 0.32, 0.2), (0.4, 0.1, 0.33):  # the second waits for the first
            room.move_source("voice", position=place)
            room.move_receiver("ear", position=np.divide(place, 2))
            room.run(100)
        return room

    def after(room):
        room.feed("voice", VOICE[3100:])
        room.set_wall("x1", "rigid")
        room.set_wall("y0", "rigid")
        room.run(9000)
        return room.receivers()

    with local_daemon("--data-dir", str(tmp_path)) as daemon, Client(daemon.url) as first:
        id = before(first.create_simulation(**ROOM)).id
        mesh = first.upload_mesh(obj(two_rooms()), format="obj", unit="m")
        ear = {"name": "ear", "position": (1.02, 0.8, 0.6)}
        flat = first.create_simulation(mesh=mesh.id, cell_size=0.1, materials={"*": "rigid"}, receivers=[ear])
        flat.set_wall("door", "transparent")
        flat.set_source("in the doorway", Sine(frequency=200), position=(0.98, 0.8, 0.3))
    with local_daemon("--data-dir", str(tmp_path)) as daemon, Client(daemon.url) as second:
        np.testing.assert_array_equal(after(second.simulation(id)), after(before(client.create_simulation(**ROOM))))
        flat = second.simulation(flat.id)
        flat.set_wall("door", "rigid")
        flat.run(100)
        assert flat.field().any() and not flat.receivers().any()
