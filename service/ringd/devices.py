"""Opens the daemon's devices, and chooses one for new work."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from ringd_client.models import DeviceInfo
from ringd_kernels import diagnosis
from ringd_kernels.engines import ComputeDevice
from ringd_kernels.fdtd.grid import Grid
from ringd_kernels.fdtd.program import Tuning, Walls
from ringd_kernels.fdtd.stencils import CUBIC, FCC
from ringd_kernels.util import host

from .errors import NotFound, StartupError
from .settings import Settings

log = logging.getLogger("ringd")


class Devices:
    def __init__(self, settings: Settings) -> None:
        numbers = settings.devices
        if numbers and len(set(numbers)) < len(numbers):
            raise StartupError(f"--devices names a device twice: {','.join(map(str, numbers))}")
        cuda = settings.backend == "cuda" or (settings.backend == "auto" and diagnosis.gpu_present())
        if settings.backend == "auto":
            log.info("backend auto: taking %s", "cuda" if cuda else "cpu, as there is no NVIDIA GPU")
        self.host_memory = host.memory_budget()  # shared by CPU devices, requests and checkpoints
        opened = _open_gpus(numbers) if cuda else _open_cpu(numbers, self.host_memory)
        self._by_id = {device.id: device for device in opened}
        self._arriving: Counter[ComputeDevice] = Counter()
        for device in self:
            log.info("device %s: %s", device.id, device.backend.description.name)

    def __iter__(self) -> Iterator[ComputeDevice]:
        return iter(self._by_id.values())

    def choose(self, id: str | None) -> ComputeDevice:
        """Return the device with this id or, for `None`, the least busy one that has not failed."""
        if id is None:
            return min(self, key=self._load)
        if id not in self._by_id:
            raise NotFound(f"device: there is no device {id!r}; the devices are {', '.join(self._by_id)}")
        return self._by_id[id]

    def same_or_other(self, id: str) -> ComputeDevice:
        """Return the device that some work was on before a restart, or the least busy one if that is gone."""
        return self.choose(id if id in self._by_id else None)

    @contextmanager
    def placing(self, id: str | None) -> Iterator[ComputeDevice]:
        """Choose a device, and count the work against it until the block ends, even before it is queued."""
        device = self.choose(id)
        self._arriving[device] += 1
        try:
            yield device
        finally:
            self._arriving[device] -= 1

    def _load(self, device: ComputeDevice) -> tuple[bool, int, int]:
        work, memory = device.load
        return device.failure is not None, work + self._arriving[device], memory

    def close(self) -> None:
        for device in self:
            device.close()


def describe(device: ComputeDevice) -> DeviceInfo:
    description = device.backend.description
    return DeviceInfo(
        id=device.id,
        backend=description.backend,
        name=description.name,
        memory_total=description.memory_total,
        memory_free=device.memory_free,
        kernels=device.kernels,
        **description.details,
    )


def _open_cpu(numbers: tuple[int, ...] | None, host_memory: host.MemoryBudget) -> list[ComputeDevice]:
    from ringd_kernels.cpu.device import CpuDevice

    numbers = numbers or (0,)
    return _compiled([CpuDevice(str(number), host_memory, len(numbers)) for number in numbers])


def _open_gpus(numbers: tuple[int, ...] | None) -> list[ComputeDevice]:
    try:
        from ringd_kernels.cuda.device import CudaDevice

        return _compiled([CudaDevice(number) for number in _choose_gpus(numbers)])
    except StartupError:
        raise
    except Exception as error:
        raise _cuda_startup_error(diagnosis.diagnose(), error) from error


def _choose_gpus(numbers: tuple[int, ...] | None) -> list[int]:
    """Return the GPUs that were named, which must all be supported, or else every supported GPU."""
    from ringd_kernels.cuda.backend import gpu_count
    from ringd_kernels.cuda.checks import unsupported_gpus

    present = range(gpu_count())
    for number in numbers or ():
        if number not in present:
            raise StartupError(f"--devices names GPU {number}, but the GPUs are {list(present)}")
    unsupported = unsupported_gpus(numbers or present)
    if unsupported and (numbers or len(unsupported) == len(present)):
        raise _cuda_startup_error(unsupported.values())
    for finding in unsupported.values():
        log.warning("%s, so it is left out", finding.what)
    return [number for number in numbers or present if number not in unsupported]


def _compiled(devices: list[ComputeDevice]) -> list[ComputeDevice]:
    """Build the usual kernels, or read them from the cache, so that no request waits for a compiler."""
    programs = []
    for engine in (device.fdtd for device in devices):
        programs += [engine.program(Grid((1, 1, 1)), Tuning(kernel), None) for kernel in engine.kernels]
        rooms = (CUBIC, "on_chip"), (FCC, "on_chip"), (FCC, "walled")
        programs += [engine.program(Grid((4, 4, 4), on), Tuning(kernel), Walls(0, False)) for on, kernel in rooms]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda program: program.build(), programs))
    return devices


def _cuda_startup_error(findings: Iterable[diagnosis.Finding], error: Exception | None = None) -> StartupError:
    causes = [": ".join(filter(None, (found.what, found.fix))) for found in findings if not found.ok]
    return StartupError(
        f"cannot use CUDA: {'; '.join(causes) or error}\n"
        "`ringd doctor` checks the GPU, and `--backend cpu` runs without it."
    )
