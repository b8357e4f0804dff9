"""How long a job and its memory are kept, with the daemon's minutes cut to moments."""

import asyncio

import pytest

from ringd.batches import jobs
from ringd.batches.executor import Batches, MemoryReservation
from ringd.errors import NotFound, QueueFull
from ringd.limits import Limits
from ringd_kernels.util import host


def tables(**limits):
    return jobs.Jobs(Limits(**limits)), Batches(Limits(**limits), host.memory_budget())


def start(table, batches, seconds=0):
    async def work(starting):
        await starting()
        await asyncio.sleep(seconds)
        return "result"

    reservation = MemoryReservation(batches)
    reservation.add(100, "its response")
    return table.start("/route", "0", work, reservation)


async def test_an_uncollected_job_expires_and_gives_its_memory_back(monkeypatch):
    monkeypatch.setattr(jobs, "KEPT", 0.05)
    table, batches = tables()
    job = start(table, batches)
    await job.task
    assert batches.reserved == 100
    await asyncio.sleep(0.2)
    with pytest.raises(NotFound):
        table.get(job.id)
    assert batches.reserved == 0


async def test_work_that_outlasts_the_time_still_gives_its_result(monkeypatch):
    monkeypatch.setattr(jobs, "KEPT", 0.05)
    assert await start(*tables(), seconds=0.2).result() == "result"


async def test_at_the_limit_only_collected_jobs_are_evicted():
    table, batches = tables(jobs=2)
    first, second = start(table, batches), start(table, batches)
    with pytest.raises(QueueFull):
        start(table, batches)
    await first.result()
    third = start(table, batches)
    assert list(table) == [second, third]
    await third.result()
