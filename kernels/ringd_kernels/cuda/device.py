"""A GPU, opened as a device with all its engines."""

from ringd_kernels.engines import ComputeDevice
from ringd_kernels.util import host

from .backend import CudaBackend
from .boxes.engine import CudaBoxEngine
from .boxes.waves import CudaBoxWaves
from .fdtd.engine import CudaFdtdEngine
from .fft.engine import CudaFftEngine
from .hash.hasher import CudaHasher
from .raytracing.tracer import CudaTracer
from .staging import Staging


class CudaDevice(ComputeDevice):
    backend: CudaBackend

    def __init__(self, ordinal: int) -> None:
        super().__init__(str(ordinal), lambda: CudaBackend(ordinal))
        self.staging = self.call(lambda: Staging(self.backend, self))
        self.fdtd = CudaFdtdEngine(self.backend)
        self.hasher = CudaHasher(self.backend, self, self.staging)
        self.fft = CudaFftEngine(self.backend, self, self.staging)
        self.tracer = CudaTracer(self.backend, self, host.cores())
        self.boxes = CudaBoxEngine(self.backend, self)
        self.box_waves = CudaBoxWaves(self.backend, self)
