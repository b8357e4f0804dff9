"""The files that deploy the daemon agree with it, and with each other."""

import json
import os
import re
import shutil
import subprocess
import tomllib

import pytest
import typer

from ringd.cli.app import app
from tests.service.daemon.wire import DOCKER, check_health

ROOT = DOCKER.parent
DOCKERFILE = (DOCKER / "Dockerfile").read_text()
IMAGE = dict(re.findall(r"(RINGD_\w+)=(\S+)", DOCKERFILE))
VOLUMES = {IMAGE["RINGD_DATA_DIR"], IMAGE["RINGD_CACHE_DIR"]}
KNOWN = {"RINGD_CACHE_DIR", *(parameter.envvar for parameter in typer.main.get_command(app).commands["serve"].params)}


def compose(*flags):
    programs = [command for command in (["docker-compose"], ["docker", "compose"]) if shutil.which(command[0])]
    for program in programs:
        if b"--format" in subprocess.run([*program, "config", "--help"], capture_output=True).stdout:
            command, variables = (
                [*program, *flags, "config", "--format", "json"],
                os.environ | {"RINGD_TOKEN": "secret"},
            )
            return json.loads(subprocess.check_output(command, cwd=ROOT, env=variables))["services"]
    pytest.skip("Docker Compose is not installed")


def test_the_image_is_given_all_that_the_wheel_needs_and_sets_only_real_variables():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    needed = {"pyproject.toml", project["project"]["readme"], *(package.split("/")[0] for package in packages)}
    copied = {source for line in re.findall(r"(?m)^COPY (?!--)(.+) ", DOCKERFILE) for source in line.split()}
    assert needed <= copied == set(re.findall(r"(?m)^!(.+)", (ROOT / ".dockerignore").read_text()))
    assert re.search(r"ARG EXTRA=(\w+)", DOCKERFILE)[1] in project["project"]["optional-dependencies"]
    assert set(IMAGE) <= KNOWN


def test_the_health_check_needs_no_token(guarded):
    checked = check_health(guarded)
    assert checked.returncode == 0 and json.loads(checked.stdout) == {"status": "ready"}


@pytest.mark.parametrize(("flags", "backend"), [((), "cuda"), (("--profile", "cpu"), "cpu")])
def test_compose_runs_one_daemon_with_its_token_and_volumes(flags, backend):
    [service] = compose(*flags).values()
    assert service["environment"] == {"RINGD_TOKEN": "secret", "RINGD_BACKEND": backend}
    assert {volume["target"] for volume in service["volumes"]} == VOLUMES
    assert ("nvidia" in json.dumps(service.get("deploy"))) == (backend == "cuda")


def test_the_pod_matches_the_image_and_its_probes_need_no_token(stranger):
    documents = pytest.importorskip("yaml").safe_load_all((DOCKER / "kubernetes.yaml").read_text())
    [pod] = [document["spec"]["template"]["spec"] for document in documents if document["kind"] == "Deployment"]
    [container] = pod["containers"]
    assert {variable["name"] for variable in container["env"]} <= KNOWN
    assert {mount["mountPath"] for mount in container["volumeMounts"]} >= {*VOLUMES, "/dev/shm", "/tmp"}
    assert f"USER {pod['securityContext']['runAsUser']}:" in DOCKERFILE
    for probe in ("livenessProbe", "readinessProbe"):
        assert stranger.get(container[probe]["httpGet"]["path"]).status_code == 200
