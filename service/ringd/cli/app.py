"""Registers the subcommands, and turns any error into a message and an exit status."""

import sys
from functools import cache
from typing import Annotated, Any, NoReturn

import typer

from ringd import __version__

from . import kernels
from .bench import bench
from .dataset import dataset
from .demo import demo
from .devices import devices
from .doctor import doctor
from .example import example
from .hashing import hash_files, merkle
from .output import printable
from .response import materials, response, surfaces
from .serve import forget_service_link, serve
from .sim import commands, manage
from .sim.watch import watch
from .token import add_token_options

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(serve)
app.command()(demo)
app.command()(example)
app.command()(response)
app.command()(dataset)
app.command()(surfaces)
app.command()(materials)
app.command()(devices)
app.command()(doctor)
app.command()(bench)
app.command("hash")(hash_files)
app.command()(merkle)
app.add_typer(kernels.app, name="kernels")

sim = typer.Typer(no_args_is_help=True, help="List, create, command and watch a daemon's simulations.")
sim.add_typer(manage.app)
sim.command()(watch)
sim.add_typer(commands.app)
app.add_typer(sim, name="sim")


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"ringd {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit."),
    ] = False,
) -> None:
    """Simulate how rooms sound, by waves and rays, on an NVIDIA GPU or on the CPU.

    New here? Try `ringd demo`.
    """
    forget_service_link()


@cache
def root_command() -> Any:
    """Build the tree of commands from their functions' signatures."""
    command = typer.main.get_command(app)
    add_token_options(command)
    return command


def main() -> NoReturn:
    """Run the command line. It exits with 0 on success, 1 on failure, 2 for bad usage and 130 on Ctrl-C."""
    try:
        sys.exit(root_command()(prog_name="ringd", standalone_mode=False))
    except typer.TyperException as error:
        _fail(error.format_message(), error.exit_code)
    except Exception as error:
        if not _is_for_users(error):
            raise
        _fail(_message(error), 1)


def _is_for_users(error: Exception) -> bool:
    """Tell whether an error's message is meant for users. Any other error is a bug, and keeps its traceback."""
    from ringd.errors import StartupError
    from ringd_client import RingdError

    return isinstance(error, RingdError | StartupError | OSError)


def _message(error: Exception) -> str:
    """Return an error's text. One about a file reads as a shell would print it, without Python's `[Errno 2]`."""
    if isinstance(error, OSError) and error.filename and not error.filename2:
        return f"{error.filename}: {error.strerror}"
    return str(error)


def _fail(message: str, status: int) -> NoReturn:
    if message:  # there is none where the help was shown instead
        line = "; ".join(part.strip() for part in message.splitlines() if part.strip())
        print("error:", printable(line), file=sys.stderr)
    sys.exit(status)
