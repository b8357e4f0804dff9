"""The checks of `diagnosis` that need CuPy: the compiler, cuFFT, and a real kernel on each GPU."""

from collections.abc import Iterable, Iterator

import numpy as np
from cuda.pathfinder import find_nvidia_header_directory
from cupy.cuda import nvrtc, runtime

from ringd_kernels.diagnosis import Finding, install_advice
from ringd_kernels.errors import DeviceFailed

from .backend import CudaBackend, gpu_count
from .compiler import Build, CompileError
from .fft import cufft

OLDEST_ARCH = 75  # Turing, the oldest that CUDA 13 compiles for
_MARKER = 8470
BUILD = Build("checks.cu", macros=(("MARKER", _MARKER),))

_COMPUTE_MODE_PROHIBITED = 2
_FIXES = {  # by error code; the runtime and the driver use the same numbers
    2: "other processes fill the GPU's memory: find them with `nvidia-smi`",
    34: "a stub of libcuda.so.1 was loaded: take the toolkit's `stubs` directory off LD_LIBRARY_PATH",
    35: "update NVIDIA's driver, or install a CuPy for the CUDA that it supports",
    46: "another process holds the GPU in exclusive mode: end it, or run `sudo nvidia-smi -c DEFAULT`",
    100: "check CUDA_VISIBLE_DEVICES, and that `nvidia-smi` lists the GPU",
    222: "NVRTC is newer than the driver: update NVIDIA's driver",
    802: "start NVIDIA's fabric manager: `sudo systemctl start nvidia-fabricmanager`",
    803: "the driver's library and its kernel module differ, as after an update: reboot",
    804: "this GPU cannot use CUDA's `compat` libraries: take them off the library path",
    999: "reload the driver, as after a suspend: `sudo rmmod nvidia_uvm && sudo modprobe nvidia_uvm`",
}


def run() -> Iterator[Finding]:
    compiler = _check_compiler()
    yield compiler
    if not compiler.ok:
        return
    yield _check_cufft()
    try:
        count = gpu_count()
        unsupported = unsupported_gpus(range(count))
    except runtime.CUDARuntimeError as error:
        yield _failure("CUDA does not start", error)
        return
    yield from _check_gpus(count, unsupported)


def unsupported_gpus(ordinals: Iterable[int]) -> dict[int, Finding]:
    """Find the GPUs that are too old or that prohibit compute work, which `serve` leaves out if it has others.

    This creates no CUDA context.
    """
    findings = {}
    for ordinal in ordinals:
        if _arch(ordinal) < OLDEST_ARCH:
            what = f"{_name(ordinal)} is too old: ringd needs {OLDEST_ARCH / 10}"
            findings[ordinal] = Finding(False, what, "use a newer GPU, or `--backend cpu`")
        elif runtime.deviceGetAttribute(runtime.cudaDevAttrComputeMode, ordinal) == _COMPUTE_MODE_PROHIBITED:
            what = f"{_name(ordinal)} has its compute mode set to prohibited"
            findings[ordinal] = Finding(False, what, "run `sudo nvidia-smi -c DEFAULT`")
    return findings


def _check_gpus(count: int, unsupported: dict[int, Finding]) -> Iterator[Finding]:
    for ordinal in range(count):
        if ordinal not in unsupported:
            yield _check_gpu(ordinal)
        elif len(unsupported) < count:
            yield Finding(True, f"{unsupported[ordinal].what}, so `ringd serve` leaves it out")
        else:
            yield unsupported[ordinal]


def _check_compiler() -> Finding:
    try:
        major, minor = nvrtc.getVersion()
    except Exception as error:  # the type depends on how CuPy looked for the library
        return Finding(False, f"NVRTC, the compiler, cannot be loaded: {_one_line(error)}", install_advice())
    if not find_nvidia_header_directory("cudart"):
        return Finding(False, "CUDA's headers are missing", install_advice())
    return Finding(True, f"NVRTC {major}.{minor} and CUDA's headers are installed")


def _check_cufft() -> Finding:
    try:
        cufft.library()
    except DeviceFailed as error:
        cause = _one_line(error.__cause__ or error)
        return Finding(False, f"cuFFT, which some FFTs need, cannot be loaded: {cause}", install_advice())
    return Finding(True, "cuFFT is installed")


def _check_gpu(ordinal: int) -> Finding:
    try:
        name, marker = _name(ordinal), _run_test_kernel(ordinal)
    except CompileError as error:
        return Finding(False, f"a test kernel does not compile: {_one_line(error)}", install_advice())
    except Exception as error:  # any failure here is a result to report
        return _failure(f"GPU {ordinal} does not run a test kernel", error)
    if marker != _MARKER:
        fix = "look for Xid errors in `dmesg`, and check the IOMMU's settings"
        return Finding(False, f"{name} runs a kernel, but what that writes does not reach host memory", fix)
    return Finding(True, f"{name} compiles, loads and runs a kernel")


def _arch(ordinal: int) -> int:
    properties = runtime.getDeviceProperties(ordinal)
    return int(10 * properties["major"] + properties["minor"])


def _name(ordinal: int) -> str:
    model = runtime.getDeviceProperties(ordinal)["name"].decode()
    return f"GPU {ordinal} ({model}, compute capability {_arch(ordinal) / 10})"


def _run_test_kernel(ordinal: int) -> int:
    backend = CudaBackend(ordinal)
    mapped = backend.map(4)
    backend.module(BUILD).get_function("write_marker")((1,), (1,), (np.uint64(mapped.ctypes.data),))
    backend.stream.synchronize()
    return int(mapped.view(np.uint32)[0])


def _failure(what: str, error: Exception) -> Finding:
    fix = _FIXES.get(getattr(error, "status", 0), "see what `nvidia-smi` and `dmesg` report")
    return Finding(False, f"{what}: {_one_line(error)}", fix)


def _one_line(error: BaseException) -> str:
    return f"{' '.join(str(error).split()):.300}"
