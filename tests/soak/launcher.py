"""The daemon, unchanged, beside a thread that takes one word a line and answers each with a line of JSON.

python -m tests.soak.launcher DATA_DIR
"""

import contextlib
import ctypes
import gc
import json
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
    process, description = psutil.Process(), device.backend.description
    free = device.submit(device.backend.memory_free, alone=True).result()
    return {
        "host MiB": process.memory_info().rss / 2**20,
        "budget MiB": device.load[1] / 2**20,
        "card MiB": (description.memory_total - free) / 2**20 if description.backend == "cuda" else 0,
        "descriptors": process.num_fds(),
        "shared files": Path("/proc/self/maps").read_text().count(f"{SHARED_MEMORY}/ringd"),
    }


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
