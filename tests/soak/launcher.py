"""The daemon, unchanged, beside a thread that takes one word a line and answers each with a line of JSON.

python -m tests.soak.launcher DATA_DIR
"""

import asyncio
import contextlib
import ctypes
import gc
import json
import re
import sys
import threading
from pathlib import Path
from unittest import mock

import psutil

from ringd.daemon import server
from ringd.devices import Devices
from ringd.settings import Settings
from ringd_kernels.buffers.shm_cleanup import SHARED_MEMORY
from tests.wire import wait_for


def stall(device):
    """Make the mistake that the lease is for: on the device's thread, wait for the resident kernel."""

    def block():
        if not (resident := device.resident):
            return False
        if device.backend.description.backend == "cuda":
            from cupy.cuda import runtime

            runtime.free(runtime.malloc(1 << 20))
        else:
            wait_for(lambda: not resident.running())
        return True

    return device.submit(block, alone=False).result()


def measure(device):
    """What the process holds, once its garbage and the allocator's spare pages are gone."""
    gc.collect()
    with contextlib.suppress(AttributeError):  # glibc only
        ctypes.CDLL(None).malloc_trim(0)
    process = psutil.Process()
    return {
        "host MiB": process.memory_info().rss / 2**20,
        "budget MiB": device.load[1] / 2**20,
        **device.submit(lambda: measure_gpu(device.backend), alone=True).result(),
        "threads": sum(not re.search(r"_[1-9]\d*$", thread.name) for thread in threading.enumerate()),  # a pool is one
        "tasks": sum(type(each) is asyncio.Task and not each.done() for each in gc.get_objects()),
        "descriptors": process.num_fds(),
        "stored files": sum(1 for _ in Path(sys.argv[1]).glob("*/*")),
        "shared files": Path("/proc/self/maps").read_text().count(f"{SHARED_MEMORY}/ringd"),
    }


def measure_gpu(backend):
    """The whole GPU, which has modules and cuFFT's plans too, and the memory pool, which is this process's alone."""
    if backend.description.backend != "cuda":
        return {"GPU MiB": 0, "pool MiB": 0}
    from cupy.cuda import runtime

    pool = runtime.memPoolGetAttribute(runtime.deviceGetMemPool(0), runtime.cudaMemPoolAttrUsedMemCurrent)
    return {"GPU MiB": (backend.description.memory_total - backend.memory_free()) / 2**20, "pool MiB": pool / 2**20}


def obey(device):
    for line in sys.stdin:
        print(json.dumps({"stall": stall, "measure": measure}[line.strip()](device)), flush=True)


def open_devices(settings):
    devices = Devices(settings)
    threading.Thread(target=obey, args=list(devices), daemon=True).start()
    return devices


if __name__ == "__main__":
    with mock.patch.object(server, "Devices", open_devices):
        server.serve(Settings(port=0, data_dir=Path(sys.argv[1]), devices=(0,)))
