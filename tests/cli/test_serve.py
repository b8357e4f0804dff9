import io
import os
import socket
from pathlib import Path

import httpx
import pytest

from ringd import supervisor
from ringd.errors import StartupError
from ringd.local import local_daemon
from ringd.settings import Settings


@pytest.fixture
def settings_of(ringd, monkeypatch):
    """The settings that `ringd serve` makes of its flags and environment."""
    for name in [name for name in os.environ if name.startswith("RINGD_")]:
        monkeypatch.delenv(name)
    served = []
    monkeypatch.setattr(supervisor, "supervise", served.append)

    def run(flags="", **environment):
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        assert ringd("serve", *flags.split()).status == 0
        return served.pop()

    return run


CHOSEN = Settings(
    host="::1",
    port=9,
    backend="cpu",
    data_dir=Path("data"),
    devices=(0, 2),
    allow_hosts=("a.test", "b.test"),
    allow_origins=("https://a.test", "https://b.test"),
)


def test_the_defaults_are_the_daemons(settings_of):
    assert settings_of() == Settings()


def test_each_setting_has_a_flag(settings_of):
    assert (
        settings_of(
            "--host ::1 --port 9 --backend cpu --data-dir data --devices 0,2 --allow-host a.test "
            "--allow-host b.test --allow-origin https://a.test --allow-origin https://b.test"
        )
        == CHOSEN
    )


def test_each_setting_has_an_environment_variable(settings_of):
    assert (
        settings_of(
            RINGD_HOST="::1",
            RINGD_PORT="9",
            RINGD_BACKEND="cpu",
            RINGD_DATA_DIR="data",
            RINGD_DEVICES="0,2",
            RINGD_ALLOW_HOST="a.test,b.test",
            RINGD_ALLOW_ORIGIN="https://a.test, https://b.test",
        )
        == CHOSEN
    )


def test_a_flag_wins_over_the_environment(settings_of):
    assert settings_of("--port 1", RINGD_PORT="2").port == 1


def test_the_port_that_kubernetes_sets_is_ignored(settings_of):
    assert settings_of(RINGD_PORT="tcp://127.0.0.1:80").port == 8470


def test_a_local_daemon_serves_inside_its_block_and_is_gone_after_it():
    log = io.StringIO()
    with local_daemon("--backend", "cpu", log=log) as daemon:
        assert httpx.get(f"{daemon.url}/health/ready", trust_env=False).status_code == 200
    assert daemon.process.poll() is not None
    assert f"listening on {daemon.url}" in log.getvalue()


def test_a_port_in_use_is_reported_in_one_line():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        with (
            pytest.raises(StartupError, match=port) as caught,
            local_daemon("--backend", "cpu", "--port", port),
        ):
            pass
    assert "\n" not in str(caught.value)
