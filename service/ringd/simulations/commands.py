"""Translates the API's commands into calls on an actor, and the actor's events into the API's events."""

import logging
import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, Any

import numpy as np
from pydantic import Field, TypeAdapter

from ringd.direction.aimed import NO_SOFAS, Sofas
from ringd.errors import ApiError, NotFound, as_api_error
from ringd.geometry.object_checks import covering_warnings
from ringd.limits import Limits
from ringd.rooms.balls import refit_balls
from ringd.rooms.room import Room
from ringd_client import models
from ringd_kernels.errors import Unknown
from ringd_kernels.fdtd.actor import Actor
from ringd_kernels.fdtd.events import Cancelled, Completed, Event, Measured, Rejected, Terminated
from ringd_kernels.fdtd.io_tables import Source
from ringd_kernels.fdtd.trajectory import Trajectory

from . import signals
from .aiming import aim_played, moved, position_of
from .high_band import Mix

log = logging.getLogger("ringd")

_SIMPLE = {
    "ping": Actor.ping,
    "pause": Actor.pause,
    "resume": Actor.resume,
    "cancel": Actor.cancel,
    "get_progress": Actor.measure,
    "terminate": Actor.terminate,
}
_LABELS = {"request_id", "idempotency_key"}
_COMMAND: TypeAdapter[models.Command] = TypeAdapter(models.Command)
_EVENT: TypeAdapter[models.Event] = TypeAdapter(
    Annotated[
        models.Ack | models.Progress | models.Completed | models.Cancelled | models.Terminated,
        Field(discriminator="type"),
    ]
)
_RELEASE_SECONDS = 0.05  # in which a `hybrid` source that ends takes back the air that it has pumped in
_HYBRID_OFFSET = 0.01  # of its sound's pressure: the DC offset that new walls may leave in a `hybrid` room
_FEW_VALUES = 1 << 12  # so many values of a signal are resampled in well under a millisecond


@dataclass(frozen=True)
class Prepared:
    """A command that is checked, and ready for the kernel."""

    post: Callable[[], int]  # which returns its id
    room: Room | None = None  # once it has taken effect, if it changes the walls
    warnings: list[str] = field(default_factory=list)
    outdated: Collection[str] = ()  # earlier warnings that it ends
    follow: Callable[[int, Room], None] | None = None  # see `Cue.follow`


def is_slow(command: models.Command | Mix) -> bool:
    """Return whether `prepare` takes so long that it belongs on a thread."""
    if isinstance(command, Mix):
        return False
    if command.type == "set_source":
        return isinstance(command.signal, models.Samples)
    return command.type == "set_wall" or (command.type == "feed" and len(command.values) > _FEW_VALUES)


def prepare(
    command: models.Command | Mix,
    actor: Actor,
    room: Room,
    spec: models.SimulationSpec,
    limits: Limits,
    sofas: Sofas = NO_SOFAS,
    *,
    is_aimed: bool = False,
) -> Prepared:
    """Check a command against the room, and work out what it posts.

    Pass `is_aimed` if it may concern a directional source or receiver. That is slow, and no command may be pending.
    """
    if isinstance(command, models.SetSource | models.MoveSource) and (command.cell or command.position):
        room.require_uncovered(command)
    match command:
        case models.Run():
            return Prepared(partial(actor.run, command.steps))
        case models.Inject():
            return Prepared(partial(actor.inject, room.locate(command), command.amplitude, kick=command.mode == "kick"))
        case models.SetSource():
            return _new_source(command, actor, room, spec, sofas, limits)
        case models.Feed():
            return Prepared(
                partial(actor.feed, command.name, np.array(command.values, np.float32), limits.signal_steps)
            )
        case Mix():
            return Prepared(partial(actor.mix, command.name, command.overlay, limits.signal_steps))
        case models.MoveSource() if not is_aimed:
            return Prepared(partial(actor.move_source, command.name, room.locate(command)))
        case models.MoveReceiver() if not is_aimed:
            return Prepared(partial(actor.move_receiver, receiver_number(command.name, spec), room.locate(command)))
        case models.MoveSource() | models.MoveReceiver():
            return _aimed_move(command, actor, room, spec)
        case models.SetWall():
            return _new_wall(command, actor, room, spec)
    return Prepared(partial(_SIMPLE[command.type], actor))


def text(command: models.Command) -> str:
    """Return what a command asks for as JSON, which is how the journal keeps it."""
    return command.model_dump_json(exclude=_LABELS)


def change(command: models.Command, step: int) -> models.Change:
    """Return the event that tells other clients of a command, as it was sent but without a signal's values."""
    left_out: dict[str, Any] = {"request_id": True, "idempotency_key": True, "signal": {"values"}}
    return models.Change(step=step, command=command.model_dump(mode="json", exclude=left_out, exclude_unset=True))


def parse(document: Any) -> models.Command:
    return _COMMAND.validate_python(document)


