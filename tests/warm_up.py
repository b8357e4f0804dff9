"""Fills Numba's cache with the CPU's ray tracer. `conftest` runs it while it compiles the FDTD kernel itself."""

from contextlib import closing

from ringd_kernels.cpu.device import CpuDevice
from ringd_kernels.raytracing.request import default_rays
from ringd_kernels.util import host
from tests.kernels.raytracing.scenes import SOURCE, room, trace

if __name__ == "__main__":
    with closing(CpuDevice("cpu", host.memory_budget())) as device:
        scene = room("mesh", 0.5)
        default_rays(72, 0.2, room=(scene, SOURCE))
        trace(device, scene, rays=10, image_order=1)
