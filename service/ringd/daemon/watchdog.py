"""The server's pulse, and its watch on the devices' threads. The supervisor in turn watches the pulse."""

import asyncio
import faulthandler
from collections import Counter

from ringd.devices import Devices
from ringd_kernels.runtime.device import Device

from .ipc import BEAT, Heartbeat, Lifeline

WEDGED_AFTER = 50  # beats for which a device may be unready, as it is from ten seconds into one job


async def keep_watch(devices: Devices, lifeline: Lifeline) -> None:
    """A batch kernel that hangs, or a driver call that never returns, holds its device's thread for good."""
    unready: Counter[Device] = Counter()
    while True:
        lifeline.report(Heartbeat())
        for device in devices:
            trouble = device.problem
            unready[device] = unready[device] + 1 if trouble else 0
            if unready[device] >= WEDGED_AFTER:
                faulthandler.dump_traceback()
                lifeline.die("device_failed", f"device {device.id} is stuck: {trouble}")
        await asyncio.sleep(BEAT)
