"""Sends the server's heartbeat to the supervisor, and ends the server if a device's thread is stuck."""

import asyncio
import faulthandler
from collections import Counter

from ringd.devices import Devices
from ringd_kernels.runtime.device import Device

from .ipc import HEARTBEAT_SECONDS, Heartbeat, SupervisorPipe

HUNG_AFTER = 50  # heartbeats for which a device may be unready; it becomes so ten seconds into one job


async def run_watchdog(devices: Devices, supervisor: SupervisorPipe) -> None:
    """Send heartbeats and check the devices, for ever.

    A batch kernel that hangs, or a driver call that never returns, blocks its device's thread until the process ends.
    """
    unready: Counter[Device] = Counter()
    while True:
        supervisor.report(Heartbeat())
        for device in devices:
            problem = device.problem
            unready[device] = unready[device] + 1 if problem else 0
            if unready[device] >= HUNG_AFTER:
                faulthandler.dump_traceback()
                supervisor.die("device_failed", f"device {device.id} is stuck: {problem}")
        await asyncio.sleep(HEARTBEAT_SECONDS)
