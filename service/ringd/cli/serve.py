"""`ringd serve`: flags and environment variables in, `Settings` out."""

import os
from pathlib import Path
from typing import Annotated, Literal

import typer


def serve(
    host: Annotated[
        str, typer.Option(envvar="RINGD_HOST", metavar="ADDRESS", help="The loopback address to listen on.")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option("--port", envvar="RINGD_PORT", min=0, max=65535, metavar="PORT", help="0 picks a free port.")
    ] = 8470,
    backend: Annotated[
        Literal["auto", "cuda", "cpu"],
        typer.Option(envvar="RINGD_BACKEND", help="auto takes CUDA if there is a card, and stops if it is unusable."),
    ] = "auto",
    data_dir: Annotated[
        Path | None,
        typer.Option(
            envvar="RINGD_DATA_DIR",
            file_okay=False,
            metavar="DIR",
            show_default="~/.local/state/ringd",
            help="Where the daemon keeps its files.",
        ),
    ] = None,
    devices: Annotated[
        str | None,
        typer.Option(
            envvar="RINGD_DEVICES",
            metavar="0,1",
            show_default="all cards",
            help="The cards to use. On the CPU backend, each entry makes one device.",
        ),
    ] = None,
    allow_host: Annotated[
        list[str] | None,
        typer.Option(envvar="RINGD_ALLOW_HOST", metavar="HOST", help="A Host to serve beside loopback. Repeatable."),
    ] = None,
    allow_origin: Annotated[
        list[str] | None,
        typer.Option(
            envvar="RINGD_ALLOW_ORIGIN",
            metavar="ORIGIN",
            help="A web origin that may call the API. Repeatable.",
        ),
    ] = None,
) -> None:
    """Run the daemon, until Ctrl-C or SIGTERM.

    In the environment, separate several hosts or origins with commas.
    """
    ordinals = None if devices is None else _ordinals(devices)

    from .. import server
    from ..settings import Settings

    server.serve(
        Settings(
            host=host,
            port=port,
            backend=backend,
            data_dir=data_dir,
            devices=ordinals,
            allow_hosts=_split(allow_host),
            allow_origins=_split(allow_origin),
        )
    )


def forget_service_link() -> None:
    """Kubernetes sets `RINGD_PORT=tcp://...` in every pod beside a Service named ringd. It is not for us."""
    if os.environ.get("RINGD_PORT", "").startswith("tcp://"):
        del os.environ["RINGD_PORT"]


def _split(values: list[str] | None) -> tuple[str, ...]:
    return tuple(item for value in values or () for item in value.replace(",", " ").split())


def _ordinals(text: str) -> tuple[int, ...]:
    entries = _split([text])
    if not entries or not all(map(str.isdecimal, entries)):
        raise typer.BadParameter(f"expected numbers, like 0,1; got {text!r}", param_hint="'--devices'")
    return tuple(map(int, entries))
