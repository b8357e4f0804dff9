"""Checks whether this machine has a usable NVIDIA GPU, and says how to fix it if not.

This module needs only the standard library, so that the Makefile can ask it what to install. The checks that need CuPy
are in `cuda.checks`.
"""

import ctypes
import errno
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module, metadata
from pathlib import Path

ROOT = Path("/")  # under which /dev, /sys and a container's marker files are found
OLDEST_CUPY = 14
_DRIVERS = {13: 580, 12: 525}  # the oldest driver for each major CUDA version that has a pip extra
_CUPY_DISTRIBUTION = re.compile(r"(amd-)?cupy(-cuda\d+x?|-rocm.*)?")
_NVIDIA_VENDOR, _DISPLAY_CLASS = "0x10de", "0x03"
_GKE_LIBRARIES = "usr/local/nvidia/lib64"  # where GKE mounts the driver, without telling the loader
_POD_FIX = "give the pod a limit of `nvidia.com/gpu` and, on k3s, `runtimeClassName: nvidia`"


@dataclass(frozen=True)
class Finding:
    ok: bool
    what: str
    fix: str | None = None


def gpu_present() -> bool:
    """Whether a GPU is present, even an unusable one. A GPU that is hidden or not assigned to us does not count."""
    if _hidden():
        return False
    if nodes := _gpu_nodes():
        return any(_open_errno(node) != errno.EPERM for node in nodes)  # EPERM: our cgroup was not given it
    if (ROOT / "dev/dxg").exists():  # WSL, which shows any vendor's GPU that way
        return _driver_version() is not None
    return not _in_container() and _gpu_on_the_bus()


def wanted_extra() -> str | None:
    """Return the name of the pip extra that suits this machine's GPU and driver, or `None`."""
    version = _driver_version() if gpu_present() else None
    return next((f"cuda{major}" for major in _DRIVERS if version and version[0] >= major), None)


def diagnose() -> list[Finding]:
    """Run the checks in order, and stop after the first stage that fails, since later ones would repeat its cause.

    If all earlier checks pass, this runs a kernel on each GPU, which creates a CUDA context there.
    """
    findings: list[Finding] = []
    for stage in (_check_gpu, _check_driver, _check_cupy, _check_with_cupy):
        findings += stage()
        if not all(finding.ok for finding in findings):
            break
    return findings


def install_advice() -> str:
    return f"install ringd's CUDA extra: run `pip install '.[{wanted_extra()}]'` in its checkout"


def _check_gpu() -> Iterator[Finding]:
    if gpu_present():
        yield Finding(True, "an NVIDIA GPU is present")
    elif _hidden():
        what = f"CUDA_VISIBLE_DEVICES={os.environ['CUDA_VISIBLE_DEVICES']!r} hides every GPU"
        yield Finding(False, what, "unset it to use a GPU")
    elif _gpu_nodes() or _in_container():
        fix = _POD_FIX if _in_pod() else "ask for one, as with `docker run --gpus all` or Slurm's `--gpus=1`"
        yield Finding(False, "no NVIDIA GPU was given to this container or job", fix)
    else:
        yield Finding(False, "no NVIDIA GPU was found", "check that `lspci` lists one")


def _check_driver() -> Iterator[Finding]:
    version = _driver_version()
    update = f"install NVIDIA's driver {max(_DRIVERS.values())} or later, and reboot"
    if version is None:
        fix = "start the container through NVIDIA's toolkit, as with `docker run --gpus all`"
        if (ROOT / _GKE_LIBRARIES / "libcuda.so.1").exists():
            fix = f"add /{_GKE_LIBRARIES} to LD_LIBRARY_PATH"
        elif _in_pod():
            fix = _POD_FIX
        yield Finding(False, "NVIDIA's driver (libcuda.so.1) cannot be loaded", fix if _in_container() else update)
    elif version[0] < min(_DRIVERS):
        what = f"the driver supports only CUDA {version[0]}.{version[1]}, and ringd needs {min(_DRIVERS)}"
        yield Finding(False, what, update)
    else:
        yield Finding(True, f"the driver supports CUDA {version[0]}.{version[1]}")

    closed = [
        node
        for node in (*_gpu_nodes(), ROOT / "dev/nvidiactl", ROOT / "dev/nvidia-uvm")
        if _open_errno(node) == errno.EACCES
    ]
    if closed:
        fix = "join the group that owns them (see `ls -l /dev/nvidia*`), and log in again"
        yield Finding(False, f"this user may not open {', '.join(map(str, closed))}", fix)


