"""Sends calls with httpx. Apart from the WebSocket in `_live`, nothing else in the client uses the network."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import aclosing, closing, contextmanager
from functools import lru_cache
from importlib import import_module
from typing import Any, Generic, TypeVar

import httpx

from ._call import PIECE_BYTES, Body, Call, HttpResponse, plain
from ._download import read_body
from ._endpoint import Endpoint
from ._errors import InvalidRequest, ProtocolError, RingdError, Timeout, TransportError, error_from
from ._processes import ProcessLocal
from ._retries import Attempts, Retries, keyed

T = TypeVar("T")
Http = TypeVar("Http", httpx.Client, httpx.AsyncClient)

# httpx would import these during a request. A child that is forked during another thread's import inherits that
# module's lock, held for ever. If sniffio were missing, every async request would try to import it again.
for _module in "encodings.idna", "sniffio":
    import_module(_module)

# Waits and event streams hold their connections, so a cap could starve the command that would end them.
_LIMITS = httpx.Limits(max_connections=None, max_keepalive_connections=32)
_NO_CONTENT = HttpResponse(httpx.Headers(), bytearray())
_HEADERS = {"Accept-Encoding": "gzip, deflate", "User-Agent": f"python-httpx/{httpx.__version__}"}
_LONGEST_QUERY = 65_400  # characters, which leaves room for the rest of the URL
_parsed = lru_cache(64)(httpx.URL)  # a loop sends the same URL again and again


def _query(params: Mapping[str, object]) -> str:
    given = {name: plain(value) for name, value in params.items() if value is not None}
    query = str(httpx.QueryParams(given))
    if len(query) > _LONGEST_QUERY:
        name = max(given, key=lambda name: len(str(given[name])))
        raise InvalidRequest(f"{name}: is too long for a URL, which holds 64 KiB; ask for part of it in each call")
    return query and f"?{query}"


class _Transport(ABC, Generic[Http]):
    """Each process has its own connections. A forked child or an unpickled copy opens them at its first call."""

    def __init__(self, endpoint: Endpoint, timeout: float | None, retry_for: float | None) -> None:
        self.endpoint, self.url, self.timeout = endpoint, endpoint.url, timeout
        self.retries = Retries(retry_for, timeout)
        self.closed = False
        self._pool: ProcessLocal[Http] = ProcessLocal()
        self._pool.set(self._new_pool())

    @abstractmethod
    def _new_pool(self) -> Http: ...

    @property
    def _http(self) -> Http:
        if self.closed:
            raise TransportError("the client is closed")
        return self._pool.get(self._new_pool)

    @contextmanager
    def own_errors(self) -> Iterator[None]:
        """Convert httpx's exceptions to the client's own."""
        try:
            yield
        except httpx.InvalidURL as error:
            raise InvalidRequest(str(error)) from error
        except httpx.TimeoutException as error:
            raise Timeout(f"ringd at {self.url} did not respond in time") from error
        except httpx.ConnectError as error:
            raise TransportError(f"cannot reach ringd at {self.url}: {error}") from error
        except httpx.DecodingError as error:
            raise ProtocolError(f"cannot decode the response from {self.url}: {error}") from error
        except httpx.RequestError as error:
            cause = str(error) or type(error).__name__
            raise TransportError(f"the connection to ringd at {self.url} broke: {cause}") from error

    def _request(self, call: Call[Any]) -> httpx.Request:
        """Build a request. httpx's `build_request` would parse its URL twice, and merge what needs no merging."""
        http, content = self._http, None
        headers = {**_HEADERS, "Accept": call.accept, **call.headers}
        if body := call.body:
            headers |= {"Content-Type": body.media_type, "Content-Length": str(body.size)}
            content = b"".join(body.parts) if body.size <= PIECE_BYTES else self._pieces(body)
        timeout = http.timeout.as_dict() | ({"read": None} if call.waits else {})
        url = _parsed(self.url + call.path + _query(call.params))
        return httpx.Request(
            call.method, url, headers=headers, cookies=http.cookies, content=content, extensions={"timeout": timeout}
        )

    def _pieces(self, body: Body) -> Any:
        return body.pieces()


class SyncTransport(_Transport[httpx.Client]):
    def _new_pool(self) -> httpx.Client:
        auth, verify = self.endpoint.auth, self.endpoint.verify
        direct = httpx.HTTPTransport(verify, limits=_LIMITS) if self.endpoint.is_local else None
        return httpx.Client(transport=direct, auth=auth, verify=verify, limits=_LIMITS, timeout=self.timeout)

    def open(self, call: Call[Any]) -> httpx.Response:
        """Send a call once, and return its successful response with the body still unread."""
        with self.own_errors():
            response = self._http.send(self._request(call), stream=True)
            self.retries.responded = True
            if response.is_success:
                return response
            with closing(response):
                response.read()
            raise error_from(response)

    def send(self, call: Call[T]) -> T:
        call, attempts = keyed(call), Attempts(self.retries, call)
        while True:
            try:
                with closing(self.open(call)) as response, self.own_errors():
                    body = read_body(response)
            except RingdError as error:
                if attempts.was_done(error):
                    return call.parse(_NO_CONTENT)
                pause = attempts.pause_after(error)
            else:
                return call.parse(HttpResponse(response.headers, body))
            time.sleep(pause)

    def close(self) -> None:
        self.closed = True
        if pool := self._pool.pop():
            pool.close()


class AsyncTransport(_Transport[httpx.AsyncClient]):
    def _new_pool(self) -> httpx.AsyncClient:
        auth, verify = self.endpoint.auth, self.endpoint.verify
        direct = httpx.AsyncHTTPTransport(verify, limits=_LIMITS) if self.endpoint.is_local else None
        return httpx.AsyncClient(transport=direct, auth=auth, verify=verify, limits=_LIMITS, timeout=self.timeout)

    async def open(self, call: Call[Any]) -> httpx.Response:
        """Send a call once, and return its successful response with the body still unread."""
        with self.own_errors():
            response = await self._http.send(self._request(call), stream=True)
            self.retries.responded = True
            if response.is_success:
                return response
            async with aclosing(response):
                await response.aread()
            raise error_from(response)

    async def send(self, call: Call[T]) -> T:
        call, attempts = keyed(call), Attempts(self.retries, call)
        while True:
            try:
                async with aclosing(await self.open(call)) as response:
                    body = await self._read_body(response)
            except RingdError as error:
                if attempts.was_done(error):
                    return call.parse(_NO_CONTENT)
                pause = attempts.pause_after(error)
            else:
                return call.parse(HttpResponse(response.headers, body))
            await asyncio.sleep(pause)

    async def aclose(self) -> None:
        self.closed = True
        if pool := self._pool.pop():
            await pool.aclose()

    async def _read_body(self, response: httpx.Response) -> bytearray:
        body = bytearray()
        with self.own_errors():
            async for piece in response.aiter_bytes():
                body += piece
        return body

    async def _pieces(self, body: Body) -> AsyncIterator[memoryview]:
        for piece in body.pieces():
            yield piece
