"""Parking, the lease, memory and failure."""

import errno
import threading
import time
from dataclasses import replace

import pytest

from ringd_kernels.cpu.device import CpuDevice
from ringd_kernels.errors import DeviceFailed, OutOfMemory, TooLarge
from ringd_kernels.util import host
from tests.kernels.driving import finish, reply_to
from tests.wire import FOR_EVER, wait_for


@pytest.fixture
def spare(start):
    """A device that a test may break."""
    device = CpuDevice("spare", host.memory_budget())
    yield device
    start.close_all()
    device.close()


def test_a_job_parks_the_resident_only_if_it_needs_the_device_alone(start, device):
    actor = start()
    actor.run(FOR_EVER)
    assert device.submit(lambda: actor.resident, alone=False).result()
    assert not device.submit(lambda: actor.resident, alone=True).result()
    step = actor.step
    wait_for(lambda: actor.step > step)
    assert actor.launches == 2


def test_a_job_that_waits_for_the_kernel_costs_a_stall_and_a_warning(start, device, caplog):
    actor, expiries = start(lease=0.4), device.counters.lease_expiries
    device.submit(lambda: wait_for(lambda: not actor.running()), alone=False).result()
    assert finish(actor, 10).step == 10
    assert actor.launches == 2 and "parked itself" in caplog.text
    assert device.counters.lease_expiries == expiries + 1


@pytest.mark.gpu
def test_the_lease_frees_a_blocking_cuda_call(start, device):
    from cupy.cuda import runtime

    actor = start(lease=0.4)
    actor.run(FOR_EVER)
    device.submit(lambda: runtime.free(runtime.malloc(1 << 20)), alone=False).result(20)
    wait_for(lambda: actor.launches == 2)
    assert reply_to(actor, actor.ping()).steps_remaining


def test_a_stream_of_jobs_does_not_starve_an_actor(start, device):
    actor = start()
    actor.run(FOR_EVER)
    jobs = [device.submit(lambda: time.sleep(0.01) or actor.step, alone=True) for _ in range(30)]
    assert len({job.result() for job in jobs}) > 2


def test_a_gpu_with_a_watchdog_is_given_slices(start, spare):
    spare.backend.description = replace(spare.backend.description, watchdog=True)
    actor = start(on=spare)
    actor.run(FOR_EVER)
    wait_for(lambda: actor.launches > 2)


def test_memory_is_rejected_for_good_or_for_now(spare):
    capacity = spare.backend.description.capacity
    with pytest.raises(TooLarge):
        spare.reserve(capacity + 1, "it")
    spare.reserve(1000, "it")
    with pytest.raises(OutOfMemory):
        spare.reserve(capacity, "it")


def test_a_failed_allocation_leaves_nothing_behind(start, spare, monkeypatch):
    def fail(size):
        raise OutOfMemory("no")

    monkeypatch.setattr(spare.backend, "map", fail)
    with pytest.raises(OutOfMemory):
        start(on=spare)
    assert spare.load == (0, 0) and not spare.problem


def test_a_poisoned_device_fails_its_actors_and_rejects_work(start, spare, monkeypatch):
    def poisoned():
        raise RuntimeError("illegal address")

    actor = start(on=spare)
    monkeypatch.setattr(spare.backend, "memory_free", poisoned)
    assert "illegal address" in wait_for(lambda: actor.failure) and "illegal address" in spare.problem
    with pytest.raises(DeviceFailed):
        spare.submit(print, alone=False).result()
    actor.request_park()
    wait_for(lambda: not actor.running())


def test_a_file_that_cannot_be_opened_fails_only_the_job_that_needs_it(start, spare, monkeypatch):
    def no_descriptors():
        raise OSError(errno.EMFILE, "Too many open files")

    actor = start(on=spare)
    monkeypatch.setattr(spare.backend, "memory_free", no_descriptors)
    with pytest.raises(OSError, match="open files"):
        spare.submit(no_descriptors, alone=False).result()
    time.sleep(0.25)  # for the thread's own reading of the free memory
    assert finish(actor, 10).step == finish(start(on=spare), 10).step == 10 and not spare.problem


def test_a_kernel_that_gets_no_thread_is_launched_later(start, spare, monkeypatch, caplog):
    def no_threads(thread):
        raise RuntimeError("can't start new thread")

    actor = start(on=spare)
    with monkeypatch.context() as patch:
        patch.setattr(threading.Thread, "start", no_threads)
        spare.submit(lambda: None, alone=True).result()
        ping = actor.ping()
        wait_for(lambda: "cannot start another thread" in caplog.text)
    assert reply_to(actor, ping).step == 0 and not spare.problem


@pytest.mark.parametrize("cause", ["its own fault", "a fault beside a job", "a bug of the host"])
def test_a_kernel_is_the_culprit_only_if_nothing_else_can_be(start, spare, monkeypatch, cause):
    def broken():
        raise RuntimeError(cause)

    actor = start(on=spare)
    if cause == "a fault beside a job":
        spare.call(lambda: None)
    monkeypatch.setattr(*((actor, "renew_lease") if "bug" in cause else (spare.backend, "memory_free")), broken)
    wait_for(lambda: actor.failure)
    assert spare.faulted == ("fault" in cause) and spare.culprit is (actor if cause == "its own fault" else None)
    actor.request_park()
    wait_for(lambda: not actor.running())


@pytest.mark.slow
def test_a_park_does_not_wait_for_a_ring_full_of_measurements(start, device):
    actor = start((200, 200, 200))

    def flood_and_park():
        device.park(actor)
        sent = [actor.measure() for _ in range(200)]
        device.admit(actor)
        device.park(actor)
        return sent, actor.poll()

    sent, early = device.submit(flood_and_park, alone=True).result()
    assert 0 < len(early) < 100
    assert early[-1].command_id < reply_to(actor, actor.ping()).command_id == sent[-1] + 1


def test_actors_that_share_a_device_do_not_starve_a_job(start, device):
    for _ in range(6):
        start().run(FOR_EVER)
    jobs = [device.submit(lambda: time.sleep(0.06), alone=True) for _ in range(5)]
    assert [job.result(20) for job in jobs] == [None] * 5
