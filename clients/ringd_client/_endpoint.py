"""A daemon's URL, and the token and certificates that are needed to connect to it."""

import base64
import ipaddress
import os
import ssl
from collections.abc import Generator
from pathlib import Path

import httpx

from ._errors import InvalidRequest
from ._processes import ProcessLocal

DEFAULT_URL = "http://127.0.0.1:8470"


class Endpoint:
    """The settings of a connection. An argument that is `None` is read from the environment."""

    def __init__(self, url: str | None, token: str | None, ca_file: str | os.PathLike[str] | None) -> None:
        self.url = _base_url(url or os.environ.get("RINGD_URL") or DEFAULT_URL)
        token = os.environ.get("RINGD_TOKEN") if token is None else token
        self.auth = _Bearer(token) if token else None
        ca_file = os.environ.get("RINGD_CA_FILE") if ca_file is None else ca_file
        self._ca_file = Path(ca_file).absolute() if ca_file else None
        self._verify = ProcessLocal[ssl.SSLContext | bool]()
        self._verify.set(self._trust(ca_file))

    @property
    def verify(self) -> ssl.SSLContext | bool:
        """The certificates to trust. Each process loads its own, since a context has locks and cannot be pickled."""
        return self._verify.get(lambda: self._trust(self._ca_file))

    @property
    def subprotocols(self) -> list[str] | None:
        """The WebSocket subprotocols that carry the token, which is encoded so that any character is safe."""
        return ["ringd", self.auth.subprotocol] if self.auth else None

    @property
    def is_local(self) -> bool:
        host = httpx.URL(self.url).host
        try:
            address = ipaddress.ip_address(host)
        except ValueError:
            return host.rstrip(".").rpartition(".")[2] == "localhost"
        return address.is_loopback or address.is_unspecified

    def _trust(self, ca_file: str | os.PathLike[str] | None) -> ssl.SSLContext | bool:
        if not ca_file:  # plain HTTP trusts no certificate, since loading the usual ones takes 25 ms
            return self.url.startswith("https:") or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        try:
            return ssl.create_default_context(cafile=ca_file)
        except OSError as error:
            cause = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
            raise InvalidRequest(f"ca_file: cannot use {ca_file}: {cause}") from None


class _Bearer(httpx.Auth):
    def __init__(self, token: str) -> None:
        if not (isinstance(token, str) and token.strip() and token.strip().isprintable()):
            raise InvalidRequest("token: should be one line of text")  # httpx's own error would quote it
        self._header = f"Bearer {token.strip()}"
        self.subprotocol = "bearer." + base64.urlsafe_b64encode(token.strip().encode()).decode().rstrip("=")

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        request.headers.encoding = "utf-8"
        request.headers["Authorization"] = self._header
        yield request


def _base_url(text: str) -> str:
    try:
        url = httpx.URL(text if "://" in text else f"http://{text}")
        valid = url.scheme in ("http", "https") and url.host and 0 <= (url.port or 0) < 65536
    except (httpx.InvalidURL, ValueError):
        valid = False
    if not valid or url.query or url.fragment:
        raise InvalidRequest(f"url: should be like {DEFAULT_URL}; got {text!r}")
    return str(url).rstrip("/")
