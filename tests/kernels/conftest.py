"""Actors without the service, on the device that the daemon would take."""

import numpy as np
import pytest

from ringd.devices import Devices
from ringd.settings import Settings
from ringd_client import Client
from ringd_kernels.cpu.device import CpuDevice
from ringd_kernels.fdtd.actor import spawn
from ringd_kernels.fdtd.grid import Grid
from ringd_kernels.fdtd.plan import FdtdPlan
from ringd_kernels.fdtd.points import GridPoint
from ringd_kernels.fdtd.program import Tuning
from ringd_kernels.fdtd.scene import Boundary, Scene
from ringd_kernels.util import host

SIX_WALLS = (
    (Boundary(0.1), Boundary(pressure_release=True)),
    (Boundary(0.3), Boundary(1)),
    (Boundary(), Boundary(0.5)),
)


@pytest.fixture(scope="session")
def client(daemon):
    """One client for all of these tests, because making one takes longer than most of them do."""
    with Client(daemon.url) as client:
        yield client


@pytest.fixture(scope="session")
def device():
    devices = Devices(Settings(devices=(0,)))
    yield devices.choose("0")
    devices.close()


@pytest.fixture(scope="session")
def cpu():
    device = CpuDevice("cpu", host.memory_budget())
    yield device
    device.close()


@pytest.fixture
def start(device):
    """Spawn actors in a scene, or in a box of some shape. `listen` has the receivers' points or shares of its size."""
    actors = []

    def start(
        room=(4, 4, 4), *, listen=(), interval=10**9, lease=None, on=device, monitors=(), snapshot=None, **tuning
    ):
        scene = room if isinstance(room, Scene) else Scene(Grid(room), 0.05, 343, 0.577, 1, SIX_WALLS)
        points = [
            at if isinstance(at, GridPoint) else scene.at_position(tuple(np.multiply(scene.size, at).tolist()))
            for at in listen
        ]
        plan = FdtdPlan(on.fdtd, scene, points, Tuning(**tuning), interval, monitors)
        plan.lease = lease or plan.lease
        plan.build()
        actors.append(spawn(on, plan, snapshot).result())
        return actors[-1]

    def close_all():
        while actors:
            actor = actors.pop()
            if not actor.failure:
                actor.close().result()

    start.close_all = close_all
    yield start
    close_all()
