"""Launches kernels in thread-block clusters. On a GPU without clusters, a cluster is one block.

A clustered kernel declares its size with `__cluster_dims__`, since CuPy has no launch option for it. To support smaller
GPUs, list several kernels and take the first whose `Geometry` fits.
"""

import ctypes
from dataclasses import dataclass
from functools import cache
from typing import Any

import cupy
from cupy.cuda import driver, runtime

from .compiler import Build, compile_for
from .properties import GpuProperties

PROBE = Build("cluster_probe.cu")
_CLUSTER_LAUNCH = 120  # cudaDevAttrClusterLaunch
_NON_PORTABLE_CLUSTER_SIZE_ALLOWED = 14  # a CUfunction_attribute
_PORTABLE_CLUSTER_SIZE = 8


@dataclass(frozen=True)
class Geometry:
    """The threads and shared memory of each block of a kernel, and the blocks in a cluster."""

    threads: int
    shared_bytes: int = 0
    cluster: int = 1

    def fits(self, gpu: GpuProperties) -> bool:
        return self.shared_bytes <= gpu.shared_per_block and self.cluster <= gpu.max_cluster_size


class Kernel:
    """A loaded kernel with its geometry.

    A clustered kernel needs the device alone, because a cluster may not fit the SMs that an actor leaves free.
    """

    def __init__(self, function: cupy.RawKernel, geometry: Geometry) -> None:
        self._function, self._geometry = function, geometry
        _allow(function.kernel.ptr, geometry.shared_bytes, geometry.cluster > _PORTABLE_CLUSTER_SIZE)

    def launch(self, stream: cupy.cuda.Stream, blocks: int, *arguments: Any) -> None:
        geometry = self._geometry
        if blocks % geometry.cluster:
            raise ValueError(f"a grid of {blocks} blocks does not divide into clusters of {geometry.cluster}")
        self._function((blocks,), (geometry.threads,), arguments, shared_mem=geometry.shared_bytes, stream=stream)


class _LaunchConfig(ctypes.Structure):
    """The driver's CUlaunchConfig."""

    _fields_ = (
        ("grid", ctypes.c_uint * 3),
        ("block", ctypes.c_uint * 3),
        ("shared_bytes", ctypes.c_uint),
        ("stream", ctypes.c_void_p),
        ("attributes", ctypes.c_void_p),
        ("attribute_count", ctypes.c_uint),
    )


@cache
def largest_cluster(ordinal: int) -> int:
    """Return the most blocks that a cluster may have, even if each block fills an SM.

    The result is cached, because the query loads a module.
    """
    if not runtime.deviceGetAttribute(_CLUSTER_LAUNCH, ordinal):
        return 1
    with cupy.cuda.Device(ordinal) as gpu:
        runtime.memGetInfo()  # makes the GPU's context current, which the driver's own calls do not
        shared_bytes = gpu.attributes["MaxSharedMemoryPerBlockOptin"]
        module = driver.moduleLoadData(compile_for(PROBE, int(gpu.compute_capability)))
        function = driver.moduleGetFunction(module, "run")
        _allow(function, shared_bytes, large_clusters=True)
        size, config = ctypes.c_int(), _LaunchConfig((1024, 1, 1), (1024, 1, 1), shared_bytes)
        query = ctypes.CDLL("libcuda.so.1").cuOccupancyMaxPotentialClusterSize
        driver.check_status(query(ctypes.byref(size), ctypes.c_void_p(function), ctypes.byref(config)))
        driver.moduleUnload(module)
    return max(size.value, 1)


def _allow(function: int, shared_bytes: int, large_clusters: bool) -> None:
    driver.funcSetAttribute(function, driver.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shared_bytes)
    if large_clusters:
        driver.funcSetAttribute(function, _NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1)
