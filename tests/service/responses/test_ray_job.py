"""A ray job's own life, with a tracer that the test controls."""

import asyncio
import threading
from unittest.mock import AsyncMock, MagicMock

from ringd.responses.rays.job import RayJob, Workplace


def test_a_job_that_is_cancelled_while_its_tracing_closes_rests_once_that_has_closed():
    closing, may_close = threading.Event(), threading.Event()
    device, plan, journal = MagicMock(), MagicMock(), MagicMock(read_rays=AsyncMock(return_value=None))
    device.tracer.start.return_value = MagicMock(done=True, close=lambda: (closing.set(), may_close.wait(10)))
    plan.maps.parts.return_value = []

    async def cancel_and_rest():
        place = Workplace(device, asyncio.Semaphore(), MagicMock(run=asyncio.to_thread), save_seconds=60)
        job = RayJob(AsyncMock(return_value=plan), None, journal, place)
        job.resume()
        running = asyncio.create_task(job.run(lambda: None))
        assert await asyncio.to_thread(closing.wait, 10)
        running.cancel()
        resting = asyncio.create_task(job.rest())
        await asyncio.wait([running])
        assert not resting.done()
        may_close.set()
        await asyncio.wait_for(resting, 5)

    asyncio.run(cancel_and_rest())
    journal.count_restores.assert_called_with(0)
