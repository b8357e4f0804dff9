"""Launches kernels in thread-block clusters. On a GPU without clusters, a cluster is one block.

CuPy has no launch options for clusters, so their shape and scheduling policy are set as attributes of the loaded
kernel. To support smaller GPUs, list several kernels and take the first whose `Geometry` fits.
"""

import ctypes
import math
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from typing import Any

import cupy
from cupy.cuda import driver, runtime

from .compiler import Build, compile_for
from .properties import GpuProperties

PROBE = Build("cluster_probe.cu")
_CLUSTER_LAUNCH = 120  # cudaDevAttrClusterLaunch
_PORTABLE_CLUSTER_SIZE = 8
# Values of CUfunction_attribute:
_REQUIRED_CLUSTER_SHAPE = 11, 12, 13
_NON_PORTABLE_CLUSTER_SIZE_ALLOWED = 14
_CLUSTER_SCHEDULING_POLICY = 15

Dim3 = tuple[int, int, int]


class Policy(IntEnum):
    """How the GPU should place a cluster's blocks on its SMs. The values are those of CUclusterSchedulingPolicy."""

    DEFAULT = 0
    SPREAD = 1
    LOAD_BALANCING = 2


@dataclass(frozen=True)
class Geometry:
    """The threads and shared memory of each block of a kernel, and a cluster's blocks in x, y and z."""

    threads: int
    shared_bytes: int = 0
    cluster: Dim3 = (1, 1, 1)
    policy: Policy = Policy.DEFAULT

    @property
    def cluster_size(self) -> int:
        return math.prod(self.cluster)

    def fits(self, gpu: GpuProperties) -> bool:
        return self.shared_bytes <= gpu.shared_per_block and self.cluster_size <= gpu.max_cluster_size

    def grid(self, blocks: int | Dim3) -> Dim3:
        """Check that a grid divides into clusters. Given one number, the blocks form a line of clusters along x."""
        x, y, z = self.cluster
        if isinstance(blocks, int):
            if blocks % self.cluster_size == 0:
                return blocks // (y * z), y, z
        elif blocks[0] % x == blocks[1] % y == blocks[2] % z == 0:
            return blocks
        raise ValueError(f"a grid of {blocks} blocks does not divide into clusters of {self.cluster}")


class Kernel:
    """A loaded kernel with its geometry. A function has only the geometry that it was given last.

    A clustered kernel needs the device alone, because a cluster may not fit the SMs that an actor leaves free.
    """

    def __init__(self, function: cupy.RawKernel, geometry: Geometry) -> None:
        self._function, self._geometry = function, geometry
        _allow(function.kernel.ptr, geometry.shared_bytes, geometry.cluster_size > _PORTABLE_CLUSTER_SIZE)
        if geometry.cluster_size > 1:
            for attribute, size in zip(_REQUIRED_CLUSTER_SHAPE, geometry.cluster, strict=True):
                driver.funcSetAttribute(function.kernel.ptr, attribute, size)
            driver.funcSetAttribute(function.kernel.ptr, _CLUSTER_SCHEDULING_POLICY, geometry.policy)

    def launch(self, stream: cupy.cuda.Stream, blocks: int | Dim3, *arguments: Any) -> None:
        geometry = self._geometry
        self._function(
            geometry.grid(blocks), (geometry.threads,), arguments, shared_mem=geometry.shared_bytes, stream=stream
        )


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