def parse_event(json: str) -> models.Event:
    """Parse a reply, or the event that ended a run."""
    return _EVENT.validate_json(json)


def parse_ending(saved: dict[str, Any]) -> models.Completed | models.Cancelled:
    return (models.Completed if saved["type"] == "completed" else models.Cancelled)(**saved)


def _new_source(
    command: models.SetSource, actor: Actor, room: Room, spec: models.SimulationSpec, sofas: Sofas, limits: Limits
) -> Prepared:
    signal, dt, source, warnings = command.signal, room.scene.dt, None, list[str]()
    if signal:
        trajectory = Trajectory.at(room.locate(command))
        if isinstance(signal, models.Samples):
            source = Source(trajectory, signals.sampled(signal, dt, limits.signal_steps), signal.amplitude)
        else:
            source = Source(trajectory, signals.waveform(signal, dt), signal.amplitude)
        if command.is_directional:
            source = aim_played(room, source, command, position_of(room, command), sofas, warnings)
    release = math.ceil(_RELEASE_SECONDS / dt) if spec.method == "hybrid" else 0
    return Prepared(partial(actor.set_source, command.name, source, limits.sources, release), warnings=warnings)


def _aimed_move(
    command: models.MoveSource | models.MoveReceiver, actor: Actor, room: Room, spec: models.SimulationSpec
) -> Prepared:
    """Prepare a move, starting from where the last one ends. Turning something omnidirectional changes nothing."""
    sources, receivers = actor.points
    if isinstance(command, models.MoveReceiver):
        number = receiver_number(command.name, spec)
        point = moved(room, receivers[number], command)
        return Prepared(partial(actor.move_receiver, number, point) if point else actor.ping)
    if command.name not in sources:
        raise NotFound(f"name: there is no source {command.name!r} to move", "unknown_source")
    point = moved(room, sources[command.name], command)
    return Prepared(partial(actor.move_source, command.name, point) if point else actor.ping)


def _new_wall(command: models.SetWall, actor: Actor, before: Room, spec: models.SimulationSpec) -> Prepared:
    """Prepare a `set_wall`. No command may be pending, since opening a door changes the weights of positions."""
    warnings: list[str] = []
    room = before.with_wall(command.name, command.wall, warnings)
    fdtd = actor.plan.with_scene(room.scene)
    fdtd.build()
    air = room.bodies_of_air() if room.stops_a_flow(before) else None
    waypoints = [] if room.scene.cuts is before.scene.cuts else actor.waypoints
    points = room.spread(waypoints) | refit_balls(room, waypoints)
    tolerance = _HYBRID_OFFSET if spec.method == "hybrid" else 1
    was_covered, covered = (_covered(actor, each, spec) for each in (before, room))
    outdated = {*before.coverage.warnings, *was_covered} - {*room.coverage.warnings, *covered}
    return Prepared(partial(actor.set_walls, fdtd, air, points, tolerance), room, warnings + covered, outdated)


def _covered(actor: Actor, room: Room, spec: models.SimulationSpec) -> list[str]:
    """Warn of the sources and receivers that are now inside objects."""
    sources, receivers = actor.points
    named = sources.items(), zip((each.name for each in spec.receivers), receivers, strict=True)
    places = ({name: point.position or room.scene.position_of(point) for name, point in each} for each in named)
    return list(covering_warnings(room.geometry, *places)) if room.geometry.bodies else []


def receiver_number(name: str, spec: models.SimulationSpec) -> int:
    for number, receiver in enumerate(spec.receivers):
        if receiver.name == name:
            return number
    raise NotFound(f"name: there is no receiver {name!r}; the simulation's `receivers` lists them", "unknown_receiver")


def reply(event: Event) -> models.Event | ApiError:
    """Translate the kernel's reply to a command."""
    if isinstance(event, Rejected):
        error = event.error
        rejection = NotFound(str(error), "unknown_source") if isinstance(error, Unknown) else as_api_error(error)
        if rejection.status == ApiError.status:
            log.error("command %d failed", event.command_id, exc_info=error)
        return rejection
    if isinstance(event, Measured):
        return measurement(event)
    return models.Ack(command_id=event.command_id, step=event.step, steps_remaining=event.steps_remaining)


def ending(event: Completed | Cancelled) -> models.Completed | models.Cancelled:
    """Translate the event that ends a run."""
    if isinstance(event, Completed):
        return models.Completed(command_id=event.command_id, **_measured(event))
    reason = "terminated" if event.terminating else "cancelled"
    return models.Cancelled(command_id=event.command_id, step=event.step, reason=reason)


def measurement(event: Measured) -> models.Event:
    return (models.Terminated if isinstance(event, Terminated) else models.Progress)(**_measured(event))


def _measured(event: Measured) -> dict[str, Any]:
    return {
        "step": event.step,
        "steps_remaining": event.steps_remaining,
        "energy": event.energy if math.isfinite(event.energy) else None,
        "sum_squares": event.sum_squares if math.isfinite(event.sum_squares) else None,
    }
