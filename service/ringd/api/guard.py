"""Keeps web pages away from a daemon that trusts whoever can reach it.

Any page that its user opens can aim requests and WebSockets at a loopback port, or rebind its own name to one. The
first shows in `Origin` and the second in `Host`.
"""

import ipaddress
from collections.abc import Iterable
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from ..errors import Forbidden
from .problems import problem


class Guard:
    def __init__(self, app: ASGIApp, hosts: Iterable[str], origins: Iterable[str]) -> None:
        self._app = app
        self._hosts = {_name(host) for host in hosts}
        self._origins = set(origins)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        exempt = scope["path"] in ("/health/live", "/health/ready")
        refusal = None if exempt else self._objection(Headers(scope=scope))
        await (problem(refusal) if refusal else self._app)(scope, receive, send)

    def _objection(self, headers: Headers) -> Forbidden | None:
        host, origin = headers.get("host", ""), headers.get("origin")
        if not (_is_loopback(_name(host)) or self._hosts & {_name(host), "*"}):
            return Forbidden(f"Host {host[:256]!r} is neither a loopback name nor in --allow-host", "wrong_host")
        if origin is None or self._origins & {canonical_origin(origin), "*"}:
            return None
        if canonical_origin(origin) in (canonical_origin(f"{scheme}://{host}") for scheme in ("http", "https")):
            return None
        return Forbidden(f"Origin {origin[:256]!r} is neither the Host nor in --allow-origin", "wrong_origin")


def canonical_origin(origin: str) -> str:
    """As a browser writes it: in lower case, without a trailing slash or the scheme's own port."""
    origin = origin.lower().rstrip("/")
    return origin.removesuffix(":443" if origin.startswith("https:") else ":80")


def _name(host: str) -> str:
    """A host without its port."""
    try:
        parts = urlsplit(f"//{host}")
    except ValueError:
        return host
    return parts.hostname if parts.hostname and parts.netloc == host and "@" not in host else host


def _is_loopback(name: str) -> bool:
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return name.removesuffix(".").rpartition(".")[2] == "localhost"
