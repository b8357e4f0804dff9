"""The time of an FFT through the daemon, from array to array, beside SciPy on one of the caller's own cores.

python -m benchmarks.fft_daemon
"""

import statistics
import timeit
from functools import partial

import numpy as np
import scipy.fft
import scipy.signal

from ringd.daemon.launcher import local_daemon
from ringd_client import Client, ScipyBackend

ONE_ROW = [(1, 1 << bits) for bits in (10, 16, 18, 19, 20, 21, 22)]
SHAPES = *ONE_ROW, (1024, 4096), (64, 65536), (1024, 4099)


def milliseconds(call):
    call()
    return 1e3 * statistics.median(timeit.repeat(call, number=1, repeat=7))


def main():
    with local_daemon() as daemon, Client(daemon.url) as client:
        print(f"{client.devices()[0].name}\n\n| complex64 | MiB | Kernel | Daemon, ms | SciPy, ms |\n{'|---' * 5}|")
        for rows, length in SHAPES:
            x = np.random.default_rng(0).random((rows, 2 * length), np.float32).view(np.complex64)
            ours, theirs = (milliseconds(partial(fft, x)) for fft in (client.fft, scipy.fft.fft))
            print(
                f"| {rows} × {length} | {x.nbytes / 2**20:.2g} | {client.fft(x).kernel} | {ours:.3g} | {theirs:.3g} |"
            )

        welch = partial(scipy.signal.welch, np.random.default_rng(0).random(100_000))
        alone = milliseconds(welch)
        with scipy.fft.set_backend(ScipyBackend(client)):
            print(f"\nwelch of 100,000 samples: {milliseconds(welch):.3g} ms with ScipyBackend, {alone:.3g} ms without")


if __name__ == "__main__":
    main()
