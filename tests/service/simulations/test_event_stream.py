"""How server-sent events are written: in time for a flood, and never silent for long."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from ringd.api.routes import events
from tests.wire import strict_json


@pytest.mark.slow
def test_a_reader_keeps_up_with_a_flood_of_commands(sim):
    with sim.http.stream("GET", f"{sim.path}/events") as stream, ThreadPoolExecutor() as pool:
        assert stream.headers["x-accel-buffering"] == "no"
        reading = pool.submit(stream.read)
        with sim.socket(max_queue=None) as flooder:
            for _ in range(1500):
                flooder.send("pause")
                flooder.send("resume")
            flooder.send("terminate")
            flooder.rest()
        frames = reading.result().decode().split("\n\n")
    types = [strict_json(frame.removeprefix("data: "))["type"] for frame in frames if frame.startswith("data: ")]
    assert types == ["state"] * 3002 + ["terminated"]


async def test_a_silent_stream_sends_comments(monkeypatch):
    class Silent:
        wait = asyncio.Event().wait

    monkeypatch.setattr(events, "_KEEP_ALIVE_SECONDS", 0.01)
    chunks = events._chunks(Silent())
    assert [await anext(chunks), await anext(chunks)] == [b": ping\n\n"] * 2