def _check_cupy() -> Iterator[Finding]:
    installed = _installed_cupys()
    if not installed:
        yield Finding(False, "CuPy is not installed", install_advice())
        return
    replace = f"run `pip uninstall {' '.join(installed)}`, then {install_advice()}"
    if len(installed) > 1:
        yield Finding(False, f"{' and '.join(installed)} are installed over each other", replace)
        return
    [(name, version)] = installed.items()
    # A plain `cupy` comes from conda or from source. Which CUDA it needs shows only in the next stage.
    major = next((major for major in _DRIVERS if name == f"cupy-cuda{major}x"), None)
    if major is None and name != "cupy":
        yield Finding(False, f"{name} is not built for CUDA {' or '.join(map(str, _DRIVERS))}", replace)
    elif int(version.split(".")[0]) < OLDEST_CUPY:
        yield Finding(False, f"{name} {version} is older than {OLDEST_CUPY}", replace)
    elif major is not None and (_driver_version() or (0, 0)) < (major, 0):
        what = f"the driver is too old for {name}, which needs CUDA {major}"
        yield Finding(False, what, f"install NVIDIA's driver {_DRIVERS[major]} or later; or {replace}")
    else:
        yield Finding(True, f"{name} {version} is installed")


def _check_with_cupy() -> Iterator[Finding]:
    try:
        with warnings.catch_warnings(action="ignore"):
            checks = import_module(".cuda.checks", __package__)
    except Exception as error:  # a broken install may raise any exception
        cause = " ".join(str(error.__cause__ or error).split())
        fix = f"run `pip uninstall {' '.join(_installed_cupys())}`, then {install_advice()}"
        yield Finding(False, f"CuPy cannot be imported: {cause}", fix)
    else:
        yield from checks.run()


def _hidden() -> bool:
    """Whether CUDA_VISIBLE_DEVICES hides every GPU. CUDA stops at the first entry that is not a number or a UUID."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return visible is not None and not re.match(r"\s*(\d|GPU-|MIG-)", visible)


def _gpu_nodes() -> list[Path]:
    return sorted((ROOT / "dev").glob("nvidia[0-9]*"))


def _open_errno(node: Path) -> int | None:
    """Return the errno with which opening a device node fails, or `None`.

    The node is opened only if that will fail, because a successful open would wake the GPU.
    """
    try:
        if not os.access(node, os.R_OK | os.W_OK):
            os.close(os.open(node, os.O_RDWR))
    except OSError as error:
        return error.errno
    return None


def _in_container() -> bool:
    """Whether this runs in a container, which sees its host's PCI bus even if it was given no GPU."""
    marked = any((ROOT / mark).exists() for mark in (".dockerenv", "run/.containerenv", "run/systemd/container"))
    return marked or _in_pod() or "container" in os.environ


def _in_pod() -> bool:
    return "KUBERNETES_SERVICE_HOST" in os.environ


def _gpu_on_the_bus() -> bool:
    for device in (ROOT / "sys/bus/pci/devices").glob("*"):
        with suppress(OSError):
            if (
                (device / "vendor").read_text().strip() == _NVIDIA_VENDOR
                and (device / "class").read_text().startswith(_DISPLAY_CLASS)
                and (device / "driver").resolve().name != "vfio-pci"  # set aside for a virtual machine
            ):
                return True
    return False


def _driver_version() -> tuple[int, int] | None:
    """Return the newest CUDA version that the driver supports. This does not initialise the GPU."""
    version = ctypes.c_int()
    try:
        failed = ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(version))
    except OSError:
        return None
    return None if failed or not version.value else (version.value // 1000, version.value % 1000 // 10)


def _installed_cupys() -> dict[str, str]:
    found = {(it.metadata["Name"] or "").lower().replace("_", "-"): it for it in metadata.distributions()}
    return {name: found[name].version for name in sorted(found) if _CUPY_DISTRIBUTION.fullmatch(name)}
