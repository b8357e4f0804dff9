"""`--token` and `--token-file`, for the daemon and for every command that talks to one."""

from collections.abc import Callable
from contextvars import ContextVar
from pathlib import Path
from typing import Annotated, Any

import typer

client_token: ContextVar[str | None] = ContextVar("client_token", default=None)

_LONGEST = 4096  # characters; a header must carry it


def choose_token(context: typer.Context, token: str | None, file: Path | None) -> str | None:
    """Return the token from `--token` or `--token-file`.

    A flag takes precedence over the other option's environment variable. No error message shows the token.
    """
    if token is not None and file is not None:
        flags = [is_flag(context, name) for name in ("token", "token_file")]
        if flags[0] == flags[1]:
            names = "'--token' and '--token-file'" if flags[0] else "RINGD_TOKEN and RINGD_TOKEN_FILE"
            raise typer.BadParameter("give only one", param_hint=names)
        file = file if flags[1] else None
    if file is not None:
        return _checked(_read(file), "'--token-file'")
    return None if token is None else _checked(token, "'--token'")


def add_token_options(command: Any) -> None:
    """Give both options to each command at or below this one that takes `--url`."""
    options = _options()

    def visit(command: Any) -> None:
        for below in getattr(command, "commands", {}).values():
            visit(below)
        if any("--url" in parameter.opts for parameter in command.params):
            command.params += options
            command.invoke = _taking_token(command.invoke)

    visit(command)


def _options() -> list[Any]:
    holder = typer.Typer(add_completion=False)

    @holder.command()
    def declare(
        token: Annotated[
            str | None, typer.Option("--token", envvar="RINGD_TOKEN", metavar="TOKEN", help="The daemon's token.")
        ] = None,
        token_file: Annotated[
            Path | None, typer.Option(envvar="RINGD_TOKEN_FILE", metavar="FILE", help="A file that holds the token.")
        ] = None,
    ) -> None: ...

    return typer.main.get_command(holder).params


def _taking_token(invoke: Callable[[typer.Context], Any]) -> Callable[[typer.Context], Any]:
    def invoke_with_token(context: typer.Context) -> Any:
        token, file = context.params.pop("token"), context.params.pop("token_file")
        client_token.set(choose_token(context, token, file and Path(file)))
        return invoke(context)

    return invoke_with_token


def is_flag(context: typer.Context, name: str) -> bool:
    """Whether an option was given on the command line."""
    source = context.get_parameter_source(name)
    return source is not None and source.name == "COMMANDLINE"


def _read(file: Path) -> str:
    try:
        with file.open("rb") as stream:
            data = stream.read(4 * _LONGEST)
    except OSError as error:
        raise typer.BadParameter(f"cannot read {file}: {error.strerror}", param_hint="'--token-file'") from None
    wide = data.startswith((b"\xff\xfe", b"\xfe\xff"))  # as PowerShell saves it
    return data.decode("utf-16" if wide else "utf-8-sig", "replace")


def _checked(token: str, hint: str) -> str:
    token = token.strip()
    if not (0 < len(token) <= _LONGEST and token.isprintable()) or "\N{REPLACEMENT CHARACTER}" in token:
        wanted = f"one line of 1 to {_LONGEST} printable characters, such as `openssl rand -hex 32` prints"
        raise typer.BadParameter(f"a token is {wanted}", param_hint=hint)
    return token
