"""The digest that keys the caches of compiled kernels. If it missed a source, an edited kernel would run stale code."""

import runpy
import shutil
from pathlib import Path

import pytest

import ringd_kernels

CUDA, PYTHON = (".cu", ".cuh"), (".py",)


@pytest.fixture
def package(tmp_path):
    """A copy of the package that a test may edit."""
    source = Path(ringd_kernels.__file__).parent
    return shutil.copytree(source, tmp_path / source.name, ignore=shutil.ignore_patterns("__pycache__"))


def digest(package, suffixes):
    """The digest as a new process would compute it, with the copy's own code."""
    return runpy.run_path(str(package / "util/cache.py"))["sources_digest"](*suffixes)


@pytest.mark.parametrize(
    ("source", "changed", "unchanged"),
    [
        ("cuda/fdtd/stencil.cuh", CUDA, PYTHON),
        ("cuda/hash/tree.cu", CUDA, PYTHON),
        ("mailbox/protocol.py", PYTHON, CUDA),
        ("errors.py", PYTHON, CUDA),
    ],
)
def test_an_edit_anywhere_in_the_package_changes_the_digest_of_its_language(package, source, changed, unchanged):
    before = {suffixes: digest(package, suffixes) for suffixes in (changed, unchanged)}
    (package / source).write_bytes((package / source).read_bytes() + b"\n")
    assert digest(package, changed) != before[changed]
    assert digest(package, unchanged) == before[unchanged]
