"""What an operator's tools do: probe, scrape, and make a certificate."""

import os
import shutil
import subprocess
import sys
import time

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.paths import ROOT
from tests.wire import assert_problem, wait_for

DOCKER = ROOT / "docker"
PATIENCE = 120  # seconds; a server may have to start meanwhile
TOKEN = "s3cret???>>>/+~!"  # whose base64 needs both padding and the URL alphabet
BEARER = {"Authorization": f"Bearer {TOKEN}"}
SUBPROTOCOLS = ["ringd", "bearer.czNjcmV0Pz8_Pj4-Lyt-IQ"]
ORIGIN = "https://tool.example"


def connect(daemon, **options):
    """With a new connection for each request, since a killed server takes its own along."""
    limits = httpx.Limits(max_keepalive_connections=0)
    return httpx.Client(base_url=daemon.url, trust_env=False, timeout=PATIENCE, limits=limits, **options)


def until_status(http, path, status):
    def attempt():
        time.sleep(0.05)  # or the asking would slow the server's start
        try:
            response = http.get(path)
        except (httpx.ReadError, httpx.WriteError, httpx.RemoteProtocolError):  # a dying server had accepted it
            return None
        return response if response.status_code == status else None

    return wait_for(attempt, PATIENCE)


def assert_unavailable(response, code, *words):
    assert assert_problem(response, 503, *words)["code"] == code
    assert int(response.headers["Retry-After"]) >= 1


def check_health(daemon, **variables):
    """As the image does."""
    variables = os.environ | {"RINGD_HOST": "127.0.0.1", "RINGD_PORT": str(daemon.port), **variables}
    return subprocess.run([sys.executable, DOCKER / "healthcheck.py"], env=variables, capture_output=True, text=True)


class Scrape:
    def __init__(self, http):
        self.response = http.get("/metrics").raise_for_status()
        families = text_string_to_metric_families(self.response.text)
        self.samples = [sample for family in families for sample in family.samples]

    def __call__(self, name, **labels):
        """The sum of the series that have those labels."""
        return sum(one.value for one in self.samples if one.name == name and labels.items() <= one.labels.items())


def certificate(directory):
    """A self-signed one for loopback, and its key."""
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    cert, key = directory / "cert.pem", directory / "key.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=ringd"
    names = "subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-addext", names, "-out", cert, "-keyout", key], check=True, capture_output=True)
    return cert, key
