"""Opens the daemon's socket, and configures uvicorn to serve it."""

import errno
import ipaddress
import socket
import ssl
import time
from typing import Any, NoReturn

import uvicorn
from starlette.types import ASGIApp

from ringd.errors import StartupError
from ringd.settings import Settings

_PREDECESSOR = 2.0  # seconds that a killed daemon's server may take to release the port


def listen(settings: Settings) -> socket.socket:
    """Open the listening socket. Raises `StartupError`."""
    host, port = settings.host, settings.port
    _check_certificate(settings)
    try:
        family, kind, protocol, _, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        if not settings.token and not ipaddress.ip_address(address[0]).is_loopback:
            raise StartupError(
                f"--host {host} is not a loopback address, so it needs a token: "
                "give --token-file or --token, or set RINGD_TOKEN"
            )
        listener = socket.socket(family, kind, protocol)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        _bind(listener, address)
        listener.listen(socket.SOMAXCONN)
    except (OSError, UnicodeError) as error:
        raise StartupError(f"cannot listen on {host}:{port}: {getattr(error, 'strerror', error)}") from None
    return listener


def url_of(listener: socket.socket, settings: Settings) -> str:
    host, port = listener.getsockname()[:2]
    return f"{'https' if settings.tls_cert else 'http'}://{f'[{host}]' if ':' in host else host}:{port}"


def configure(app: ASGIApp, settings: Settings, **options: Any) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        interface="asgi3",
        ws="websockets-sansio",
        lifespan="off",
        log_config=None,
        log_level="warning",
        access_log=False,
        ssl_certfile=settings.tls_cert,
        ssl_keyfile=settings.tls_key,
        **options,
    )


def _bind(listener: socket.socket, address: Any) -> None:
    deadline = time.monotonic() + _PREDECESSOR
    while True:
        try:
            return listener.bind(address)
        except OSError as error:
            if error.errno != errno.EADDRINUSE or time.monotonic() > deadline:
                listener.close()
                raise
        time.sleep(0.05)


def _check_certificate(settings: Settings) -> None:
    def encrypted() -> NoReturn:
        raise StartupError(f"--tls-key {settings.tls_key} is encrypted; `openssl pkey` makes a plain copy")

    if settings.tls_cert:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(settings.tls_cert, settings.tls_key, encrypted)
        except OSError as error:
            files = f"--tls-cert {settings.tls_cert} and --tls-key {settings.tls_key}"
            raise StartupError(f"{files} must be a certificate and its key, in PEM: {error.strerror}") from None
