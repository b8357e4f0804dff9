"""Everything that one server holds, and the order in which it starts and stops."""

from pathlib import Path
from typing import Any

from starlette.requests import HTTPConnection

from ringd.batches.buffers import Buffers
from ringd.batches.executor import Batches
from ringd.batches.jobs import Jobs
from ringd.devices import Devices
from ringd.errors import stopping
from ringd.limits import Limits
from ringd.live.rooms import LiveRooms
from ringd.responses.collection import Responses
from ringd.simulations.registry import Registry
from ringd.store import Store

from .catalog import Catalog
from .file_readers import FileReaders


class ServerState:
    """The parts of a server. Routes reach them through `routing.StateDep`."""

    def __init__(self, devices: Devices, data_directory: Path, limits: Limits) -> None:
        """Open the data directory. Raises `StartupError`."""
        self.limits = limits
        self.devices = devices
        self.stopping = False

        self.batches = Batches(limits, devices.host_memory)
        self.buffers = Buffers(devices, self.batches, limits)
        self.jobs: Jobs[Any] = Jobs(limits)

        self.store = Store(data_directory, limits, devices.host_memory)
        self.file_readers = FileReaders(devices.host_memory)
        self.keys, self.meshes, self.sofas = self.store.keys, self.store.meshes, self.store.sofas
        self.simulations = Registry(self.store, devices, limits)
        self.responses = Responses(self.store, self.simulations, devices, self.batches, limits)
        self.live = LiveRooms(self.store, self.responses.launcher, devices, limits)
        self.catalog = Catalog(self.store, self.simulations, self.live, self.responses)

    async def recover(self, *, after_fault: bool) -> None:
        """Restore what the store holds, and let the runs go on."""
        await self.store.recover()
        await self.catalog.restore(after_fault=after_fault)

    def require_serving(self) -> None:
        if self.stopping:
            raise stopping()

    def stop(self) -> None:
        """End every stream and wait, so that the server's connections can close, and begin the last checkpoints."""
        if not self.stopping:
            self.stopping = True
            self.jobs.stop(stopping())
            self.simulations.stop()
            self.responses.stop()

    async def close(self) -> None:
        self.stop()
        await self.simulations.close()
        await self.responses.close()
        self.store.close()


def state_of(connection: HTTPConnection) -> ServerState:
    """Return the state of the server that received this request or WebSocket."""
    state: ServerState = connection.app.state.server
    return state


def serving_state(connection: HTTPConnection) -> ServerState:
    """Return the state, or reject the request if the server is stopping."""
    state = state_of(connection)
    state.require_serving()
    return state
