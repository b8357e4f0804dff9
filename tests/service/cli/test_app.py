import socket
import subprocess

import pytest
import typer

from ringd import __version__
from ringd.cli.app import app


def commands_below(group):
    for command in group.commands.values():
        yield command
        if hasattr(command, "commands"):
            yield from commands_below(command)


def test_version_is_printed(ringd):
    assert ringd("--version").out == f"ringd {__version__}\n"


def test_no_arguments_show_the_help(ringd):
    result = ringd()
    assert "serve" in result.out + result.err
    assert "error" not in result.err


def test_every_command_and_parameter_has_help():
    for command in commands_below(typer.main.get_command(app)):
        assert command.help, command.name
        for parameter in command.params:
            assert parameter.help, (command.name, parameter.name)


def test_help_loads_nothing_heavy(python):
    result = subprocess.run([python, "-X", "importtime", "-m", "ringd", "--help"], capture_output=True, text=True)
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numpy", "httpx", "numba", "cupy", "fastapi", "PIL"}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["nonsense"], "nonsense"),
        (["sim", "run", "id"], "STEPS"),
        (["sim", "create", "--shape", "1,2"], "three numbers"),
        (["sim", "create", "--receiver", "1,2,3"], "NAME=X,Y,Z"),
        (["sim", "create", "--spec", "[]"], "object"),
        (["sim", "create", "--spec", "@missing.json"], "missing.json"),
        (["sim", "send", "id", "{"], "JSON"),
        (["sim", "source", "id", "name"], "--sine"),
        (["serve", "--port", "65536"], "--port"),
        (["serve", "--devices", "first"], "--devices"),
    ],
)
def test_bad_usage_is_one_line(ringd, arguments, words):
    result = ringd(*arguments)
    [line] = result.err.splitlines()
    assert (result.status, result.out) == (2, "")
    assert words in line


def test_an_unreachable_daemon_is_one_line(ringd):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        result = ringd("devices", "--url", url)
    [line] = result.err.splitlines()
    assert result.status == 1
    assert line.startswith(f"error: cannot reach ringd at {url}")


def test_an_error_about_a_file_gives_its_path_and_the_cause(ringd, tmp_path):
    (tmp_path / "file").touch()
    result = ringd("example", "--out", tmp_path / "file/below")
    assert (result.status, result.err) == (1, f"error: {tmp_path}/file/below/classroom: Not a directory\n")
