"""A device together with its engine for each workload. This is what the service holds.

A `Backend` only allocates and copies. Each workload defines the interface of its engine in its own package, and each
backend implements it. A new workload adds one attribute here, and sets it in `cpu/device.py` and `cuda/device.py`.
"""

from .boxes.engine import BoxEngine
from .boxes.waves import BoxWaves
from .fdtd.engine import FdtdEngine
from .fft.engine import FftEngine
from .hashing.hasher import Hasher
from .raytracing.tracer import Tracer
from .runtime.device import Device


class ComputeDevice(Device):
    """The base of each backend's device, whose constructor sets the engines."""

    fdtd: FdtdEngine
    hasher: Hasher
    fft: FftEngine
    tracer: Tracer
    boxes: BoxEngine
    box_waves: BoxWaves

    @property
    def kernels(self) -> list[str]:
        """The names of all its kernels, as a request may give them in a kernel hint."""
        return [*self.fdtd.kernels, *self.hasher.kernels, *self.fft.kernels]
