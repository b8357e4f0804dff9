import asyncio
import inspect

import numpy as np
import pytest

from ringd_client import (
    AsyncBuffer,
    AsyncClient,
    AsyncJob,
    AsyncSimulation,
    Buffer,
    Client,
    Conflict,
    Job,
    NotFound,
    Simulation,
)


def public_names(kind):
    return {name for name in dir(kind) if not name.startswith("_")} - {"close", "aclose", "url", "array"}


@pytest.mark.parametrize(
    ("blocking", "awaiting"),
    [(Client, AsyncClient), (Simulation, AsyncSimulation), (Buffer, AsyncBuffer), (Job, AsyncJob)],
)
def test_every_method_has_a_coroutine_twin(blocking, awaiting):
    assert public_names(blocking) == public_names(awaiting)
    for name in public_names(blocking):
        assert inspect.iscoroutinefunction(getattr(awaiting, name))
        assert not inspect.iscoroutinefunction(getattr(blocking, name))
        assert getattr(blocking, name).__doc__


async def test_leaving_an_async_with_block_deletes_the_simulation(async_client):
    async with await async_client.create_simulation(shape=(4, 4, 4)) as room:
        assert (await room.run(3)).step == 3
    with pytest.raises(NotFound):
        await room.info()


async def test_a_field_of_several_pieces_comes_back_as_it_was_set(async_client):
    room = await async_client.create_simulation(shape=(97, 90, 80))
    field = np.random.default_rng(0).random(room.shape, np.float32)
    await room.set_field(field)
    np.testing.assert_array_equal(await room.field(), field)


async def test_events_flow_until_the_simulation_ends(async_client):
    room = await async_client.create_simulation(shape=(4, 4, 4))
    async with await room.events() as events:
        await room.run(3)
        await room.terminate()
        types = [event.type async for event in events]
    assert (types[0], types[-1]) == ("state", "terminated")
    assert "completed" in types


async def test_a_hundred_waits_leave_room_for_the_cancel_that_ends_them(async_client):
    room = await async_client.create_simulation(shape=(4, 4, 4))
    await room.pause()
    waits = asyncio.gather(*(room.run(1) for _ in range(101)), return_exceptions=True)
    for _ in range(1000):
        if (await room.progress()).steps_remaining == 101:
            break
        await asyncio.sleep(0.01)
    await room.cancel()
    assert {type(result) for result in await waits} == {Conflict}
