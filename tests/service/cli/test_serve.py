import io
import os
import socket
from pathlib import Path

import httpx
import pytest

from ringd.daemon import supervisor
from ringd.daemon.launcher import local_daemon
from ringd.errors import StartupError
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
    token="secret",
    root_path="/ringd",
    tls_cert=Path("cert"),
    tls_key=Path("key"),
    log_format="json",
    log_level="error",
)


def test_the_defaults_are_the_daemons(settings_of):
    assert settings_of() == Settings()


def test_each_setting_has_a_flag(settings_of):
    assert (
        settings_of(
            "--host ::1 --port 9 --backend cpu --data-dir data --devices 0,2 --allow-host a.test "
            "--allow-host b.test --allow-origin https://a.test --allow-origin https://b.test --token secret "
            "--root-path /ringd --tls-cert cert --tls-key key --log-format json --log-level error"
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
            RINGD_TOKEN="secret",
            RINGD_ROOT_PATH="ringd/",
            RINGD_TLS_CERT="cert",
            RINGD_TLS_KEY="key",
            RINGD_LOG_FORMAT="json",
            RINGD_LOG_LEVEL="error",
        )
        == CHOSEN
    )


def test_a_flag_wins_over_the_environment(settings_of):
    assert settings_of("--port 1", RINGD_PORT="2").port == 1


def test_the_port_that_kubernetes_sets_is_ignored(settings_of):
    assert settings_of(RINGD_PORT="tcp://127.0.0.1:80").port == 8470


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["", "\n", " \r\n\r\n"])
def test_a_token_file_is_read_as_editors_save_it(settings_of, tmp_path, encoding, ending):
    (tmp_path / "token").write_bytes(f"sécret{ending}".encode(encoding))
    settings = settings_of(RINGD_TOKEN_FILE=str(tmp_path / "token"))
    assert settings.token == "sécret" and "sécret" not in repr(settings)


def test_a_token_flag_wins_over_the_other_kinds_variable(settings_of, tmp_path):
    (tmp_path / "token").write_text("filed")
    assert settings_of(f"--token-file {tmp_path}/token", RINGD_TOKEN="set").token == "filed"
    assert settings_of("--token flag", RINGD_TOKEN_FILE="missing").token == "flag"


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--token-file missing", "No such file"),
        ("--token-file empty", "one line"),
        ("--token-file two-lines", "one line"),
        ("--token=", "one line"),
        ("--token secret --token-file empty", "only one"),
        ("--tls-cert cert", "both or neither"),
        ("--root-path /a/../b", "like /ringd"),
        ("--root-path /v1", "own paths"),
    ],
)
def test_bad_access_flags_are_rejected_without_showing_the_token(
    ringd, settings_of, tmp_path, monkeypatch, flags, words
):
    monkeypatch.chdir(tmp_path)
    Path("empty").touch()
    Path("two-lines").write_text("secret\nsecret")
    result = ringd("serve", *flags.split())
    assert result.status == 2 and words in result.err and "secret" not in result.err


@pytest.mark.slow
def test_a_local_daemon_serves_inside_its_block_and_is_gone_after_it():
    log = io.StringIO()
    with local_daemon("--backend", "cpu", log=log) as daemon:
        assert httpx.get(f"{daemon.url}/health/ready", trust_env=False).status_code == 200
    assert daemon.process.poll() is not None
    assert f"listening on {daemon.url}" in log.getvalue()


@pytest.mark.slow
def test_a_port_in_use_is_reported_in_one_line():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        with (
            pytest.raises(StartupError, match=port) as caught,
            local_daemon("--backend", "cpu", "--port", port),
        ):
            pass
    assert "\n" not in str(caught.value)
