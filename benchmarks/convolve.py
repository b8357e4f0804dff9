"""The time of `/v1/convolve` on device buffers, through the daemon, beside CuPy's `fftconvolve` in this process.

python -m benchmarks.convolve
"""

import statistics
import timeit
from functools import partial

import cupy
import numpy as np
from cupyx.scipy.signal import fftconvolve

from ringd.daemon.launcher import local_daemon
from ringd_client import Client

RATE = 48_000
CASES = (  # pairs, and the samples of the signal and of the filter
    (256, 10 * RATE, RATE),
    (256, 10 * RATE, 512),
    (64, 10 * RATE, 5 * RATE),
    (64, 10 * RATE, 10 * RATE),
    (2, 60 * RATE, 2 * RATE),
)


def milliseconds(call):
    call()
    return 1e3 * statistics.median(timeit.repeat(call, number=1, repeat=21))


def with_cupy(a, b):
    result = fftconvolve(a, b, axes=-1)
    cupy.cuda.Device().synchronize()
    return result


def compare(client, pairs, samples, taps):
    """Return the kernel, both times, and the largest difference between the results as a share of their peak."""
    generator = np.random.default_rng(0)
    a, b = (generator.standard_normal((pairs, length), np.float32) for length in (samples, taps))
    with (
        client.upload(a, device="0") as signal,
        client.upload(b, device="0") as filter,
        client.create_buffer((pairs, samples + taps - 1), np.float32, device="0") as target,
    ):
        ours = partial(client.convolve.into(target), signal, filter)
        theirs = partial(with_cupy, cupy.asarray(a), cupy.asarray(b))
        times = milliseconds(ours), milliseconds(theirs)
        expected = theirs()
        return ours(), *times, float(abs(cupy.asarray(target.read()) - expected).max() / abs(expected).max())


def main():
    with local_daemon() as daemon, Client(daemon.url) as client:
        print(f"{client.devices()[0].name}\n")
        print(f"| Pairs | Samples | Kernel | Daemon, ms | CuPy, ms | Difference |\n{'|---' * 6}|")
        for pairs, samples, taps in CASES:
            kernel, ours, theirs, difference = compare(client, pairs, samples, taps)
            print(f"| {pairs} | {samples:,} and {taps:,} | `{kernel}` | {ours:.3g} | {theirs:.3g} | {difference:.1g} |")


if __name__ == "__main__":
    main()
