"""`ringd kernels`. An exported source must stand alone, and give the same PTX as the daemon's own build."""

import json
import re
import shutil
import subprocess
import sys

import pytest

needs_nvrtc = pytest.mark.nvrtc


def test_without_cupy_it_says_what_to_install(ringd, monkeypatch):
    monkeypatch.setitem(sys.modules, "ringd_kernels.cuda.catalog", None)
    result = ringd("kernels", "list")
    assert result.status == 1
    assert "extra cuda13" in result.err


def names(ringd):
    return [item["name"] for item in json.loads(ringd("kernels", "list", "--json").out)["items"]]


def instructions(ptx):
    """The lines of PTX, without comments and the names that depend on the source file."""
    return [re.sub(r"\w*(_INTERNAL_|_GLOBAL__N_)\w*", "", line) for line in ptx.splitlines() if line[:2] != "//"]


@needs_nvrtc
def test_the_list_has_every_kernel_and_every_source_file(ringd):
    from ringd_kernels.cuda import catalog, compiler, properties
    from ringd_kernels.cuda.fdtd.engine import CudaFdtdEngine
    from ringd_kernels.cuda.fft.engine import CudaFftEngine
    from ringd_kernels.cuda.hash.hasher import CudaHasher

    listed = [line.split()[0] for line in ringd("kernels", "list").out.splitlines()[1:]]
    assert listed == names(ringd)
    assert {*CudaFdtdEngine.kernels, *CudaHasher.kernels, *CudaFftEngine.kernels} - {*listed} == {"host", "cufft"}
    gpu = properties.TYPICAL_GPUS[90]
    builds = [entry.build(gpu, {}) for entry in catalog.KERNELS.values()]
    builds.append(catalog.KERNELS["fft_passes"].build(gpu, {"function": "irfft"}))
    files = {path.relative_to(compiler.SOURCES).as_posix() for path in compiler.SOURCES.rglob("*.cu")}
    left_out = {file for file in files - {build.source for build in builds} if not file.startswith("bench/")}
    assert left_out == {"checks.cu", "cluster_probe.cu"}  # they only examine the GPU


@needs_nvrtc
def test_each_source_compiles_alone_to_the_exported_ptx(ringd):
    from cupy.cuda import nvrtc

    from ringd_kernels.cuda import compiler

    toolkit = [option for option in compiler._includes() if option != f"-I{compiler.SOURCES}"]
    compared = set()  # .cu files, since the variants of one differ only in their macros and headers
    for source, name in {ringd("kernels", "export", name).out: name for name in names(ringd)}.items():
        flags = re.search(r"nvcc (.*) -arch=sm_90", source)[1].split() + [compiler.INT128] * ("__int128" in source)
        program = nvrtc.createProgram(source, "exported.cu", [], [])
        nvrtc.compileProgram(program, [*flags, "-arch=compute_90", *toolkit])
        if (file := re.search(r"ringd's (\S+),", source)[1]) in compared:
            continue
        compared.add(file)
        exported = ringd("kernels", "export", name, "--format", "ptx").out
        assert ".entry" in exported
        assert instructions(nvrtc.getPTX(program).decode()) == instructions(exported), name


@pytest.mark.gpu
@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is not installed")
def test_the_command_in_each_source_compiles_it(ringd, tmp_path):
    for number, source in enumerate({ringd("kernels", "export", name).out for name in names(ringd)}):
        (tmp_path / f"{number}.cu").write_text(source)
        command = re.search(r"(nvcc .*) FILE", source)[1].split()
        subprocess.run([*command, f"{number}.cu"], cwd=tmp_path, check=True)
        assert (tmp_path / f"{number}.cubin").read_bytes().startswith(b"\x7fELF")


@needs_nvrtc
def test_options_and_the_architecture_change_the_code(ringd, tmp_path):
    arguments = "kernels", "export", "fft_block", "--format", "ptx", "--option", "log2_length=4"
    single = ringd(*arguments).out
    assert not ringd(*arguments, "--arch", "sm_80", "--option", "precision=float64", "--out", tmp_path / "k").out
    double = (tmp_path / "k").read_text()
    assert ".target sm_90" in single and "add.rn.f64" not in single
    assert ".target sm_80" in double and "add.rn.f64" in double
    assert "#define COOPERATIVE 0" in ringd("kernels", "export", "plain", "--option", "barrier=software").out


@needs_nvrtc
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("cufft", "should be one of on_chip"),
        ("plain --arch sm_70", "should be one of sm_75"),
        ("plain --option barrier", "should be NAME=VALUE"),
        ("plain --option barrier=none", "should be one of cooperative, software"),
        ("nodes_aos --option precision=float64", "which takes none"),
        ("fft_cluster --arch sm_80", "fft_passes does"),
        ("fft_passes --option launch=3", "should be at most 2"),
        ("convolve_block --option log2_bins=14 --arch sm_75", "do not fit"),
    ],
)
def test_what_cannot_be_built_is_refused(ringd, arguments, message):
    result = ringd("kernels", "export", *arguments.split())
    assert (result.status, result.out) == (2, "")
    assert message in result.err
