"""The project as users get it: installed into an environment of its own, outside the checkout."""

import os
import shutil
import subprocess
import venv
import zipfile

import pytest

from ringd import example
from tests.paths import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.install, pytest.mark.timeout(900)]


def run(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A directory with a new environment in it. The tests share it, so dependencies are fetched once."""
    home = tmp_path_factory.mktemp("install")
    venv.create(home / "venv", symlinks=True, with_pip=True)
    probe = [home / "venv/bin/pip", "download", "--no-deps", "--retries=0", "--timeout=5", "hatchling"]
    if subprocess.run(probe, cwd=home, capture_output=True).returncode:
        pytest.skip("no package index is reachable")
    yield home
    shutil.rmtree(home)


@pytest.fixture(scope="module")
def wheel(home):
    run(home / "venv/bin/pip", "wheel", "--no-deps", ROOT, cwd=home)
    [wheel] = home.glob("ringd-*.whl")
    return wheel


def install(requirement, home):
    """No CUDA extra is installed, so it runs on the CPU."""
    run(home / "venv/bin/pip", "uninstall", "--yes", "ringd", cwd=home)
    run(home / "venv/bin/pip", "install", "--no-compile", requirement, cwd=home)
    return home / "venv/bin/ringd"


def test_the_wheel_holds_the_cuda_sources_and_the_clients_types(wheel):
    kernels = ROOT / "kernels"
    sources = {str(path.relative_to(kernels)) for path in kernels.rglob("*") if path.suffix in (".cu", ".cuh")}
    with zipfile.ZipFile(wheel) as archive:
        assert sources
        assert sources | {"ringd_client/py.typed"} <= set(archive.namelist())


def test_the_wheel_holds_the_page_and_the_examples(wheel):
    service = ROOT / "service"
    files = {str(path.relative_to(service)) for path in (service / "ringd/web").rglob("*.*")}
    with zipfile.ZipFile(wheel) as archive:
        assert "ringd/web/index.html" in files
        assert files | {f"ringd/example/{name}" for name in example.input_files()} <= set(archive.namelist())


def test_the_demo_runs_from_a_wheel(wheel, home, tmp_path):
    run(install(wheel, home), "demo", "--backend", "cpu", "--out", tmp_path, cwd=home)
    assert {path.name for path in tmp_path.iterdir() if path.stat().st_size} >= {"room.png", "room.wav", "report.html"}


@pytest.mark.skipif(not ((ROOT / ".git").exists() and shutil.which("git")), reason="needs a git checkout")
def test_a_git_url_installs_the_command_and_every_file_of_the_packages(home, tmp_path):
    run(install(f"git+{ROOT.as_uri()}", home), "example", cwd=tmp_path)
    assert (tmp_path / "ringd-example/music.wav").stat().st_size
    committed = run("git", "ls-tree", "-r", "--name-only", "HEAD", "clients", "kernels", "service", cwd=ROOT).split()
    [site] = home.glob("venv/lib/*/site-packages")
    assert committed and not [path for path in committed if not (site / path.partition("/")[2]).exists()]
