"""The arguments that several subcommands take, and the parsers for their values."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .token import client_token

if TYPE_CHECKING:
    from ringd_client import Client, Simulation

Id = Annotated[str, typer.Argument(metavar="ID", help="The simulation's id.")]
Url = Annotated[
    str | None,
    typer.Option("--url", envvar="RINGD_URL", metavar="URL", show_default="http://127.0.0.1:8470", help="The daemon."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the API's JSON.")]


def connect(url: str | None) -> "Client":
    from ringd_client import Client

    return Client(url, token=client_token.get())


@contextmanager
def simulation_at(url: str | None, id: str) -> Iterator["Simulation"]:
    with connect(url) as client:
        yield client.simulation(id)


def triple(text: str) -> Any:
    """Parse three numbers, such as `1,2,3.5`. Whole numbers stay integers, so that the API accepts them as cells."""
    try:
        x, y, z = (int(part) if part.strip(" -").isdecimal() else float(part) for part in text.split(","))
    except ValueError:
        raise typer.BadParameter(f"expected three numbers, like 4,3,2; got {text!r}") from None
    return x, y, z


def walls(text: str) -> Any:
    """Parse a wall from its name, an absorption coefficient or JSON."""
    try:
        return {"absorption": float(text)}
    except ValueError:
        return json_object(text) if text.startswith(("{", "@")) else text


def json_object(text: str) -> Any:
    """Parse a JSON object from the text itself, from the file `@PATH`, or from standard input for `-`."""
    try:
        if text == "-":
            value = json.load(sys.stdin)
        else:
            value = json.loads(Path(text[1:]).read_bytes() if text.startswith("@") else text)
    except OSError as error:
        raise typer.BadParameter(f"cannot read {text[1:]}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise typer.BadParameter(f"expected JSON, @FILE or -: {error}") from None
    if not isinstance(value, dict):
        raise typer.BadParameter(f"expected a JSON object; got {json.dumps(value):.80}")
    return value
