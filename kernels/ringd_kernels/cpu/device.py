"""A share of the host's cores and memory, opened as a device with all its engines."""

from ringd_kernels.engines import ComputeDevice
from ringd_kernels.hashing.host import HostHasher
from ringd_kernels.util.host import MemoryBudget

from .backend import CpuBackend
from .boxes.engine import CpuBoxEngine
from .boxes.waves import CpuBoxWaves
from .fdtd.engine import CpuFdtdEngine
from .fft import CpuFftEngine
from .raytracing import CpuTracer


class CpuDevice(ComputeDevice):
    """One of `count` devices that divide the host evenly. Its allocations also count against `host_memory`."""

    backend: CpuBackend

    def __init__(self, id: str, host_memory: MemoryBudget, count: int = 1) -> None:
        super().__init__(id, lambda: CpuBackend(count), host_memory)
        self.fdtd = CpuFdtdEngine(self.backend)
        self.hasher = HostHasher()
        self.fft = CpuFftEngine(self, self.backend.cores)
        self.tracer = CpuTracer(self, self.backend.cores)
        self.boxes = CpuBoxEngine()
        self.box_waves = CpuBoxWaves()
