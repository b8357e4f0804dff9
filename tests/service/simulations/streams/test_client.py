import itertools

import numpy as np
import pytest

from ringd_client import AsyncClient, Client, Conflict, InvalidRequest, NotFound
from ringd_client.models import Completed, Samples, SamplesEvent, SliceEvent, SliceStream, State

ROOM = {"shape": (8, 6, 4), "receivers": [{"name": "ear", "cell": (1, 2, 3)}]}


def test_the_steering_methods_do_what_their_commands_do(client, create):
    values, wire = np.linspace(-1, 1, 40, dtype=np.float32), create(**ROOM)
    room = client.create_simulation(**ROOM)
    room.set_source("voice", Samples(values=[]), cell=(4, 4, 2))
    room.feed("voice", values)
    room.move_source("voice", position=np.array([0.1, 0.1, 0.1]))
    room.move_receiver("ear", cell=(7, 0, 0))
    room.set_wall("x1", {"admittance": 0.5})
    assert room.run(300, speed=np.float32(4)).step == 300
    wire.do("set_source", name="voice", cell=[4, 4, 2], signal={"type": "samples", "values": values.tolist()})
    wire.do("move_source", name="voice", position=[0.1, 0.1, 0.1])
    wire.do("move_receiver", name="ear", cell=[7, 0, 0])
    wire.do("set_wall", name="x1", wall={"admittance": 0.5})
    wire.run(300)
    assert room.receivers().any()
    np.testing.assert_array_equal(room.receivers(), wire.receivers())


def test_a_stream_gives_events_samples_and_slices_until_the_simulation_ends(client):
    room = client.create_simulation(**ROOM)
    room.inject(1, cell=(4, 3, 2))
    room.run(10)
    with room.subscribe(receivers={}, slice=SliceStream(axis="y", index=3)) as stream:
        events = [next(stream)]
        while not isinstance(events[-1], SliceEvent):
            events.append(next(stream))
        np.testing.assert_array_equal(events[-1].array, room.slice("y", 3))
        room.run(500)
        room.terminate()
        events += stream
    assert isinstance(events[0], State) and events[-1].type == "terminated"
    samples = [event.array for event in events if isinstance(event, SamplesEvent)]
    np.testing.assert_array_equal(np.hstack(samples), room.receivers(10))


async def test_an_async_stream_has_a_runs_samples_by_its_end(daemon):
    async with AsyncClient(daemon.url) as client, await client.create_simulation(**ROOM) as room:
        await room.inject(1, cell=(4, 3, 2))
        samples = []
        async with await room.subscribe(receivers={}) as stream:
            await room.submit(800, speed=2)
            async for event in stream:
                if isinstance(event, Completed):
                    break
                if isinstance(event, SamplesEvent):
                    samples.append(event.array)
        np.testing.assert_array_equal(np.hstack(samples), await room.receivers())


def test_a_subscription_that_is_refused_raises_at_once(daemon):
    with Client(daemon.url) as client:
        room = client.create_simulation(**ROOM, history=0.001)
        room.run(1000)
        with pytest.raises(InvalidRequest, match="receivers, slice or changes"):
            room.subscribe()
        with pytest.raises(InvalidRequest, match=r"slice\.index: 9"):
            room.subscribe(slice={"index": 9})
        with pytest.raises(Conflict, match="history"):
            room.subscribe(receivers={"start": 0})
        room.terminate()
        with pytest.raises(Conflict):
            room.subscribe(receivers={})
        room.delete()
        with pytest.raises(NotFound):
            room.subscribe(receivers={})


def test_a_stream_that_broke_gives_the_samples_that_it_missed_before_the_end_of_their_run(client):
    room = client.create_simulation(**ROOM)
    room.inject(1, cell=(4, 3, 2))
    with room.subscribe(receivers={}) as stream:
        stream._disconnect()
        room.run(700)
        events = list(itertools.takewhile(lambda event: not isinstance(event, Completed), stream))
    samples = [event.array for event in events if isinstance(event, SamplesEvent)]
    np.testing.assert_array_equal(np.hstack(samples), room.receivers())


def test_a_stream_that_broke_says_what_it_lacks_if_the_simulation_has_ended_meanwhile(client):
    room = client.create_simulation(**ROOM)
    room.run(20)
    with room.subscribe(receivers={"sample_rate": 8000}) as stream:
        stream._disconnect()
        room.run(700)
        room.terminate()
        with pytest.raises(Conflict, match=r"receivers\(20\)"):
            list(stream)
