"""Access control: checks a request's `Host`, `Origin` and token.

Any web page that the user opens can send requests to a loopback port, which its `Origin` reveals. A page can also
rebind its own DNS name to loopback, which its `Host` reveals. With a token, `Host` need not be checked.
"""

import base64
import hashlib
import hmac
import ipaddress
from collections.abc import Iterable
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.types import ASGIApp, Receive, Scope, Send

from ringd.errors import Forbidden, Unauthorized

from .scopes import HEALTH, error_response, header, route_path

_STATIC_FILES, _STATIC_FOLDER = ("/", "/docs", "/openapi.json", "/favicon.ico"), "/static/"
_SUBPROTOCOL = "bearer."


class SiteGuard:
    """Rejects a request whose `Host` or `Origin` is not allowed."""

    def __init__(self, app: ASGIApp, hosts: Iterable[str], origins: Iterable[str]) -> None:
        self._app = app
        self._hosts = {_name(host) for host in hosts}
        self._origins = set(origins)
        self._check = lru_cache(64)(self._check_uncached)  # parsing a Host takes ten microseconds

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        error = self._check(header(scope, b"host"), header(scope, b"origin"))
        app = error_response(error) if error and route_path(scope) not in HEALTH else self._app
        await app(scope, receive, send)

    def _check_uncached(self, raw_host: bytes | None, raw_origin: bytes | None) -> Forbidden | None:
        host = (raw_host or b"").decode("latin-1")
        if not (_is_loopback(_name(host)) or self._hosts & {_name(host), "*"}):
            return Forbidden(f"Host {host[:256]!r} is neither a loopback name nor in --allow-host", "wrong_host")
        if raw_origin is None:
            return None
        origin = raw_origin.decode("latin-1")
        own = {canonical_origin(f"{scheme}://{host}") for scheme in ("http", "https")}
        if "*" in self._origins or canonical_origin(origin) in self._origins | own:
            return None
        return Forbidden(f"Origin {origin[:256]!r} is neither the Host nor in --allow-origin", "wrong_origin")


class TokenGuard:
    """Rejects a request without the right token. It compares digests, so that timing reveals nothing of the token."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app = app
        self._plain = _digest(token.encode())
        self._encoded = _digest(base64.urlsafe_b64encode(token.encode()).rstrip(b"="))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        error = None if is_public(scope) else self._check(scope)
        await (error_response(error, {"WWW-Authenticate": "Bearer"}) if error else self._app)(scope, receive, send)

    def _check(self, scope: Scope) -> Unauthorized | None:
        scheme, _, token = (header(scope, b"authorization") or b"").partition(b" ")
        offers = [(token.strip(), self._plain)] if scheme.lower() == b"bearer" else []
        if subprotocol := next((name for name in scope.get("subprotocols", ()) if name.startswith(_SUBPROTOCOL)), None):
            offers.append((subprotocol.removeprefix(_SUBPROTOCOL).encode(errors="replace"), self._encoded))
        if any(hmac.compare_digest(_digest(offer), expected) for offer, expected in offers):
            return None
        if offers:
            return Unauthorized("the token is not the one that this daemon was started with")
        how = "`Authorization: Bearer TOKEN`"
        if scope["type"] == "websocket":
            how += ", or the subprotocols `ringd` and `bearer.` followed by the token in unpadded base64url"
        return Unauthorized(f"this daemon needs its token; send {how}")


def is_public(scope: Scope) -> bool:
    """Whether a request is served without the token."""
    path = route_path(scope)
    static = path in _STATIC_FILES or path.startswith(_STATIC_FOLDER)
    return path in HEALTH or (static and scope.get("method") in ("GET", "HEAD"))


def _digest(token: bytes) -> bytes:
    return hashlib.sha256(token).digest()


def canonical_origin(origin: str) -> str:
    """Write an origin as a browser does: in lower case, without a trailing slash or the scheme's default port."""
    origin = origin.lower().rstrip("/")
    return origin.removesuffix(":443" if origin.startswith("https:") else ":80")


def _name(host: str) -> str:
    """Return a host without its port."""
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
