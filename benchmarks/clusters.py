"""Each clustered FFT launch under every scheduling policy.

    python -m benchmarks.clusters

Needs a GPU with clusters. A figure is the launch's median GB/s, which counts its input and its output once each.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import cupy
import numpy as np

from ringd_kernels.cuda.bench.ffts import BATCH_BYTES
from ringd_kernels.cuda.bench.timing import median_seconds
from ringd_kernels.cuda.clusters import Policy
from ringd_kernels.cuda.device import CudaDevice
from ringd_kernels.cuda.fft.executor import Executor
from ringd_kernels.cuda.fft.plan import choose
from ringd_kernels.fft.spec import FftSpec

COLUMNS = [policy.name.lower() for policy in Policy]


def measure(device):
    backend = device.backend
    specs = [FftSpec((1 << bits,), np.dtype(real)) for real in (np.float32, np.float64) for bits in range(13, 25)]
    plans = [choose(spec, backend.gpu) for spec in specs]
    with ThreadPoolExecutor() as pool:
        list(pool.map(Executor(backend, device).prepare, plans))
    source = cupy.asarray(np.random.default_rng(0).random(BATCH_BYTES // 4, np.float32))
    target = cupy.empty_like(source)
    print(f"{backend.gpu.name}\n\n| Launch | Blocks | In use | {' | '.join(COLUMNS)} |\n{'|---' * (3 + len(COLUMNS))}|")
    for plan in plans:
        rows, addresses = BATCH_BYTES // plan.spec.source.nbytes, [source.data.ptr, target.data.ptr]
        for number, launch in enumerate(plan.launches, 1):
            if launch.geometry.cluster_size > 1:
                geometries = (replace(launch.geometry, policy=policy) for policy in Policy)
                alone = (replace(plan, steps=[replace(launch, geometry=one)]) for one in geometries)
                runs = (partial(Executor(backend, device).run, one, rows, addresses, backend.stream) for one in alone)
                speeds = " | ".join(f"{2 * BATCH_BYTES / median_seconds(run) / 1e9:.0f}" for run in runs)
                name = f"{plan.spec.source.dtype} 2^{plan.spec.lengths[0].bit_length() - 1}, pass {number}"
                print(f"| {name} | {launch.geometry.cluster_size} | {launch.geometry.policy.name.lower()} | {speeds} |")


def main():
    device = CudaDevice(0)
    device.submit(partial(measure, device), alone=True).result()
    device.close()


if __name__ == "__main__":
    main()
