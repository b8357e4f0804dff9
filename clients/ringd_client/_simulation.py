"""A handle on one simulation: its commands, its events and its results."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import TypeAdapter

from . import _npy
from ._arguments import AnyDirectivity, AnyWall, Cells, Integer, Json, Metres, Number
from ._call import Body, Call, HttpResponse, as_model, as_nothing, segment
from ._errors import ProtocolError
from ._events import AsyncEventStream, EventStream, as_event
from ._live import AsyncLiveStream, LiveStream
from ._operation import Awaiting, Blocking, operation
from ._responses import ResponseResults
from ._scoped import AsyncScoped, Scoped
from .models import (
    Ack,
    Command,
    Completed,
    Event,
    Places,
    Progress,
    ReceiverStream,
    Signal,
    SimulationDetails,
    SimulationInfo,
    SliceStream,
    Subscribe,
    Terminated,
)

T = TypeVar("T")
Axis = Literal["x", "y", "z"]
Pressure = NDArray[np.float32]

_COMMAND: TypeAdapter[Command] = TypeAdapter(Command)
_SUBSCRIBE = TypeAdapter(Subscribe)
_QUESTIONS = {"type": "ping"}, {"type": "get_progress"}  # they change nothing, so a key would only slow them


class Stamped(NamedTuple):
    """An array, with the step that it shows or starts at."""

    step: int
    array: Pressure


class _Simulation(ResponseResults):
    """What never changes is an attribute: `id`, `shape`, `cell_size` and `dt`. `info()` has the rest.

    A `geometric` response has no grid, so its `shape`, `cell_size` and `dt` are None.
    """

    def __init__(self, transport: Any, info: SimulationInfo) -> None:
        self.id = info.id
        self.shape: tuple[int, int, int] | Any = info.shape
        self.cell_size: float | Any = info.cell_size
        self.dt: float | Any = info.dt
        self._transport = transport
        self._path = f"/v1/simulations/{segment(info.id)}"

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id} of shape {self.shape}>"

    @operation
    def info(self) -> Call[SimulationInfo]:
        """Return the simulation as it reads now."""
        return Call("GET", self._path, as_model(SimulationInfo))

    @operation
    def request(self) -> Call[dict[str, Any]]:
        """Return the JSON body that created it."""
        return Call("GET", self._path, lambda response: response.model(SimulationDetails).request)

    @operation
    def places(self) -> Call[Places]:
        """Return where its sources and receivers are now."""
        return Call("GET", f"{self._path}/places", as_model(Places))

    @operation
    def delete(self) -> Call[None]:
        """End the simulation and drop its results."""
        return Call("DELETE", self._path, as_nothing)

    @operation
    def retry(self) -> Call[SimulationInfo]:
        """Restore a `failed` simulation, and return how it reads then. That is `failed` again if the cause remains.

        Raises `Conflict` in any other state.
        """
        return Call("POST", f"{self._path}/retry", as_model(SimulationInfo), waits=True)

    @operation
    def run(self, steps: Integer, *, speed: Number | None = None) -> Call[Completed]:
        """Queue steps and wait until they are done. Raises `Conflict` if they are cancelled.

        `speed` paces them at so many simulated seconds a second: 1 is real time.
        """
        return self._command({"type": "run", "steps": steps, **_given(speed=speed)}, as_model(Completed), wait=True)

    @operation
    def submit(self, steps: Integer, *, speed: Number | None = None) -> Call[Ack]:
        """Queue steps without waiting. A `Completed` or `Cancelled` event will carry the `command_id`."""
        return self._command({"type": "run", "steps": steps, **_given(speed=speed)}, as_model(Ack))

    @operation
    def pause(self) -> Call[Ack]:
        """Hold the queue."""
        return self._command({"type": "pause"}, as_model(Ack))

    @operation
    def resume(self) -> Call[Ack]:
        """Release the queue."""
        return self._command({"type": "resume"}, as_model(Ack))

    @operation
    def cancel(self) -> Call[Ack]:
        """Empty the queue."""
        return self._command({"type": "cancel"}, as_model(Ack))

    @operation
    def inject(
        self,
        amplitude: Number,
        *,
        cell: Cells | None = None,
        position: Metres | None = None,
        mode: Literal["rest", "kick"] = "rest",
    ) -> Call[Ack]:
        """Add pressure: at `rest` to this step's field and the one before, as a `kick` to this one only."""
        command = {"type": "inject", "amplitude": amplitude, "mode": mode, **_given(cell=cell, position=position)}
        return self._command(command, as_model(Ack))

    @operation
    def set_source(
        self,
        name: str,
        signal: Signal | Json,
        *,
        cell: Cells | None = None,
        position: Metres | None = None,
        facing: Metres | None = None,
        up: Metres | None = None,
        directivity: AnyDirectivity | None = None,
    ) -> Call[Ack]:
        """Start or replace a source. Its signal's time starts at the step of the reply."""
        place = _given(cell=cell, position=position, facing=facing, up=up, directivity=directivity)
        return self._command({"type": "set_source", "name": name, "signal": signal, **place}, as_model(Ack))

    @operation
    def remove_source(self, name: str) -> Call[Ack]:
        """Silence a source."""
        return self._command({"type": "set_source", "name": name, "signal": None}, as_model(Ack))

    @operation
    def feed(self, name: str, values: ArrayLike) -> Call[Ack]:
        """Append to a `Samples` source, at its rate. If it has run dry, they start at the step of the reply."""
        return self._command({"type": "feed", "name": name, "values": values}, as_model(Ack))

    @operation
    def move_source(
        self,
        name: str,
        *,
        cell: Cells | None = None,
        position: Metres | None = None,
        facing: Metres | None = None,
        up: Metres | None = None,
    ) -> Call[Ack]:
        """Fade a source over to another place or direction, while its signal goes on. What is left out stays."""
        place = _given(cell=cell, position=position, facing=facing, up=up)
        return self._command({"type": "move_source", "name": name, **place}, as_model(Ack))

    @operation
    def move_receiver(
        self,
        name: str,
        *,
        cell: Cells | None = None,
        position: Metres | None = None,
        facing: Metres | None = None,
        up: Metres | None = None,
    ) -> Call[Ack]:
        """Fade a receiver over to another place or direction. What is left out stays as it was."""
        place = _given(cell=cell, position=position, facing=facing, up=up)
        return self._command({"type": "move_receiver", "name": name, **place}, as_model(Ack))

    @operation
    def set_wall(self, name: str, wall: AnyWall) -> Call[Ack]:
        """Change a box's face, a mesh's surface or an object, and keep the field. `"transparent"` opens a door."""
        call = self._command({"type": "set_wall", "name": name, "wall": wall}, as_model(Ack))
        return replace(call, waits=True)  # it may voxelise, or compile

    @operation
    def progress(self) -> Call[Progress]:
        """Return the present step and the field's energy."""
        return self._command({"type": "get_progress"}, as_model(Progress))

    @operation
    def ping(self) -> Call[Ack]:
        """Make a round trip through the kernel."""
        return self._command({"type": "ping"}, as_model(Ack))

    @operation
    def terminate(self) -> Call[Terminated]:
        """End the kernel. The results stay readable."""
        return self._command({"type": "terminate"}, as_model(Terminated))

    @operation
    def send(self, command: Command | Json, *, wait: bool = False) -> Call[Event]:
        """Send any command, as a model or as the API's JSON. `wait` waits for the steps of a `run`."""
        return self._command(command, as_event, wait=wait)

    @operation
    def field(self) -> Call[Pressure]:
        """Return the pressure in every cell, indexed `[x, y, z]`."""
        return self._result("field", HttpResponse.array)

    @operation
    def snapshot(self) -> Call[Stamped]:
        """Return `field()`, with the step that it shows."""
        return self._result("field", _as_stamped)

    @operation
    def set_field(self, field: ArrayLike) -> Call[None]:
        """Set the field: at rest from `shape`, or this step's and the one before from `(2, *shape)`."""
        return Call("PUT", f"{self._path}/field", as_nothing, body=Body.arrays(field))

    @operation
    def slice(self, axis: Axis, index: Integer) -> Call[Pressure]:
        """Return one plane of the field."""
        return self._result("slice", HttpResponse.array, axis=axis, index=index)

    @operation
    def slice_png(self, axis: Axis, index: Integer) -> Call[bytes]:
        """Return one plane of the field, as a PNG file."""
        params = {"axis": axis, "index": index}
        return Call("GET", f"{self._path}/slice", lambda response: bytes(response.body), params, accept="image/png")

    @operation
    def receivers(self, start: Integer | None = None, stop: Integer | None = None) -> Call[Pressure]:
        """Return what the receivers heard from step `start` up to `stop`: a row a channel, a sample a step."""
        return self._result("receivers", HttpResponse.array, start=start, stop=stop)

    @operation
    def recording(self, start: Integer | None = None, stop: Integer | None = None) -> Call[Stamped]:
        """Return `receivers()`, with the step of the first sample, which `history` moves on."""
        return self._result("receivers", _as_stamped, start=start, stop=stop)

    def _command(self, command: object, parse: Callable[[HttpResponse], T], *, wait: bool = False) -> Call[T]:
        body = Body.json(command, _COMMAND)
        call = Call("POST", f"{self._path}/commands", parse, {"wait": wait or None}, body, waits=wait)
        return replace(call, repeat="freely") if command in _QUESTIONS else call

    def _result(self, name: str, parse: Callable[[HttpResponse], T], **params: object) -> Call[T]:
        return Call("GET", f"{self._path}/{name}", parse, params, accept=_npy.MEDIA_TYPE)

    def _subscription(self) -> Call[None]:
        return Call("GET", f"{self._path}/events", as_nothing, accept="text/event-stream", waits=True)

    def _live(self, **parts: object) -> tuple[Any, Call[None], Subscribe]:
        body = Body.json(_given(**parts), _SUBSCRIBE)
        asked = Subscribe.model_validate_json(b"".join(body.parts))
        return self._transport, Call("GET", f"{self._path}/ws", as_nothing, waits=True), asked


