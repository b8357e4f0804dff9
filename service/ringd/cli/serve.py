"""`ringd serve`, which builds `Settings` from flags and environment variables and starts the supervisor."""

import os
import re
from pathlib import Path
from typing import Annotated, Literal

import typer

from ringd.limits import Limits

from .limits import with_limit_flags
from .token import choose_token

_ROOT_PATH = re.compile(r"(/(?!\.+(/|$))[\w.~-]+)*", re.ASCII)
_OWN_PATHS = "/v1", "/health", "/metrics", "/docs", "/static"


@with_limit_flags
def serve(
    context: typer.Context,
    host: Annotated[
        str,
        typer.Option(envvar="RINGD_HOST", metavar="ADDRESS", help="Where to listen. Beyond loopback needs a token."),
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option("--port", envvar="RINGD_PORT", min=0, max=65535, metavar="PORT", help="0 picks a free port.")
    ] = 8470,
    backend: Annotated[
        Literal["auto", "cuda", "cpu"],
        typer.Option(envvar="RINGD_BACKEND", help="auto takes CUDA if there is a GPU, and stops if it is unusable."),
    ] = "auto",
    data_dir: Annotated[
        Path | None,
        typer.Option(
            envvar="RINGD_DATA_DIR",
            file_okay=False,
            metavar="DIR",
            show_default="~/.local/state/ringd/PORT",
            help="Where the daemon keeps its files.",
        ),
    ] = None,
    devices: Annotated[
        str | None,
        typer.Option(
            envvar="RINGD_DEVICES",
            metavar="0,1",
            show_default="all GPUs",
            help="The GPUs to use. On the CPU backend, each entry makes one device.",
        ),
    ] = None,
    token: Annotated[
        str | None,
        typer.Option(
            "--token",
            envvar="RINGD_TOKEN",
            metavar="TOKEN",
            help="The token that clients must send. Other users can read a flag, so prefer the variable or a file.",
        ),
    ] = None,
    token_file: Annotated[
        Path | None, typer.Option(envvar="RINGD_TOKEN_FILE", metavar="FILE", help="A file that holds the token.")
    ] = None,
    allow_host: Annotated[
        list[str] | None,
        typer.Option(envvar="RINGD_ALLOW_HOST", metavar="HOST", help="A Host to accept besides loopback. Repeatable."),
    ] = None,
    allow_origin: Annotated[
        list[str] | None,
        typer.Option(
            envvar="RINGD_ALLOW_ORIGIN",
            metavar="ORIGIN",
            help="A web origin that may call the API. Repeatable.",
        ),
    ] = None,
    root_path: Annotated[
        str,
        typer.Option(
            envvar="RINGD_ROOT_PATH",
            metavar="/PATH",
            show_default=False,
            help="The path below which a proxy serves the daemon.",
        ),
    ] = "",
    tls_cert: Annotated[
        Path | None,
        typer.Option(envvar="RINGD_TLS_CERT", metavar="FILE", help="Serve HTTPS with this PEM certificate chain."),
    ] = None,
    tls_key: Annotated[
        Path | None, typer.Option(envvar="RINGD_TLS_KEY", metavar="FILE", help="The certificate's PEM key.")
    ] = None,
    log_format: Annotated[
        Literal["text", "json"],
        typer.Option(envvar="RINGD_LOG_FORMAT", help="The format of the log on standard error."),
    ] = "text",
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"],
        typer.Option(envvar="RINGD_LOG_LEVEL", help="info logs each request, and debug adds probes and scrapes."),
    ] = "info",
    *,
    limits: Limits,
) -> None:
    """Run the daemon, until Ctrl-C or SIGTERM.

    In the environment, separate several hosts or origins with commas.
    """
    if (tls_cert is None) != (tls_key is None):
        raise typer.BadParameter("give both or neither", param_hint="'--tls-cert' and '--tls-key'")

    from ringd.daemon import supervisor
    from ringd.settings import Settings

    supervisor.supervise(
        Settings(
            host=host,
            port=port,
            backend=backend,
            data_dir=data_dir,
            devices=None if devices is None else _ordinals(devices),
            allow_hosts=_split(allow_host),
            allow_origins=_split(allow_origin),
            token=choose_token(context, token, token_file),
            root_path=_root_path(root_path),
            tls_cert=tls_cert,
            tls_key=tls_key,
            log_format=log_format,
            log_level=log_level,
            limits=limits,
        )
    )


def forget_service_link() -> None:
    """Ignore `RINGD_PORT=tcp://...`, which Kubernetes sets in every pod near a Service named ringd."""
    if os.environ.get("RINGD_PORT", "").startswith("tcp://"):
        del os.environ["RINGD_PORT"]


def _split(values: list[str] | None) -> tuple[str, ...]:
    return tuple(item for value in values or () for item in value.replace(",", " ").split())


def _root_path(text: str) -> str:
    path = f"/{text.strip('/')}".rstrip("/")
    if not _ROOT_PATH.fullmatch(path):
        raise typer.BadParameter(f"expected a path, like /ringd; got {text!r}", param_hint="'--root-path'")
    if path in _OWN_PATHS:
        raise typer.BadParameter(f"{path} is one of the daemon's own paths", param_hint="'--root-path'")
    return path


def _ordinals(text: str) -> tuple[int, ...]:
    entries = _split([text])
    if not entries or not all(map(str.isdecimal, entries)):
        raise typer.BadParameter(f"expected numbers, like 0,1; got {text!r}", param_hint="'--devices'")
    return tuple(map(int, entries))
