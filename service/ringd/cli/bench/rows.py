"""The measurements of `ringd bench`. Each row times ringd and then its baseline, on the same GPU."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

from ringd_client import Client

from ..connect import own_daemon
from .boxes import ADMITTANCE, lossy_room, step_seconds

GPU_SIDES = 32, 64, 100, 128, 256, 512, 960
CPU_SIDES = 32, 64, 100, 128, 256
_FFT_BITS = range(4, 25)
_CELL_BYTES = 20  # of free memory, for the daemon and for the baseline in turn


class Row(NamedTuple):
    what: str
    kernel: str
    seconds: float
    rate: str
    baseline: str | None = None
    baseline_seconds: float | None = None

    @property
    def ratio(self) -> float | None:
        return self.baseline_seconds and self.baseline_seconds / self.seconds


def fdtd(gpu: int | None, sides: Sequence[int]) -> Iterator[Row]:
    """Time cubes of the given sides, or of the default sides that fit the device. The CPU has no baseline."""
    flags = ("--backend", "cpu") if gpu is None else ("--backend", "cuda", "--devices", f"{gpu}")
    with own_daemon(*flags) as daemon, Client(daemon.url) as client:
        usual, free = CPU_SIDES if gpu is None else GPU_SIDES, client.devices()[0].memory_free
        for side in sides or [side for side in usual if _CELL_BYTES * side**3 < free]:
            with lossy_room(client, (side, side, side)) as room:
                seconds, kernel = step_seconds(room), room.info().kernel
            row = Row(f"FDTD {side}³, a step", kernel, seconds, f"{side**3 / seconds / 1e9:.3g} Gcell/s")
            if gpu is not None:
                from ringd_kernels.cuda.bench.plain import plain_step_seconds

                plain = plain_step_seconds((side, side, side), ADMITTANCE, gpu)
                row = row._replace(baseline="plain kernel", baseline_seconds=plain)
            yield row


def fft(gpu: int) -> Iterator[Row]:
    from ringd_kernels.cuda.bench.ffts import BATCH_BYTES, fft_seconds
    from ringd_kernels.cuda.device import CudaDevice

    with closing(CudaDevice(gpu)) as device:
        timings = fft_seconds(device, [1 << bits for bits in _FFT_BITS])
    for bits, (kernel, seconds, theirs) in zip(_FFT_BITS, timings, strict=True):
        rate = f"{2 * BATCH_BYTES / seconds / 1e9:.0f} GB/s"
        yield Row(f"FFT 2^{bits}, {BATCH_BYTES >> 20} MiB", kernel, seconds, rate, "cuFFT", theirs)


def nodes(gpu: int) -> Iterator[Row]:
    from ringd_kernels.cuda.bench.nodes import COUNT, node_seconds
    from ringd_kernels.cuda.device import CudaDevice

    with closing(CudaDevice(gpu)) as device:
        kernel, seconds, plain = node_seconds(device)
    rate = f"{COUNT / seconds / 1e9:.3g} G/s"
    yield Row(f"SHA-256, 2^{COUNT.bit_length() - 1} nodes", kernel, seconds, rate, "plain kernel", plain)
