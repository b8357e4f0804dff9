"""The files that deploy the daemon agree with it, and with each other."""

import json
import os
import re
import shutil
import subprocess
import tomllib
from importlib import metadata

import pytest
import typer
from packaging.requirements import Requirement

from ringd.cli.app import app
from tests.service.daemon.wire import DOCKER, check_health

ROOT = DOCKER.parent
DOCKERFILE = (DOCKER / "Dockerfile").read_text()
IMAGE = dict(re.findall(r"(RINGD_\w+)=(\S+)", DOCKERFILE))
VOLUMES = {IMAGE["RINGD_DATA_DIR"], IMAGE["RINGD_CACHE_DIR"]}
KNOWN = {"RINGD_CACHE_DIR", *(parameter.envvar for parameter in typer.main.get_command(app).commands["serve"].params)}


def compose(directory, *flags, **variables):
    """Return the services that Compose would run from a copy of the file."""
    shutil.copy(ROOT / "compose.yaml", directory)
    programs = [command for command in (["docker-compose"], ["docker", "compose"]) if shutil.which(command[0])]
    for program in programs:
        if b"--format" in subprocess.run([*program, "config", "--help"], capture_output=True).stdout:
            command = [*program, *flags, "config", "--format", "json"]
            inherited = {name: value for name, value in os.environ.items() if not name.startswith("RINGD_")}
            return json.loads(subprocess.check_output(command, cwd=directory, env=inherited | variables))["services"]
    pytest.skip("Docker Compose is not installed")


def test_the_image_is_given_all_that_the_wheel_needs_and_sets_only_real_variables():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    needed = {"pyproject.toml", project["project"]["readme"], *(package.split("/")[0] for package in packages)}
    copied = {source for line in re.findall(r"(?m)^COPY (?!--)(.+) ", DOCKERFILE) for source in line.split()}
    assert needed <= copied == set(re.findall(r"(?m)^!(.+)", (ROOT / ".dockerignore").read_text()))
    assert re.search(r"ARG EXTRA=(\w+)", DOCKERFILE)[1] in project["project"]["optional-dependencies"]
    assert set(IMAGE) <= KNOWN


@pytest.mark.slow
def test_the_health_check_needs_no_token(guarded):
    checked = check_health(guarded)
    assert checked.returncode == 0 and json.loads(checked.stdout) == {"status": "ready"}


@pytest.mark.parametrize(("flags", "backend"), [((), "cuda"), (("--profile", "cpu"), "cpu")])
def test_compose_runs_one_daemon_with_its_token_and_volumes(tmp_path, flags, backend):
    [service] = compose(tmp_path, *flags, RINGD_TOKEN="secret").values()
    assert service["environment"] == {"RINGD_TOKEN": "secret", "RINGD_BACKEND": backend, "RINGD_PORT": "8470"}
    assert {volume["target"] for volume in service["volumes"]} == VOLUMES
    assert ("nvidia" in json.dumps(service.get("deploy"))) == (backend == "cuda")


@pytest.mark.parametrize("flags", [(), ("--profile", "cpu")])
def test_compose_passes_every_variable_of_the_env_file(tmp_path, flags):
    variables = dict.fromkeys(filter(None, KNOWN), "9000")
    (tmp_path / ".env").write_text("".join(f"{name}={value}\n" for name, value in variables.items()))
    [service] = compose(tmp_path, *flags).values()
    assert service["environment"] == variables
    assert [(port["published"], port["target"]) for port in service["ports"]] == [("8470", 9000)]


def test_the_image_looks_for_the_driver_where_gke_mounts_it():
    assert "LD_LIBRARY_PATH=/usr/local/nvidia/lib64 " in DOCKERFILE.rpartition("FROM ")[2]


def test_the_line_for_k3s_sets_the_pods_runtime_class():
    manifest = (DOCKER / "kubernetes.yaml").read_text().replace("# runtimeClassName:", "runtimeClassName:")
    [deployment] = [it for it in pytest.importorskip("yaml").safe_load_all(manifest) if it["kind"] == "Deployment"]
    assert deployment["spec"]["template"]["spec"]["runtimeClassName"] == "nvidia"


@pytest.mark.parametrize(("name", "breaking"), [("httpx", "1.0.dev3"), ("httpx", "1.0"), ("uvicorn", "1.0")])
def test_a_dependency_admits_the_tested_version_and_no_breaking_one(name, breaking):
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    [allowed] = [each.specifier for each in map(Requirement, dependencies) if each.name == name]
    assert allowed.contains(metadata.version(name)) and not allowed.contains(breaking, prereleases=True)


@pytest.mark.slow
def test_the_pod_matches_the_image_and_its_probes_need_no_token(stranger):
    documents = pytest.importorskip("yaml").safe_load_all((DOCKER / "kubernetes.yaml").read_text())
    [pod] = [document["spec"]["template"]["spec"] for document in documents if document["kind"] == "Deployment"]
    [container] = pod["containers"]
    assert {variable["name"] for variable in container["env"]} <= KNOWN
    assert {mount["mountPath"] for mount in container["volumeMounts"]} >= {*VOLUMES, "/dev/shm", "/tmp"}
    assert f"USER {pod['securityContext']['runAsUser']}:" in DOCKERFILE
    for probe in ("livenessProbe", "readinessProbe"):
        assert stranger.get(container[probe]["httpGet"]["path"]).status_code == 200
