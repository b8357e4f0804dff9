"""The checks that need CuPy: with the real compiler and a fake GPU, then on a real GPU."""

import subprocess
from importlib import import_module
from types import SimpleNamespace

import pytest

from ringd import devices
from ringd.errors import StartupError
from ringd_kernels.errors import DeviceFailed


@pytest.fixture
def gpu():
    return SimpleNamespace(name="Fake GPU", arch=90, compute_mode=0)


@pytest.fixture
def gpus(gpu):
    return [gpu]


@pytest.fixture
def checks(gpus, monkeypatch):
    def properties(ordinal):
        gpu = gpus[ordinal]
        return {"name": gpu.name.encode(), "major": gpu.arch // 10, "minor": gpu.arch % 10}

    checks = import_module("ringd_kernels.cuda.checks")
    monkeypatch.setattr(checks.runtime, "getDeviceCount", lambda: len(gpus))
    monkeypatch.setattr(checks.runtime, "getDeviceProperties", properties)
    monkeypatch.setattr(checks.runtime, "deviceGetAttribute", lambda attribute, ordinal: gpus[ordinal].compute_mode)
    return checks


@pytest.fixture
def opened(checks, monkeypatch):
    """Gives the GPUs that `serve` opens."""
    monkeypatch.setattr(checks, "_run_test_kernel", lambda ordinal: checks._MARKER)
    monkeypatch.setattr("ringd_kernels.cuda.device.CudaDevice", lambda ordinal: ordinal)
    monkeypatch.setattr(devices, "_compiled", list)
    return devices._open_gpus


def raising(error):
    def call(*arguments):
        raise error

    return call


def failure(checks):
    [failed] = [finding for finding in checks.run() if not finding.ok]
    return failed


@pytest.mark.nvrtc
class TestWithAFakeGpu:
    @pytest.mark.parametrize("arch", [75, 120])
    def test_the_test_kernel_compiles(self, checks, arch):
        assert b"write_marker" in import_module("ringd_kernels.cuda.compiler").compile_for(checks.BUILD, arch)

    def test_a_missing_nvrtc_is_named(self, checks, monkeypatch):
        monkeypatch.setattr(checks.nvrtc, "getVersion", raising(RuntimeError("no\nlibnvrtc")))
        assert failure(checks).what.endswith("cannot be loaded: no libnvrtc")

    def test_missing_headers_are_named(self, checks, monkeypatch):
        monkeypatch.setattr(checks, "find_nvidia_header_directory", lambda name: None)
        assert "headers" in failure(checks).what

    @pytest.mark.parametrize("error", [RuntimeError("no libcufft"), OSError("no libcufft")])
    def test_a_cufft_that_does_not_load_is_named(self, checks, monkeypatch, error):
        checks.cufft.library.cache_clear()
        monkeypatch.setattr(checks.cufft, "load_nvidia_dynamic_lib", raising(error))
        monkeypatch.setattr(checks, "_run_test_kernel", lambda ordinal: checks._MARKER)
        assert failure(checks).what == "cuFFT, which some FFTs need, cannot be loaded: no libcufft"
        with pytest.raises(DeviceFailed, match="needs cuFFT"):  # which a route turns into a 503
            checks.cufft.library()

    def test_a_driver_updated_since_boot_needs_a_reboot(self, checks, monkeypatch):
        monkeypatch.setattr(checks, "gpu_count", raising(checks.runtime.CUDARuntimeError(803)))
        assert "reboot" in failure(checks).fix

    def test_an_old_gpu_is_named(self, checks, gpu):
        gpu.arch = 61
        assert "compute capability 6.1) is too old" in failure(checks).what

    def test_serve_rejects_a_v100_in_the_doctors_words(self, checks, gpu, opened):
        gpu.arch = 70
        with pytest.raises(StartupError) as error:
            opened(None)
        assert failure(checks).what in str(error.value) and "7.0) is too old" in str(error.value)

    @pytest.mark.parametrize(("arch", "compute_mode"), [(70, 0), (90, 2)])
    def test_both_leave_out_an_unsupported_gpu_beside_a_usable_one(self, checks, gpus, opened, arch, compute_mode):
        gpus.insert(0, SimpleNamespace(name="Other", arch=arch, compute_mode=compute_mode))
        *_, first, second = findings = list(checks.run())
        assert all(finding.ok for finding in findings)
        assert first.what.endswith("leaves it out") and second.what.endswith("runs a kernel")
        assert opened(None) == opened((1,)) == [1]
        with pytest.raises(StartupError, match=r"GPU 0 \(Other"):
            opened((0, 1))

    def test_a_prohibited_gpu_is_named(self, checks, gpu):
        gpu.compute_mode = 2
        assert "nvidia-smi -c DEFAULT" in failure(checks).fix

    def test_a_gpu_that_another_process_holds_is_named(self, checks, monkeypatch):
        monkeypatch.setattr(checks, "CudaBackend", raising(checks.runtime.CUDARuntimeError(46)))
        assert "exclusive" in failure(checks).fix


@pytest.mark.gpu
def test_the_doctor_runs_a_kernel_on_a_real_gpu(python):
    result = subprocess.run([python, "-m", "ringd", "doctor"], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "compiles, loads and runs a kernel" in result.stdout
