"""Compiles `.cu` files to machine code with NVRTC, and caches the result on disk. This needs no GPU."""

import contextlib
import hashlib
import os
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cupy
from cuda.pathfinder import find_nvidia_header_directory
from cupy.cuda import nvrtc

from ringd_kernels.util.cache import cache_directory, sources_digest

SOURCES = Path(__file__).resolve().parent
# Subnormals are flushed, and nothing is fused that the source does not spell out as `fmaf`.
FLAGS = ("-std=c++17", "--ftz=true", "--fmad=false")
SUBNORMAL_FLAGS = ("-std=c++17", "--fmad=false")  # for users' own numbers, which may be that small
INT128 = "--device-int128"  # NVRTC needs this for 128-bit integers, which nvcc always has


class CompileError(Exception):
    """NVRTC could not compile a source. The message is its log."""


@dataclass(frozen=True)
class Build:
    """One compilation: a file below `SOURCES`, its macros, and a prelude to put before it."""

    source: str
    macros: tuple[tuple[str, int | str], ...] = ()
    prelude: str = ""
    flags: tuple[str, ...] = FLAGS


@cache
def compile_for(build: Build, arch: int) -> bytes:
    """Return a cubin for sm_`arch`. For a GPU newer than NVRTC, return PTX for the driver to compile."""
    newest = max(known for known in nvrtc.getSupportedArchs() if known <= arch)
    target = f"sm_{arch}" if newest == arch else f"compute_{newest}"
    text, options = _nvrtc_input(build, target)
    inputs = text, options, nvrtc.getVersion(), sources_digest(".cu", ".cuh")
    key = hashlib.sha256(repr(inputs).encode()).hexdigest()
    path = cache_directory() / "cuda" / key
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        if hashlib.sha256(stored[32:]).digest() == stored[:32]:
            return stored[32:]
    code = _run_nvrtc(text, [*options, *_includes()], native=newest == arch)
    with contextlib.suppress(OSError):  # a cache that cannot be written costs only time
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
            draft.write(hashlib.sha256(code).digest() + code)
        Path(draft.name).replace(path)
    return code


def ptx_for(build: Build, arch: int) -> str:
    """Return the PTX that NVRTC makes on its way to a cubin for sm_`arch`."""
    text, options = _nvrtc_input(build, f"compute_{arch}")
    return _run_nvrtc(text, [*options, *_includes()], native=False).rstrip(b"\0").decode()


def _nvrtc_input(build: Build, target: str) -> tuple[str, list[str]]:
    options = [*build.flags, f"-arch={target}", *(f"-D{name}={value}" for name, value in build.macros)]
    return f'{build.prelude}\n#include "{build.source}"\n', options


def _run_nvrtc(text: str, options: list[str], *, native: bool) -> bytes:
    program = nvrtc.createProgram(text, "ringd.cu", [], [])
    try:
        nvrtc.compileProgram(program, options)
        # CuPy drops the last byte of either result, as if it were a string's terminator.
        return bytes(nvrtc.getCUBIN(program) if native else nvrtc.getPTX(program)) + b"\0"
    except nvrtc.NVRTCError as error:
        raise CompileError(nvrtc.getProgramLog(program) or str(error)) from None
    finally:
        nvrtc.destroyProgram(program)


@cache
def _includes() -> list[str]:
    """Return the include options for our sources, CuPy's copy of libcu++, and the toolkit's headers."""
    libcudacxx = Path(cupy.__file__).parent / "_core/include/cupy/_cccl/libcudacxx"
    directories = SOURCES, libcudacxx, find_nvidia_header_directory("cudart")
    return [f"-I{os.fspath(directory)}" for directory in directories if directory]
