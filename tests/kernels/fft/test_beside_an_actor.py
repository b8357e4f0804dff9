import numpy as np
import scipy.fft

from ringd.daemon.launcher import local_daemon
from ringd_client import Client
from tests.kernels.fft.signals import assert_close, noise


def test_first_uses_neither_stall_a_running_simulation_nor_change_it(tmp_path):
    """A daemon of its own has loaded no kernel and made no plan. A call that blocked would end the lease."""
    with (tmp_path / "log").open("w") as log, local_daemon(log=log) as daemon, Client(daemon.url) as client:
        disturbed, calm = (client.create_simulation(shape=(24, 24, 24)) for _ in range(2))
        for simulation in disturbed, calm:
            simulation.inject(cell=(3, 4, 5), amplitude=1)
        disturbed.submit(10**12)
        for n in [8, 1 << 15, 1 << 19, 1000, 4099] * 2:
            x = noise((2, n), "c8")
            assert_close(client.fft(x), scipy.fft.fft(x))
            assert_close(client.transform(x.real, 2), 2 * x.real)
        calm.run(disturbed.cancel().step)
        np.testing.assert_array_equal(disturbed.field(), calm.field())
    assert "stalled" not in (tmp_path / "log").read_text()


def test_a_small_batch_leaves_a_simulation_resident(client):
    def work():
        x = noise((4, 8), "f4")
        assert_close(client.fft(x), scipy.fft.fft(x))
        assert_close(client.transform(x, 2), 2 * x)

    work()  # which loads the kernels
    with client.create_simulation(shape=(8, 8, 8)) as simulation:
        for _ in range(10):
            work()
        assert simulation.info().stats.launches < 10  # a card that drives a display relaunches now and then