class Simulation(_Simulation, Blocking, Scoped):
    """A simulation, from a `Client`. Leaving a `with` block deletes it."""

    def events(self) -> EventStream:
        """Subscribe. The stream starts with a `State`, and misses nothing that happens once this returns."""
        return EventStream._open(self._transport, self._subscription())

    def subscribe(
        self,
        *,
        receivers: ReceiverStream | Json | None = None,
        slice: SliceStream | Json | None = None,
        changes: bool = False,
    ) -> LiveStream:
        """Subscribe to the events, and also to the receivers' samples from now on, to slices, or to changes.

        `{}` takes a stream's defaults. With `changes`, each source, move or wall that anyone sets gives a `Change`.
        """
        return LiveStream._subscribe(*self._live(receivers=receivers, slice=slice, changes=changes or None))


class AsyncSimulation(_Simulation, Awaiting, AsyncScoped):
    """A simulation, from an `AsyncClient`. Leaving an `async with` block deletes it."""

    async def events(self) -> AsyncEventStream:
        """Subscribe. The stream starts with a `State`, and misses nothing that happens once this returns."""
        return await AsyncEventStream._open(self._transport, self._subscription())

    async def subscribe(
        self,
        *,
        receivers: ReceiverStream | Json | None = None,
        slice: SliceStream | Json | None = None,
        changes: bool = False,
    ) -> AsyncLiveStream:
        """Subscribe to the events, and also to the receivers' samples from now on, to slices, or to changes.

        `{}` takes a stream's defaults. With `changes`, each source, move or wall that anyone sets gives a `Change`.
        """
        return await AsyncLiveStream._subscribe(*self._live(receivers=receivers, slice=slice, changes=changes or None))


def _given(**fields: object) -> Mapping[str, object]:
    return {name: value for name, value in fields.items() if value is not None}


def _as_stamped(response: HttpResponse) -> Stamped:
    step = response.headers.get("Ringd-Step", "")
    if not step.isdecimal():
        raise ProtocolError(f"the response's Ringd-Step header should be a step; got {step!r}")
    return Stamped(int(step), response.array())
