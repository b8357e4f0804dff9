"""Transforms that share a device with a running simulation."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.fft
import scipy.signal

from ringd_client import Client
from ringd_kernels.fft.spec import FftSpec
from tests.daemons import own_daemon
from tests.kernels.fft.signals import assert_close, noise
from tests.service.batches.wire import metric
from tests.wire import FOR_EVER, wait_for


def use_each_kernel(client):
    """On a GPU these lengths reach the block, cluster and multi-pass kernels, and two of cuFFT's algorithms."""
    for n in [8, 1 << 15, 1 << 19, 1000, 4099] * 2:
        x = noise((2, n), "c8")
        assert_close(client.fft(x), scipy.fft.fft(x))
        assert_close(client.transform(x.real, 2), 2 * x.real)
        assert_close(client.convolve(x.real, x.imag), scipy.signal.fftconvolve(x.real, x.imag, axes=-1))


@pytest.mark.slow
def test_transforms_do_not_change_a_running_simulation(client):
    disturbed, calm = (client.create_simulation(shape=(24, 24, 24)) for _ in range(2))
    for simulation in disturbed, calm:
        simulation.inject(cell=(3, 4, 5), amplitude=1)
    disturbed.submit(FOR_EVER, speed=1 if client.devices()[0].backend == "cpu" else None)
    use_each_kernel(client)
    calm.run(disturbed.cancel().step)
    assert calm.field().any()
    np.testing.assert_array_equal(disturbed.field(), calm.field())


@pytest.mark.gpu
def test_the_first_use_of_a_kernel_does_not_block_on_a_resident_actor():
    """A new daemon has loaded no kernel and made no plan. Doing either beside an actor blocks until its lease ends."""
    with own_daemon("--devices", "0") as (daemon, http), Client(daemon.url) as client:
        client.create_simulation(shape=(24, 24, 24)).submit(FOR_EVER)
        use_each_kernel(client)
        assert metric(http, "ringd_lease_expiries_total") == 0


def test_a_long_transform_on_the_cpu_holds_up_neither_the_device_nor_its_actor(start, cpu, monkeypatch):
    """If SciPy ran on the device's thread, nothing would renew the actor's lease meanwhile."""
    started, may_finish, fftn = threading.Event(), threading.Event(), scipy.fft.fftn

    def slow_fftn(*arguments, **options):
        started.set()
        may_finish.wait()
        return fftn(*arguments, **options)

    monkeypatch.setattr(scipy.fft, "fftn", slow_fftn)
    actor, x = start(on=cpu), noise((2, 64), "c8")
    actor.run(FOR_EVER)
    y = np.empty_like(x)
    with ThreadPoolExecutor() as pool:
        transform = pool.submit(cpu.fft.execute, FftSpec((64,), np.dtype(np.float32)), x, y, None)
        try:
            assert started.wait(10)
            step = cpu.submit(lambda: actor.step, alone=False).result(10)
            wait_for(lambda: actor.step > step)
        finally:
            may_finish.set()
        transform.result()
    assert actor.launches == 1
    assert_close(y, scipy.fft.fft(x))


def test_a_small_batch_leaves_a_simulation_resident(client):
    def work():
        x = noise((4, 8), "f4")
        assert_close(client.fft(x), scipy.fft.fft(x))
        assert_close(client.transform(x, 2), 2 * x)
        assert_close(client.convolve(x, x), scipy.signal.fftconvolve(x, x, axes=-1))

    work()  # which loads the kernels
    with client.create_simulation(shape=(8, 8, 8)) as simulation:
        for _ in range(10):
            work()
        assert simulation.info().stats.launches < 10  # a GPU that drives a display relaunches now and then
