"""`ringd doctor` on fake machines. A directory stands in for the root of each."""

import errno
import json
import sys
from types import SimpleNamespace

import pytest

from ringd_kernels import diagnosis
from ringd_kernels.diagnosis import Finding, diagnose, gpu_present, wanted_extra

CHECKS = "ringd_kernels.cuda.checks"


class Machine:
    """It starts with a GPU, a driver and a CuPy that all work."""

    def __init__(self, root):
        self.root = root
        self.driver = (13, 0)
        self.packages = {"numpy": "2.0.0", "cupy-cuda13x": "14.2.0"}
        self.open_errno = None
        self.write("dev/nvidia0")
        self.write("sys/bus/pci/devices/0/vendor", "0x10de\n")
        self.write("sys/bus/pci/devices/0/class", "0x030200\n")

    def write(self, path, text=""):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)

    def remove_driver(self):
        (self.root / "dev/nvidia0").unlink()
        self.driver = None

    def distributions(self):
        return [SimpleNamespace(metadata={"Name": name}, version=it) for name, it in self.packages.items()]


@pytest.fixture
def machine(tmp_path, monkeypatch):
    machine = Machine(tmp_path)
    for name in ("CUDA_VISIBLE_DEVICES", "KUBERNETES_SERVICE_HOST", "container"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(diagnosis, "ROOT", tmp_path)
    monkeypatch.setattr(diagnosis, "metadata", machine)
    monkeypatch.setattr(diagnosis, "_driver_version", lambda: machine.driver)
    monkeypatch.setattr(diagnosis, "_open_errno", lambda node: machine.open_errno)
    monkeypatch.setitem(sys.modules, CHECKS, SimpleNamespace(run=lambda: [Finding(True, "a kernel runs")]))
    return machine


def failure():
    [failed] = [finding for finding in diagnose() if not finding.ok]
    return failed


def test_a_working_machine_passes(machine, ringd):
    result = ringd("doctor")
    assert (result.status, result.out.splitlines()[-1]) == (0, "ok    a kernel runs")


def test_a_failure_is_printed_with_its_fix(machine, ringd):
    machine.packages.clear()
    result = ringd("doctor")
    assert result.status == 1
    assert "FAIL  CuPy is not installed" in result.out
    assert "pip install '.[cuda13]'" in result.out


def test_findings_come_as_json(machine, ringd):
    assert json.loads(ringd("doctor", "--json").out)["items"][-1] == {
        "ok": True,
        "what": "a kernel runs",
        "mend": None,
    }


@pytest.mark.parametrize(("visible", "present"), [("", False), ("-1", False), ("0,1", True), ("GPU-1a2b", True)])
def test_a_gpu_hidden_on_purpose_is_not_present(machine, monkeypatch, visible, present):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert gpu_present() == present
    assert ("CUDA_VISIBLE_DEVICES" in diagnose()[0].what) != present


def test_a_gpu_without_a_driver_is_present_but_unusable(machine):
    machine.remove_driver()
    assert gpu_present()
    assert "install NVIDIA's driver" in failure().fix


def test_a_gpu_that_was_not_passed_into_the_container_is_not_present(machine):
    machine.remove_driver()
    machine.write(".dockerenv")
    assert not gpu_present()
    assert "--gpus all" in failure().fix


def test_a_pod_is_told_what_k3s_and_gke_need(machine, monkeypatch):
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "cluster")
    machine.remove_driver()
    assert "runtimeClassName: nvidia" in failure().fix
    machine.write("dev/nvidia0")
    machine.write("usr/local/nvidia/lib64/libcuda.so.1")
    assert failure().fix == "add /usr/local/nvidia/lib64 to LD_LIBRARY_PATH"


def test_a_gpu_that_the_jobs_cgroup_denies_is_not_present(machine):
    machine.open_errno = errno.EPERM
    assert not gpu_present()


def test_a_gpu_reserved_for_a_virtual_machine_is_not_present(machine):
    machine.remove_driver()
    (machine.root / "sys/bus/pci/devices/0/driver").symlink_to("../../drivers/vfio-pci")
    assert not gpu_present()


@pytest.mark.parametrize(("file", "text"), [("vendor", "0x1002\n"), ("class", "0x040300\n")])
def test_other_devices_on_the_bus_are_not_gpus(machine, file, text):
    machine.remove_driver()
    machine.write(f"sys/bus/pci/devices/0/{file}", text)
    assert failure().what == "no NVIDIA GPU was found"


def test_under_wsl_the_driver_shows_whether_the_gpu_is_nvidias(machine):
    machine.remove_driver()
    machine.write("dev/dxg")
    assert not gpu_present()
    machine.driver = (13, 0)
    assert gpu_present()


def test_devices_that_the_user_may_not_open_are_named(machine):
    machine.open_errno = errno.EACCES
    assert gpu_present()
    assert "dev/nvidia0" in failure().what


@pytest.mark.parametrize(
    ("driver", "extra"),
    [((14, 0), "cuda13"), ((13, 0), "cuda13"), ((12, 4), "cuda12"), ((11, 8), None), (None, None)],
)
def test_the_extra_follows_the_driver(machine, driver, extra):
    machine.driver = driver
    assert wanted_extra() == extra


def test_a_driver_too_old_for_any_extra_must_be_updated(machine):
    machine.driver = (11, 8)
    assert "11.8" in failure().what


def test_a_driver_too_old_for_its_cupy_has_two_fixes(machine):
    machine.driver = (12, 4)
    assert "driver 580" in failure().fix
    assert ".[cuda12]" in failure().fix


@pytest.mark.parametrize(
    "packages",
    [
        {"cupy-cuda12x": "14.0.0", "cupy-cuda13x": "14.0.0"},
        {"cupy-cuda11x": "13.6.0"},
        {"cupy-cuda13x": "13.6.0"},
    ],
    ids=["two", "wrong_cuda", "too_old"],
)
def test_a_wrong_cupy_must_be_replaced(machine, packages):
    machine.packages = packages
    assert f"pip uninstall {' '.join(packages)}" in failure().fix


@pytest.mark.parametrize("name", ["cupy", "cupy_cuda12x"])
def test_another_cupy_that_suits_the_driver_passes(machine, name):
    machine.packages = {name: "14.0.0"}
    assert all(finding.ok for finding in diagnose())


def test_a_cupy_that_cannot_be_imported_is_a_finding(machine, monkeypatch):
    monkeypatch.setitem(sys.modules, CHECKS, None)
    assert "cannot be imported" in failure().what
