"""The two clients. They share every operation, and differ only in how they send it."""

from os import PathLike
from typing import Self

from ._buffer import AsyncBuffer, Buffer
from ._buffers import BufferHandle, BuffersOperations
from ._endpoint import Endpoint
from ._fft import FftOperations
from ._hashing import HashingOperations
from ._jobs import JobsOperations
from ._meshes import MeshesOperations
from ._operation import Awaiting, Blocking
from ._responses import ResponsesOperations
from ._rooms import RoomsOperations
from ._simulation import AsyncSimulation, Simulation
from ._simulations import Handle, SimulationsOperations
from ._sofas import SofasOperations
from ._system import SystemOperations
from ._transport import AsyncTransport, SyncTransport


class _Operations(
    SystemOperations,
    SimulationsOperations[Handle],
    MeshesOperations,
    SofasOperations,
    ResponsesOperations[Handle],
    RoomsOperations,
    BuffersOperations[BufferHandle],
    JobsOperations,
    HashingOperations,
    FftOperations,
):
    @property
    def url(self) -> str:
        """The daemon's base URL."""
        return str(self._transport.url)


class Client(_Operations[Simulation, Buffer], Blocking):
    """A connection to a daemon, which threads may share.

    It may be used on both sides of a fork, and it may be pickled. A pickle contains the token.

    `url` defaults to `RINGD_URL`, or else to `http://127.0.0.1:8470`, and may have a path. `token` defaults to
    `RINGD_TOKEN`. `ca_file`, by default `RINGD_CA_FILE`, holds the PEM certificates to trust for HTTPS in place of the
    usual ones. `timeout` is how many seconds the daemon may stay silent. It does not apply to waiting for a
    run, an event, a new simulation, a batch or a buffer.

    A call that finds the daemon busy, restarting or gone is retried for `retry_for` seconds, and takes effect once.
    By default that is as long as `timeout`, but a daemon that has never responded is not waited for.
    """

    _transport: SyncTransport
    _handle = Simulation
    _buffer_handle = Buffer

    def __init__(
        self,
        url: str | None = None,
        *,
        token: str | None = None,
        ca_file: str | PathLike[str] | None = None,
        timeout: float | None = 60,
        retry_for: float | None = None,
    ) -> None:
        self._transport = SyncTransport(Endpoint(url, token, ca_file), timeout, retry_for)

    def close(self) -> None:
        """Close the connections. Simulations, buffers and jobs live on in the daemon."""
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(_Operations[AsyncSimulation, AsyncBuffer], Awaiting):
    """`Client` for asyncio: the same methods, each to be awaited."""

    _transport: AsyncTransport
    _handle = AsyncSimulation
    _buffer_handle = AsyncBuffer

    def __init__(
        self,
        url: str | None = None,
        *,
        token: str | None = None,
        ca_file: str | PathLike[str] | None = None,
        timeout: float | None = 60,
        retry_for: float | None = None,
    ) -> None:
        self._transport = AsyncTransport(Endpoint(url, token, ca_file), timeout, retry_for)

    async def aclose(self) -> None:
        """Close the connections. Simulations, buffers and jobs live on in the daemon."""
        await self._transport.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
