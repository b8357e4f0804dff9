"""The `Backend` for a CUDA GPU.

Only `module`, `unpin` and, on a GPU without memory pools, `free` block while an actor is resident. To keep it so,
device memory is stream-ordered, streams are non-blocking, and pinned memory is reused but never freed.
"""

import logging
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import cupy
from cupy.cuda import runtime
from numpy.typing import NDArray

from ringd_kernels.errors import OutOfMemory, in_bytes
from ringd_kernels.runtime.backend import Description
from ringd_kernels.util.arrays import Bytes, bytes_at

from .clusters import largest_cluster
from .compiler import Build, compile_for
from .properties import GpuProperties

log = logging.getLogger("ringd.device")

HEADROOM = 768 << 20  # for the context, modules and kernels' stacks
_MAX_PITCH = 2**31 - 1
_ERROR_MEMORY_ALLOCATION = 2
_REGISTER_PORTABLE = 1  # pinned for every GPU


def gpu_count() -> int:
    return int(runtime.getDeviceCount())


def query_gpu(ordinal: int) -> GpuProperties:
    attributes = cupy.cuda.Device(ordinal).attributes
    return GpuProperties(
        name=runtime.getDeviceProperties(ordinal)["name"].decode(),
        arch=int(cupy.cuda.Device(ordinal).compute_capability),
        sms=attributes["MultiProcessorCount"],
        shared_per_block=attributes["MaxSharedMemoryPerBlockOptin"],
        registers_per_block=attributes["MaxRegistersPerBlock"],
        blocks_per_sm=attributes["MaxBlocksPerMultiprocessor"],
        l2_bytes=attributes["L2CacheSize"],
        bandwidth=2e3 * attributes["MemoryClockRate"] * attributes["GlobalMemoryBusWidth"] / 8,
        cooperative_launch=bool(attributes["CooperativeLaunch"]),
        memory_pools=bool(attributes["MemoryPoolsSupported"]),
        watchdog=bool(attributes["KernelExecTimeout"]),
        max_cluster_size=largest_cluster(ordinal),
    )


class CudaBackend:
    """One GPU. Create it on the thread that will use it, since it makes the GPU current on that thread."""

    def __init__(self, ordinal: int) -> None:
        runtime.setDevice(ordinal)
        self.gpu = gpu = query_gpu(ordinal)
        self.stream = cupy.cuda.Stream(non_blocking=True)
        self.actor_stream = cupy.cuda.Stream(non_blocking=True)
        self.stream.use()
        self._modules: dict[tuple[Build, bool], cupy.RawModule] = {}
        self._unmapped: defaultdict[int, list[int]] = defaultdict(list)
        total = runtime.memGetInfo()[1]
        self.description = Description(
            backend="cuda",
            name=gpu.name,
            memory_total=total,
            capacity=total - HEADROOM,
            watchdog=gpu.watchdog,
            frees_beside=gpu.memory_pools,
            details={
                "sm_count": gpu.sms,
                "compute_capability": f"{gpu.arch // 10}.{gpu.arch % 10}",
                "max_cluster_size": gpu.max_cluster_size,
                "distributed_shared_memory": gpu.max_cluster_size > 1,
                "shared_memory_per_block": gpu.shared_per_block,
                "registers_per_block": gpu.registers_per_block,
                "blocks_per_sm": gpu.blocks_per_sm,
            },
        )

    def module(self, build: Build, *, cooperative: bool = False) -> cupy.RawModule:
        """Return a build's module, which is loaded once and never unloaded.

        Loading a module, and the first launch of a kernel, block while an actor is resident.
        """
        if (build, cooperative) not in self._modules:
            with tempfile.NamedTemporaryFile() as file:  # CuPy takes compiled code only from a file
                file.write(compile_for(build, self.gpu.arch))
                file.flush()
                module = cupy.RawModule(path=file.name, enable_cooperative_groups=cooperative)
                module.compile()
            self._modules[build, cooperative] = module
        return self._modules[build, cooperative]

    def memory_free(self) -> int:
        return int(runtime.memGetInfo()[0])

    def allocate(self, size: int) -> int:
        with _or_out_of_memory(f"the GPU cannot allocate {in_bytes(size)} now"):
            pooled = self.gpu.memory_pools
            address: int = runtime.mallocAsync(size, self.stream.ptr) if pooled else runtime.malloc(size)
        runtime.memsetAsync(address, 0, size, self.stream.ptr)
        self.stream.synchronize()
        return address

    def free(self, address: int) -> None:
        if self.gpu.memory_pools:
            runtime.freeAsync(address, self.stream.ptr)
            self.stream.synchronize()  # the pool releases the memory only now
        else:
            runtime.free(address)

    def map(self, size: int) -> Bytes:
        rounded = _size_class(size)
        if self._unmapped[rounded]:
            address = self._unmapped[rounded].pop()
        else:
            with _or_out_of_memory(f"the host cannot pin {in_bytes(rounded)} now"):
                address = runtime.hostAlloc(rounded, runtime.hostAllocMapped | runtime.hostAllocPortable)
        memory = bytes_at(address, size)
        memory[:] = 0
        return memory

    def unmap(self, memory: Bytes) -> None:
        self._unmapped[_size_class(memory.size)].append(memory.ctypes.data)

    def pin(self, memory: Bytes) -> int | None:
        try:
            runtime.hostRegister(memory.ctypes.data, memory.nbytes, _REGISTER_PORTABLE)
        except runtime.CUDARuntimeError as error:
            log.warning("a shared buffer cannot be pinned (%s), so the host will copy it, more slowly", error)
            return None
        return memory.ctypes.data

    def unpin(self, memory: Bytes) -> None:
        runtime.hostUnregister(memory.ctypes.data)

    def upload(self, address: int, source: NDArray[Any]) -> None:
        self._copy(address, source.ctypes.data, source.nbytes)

    def download(self, address: int, target: NDArray[Any], pitch: int | None = None) -> None:
        width = target.nbytes // max(len(target), 1)
        if pitch in (None, width):
            self._copy(target.ctypes.data, address, target.nbytes)
        elif pitch > _MAX_PITCH:
            for row in range(len(target)):
                self._copy(target.ctypes.data + row * width, address + row * pitch, width)
        else:
            kind = runtime.memcpyDeviceToHost
            runtime.memcpy2DAsync(target.ctypes.data, width, address, pitch, width, len(target), kind, self.stream.ptr)
            self.stream.synchronize()

    def _copy(self, target: int, source: int, size: int) -> None:
        runtime.memcpyAsync(target, source, size, runtime.memcpyDefault, self.stream.ptr)
        self.stream.synchronize()


def _size_class(size: int) -> int:
    return max(1 << (size - 1).bit_length(), 4096)


@contextmanager
def _or_out_of_memory(message: str) -> Iterator[None]:
    try:
        yield
    except runtime.CUDARuntimeError as error:
        if error.status == _ERROR_MEMORY_ALLOCATION:
            raise OutOfMemory(message) from None
        raise
